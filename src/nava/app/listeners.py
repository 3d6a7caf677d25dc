"""The program's own callbacks. None of them can break a run."""

import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from nava.domain.errors import NavaError
from nava.domain.events import Event, Record
from nava.domain.interrupt import POLL_S
from nava.domain.ports import Answer, Approver, Observer, Question

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from logging import Logger

Ruling = Answer | bool | None
PersonsApprover = Callable[[Question], Ruling | Awaitable[Ruling]]
Subscriber = Callable[[Record], object]


class Listeners(Observer):
    """With no observer, notices go to the logger `nava`."""

    def __init__(self, observer: Observer | None) -> None:
        self._observer = observer
        self._failed: set[str] = set()
        self._subscribers: dict[object, tuple[Subscriber, tuple[type[Event], ...]]] = {}

    def subscribe(
        self, subscriber: Subscriber, kinds: tuple[type[Event], ...]
    ) -> Callable[[], None]:
        self._subscribers[key := object()] = (subscriber, kinds or (Event,))

        def unsubscribe() -> None:
            self._subscribers.pop(key, None)

        return unsubscribe

    def recorded(self, record: Record) -> None:
        self._tell("recorded", record)
        for subscriber, kinds in list(self._subscribers.values()):
            try:
                if isinstance(record.event, kinds):
                    subscriber(record)
            except Exception as error:
                self.notice(f"A subscriber failed on {record.event.kind[0]}: {error!r}")

    def text(self, piece: str) -> None:
        self._tell("text", piece)

    def thought(self, piece: str) -> None:
        self._tell("thought", piece)

    def progress(self, what: str, done: int, total: int | None) -> None:
        self._tell("progress", what, done, total)

    def notice(self, message: str) -> None:
        if not self._tell("notice", message):
            _logger().warning("%s", message)

    def _tell(self, method: str, *what: object) -> bool:
        if self._observer is None:
            return False
        try:
            getattr(self._observer, method)(*what)
        except Exception:
            if method not in self._failed:  # It may fail on every word.
                self._failed.add(method)
                _logger().exception("The observer failed in %s(). NAVA goes on.", method)
            return False
        return True


def _logger() -> "Logger":
    import logging

    return logging.getLogger("nava")


def asking(
    approver: PersonsApprover, loop: "AbstractEventLoop | None", notice: Callable[[str], None]
) -> Approver:
    """Only True or an approving Answer lets a call run. An error leaves the question open."""

    def ask(question: Question) -> Answer | None:
        try:
            ruling = approver(question)
            if isinstance(ruling, Awaitable):
                ruling = _awaited(ruling, loop, question)
            if isinstance(ruling, bool):
                return Answer(ruling, "the program's approver")
            if ruling is None or isinstance(ruling, Answer):
                return ruling
            raise TypeError(f"expected True, False, None or an Answer, and got {ruling!r}")
        except NavaError:
            raise
        except Exception as error:
            notice(f"The approver failed, so step {question.request.step} waits: {error!r}")
            return None

    return ask


def _awaited(
    ruling: Awaitable[Ruling], loop: "AbstractEventLoop | None", question: Question
) -> Ruling:
    from concurrent.futures import ThreadPoolExecutor, wait

    from nava.tools.calling import finish

    over, threads = threading.Event(), ThreadPoolExecutor(1)
    try:
        answer = threads.submit(finish, ruling, loop, over)
        while not wait([answer], POLL_S).done:
            if question.withdrawn():
                return None
        found: Ruling = answer.result()
        return found
    finally:
        over.set()
        threads.shutdown(wait=False)
