"""A request to stop, delivered only where stopping loses nothing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL_S = 0.05


class Interrupted(BaseException):
    """Raised in a wait when NAVA has been asked to stop."""


class Interrupt:
    """Holds a request back during commits and file writes, and lets it through during waits."""

    def __init__(self) -> None:
        self.requested = False
        self.killed = False  # By the kill switch, and not by a person at this process.
        self._main_waits = False
        self._cutters: list[Callable[[], object]] = []

    def request(self, *, killed: bool = False) -> None:
        """Call this from any thread, or from a signal handler."""
        self.killed |= killed
        self.requested = True
        for cut in list(self._cutters):
            cut()
        if self._main_waits and _on_main_thread():
            self._main_waits = False
            raise Interrupted

    def clear(self) -> None:
        self.requested = self.killed = False

    def check(self) -> None:
        if self.requested:
            raise Interrupted

    @contextmanager
    def cutting(self, cut: Callable[[], object]) -> Iterator[None]:
        """While this lasts, a request calls `cut` at once, whatever else the process is doing.

        `cut` ends something that is under way. It must not block, take a lock or raise.
        """
        self._cutters.append(cut)
        try:
            if self.requested:
                cut()
            yield
        finally:
            self._cutters.remove(cut)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Around a wait. What fails in it after a request is taken to have been cut."""
        main, before = _on_main_thread(), self._main_waits
        try:
            if main:
                self._main_waits = True
            self.check()
            yield
        except Exception:
            self.check()
            raise
        finally:
            if main:
                self._main_waits = before and not self.requested

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with self.allowed():
            while (left := deadline - time.monotonic()) > 0:
                time.sleep(min(left, POLL_S))
                self.check()


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
