"""The parts that the gateway's steps work with."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from nava.domain.effects import Effects, Facts
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Answer, Approver, Model, Question, Workspace
from nava.domain.sandbox import Command, Sandbox
from nava.domain.tool import Tool
from nava.gateway.journal import Journal
from nava.projections.run import RunState


class Clock:
    """Counts a run's working time. Time that a person takes to answer is free."""

    def __init__(self, elapsed_s: float) -> None:
        self._zero = time.monotonic() - elapsed_s

    def elapsed_s(self) -> float:
        return round(time.monotonic() - self._zero, 3)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        since = time.monotonic()
        try:
            yield
        finally:
            self._zero += time.monotonic() - since


@dataclass
class Job:
    command: Command
    closed: set[str]  # The paths that it cannot change.
    granted: Callable[[str], bool]
    unread: str = ""  # What NAVA has to say to the model about it.


@dataclass(frozen=True)
class Kernel:
    journal: Journal
    model: Model
    tools: Mapping[str, type[Tool]]
    workspace: Workspace
    sandbox: Sandbox
    approver: Approver
    interrupt: Interrupt
    clock: Clock
    jobs: dict[int, Job] = field(default_factory=dict)  # Until their end is recorded.

    @property
    def state(self) -> RunState:
        return self.journal.state

    def remaining_s(self) -> float:
        # A little over, so that whatever this cuts short finds the budget spent.
        return max(self.state.settings.budget.max_seconds - self.clock.elapsed_s(), 0) + 0.01

    def facts(self, effects: Effects) -> Facts:
        if effects.changes_files:
            self.await_capture()
        places = {
            path: self.workspace.locate(path, writing=path in effects.writes)
            for path in (*effects.reads, *effects.writes)
        }
        sandbox = self.sandbox.name if effects.command else None
        return Facts(elapsed_s=self.clock.elapsed_s(), places=places, sandbox=sandbox)

    def await_capture(self) -> None:
        if not self.state.captured:
            with self.interrupt.allowed():
                captured = self.workspace.captured()
            self.journal.stage(captured)

    def ask_person(self, question: Question) -> Answer | None:
        """The question is durable first. No lock is held while they think."""
        self.journal.commit()
        with self.clock.stopped(), self.interrupt.allowed():
            return self.approver(question)
