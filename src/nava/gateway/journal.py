"""One agent's pen. Events are folded at once, and become durable in groups."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from nava.domain.effects import Standing
from nava.domain.errors import LedgerError
from nava.domain.events import ApprovalRequested, CallAnswered, Event, RunHalted, StandingChanged
from nava.domain.ports import Observer, Presence
from nava.ledger.ledger import Ledger
from nava.projections.approvals import NotOpen, is_answered, open_questions
from nava.projections.locks import LockHeld
from nava.projections.pins import standing_approvals
from nava.projections.run import RunState, fold

LOCK_POLL_S = 0.05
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
        self.agent = agent
        self._presence = presence
        self._staged: list[Event] = []
        self._failures: list[LedgerError] = []  # Shared by all of the run's journals.
        self._news = False

    def of(self, agent: str) -> "Journal":
        other = Journal(self._ledger, self.state, agent, self._presence, self.observer)
        other._failures = self._failures
        return other

    @property
    def broken(self) -> bool:
        return bool(self._failures)

    def take_news(self) -> bool:
        """Whether it has committed anything since this was last asked."""
        news, self._news = self._news, False
        return news

    def stage(self, event: Event) -> None:
        self.state.apply(self.agent, event)
        self._staged.append(event)

    def commit(self, *, settle: bool = False) -> None:
        if self._staged:
            self._append((), settle)

    def commit_locking(self, events: Sequence[Event], sleep: Callable[[float], None]) -> None:
        """Commit events that take locks, all or none, waiting until the locks are free."""
        waiting_for = None
        while True:
            try:
                self._append(events)
                break
            except LockHeld as held:
                self.commit()
                if held.run != self.state.id and self._release_if_dead(held.run):
                    continue
                if held.run not in (waiting_for, self.state.id):
                    waiting_for = held.run
                    self.observer.notice(f"Waiting: {held}.")
                sleep(LOCK_POLL_S)

    def commit_answer(self, answer: CallAnswered, standing: Standing | None) -> None:
        """It may lose to an answer from another process."""
        with suppress(NotOpen):
            self._append([answer])
            if standing:
                workspace = self.state.started.workspace
                granted = StandingChanged(
                    workspace=workspace, standing=standing, granted=True, by=answer.by
                )
                self.commit_apart(granted)

    def commit_apart(self, event: Event) -> None:
        """Outside the run, so that it holds for others too."""
        self._ledger.append("", "", [event])

    def still_open(self, question: ApprovalRequested) -> bool:
        """If not, and another process has answered it, that answer is taken in."""
        if any(question.id == found for found, _, _ in open_questions(self._ledger.recorder)):
            return True
        if question.id not in (answers := self.state.steps[question.step - 1].answers):
            answers |= fold(self._ledger.records(self.state.id)).steps[question.step - 1].answers
        return False

    def still_answered(self, question: str) -> bool:
        """Another process can cancel an approval, and this run's state would not show it."""
        return is_answered(self._ledger.recorder, question)

    def stands(self, standing: Standing) -> bool:
        return standing in standing_approvals(self._ledger.recorder, self.state.started.workspace)

    def confirm(self) -> None:
        """Last before any effect. A process that was frozen may have been replaced meanwhile."""
        self._presence.confirm()

    def _append(self, more: Sequence[Event], settle: bool = False) -> None:
        if self._failures:  # Nobody knows whether that commit landed, so none may follow it.
            raise self._failures[0]
        try:
            records = self._ledger.append(
                self.state.id, self.agent, [*self._staged, *more], settle=settle
            )
        except LedgerError as error:
            self._failures.append(error)
            raise
        self._staged.clear()
        self._news = True
        for event in more:
            self.state.apply(self.agent, event)
        for record in records:
            self.observer.recorded(record)

    def _release_if_dead(self, run: str) -> bool:
        if self._presence.is_held(run):
            return False
        with self._presence.claim(run) as dead:
            if dead:
                self._ledger.append(run, "", [PROCESS_DIED])
            return dead
