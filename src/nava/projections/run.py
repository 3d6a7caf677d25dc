"""A run's state: the fold that the decider, the gateway, replay and undo all read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from nava.domain import events as e
from nava.domain.conversation import ToolCall, ToolResult, UserText
from nava.domain.effects import Decision, Outcome
from nava.domain.errors import LedgerError
from nava.domain.files import Change
from nava.domain.reports import Summary
from nava.projections.budget import Spending
from nava.projections.context import Context


@dataclass
class Step:
    """A tool call, and how far it has come."""

    number: int
    agent: str
    call: ToolCall
    decided: e.CallDecided | None = None
    answered: e.CallAnswered | None = None
    started: bool = False
    receipt: e.CallFinished | None = None

    @property
    def decision(self) -> Decision | None:
        return self.decided.verdict.decision if self.decided else None

    @property
    def outcome(self) -> Outcome:
        if self.receipt:
            return self.receipt.outcome
        return "unknown" if self.started else "not_started"

    @property
    def approved(self) -> bool:
        return self.answered is not None and self.answered.approved

    @property
    def waiting(self) -> bool:
        return self.decision == "ask" and self.answered is None

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.receipt.changes if self.receipt else ()


class RunState:
    def __init__(self, first: e.Record | None) -> None:
        if first is None or not isinstance(started := first.event, e.RunStarted):
            raise LedgerError("The run's first event is missing. Run `nava audit verify`.")
        self.id = first.run
        self.first = first
        self.started: e.RunStarted = started
        self.settings = started.settings
        self.context = Context(started)
        self.spent = Spending()
        self.status: e.Status = "running"
        self.answer = ""
        self.reason = ""
        self.steps: list[Step] = []
        self.calls: tuple[ToolCall, ...] = ()  # Of the last reply, until all have results.
        self.turn: list[Step] = []  # Those of `calls` that have been requested.
        self.failures: list[e.ModelFailed] = []  # Since the last reply.
        self.reminders = 0  # Since the last reply that called a tool.
        self.seen: dict[str, str] = {}
        self.captured: e.WorkspaceCaptured | None = None
        self.undoing = False
        self.undone = False
        self._agent = ""

    def apply(self, agent: str, event: e.Event) -> None:
        self._agent = agent
        if fold := _FOLDS.get(type(event)):
            fold(self, event)

    def own_changes(self) -> list[Change]:
        return [change for step in self.steps for change in step.changes]

    def summary(self) -> Summary:
        return Summary(
            run_id=self.id,
            status=self.status,
            answer=self.answer,
            steps=len(self.steps),
            usage=self.spent.usage,
            reason=self.reason,
            objective=self.started.objective,
            workspace=self.started.workspace,
            model=self.settings.model.name or "",
            started=self.first.time,
            undone=self.undone,
        )

    def _model_requested(self, event: e.ModelRequested) -> None:
        self.spent.judged(event.facts, event.verdict)

    def _model_failed(self, event: e.ModelFailed) -> None:
        self.failures.append(event)

    def _model_replied(self, event: e.ModelReplied) -> None:
        self.context.add(event.reply)
        self.spent.usage += event.usage
        self.failures, self.calls, self.turn = [], event.reply.calls, []
        if self.calls:
            self.reminders = 0

    def _reminded(self, event: e.AgentReminded) -> None:
        self.context.add(UserText(event.text))
        self.reminders += 1

    def _call_requested(self, event: e.CallRequested) -> None:
        self.steps.append(Step(event.step, self._agent, event.call))
        self.turn.append(self.steps[-1])

    def _call_decided(self, event: e.CallDecided) -> None:
        self.steps[event.step - 1].decided = event
        self.spent.judged(event.facts, event.verdict)

    def _call_answered(self, event: e.CallAnswered) -> None:
        self.steps[event.step - 1].answered = event

    def _call_started(self, event: e.CallStarted) -> None:
        self.steps[event.step - 1].started = True

    def _call_finished(self, event: e.CallFinished) -> None:
        self.steps[event.step - 1].receipt = event
        self.seen.update(event.saw)
        results = [ToolResult(s.call.id, s.receipt.output) for s in self.turn if s.receipt]
        if len(results) == len(self.calls):  # In the order of the calls, however they finished.
            for result in results:
                self.context.add(result)
            self.calls, self.turn = (), []

    def _captured(self, event: e.WorkspaceCaptured) -> None:
        self.captured = event

    def _ended(self, event: e.RunEnded) -> None:
        self.status, self.answer, self.reason = event.status, event.answer, event.reason

    def _halted(self, event: e.RunHalted) -> None:
        self.undoing = False
        if self.status == "running":
            self.status, self.reason = event.status, event.reason

    def _undo_started(self, _: e.UndoStarted) -> None:
        self.undoing = True

    def _undo_finished(self, event: e.UndoFinished) -> None:
        self.undoing = False
        self.undone |= event.applied


_FOLDS: dict[type[e.Event], Callable[[RunState, Any], None]] = {
    e.ModelRequested: RunState._model_requested,
    e.ModelFailed: RunState._model_failed,
    e.ModelReplied: RunState._model_replied,
    e.AgentReminded: RunState._reminded,
    e.CallRequested: RunState._call_requested,
    e.CallDecided: RunState._call_decided,
    e.CallAnswered: RunState._call_answered,
    e.CallStarted: RunState._call_started,
    e.CallFinished: RunState._call_finished,
    e.WorkspaceCaptured: RunState._captured,
    e.RunEnded: RunState._ended,
    e.RunHalted: RunState._halted,
    e.UndoStarted: RunState._undo_started,
    e.UndoFinished: RunState._undo_finished,
}


def fold(records: Iterable[e.Record]) -> RunState:
    """The state after these records of one run, which begin at its start."""
    records = iter(records)
    state = RunState(next(records, None))
    for record in records:
        state.apply(record.agent, record.event)
    return state
