"""A child process with bounded output, that is sure to be gone when it is stopped."""

import os
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from nava.domain.interrupt import Interrupt, Interrupted

KEPT_BYTES = 4 * 1024 * 1024  # Of the start of the output, and as much again of its end.
CHUNK_BYTES = 64 * 1024
DRAIN_S = 1

Ending = Literal["exited", "timed_out", "interrupted"]


class Process:
    def __init__(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], pass_fds: Sequence[int] = ()
    ) -> None:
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
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_bytes = self._dropped_bytes = 0
        self._lock = threading.Lock()
        self._exited = threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        threading.Thread(target=self._await_exit, daemon=True).start()

    def _await_exit(self) -> None:
        self._child.wait()
        self._exited.set()

    def _read(self) -> None:
        with self._child.stdout or open(os.devnull, "rb") as pipe:
            while chunk := os.read(pipe.fileno(), CHUNK_BYTES):
                with self._lock:
                    self._keep(chunk)

    def _keep(self, chunk: bytes) -> None:
        if len(self._head) < KEPT_BYTES:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._tail_bytes += len(chunk)
        while self._tail_bytes > KEPT_BYTES:
            dropped = len(self._tail.popleft())
            self._tail_bytes -= dropped
            self._dropped_bytes += dropped

    def wait(self, timeout_s: float, interrupt: Interrupt) -> Ending:
        try:
            with interrupt.allowed():
                return "exited" if self._exited.wait(timeout_s) else "timed_out"
        except Interrupted:
            return "interrupted"

    def stop(self) -> int:
        """End the whole process group, and give the exit code as a shell would."""
        if os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        self._exited.wait()
        if self._child.stdin:
            self._child.stdin.close()
        code = self._child.returncode
        return code if code >= 0 else 128 - code

    def output(self) -> str:
        self._reader.join(DRAIN_S)
        with self._lock:
            gap = f"\n[{self._dropped_bytes} bytes were not kept]\n" if self._dropped_bytes else ""
            return b"".join((self._head, gap.encode(), *self._tail)).decode(errors="replace")
