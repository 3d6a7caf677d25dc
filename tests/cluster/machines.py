"""Several machines on one: each has its own home, key and folder, and they share only servers."""

import os
import select
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig import Rig, shell, wait_for

LEASE_S = 3


class Machine(Rig):
    def start(self, *arguments, **options):
        own = {"NAVA_HOME": str(self.home), "TMPDIR": str(self.base)}
        return super().start(*arguments, **{"env": os.environ | own} | options)


class Team:
    def __init__(self, first, url, lease_s=LEASE_S):
        self.first, self.url, self.lease_s, self.queue = first, url, lease_s, ""
        self.processes = []
        first.share(url, lease_s=lease_s)
        with first.nava() as nava:
            nava.verifier_key()

    def use(self, queue):
        self.queue = queue
        self.first.share(self.url, queue, lease_s=self.lease_s)

    def machine(self, name, *, admitted=True, url=None):
        (base := self.first.base / name).mkdir()
        machine = Machine(base)
        machine.share(url or self.url, self.queue, lease_s=self.lease_s)
        if admitted:
            with machine.nava() as new, self.first.nava() as old:
                old.ledger().admit(new.verifier_key(), name, "test")
        return machine

    def start(self, machine, *arguments):
        """Its output goes to the file `log`."""
        with (machine.base / "log").open("a") as log:
            self.processes.append(machine.start(*arguments, stdout=log, stderr=subprocess.STDOUT))
        return self.processes[-1]

    def worker(self, machine, most=4):
        return self.start(machine, "worker", "--max-runs", most)

    def submit(self, *replies, settings=None, objective="Do the task.", **how):
        rig = self.first
        with rig.nava(model=rig.script(*replies), config=settings and rig.yaml(settings)) as nava:
            return nava.queue().submit(objective, **how).run_id

    def until(self, run, status, timeout_s=60):
        with self.first.nava() as nava:
            wait_for(lambda: nava.state(run).status == status, timeout_s)
            wait_for(lambda: not nava.is_live(run))
            return nava.state(run)

    def is_sound(self):
        with self.first.nava() as nava:
            assert nava.invariants().violations == ()  # It verifies the ledger too.
            for run in nava.runs():
                assert nava.replay(run.run_id).divergence is None
        return True


class Cable:
    """A TCP relay to the database, which can lose the reply to a commit, or the commit itself."""

    def __init__(self, port):
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.cut_next = lambda: None  # Gives "request", "reply" or None, for each commit.
        self.cuts = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 20):
                cut = source is near and data.endswith(b"COMMIT\0") and self.cut_next()
                if cut != "request":
                    (far if source is near else near).sendall(data)
                if cut:
                    self.cuts += 1
                    if cut == "reply":
                        far.recv(1 << 20)
                    return


class Counter(ThreadingHTTPServer):
    """The outside world. It notes each request, and holds back those that start with /hold."""

    daemon_threads, request_queue_size = True, 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Counting)
        self.host, self.seen, self.go = f"127.0.0.1:{self.server_port}", [], threading.Event()
        self.settings = {"policy": {"allow": [{"host": self.host}]}}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def effect(self, path):
        """A call that changes a file, and something that no undo can reach."""
        command = f"curl -sf -d x http://{self.host}{path} && echo {path} >> sent"
        return shell(command, network=[self.host])

    def close(self):
        self.go.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass


class _Counting(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.seen.append(self.path)
        if self.path.startswith("/hold"):
            self.server.go.wait()
        self.send_response_only(204)
        self.end_headers()
