"""The deadline of one fetch, and what to stop when its caller no longer waits."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from nava.domain.errors import ToolError


class Errand:
    def __init__(self, timeout_s: float) -> None:
        self.too_slow = f"The page did not arrive within {timeout_s:g} seconds."
        self._deadline = time.monotonic() + timeout_s
        self._stoppers: list[Callable[[], object]] = []
        self._lock = threading.Lock()
        self._ended = False

    def left_s(self) -> float:
        """Raises once there is no time left, so that no further step begins."""
        left = self._deadline - time.monotonic()
        if left <= 0 or self._ended:
            raise ToolError(self.too_slow)
        return left

    def at_end(self, stop: Callable[[], object]) -> None:
        with self._lock:
            self._stoppers.append(stop)
        if self._ended:
            self.end()

    def end(self) -> None:
        with self._lock:
            self._ended = True
            stoppers, self._stoppers = self._stoppers, []
        for stop in stoppers:
            with suppress(OSError):
                stop()
