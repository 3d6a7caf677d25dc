"""A sandbox at its port, and the servers that the tests point it at."""

import shlex
import sys
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from nava.adapters.sandbox.best import BestSandbox
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Confinement
from nava.domain.settings import SandboxSettings
from tests.docker_engine import IMAGE
from tests.rig import needs


def _has_landlock():
    if sys.platform != "linux":
        return False
    from nava.adapters.sandbox.landlock.sandbox import unsupported

    return not unsupported()


with_landlock = needs(_has_landlock(), "Landlock")


def of_kind(kind):
    def make(root, protected, interrupt):
        return BestSandbox(root, protected, SandboxSettings(kind=kind), interrupt, pytest.fail)

    return make


def in_docker(root, protected, interrupt):
    settings = SandboxSettings(kind="docker", docker={"image": IMAGE})
    return BestSandbox(root, protected, settings, interrupt, pytest.fail, owner="test/contract")


def older_landlock(abi):
    """As on an older kernel. Ubuntu 24.04 came with version 4."""

    def make(root, protected, interrupt):
        from nava.adapters.sandbox.landlock.rules import kernel_abi
        from nava.adapters.sandbox.landlock.sandbox import Landlock

        return Landlock(root, protected, SandboxSettings(), interrupt, min(abi, kernel_abi()))

    return make


class Ran(NamedTuple):
    code: int
    output: str
    contacts: list


class Bench:
    def __init__(self, rig, make):
        self.interrupt = Interrupt()
        self.protected = [str(rig.home), str(rig.workspace / "keys")]
        self.sandbox = make(rig.workspace, self.protected, self.interrupt)
        self._started = []

    def start(self, command, serving=False, **confinement):
        self._started.append(
            self.sandbox.start(command, Confinement(**confinement), serving=serving)
        )
        return self._started[-1]

    def run(self, command, **confinement):
        running = self.start(command, **confinement)
        assert running.wait(60) == "exited"
        return Ran(running.stop(), running.read(), list(running.contacts()))

    def output(self, command, **confinement):
        ran = self.run(command, **confinement)
        assert ran.code == 0, ran.output
        return ran.output

    def lacks(self, **confinement):
        return list(self.sandbox.lacks(Confinement(**confinement)))

    def need(self, *programs):
        """A container has only the programs of its image."""
        if self.run(" && ".join(f"command -v {each}" for each in programs)).code:
            pytest.skip(f"needs {' and '.join(programs)} in the sandbox")

    def close(self):
        for each in self._started:
            each.stop()
        self.sandbox.close()


def python(program):
    return f"python3 -c {shlex.quote(program)}"


def sleepers(marker):
    """Its text does not hold the marker, so only the sleeps themselves are found by it."""
    return f"m={marker[:4]}; m=${{m}}{marker[4:]}; sleep $m & setsid sleep $m & "


def put_package(index):
    (index / "tiny").mkdir()
    with zipfile.ZipFile(index / "tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.seen.append((self.requestline, self.headers))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"got %d" % len(body))


@contextmanager
def serving(folder, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder)) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.folder = [], folder
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
