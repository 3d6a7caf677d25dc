"""A request to stop, delivered only where stopping loses nothing."""

from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(BaseException):
    """Raised in a wait when a person has asked NAVA to stop."""


class Interrupt:
    """Holds a signal back during commits and file writes, and lets it through during waits."""

    def __init__(self) -> None:
        self.requested = False
        self._waiting = False

    def request(self) -> None:
        """Call this from a signal handler."""
        self.requested = True
        if self._waiting:
            self._waiting = False
            raise Interrupted

    def check(self) -> None:
        if self.requested:
            raise Interrupted

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._waiting = True
        try:
            self.check()
            yield
        finally:
            self._waiting = False
