"""The web over HTTP. The work is done on a thread, since a name look-up cannot be cut short."""

import threading
from collections.abc import Mapping
from queue import Empty, SimpleQueue

from nava.adapters.web.errand import Errand
from nava.domain.errors import ToolError
from nava.domain.interrupt import Interrupt, Interrupted
from nava.domain.web import Page


class HttpWeb:
    def __init__(self, interrupt: Interrupt) -> None:
        self._interrupt = interrupt

    def fetch(
        self, url: str, *, private: bool, headers: Mapping[str, str], timeout_s: float
    ) -> Page:
        from nava.adapters.web.exchange import get

        outcomes: SimpleQueue[Page | BaseException] = SimpleQueue()  # Its `put` never waits.
        errand = Errand(timeout_s)

        def work() -> None:
            try:
                outcomes.put(get(url, private, headers, errand))
            except Exception as error:
                outcomes.put(error)

        try:
            with (
                self._interrupt.cutting(lambda: outcomes.put(Interrupted())),
                self._interrupt.allowed(),
            ):
                threading.Thread(target=work, name="web", daemon=True).start()
                outcome = outcomes.get(timeout=errand.left_s())
        except Empty:
            raise ToolError(errand.too_slow) from None
        finally:
            errand.end()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome
