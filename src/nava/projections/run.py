"""A run's state: the fold that the decider, the gateway, replay and undo all read."""

from collections.abc import Callable, Iterable
from typing import Any

from nava.domain import events as e
from nava.domain.conversation import Message, ToolCall, ToolResult, UserText, for_another_model
from nava.domain.errors import Erased, LedgerError
from nava.domain.files import Change
from nava.domain.reports import Summary
from nava.domain.rules import Rules
from nava.domain.settings import Settings
from nava.projections.budget import Spending
from nava.projections.context import Context
from nava.projections.history import History, Origin
from nava.projections.repeats import Repeats
from nava.projections.step import Step


class RunState:
    def __init__(self, first: e.Record | None) -> None:
        if first and isinstance(first.event, e.Blank):
            raise Erased(f"Run {first.run} was erased. Only its envelopes remain, in the log.")
        if first is None or not isinstance(started := first.event, e.RunStarted):
            raise LedgerError("The run's first event is missing. Run `nava audit verify`.")
        self.id = first.run
        self.first = first
        self.started: e.RunStarted = started
        self.adopt(started.settings)
        self.label = started.label
        self.masks = [started.masks]
        self.objectives = [*started.earlier_objectives, started.objective]
        self.context = Context(started, started.conversation or [UserText(started.objective)])
        self.spent = Spending()
        self.repeats = Repeats()
        self.history = History()
        self.status: e.Status = "running"
        self.answer = ""
        self.reason = ""
        self.steps: list[Step] = []
        self.calls: tuple[ToolCall, ...] = ()  # Of the last reply, until all have results.
        self.turn: list[Step] = []  # Those of `calls` that have been requested.
        self.unsettled: list[Step] = []  # Irreversible calls that went wrong.
        self.failures: list[e.ModelFailed] = []  # Since the last reply.
        self.reminders = 0  # Since the last reply that called a tool.
        self.seen = dict(started.seen)
        self.downloads: dict[str, str] = {}  # Files that may hold what a host sent, with the host.
        self.job_outputs: set[str] = set()
        self.undoing = False
        self.lost_track = False
        # Of the process that is driving the run, or was the last to:
        self.paused: Step | None = None  # At a question that nobody was there to answer.
        self.captured = False
        self.last_started = 0
        self.ran_command = False
        self.jobs: dict[int, e.JobEnded | None] = {}
        self.head_when_ended = 0
        self._news: list[Message] = []
        self._agent = ""

    def adopt(self, settings: Settings) -> None:
        self.settings = settings
        self.rules = Rules(settings, self.started.role, self.started.workspace)

    def apply(self, agent: str, event: e.Event) -> None:
        self._agent = agent
        if fold := _FOLDS.get(type(event)):
            fold(self, event)

    @property
    def in_doubt(self) -> list[Step]:
        """The calls that cannot be undone, and that may or may not have happened."""
        return [s for s in self.steps if s.receipt and s.outcome == "unknown" and s.unseen]

    def own_changes(self) -> list[Change]:
        """Less those of steps that were undone before the run went on another way."""
        line = self.history.line(self.history.tip)[-2::-1]
        return [change for number in line for change in self.steps[number - 1].changes]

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
            undone=self.history.head != self.history.tip,
            forked_from=self.started.forked_from,
        )

    def _model_requested(self, event: e.ModelRequested) -> None:
        self.spent.judged(event.facts, event.verdict)

    def _model_failed(self, event: e.ModelFailed) -> None:
        self.failures.append(event)
        if event.usage:
            self.spent.usage += event.usage

    def _model_replied(self, event: e.ModelReplied) -> None:
        self.context.add(event.reply)
        self.spent.usage += event.usage
        self.failures, self.calls, self.turn = [], event.reply.calls, []
        if self.calls:
            self.reminders = 0

    def _reminded(self, event: e.AgentReminded) -> None:
        self.context.add(UserText(event.text))
        self.reminders += 1

    def _told(self, event: e.AgentTold) -> None:
        self._say(event.text)

    def _say(self, text: str) -> None:
        """Nothing may come between a call and its result."""
        (self._news.append if self.calls else self.context.add)(UserText(text))

    def _call_requested(self, event: e.CallRequested) -> None:
        self.steps.append(
            step := Step(self.id, event.step, self._agent, event.call, event.compensates)
        )
        (self.steps[step.compensates - 1].remedies if step.compensates else self.turn).append(step)

    def _call_decided(self, event: e.CallDecided) -> None:
        self.steps[event.step - 1].decided = event
        self.spent.judged(event.facts, event.verdict)

    def _asked(self, event: e.ApprovalRequested) -> None:
        self.steps[event.step - 1].question = event

    def _call_answered(self, event: e.CallAnswered) -> None:
        self.steps[event.step - 1].answers[event.id] = event

    def _deferred(self, event: e.ApprovalDeferred) -> None:
        self.paused = self.paused or self.steps[event.step - 1]

    def _cancelled(self, _: e.ApprovalsCancelled) -> None:
        for step in self.steps:
            if not step.started and step.receipt is None:
                step.answers.clear()
        for step in self.unsettled:
            step.answers.pop(step.question_id(afterwards=True), None)

    def job_hosts(self) -> list[str]:
        """Where the running jobs can send whatever is put in the workspace."""
        live = (self.steps[step - 1] for step, ended in self.jobs.items() if ended is None)
        return [host for step in live for host in step.effects.hosts]

    def _call_started(self, event: e.CallStarted) -> None:
        step = self.steps[event.step - 1]
        step.started, self.last_started = True, step.number
        self.ran_command |= bool(step.effects.command)

    def _call_finished(self, event: e.CallFinished) -> None:
        step = self.steps[event.step - 1]
        self.history.add("run", step.number, event.changes)
        step.receipt, step.moment = event, len(self.history.edits)
        self.seen.update(event.saw)
        self.history.set_aside += event.taken_back
        self.label = self.label.joined(event.label)
        self._downloaded(event.changes, [*step.effects.hosts, *self.job_hosts()])
        if step.compensates:
            return
        retries = self.rules.role.max_retries
        self.repeats.finished(step.call, event, retries, job_lives=None in self.jobs.values())
        if event.unsettled:
            self.unsettled.append(step)
        results: list[Message] = [
            ToolResult(s.call.id, s.receipt.output) for s in self.turn if s.receipt
        ]
        if len(results) == len(self.calls):  # In the order of the calls, however they finished.
            for message in results + self._news:
                self.context.add(message)
            self.calls, self.turn, self._news = (), [], []

    def _downloaded(self, changes: Iterable[Change], hosts: list[str]) -> None:
        if hosts:
            self.downloads |= dict.fromkeys((change.path for change in changes), ", ".join(hosts))

    def _call_settled(self, event: e.CallSettled) -> None:
        self.unsettled = [step for step in self.unsettled if step.number != event.step]

    def _job_started(self, event: e.JobStarted) -> None:
        self.jobs[event.step] = None

    def _job_ended(self, event: e.JobEnded) -> None:
        self.jobs[event.step] = event
        self.job_outputs.add(event.unread_output)

    def _captured(self, event: e.WorkspaceCaptured) -> None:
        self.history.captured(event.tree)
        self.captured, self.lost_track = True, False

    def _changed(self, event: e.WorkspaceChanged) -> None:
        origin: Origin = "uncertain" if event.uncertain else "others"
        self.history.add(origin, self.last_started, event.changes)
        self.history.set_aside += event.taken_back
        self.head_when_ended = self.history.head
        self.repeats.changed(event.changes)
        self._downloaded(event.changes, self.job_hosts() if event.uncertain else [])
        for path, before, _ in event.changes:  # The model may know it through a command.
            self.seen.setdefault(path, before.content if before else "")

    def _freed(self, _: e.SnapshotsFreed) -> None:
        self.history.free()

    def _resumed(self, event: e.RunResumed) -> None:
        if event.settings.model.name != self.settings.model.name:
            self.context = Context(self.started, map(for_another_model, self.context.messages))
        self.adopt(event.settings)
        self.masks.append(event.masks)
        if event.objective or self.status != "waiting":  # A pause is no fresh start.
            self.repeats = Repeats()
        self.status, self.answer, self.reason = "running", "", ""
        self.failures, self.reminders, self.spent.exhausted = [], 0, ""
        self.captured, self.last_started, self.ran_command, self.jobs = False, 0, False, {}
        self.history.opened()
        self.paused = None
        if event.objective:
            self.objectives.append(event.objective)
            self._say(event.objective)

    def _ended(self, event: e.RunEnded) -> None:
        self.status, self.answer, self.reason = event.status, event.answer, event.reason
        self.head_when_ended = self.history.head

    def _halted(self, event: e.RunHalted) -> None:
        self.undoing = False
        if self.status == "running":
            self.status, self.reason = event.status, event.reason
            self.lost_track = event.lost_track
            self.head_when_ended = self.history.head

    def _undo_started(self, _: e.UndoStarted) -> None:
        self.undoing = True

    def _undo_planned(self, event: e.UndoPlanned) -> None:
        self.history.planned = event
        self.history.set_aside += event.changes

    def _undo_finished(self, event: e.UndoFinished) -> None:
        self.undoing = False
        self.history.finished(event)


_FOLDS: dict[type[e.Event], Callable[[RunState, Any], None]] = {
    e.RunResumed: RunState._resumed,
    e.RunEnded: RunState._ended,
    e.RunHalted: RunState._halted,
    e.AgentReminded: RunState._reminded,
    e.AgentTold: RunState._told,
    e.ModelRequested: RunState._model_requested,
    e.ModelFailed: RunState._model_failed,
    e.ModelReplied: RunState._model_replied,
    e.CallRequested: RunState._call_requested,
    e.CallDecided: RunState._call_decided,
    e.ApprovalRequested: RunState._asked,
    e.CallAnswered: RunState._call_answered,
    e.ApprovalDeferred: RunState._deferred,
    e.ApprovalsCancelled: RunState._cancelled,
    e.CallStarted: RunState._call_started,
    e.CallFinished: RunState._call_finished,
    e.CallSettled: RunState._call_settled,
    e.JobStarted: RunState._job_started,
    e.JobEnded: RunState._job_ended,
    e.WorkspaceCaptured: RunState._captured,
    e.WorkspaceChanged: RunState._changed,
    e.SnapshotsFreed: RunState._freed,
    e.UndoStarted: RunState._undo_started,
    e.UndoPlanned: RunState._undo_planned,
    e.UndoFinished: RunState._undo_finished,
}


def fold(records: Iterable[e.Record]) -> RunState:
    """The state after these records of one run, which begin at its start."""
    records = iter(records)
    state = RunState(next(records, None))
    for record in records:
        state.apply(record.agent, record.event)
    return state
