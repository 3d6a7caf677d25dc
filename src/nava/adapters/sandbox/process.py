"""A child process with bounded output, that is sure to be gone when it is stopped."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.sandbox.output import KeptOutput
from nava.domain.interrupt import Interrupt, Interrupted
from nava.domain.sandbox import Contact, Ending

if TYPE_CHECKING:
    from nava.adapters.sandbox.proxy import Proxy

CHUNK_BYTES = 64 * 1024
DRAIN_S = 1
STOP_S = 0.25
_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")
# Put before a command, this ends its process group when NAVA's end of the input closes.
GROUP_WATCH = "( (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & ) 3<&0; exec </dev/null; "


class Process:
    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        interrupt: Interrupt,
        pass_fds: Sequence[int] = (),
        proxy: "Proxy | None" = None,
    ) -> None:
        self._interrupt = interrupt
        self._proxy = proxy
        self._was_cut = False
        self._held: set[int] = set()
        self._exit_code: int | None = None
        self._output = KeptOutput()
        # Nothing is written to its input, which closes if NAVA dies.
        self._child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=pass_fds,
            start_new_session=True,
        )
        self._exited = threading.Event()
        self._cuttable = ExitStack()
        self._cuttable.enter_context(interrupt.cutting(self._cut))
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        threading.Thread(target=self._await_exit, daemon=True).start()

    def _await_exit(self) -> None:
        self._child.wait()
        if self._proxy:
            self._proxy.close()
        self._exited.set()

    def _cut(self) -> None:
        self._was_cut |= self._child.returncode is None
        self._kill()

    def _kill(self) -> None:
        """Have every process end, without waiting for that."""
        with suppress(OSError):
            if os.name == "posix":
                os.killpg(self._child.pid, signal.SIGKILL)
            else:
                self._child.kill()

    def _read(self) -> None:
        with self._child.stdout or open(os.devnull, "rb") as pipe:
            while chunk := os.read(pipe.fileno(), CHUNK_BYTES):
                self._output.add(chunk)

    def wait(self, timeout_s: float) -> Ending:
        try:
            with self._interrupt.allowed():
                exited = self._exited.wait(timeout_s)
        except Interrupted:
            return "interrupted"
        return "interrupted" if self._was_cut else "exited" if exited else "timed_out"

    def contacts(self) -> Sequence[Contact]:
        return self._proxy.contacts() if self._proxy else ()

    def hold(self, *, still: bool) -> None:
        if self._child.returncode is not None:
            return
        if not still:
            while self._held:
                _signal(self._held.pop(), signal.SIGCONT)
        while still and (running := self._workers() - self._held):
            self._held |= running
            for pid in running:
                _signal(pid, signal.SIGSTOP)
            until = time.monotonic() + STOP_S  # A system call that is under way still finishes.
            while any(map(_is_busy, running)) and time.monotonic() < until:
                os.sched_yield()

    def _workers(self, top: int | None = None) -> set[int]:
        """Not those that end the others if NAVA dies. Only Linux lists a process's children."""
        return set(_below(top or self._child.pid)) if _LISTS_CHILDREN else {-self._child.pid}

    def exited(self) -> bool:
        return self._exited.is_set()

    def stop(self) -> int:
        """End the whole process group, and give the exit code as a shell would."""
        if self._exit_code is None:
            self._end()
            self._cuttable.close()
            self._reader.join(DRAIN_S)
            code = self._child.returncode
            self._exit_code = code if code >= 0 else 128 - code
        return self._exit_code

    def _end(self) -> None:
        self._kill()
        self._exited.wait()
        if self._child.stdin:
            self._child.stdin.close()

    def read(self) -> str:
        return self._output.take(final=self._exit_code is not None)


def _signal(pid: int, number: int) -> None:
    with suppress(OSError):
        os.kill(pid, number)


def _is_busy(pid: int) -> bool:
    return any(stat.rpartition(b") ")[2][:1] in b"RD" for stat in _of_threads(pid, "stat") if stat)


def _of_threads(pid: int, name: str) -> Iterator[bytes]:
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/{name}", "rb", 0) as file:
                yield file.read()


def _below(pid: int) -> Iterator[int]:
    for child in map(int, b" ".join(_of_threads(pid, "children")).split()):
        yield child
        yield from _below(child)
