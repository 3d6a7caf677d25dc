"""A child process with bounded output, that is sure to be gone when it is stopped."""

import codecs
import os
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from nava.domain.interrupt import Interrupt, Interrupted
from nava.domain.sandbox import Contact, Ending

KEPT_BYTES = 4 * 1024 * 1024  # Of the start of unread output, and as much again of its end.
CHUNK_BYTES = 64 * 1024
DRAIN_S = 1


class Process:
    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        interrupt: Interrupt,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._interrupt = interrupt
        self._exit_code: int | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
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

    def wait(self, timeout_s: float) -> Ending:
        try:
            with self._interrupt.allowed():
                return "exited" if self._exited.wait(timeout_s) else "timed_out"
        except Interrupted:
            return "interrupted"

    def contacts(self) -> Sequence[Contact]:
        return ()

    def exited(self) -> bool:
        return self._exited.is_set()

    def stop(self) -> int:
        """End the whole process group, and give the exit code as a shell would."""
        if self._exit_code is None:
            self._end()
            self._reader.join(DRAIN_S)
            code = self._child.returncode
            self._exit_code = code if code >= 0 else 128 - code
        return self._exit_code

    def _end(self) -> None:
        if os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        self._exited.wait()
        if self._child.stdin:
            self._child.stdin.close()

    def read(self) -> str:
        with self._lock:
            gap = f"\n[{self._dropped_bytes} bytes were not kept]\n" if self._dropped_bytes else ""
            data = b"".join((self._head, gap.encode(), *self._tail))
            self._head.clear()
            self._tail.clear()
            self._tail_bytes = self._dropped_bytes = 0
        return self._decoder.decode(data, final=self._exit_code is not None)
