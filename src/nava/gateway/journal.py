"""One run's pen. Events are folded at once, and become durable in groups."""

import time
from collections.abc import Sequence

from nava.domain.errors import LedgerError
from nava.domain.events import Event, RunHalted
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Observer, Presence
from nava.ledger.ledger import Ledger
from nava.projections.locks import LockHeld
from nava.projections.run import RunState

LOCK_POLL_S = 0.02
PROCESS_DIED = RunHalted(
    status="interrupted", reason="Its process ended without warning.", lost_track=True
)


class Journal:
    """Writes as one agent. The kernel hands it out, so an agent cannot claim to be another."""

    def __init__(
        self, ledger: Ledger, state: RunState, agent: str, presence: Presence, observer: Observer
    ) -> None:
        self.state = state
        self.content = ledger.content
        self.observer = observer
        self._ledger = ledger
        self._agent = agent
        self._presence = presence
        self._staged: list[Event] = []
        self._failure: LedgerError | None = None

    def stage(self, event: Event) -> None:
        self.state.apply(self._agent, event)
        self._staged.append(event)

    def commit(self, *, settle: bool = False) -> None:
        if self._staged:
            self._append((), settle)

    def commit_locking(self, events: Sequence[Event], interrupt: Interrupt) -> None:
        """Commit events that take locks, all or none, waiting until the locks are free."""
        waiting_for = None
        while True:
            try:
                self._append(events)
                break
            except LockHeld as held:
                self.commit()
                if self._release_if_dead(held.run):
                    continue
                if held.run != waiting_for:
                    waiting_for = held.run
                    self.observer.notice(f"Waiting: {held}.")
                with interrupt.allowed():
                    time.sleep(LOCK_POLL_S)

    def _append(self, more: Sequence[Event], settle: bool = False) -> None:
        if self._failure:  # Nobody knows whether that commit landed, so none may follow it.
            raise self._failure
        try:
            records = self._ledger.append(
                self.state.id, self._agent, [*self._staged, *more], settle=settle
            )
        except LedgerError as error:
            self._failure = error
            raise
        self._staged.clear()
        for event in more:
            self.state.apply(self._agent, event)
        for record in records:
            self.observer.recorded(record)

    def _release_if_dead(self, run: str) -> bool:
        with self._presence.claim(run) as dead:
            if dead:
                self._ledger.append(run, "", [PROCESS_DIED])
            return dead
