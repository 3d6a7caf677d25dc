"""Runs `nava` commands under faults.c, each in a fork of one process that has done the imports."""

import ctypes
import gc
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HUNG_S = 60


class Write(NamedTuple):
    call: str
    size: int
    path: str

    @property
    def ending(self):
        """What tells its file from others, less any random name."""
        return Path(self.path).suffix or f"/{Path(self.path).name}"


class Forker:
    def __init__(self, rig, shim):
        self._rig = rig
        self._process = subprocess.Popen(
            [sys.executable, __file__],
            env=os.environ | {"LD_PRELOAD": str(shim)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, arguments, fault="", ending="", nth=0):
        """Gives the exit code, the output, and the writes that were tried."""
        folders = [str(self._rig.home), str(self._rig.workspace), str(self._rig.base)]
        print(
            json.dumps([arguments, fault, ending, nth, *folders]),
            file=self._process.stdin,
            flush=True,
        )
        code = int(self._process.stdout.readline())
        lines = (self._rig.base / "writes").read_text().splitlines()
        writes = [Write(c, int(size), p) for c, size, p in (line.split(" ", 2) for line in lines)]
        return code, (self._rig.base / "output").read_text(), writes

    def close(self):
        self._process.communicate()


def _serve():
    """Returns in each child, which then ends as any `nava` process does."""
    for line in sys.stdin:
        arguments, fault, ending, nth, home, workspace, base = json.loads(line)
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
        output, trace = (os.open(Path(base, name), flags) for name in ("output", "writes"))
        for number, file in enumerate([os.open(os.devnull, os.O_RDONLY), output, output]):
            os.dup2(file, number)
        os.chdir(workspace)
        signal.alarm(HUNG_S)
        ctypes.CDLL(None).arm(*map(os.fsencode, (home, workspace, fault, ending)), nth, trace)
        return arguments
    sys.exit()


if __name__ == "__main__":
    import httpx2

    import nava
    from nava.cli.main import main

    del os.environ["LD_PRELOAD"]
    for module in pkgutil.walk_packages(nava.__path__, "nava."):
        if module.name != "nava.__main__":
            importlib.import_module(module.name)
    httpx2.Client().close()  # It imports more on first use.
    gc.freeze()
    sys.argv[1:] = _serve()
    main()
