"""A run's state: the fold that the decider, the gateway, replay and undo all read."""

from bisect import insort
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nava.domain import events as e
from nava.domain.effects import Lock
from nava.domain.errors import Erased, LedgerError
from nava.domain.files import Change
from nava.domain.labels import INTERNAL, PUBLIC, Label
from nava.domain.reports import Summary
from nava.domain.settings import Settings
from nava.projections.agent import FOLDS, MAIN, AgentState
from nava.projections.history import History, Origin
from nava.projections.repeats import Repeats
from nava.projections.step import Step

if TYPE_CHECKING:
    from nava.projections.tables import Tables


class RunState:
    def __init__(self, first: e.Record | None) -> None:
        if first and isinstance(first.event, e.Blank):
            raise Erased(f"Run {first.run} was erased. Only its envelopes remain, in the log.")
        if first is None or not isinstance(started := first.event, e.RunStarted):
            raise LedgerError("The run's first event is missing. Run `nava audit verify`.")
        self.id = first.run
        self.first = first
        self.started: e.RunStarted = started
        self.settings = started.settings
        self.masks = [started.masks]
        self.chosen = {(started.config, started.profile)}  # Whatever has granted it anything.
        self.objectives = [*started.earlier_objectives, started.objective]
        self.turns = [0]  # How many steps came before each of the user's messages.
        self.bus: list[tuple[str, e.MessagePublished]] = []  # Each with its sender.
        self.main = AgentState(self)
        self.agents = {MAIN: self.main}  # Each comes after its parent.
        self.spent = self.main.spent
        self.history = History()
        self.status: e.Status = "running"
        self.answer = ""
        self.reason = ""
        self.warnings: list[str] = []
        self.steps: list[Step] = []
        self.in_doubt: list[Step] = []  # They cannot be undone, and may or may not have happened.
        self.downloads: dict[str, str] = {}  # Files that may hold what a host sent, with the host.
        self.stains: dict[str, dict[str, Label]] = {}  # Each agent's label, on the files it wrote.
        self.pad: dict[tuple[str, str], e.PadWritten] = {}  # By owner, or "" for the team, and key.
        self.table_changes: list[tuple[str, e.TableChanged]] = []  # Each with its agent.
        self.kept = 0  # How many notes and proposals it has left.
        self.job_outputs: set[str] = set()
        self.order: e.RunQueued | None = None  # Until a worker takes it up.
        self.cancelled = self.applied = False
        self.applications: list[tuple[int, e.ChangesApplied]] = []  # Each with its moment.
        self.undoing = False
        self.lost_track = False
        self.head_when_ended = 0
        self._take_up()
        self._agent = ""

    def _take_up(self) -> None:
        """These are of the process that is driving the run, or was the last to."""
        self.exhausted = ""  # Why no agent can make any more calls, once that is so.
        self.captured = False
        self.last_started = 0
        self.ran_command = False
        self.stray = False  # A call that could not be stopped may still be changing files.
        self.jobs: dict[int, e.JobEnded | None] = {}
        self.held: dict[int, tuple[Lock, ...]] = {}

    def adopt(self, settings: Settings) -> None:
        self.settings = settings
        for agent in self.agents.values():
            agent.adopt()

    def apply(self, agent: str, event: e.Event) -> None:
        self._agent = agent
        try:
            if own := FOLDS.get(type(event)):
                own(self.agents[agent], event)
            elif fold := _FOLDS.get(type(event)):
                fold(self, event)
        except LookupError as error:
            problem = f"{event.kind[0]} names an agent or a step that run {self.id} does not have"
            raise LedgerError(f"The event {problem}. Run `nava audit invariants`.") from error

    @property
    def project(self) -> str:
        return self.started.project or self.started.workspace

    @cached_property
    def tables(self) -> "Tables":
        from nava.projections.tables import Tables

        return Tables(self.table_changes)

    @property
    def live(self) -> list[AgentState]:
        return [agent for agent in self.agents.values() if not agent.ended]

    @property
    def commanding(self) -> bool:
        """Whether a command is running, so that any change could be its doing."""
        return any(self.steps[step - 1].effects.unbounded for step in self.held)

    @property
    def has_only_copy(self) -> bool:
        """Whether the store alone has files that a worker or `nava apply` will need."""
        open_ended = self.status != "done" or bool(self.history.tip and not self.applied)
        return self.started.on_copy and open_ended and not self.cancelled

    def own_changes(self) -> list[Change]:
        """Less those of steps that were undone before the run went on another way."""
        line = self.history.line(self.history.tip)[-2::-1]
        return [change for number in line for change in self.steps[number - 1].changes]

    def before_last_change(self) -> int:
        """The last step before the latest turn whose changes are in place."""
        return max((start for start in self.turns if start < self.history.head), default=0)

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
            model=self.started.guest or self.settings.model.name or "",
            started=self.first.time,
            undone=self.history.head != self.history.tip,
            forked_from=self.started.forked_from,
            warnings=tuple(dict.fromkeys(self.warnings)),
            on_copy=self.started.on_copy,
            schedule=self.order.schedule if self.order and not self.cancelled else "",
        )

    def _user_said(self, event: e.UserSaid) -> None:
        self._hear(event.text)

    def _hear(self, words: str) -> None:
        self.objectives.append(words)
        self.turns.append(len(self.steps))
        self.main.say(words)
        self.main.repeats, self.main.result = Repeats(), ""

    def _agent_started(self, event: e.AgentStarted) -> None:
        step = self.steps[event.step - 1]
        child = self.agents[event.agent] = AgentState(self, event, self.agents[step.agent])
        for earlier in step.children:  # It is told what they reported.
            child.label = child.label.joined(earlier.label if earlier.ended else PUBLIC)
        step.children.append(child)

    def _published(self, event: e.MessagePublished) -> None:
        self.bus.append((self._agent, event))

    def _kept(self, _: e.Event) -> None:
        self.kept += 1

    def _pad_written(self, event: e.PadWritten) -> None:
        place = (self._agent if event.private else "", event.key)
        self.pad[place] = event
        if event.text is None:
            del self.pad[place]

    def _table_changed(self, event: e.TableChanged) -> None:
        self.table_changes.append((self._agent, event))

    def _call_requested(self, event: e.CallRequested) -> None:
        agent = self.agents[self._agent]
        step = Step(self.id, event.step, agent.name, event.call, event.compensates)
        self.steps.append(step)
        agent.steps.append(step)
        if step.compensates:
            self.steps[step.compensates - 1].remedies.append(step)
        else:
            agent.turn.append(step)

    def _call_decided(self, event: e.CallDecided) -> None:
        step = self.steps[event.step - 1]
        agent = self.agents[step.agent]
        if not step.decided:  # A call that is judged again counts once.
            for above in agent.line:
                above.spent.steps += 1
        step.decided = event
        agent.judged(event)

    def _asked(self, event: e.ApprovalRequested) -> None:
        self.steps[event.step - 1].question = event

    def _call_answered(self, event: e.CallAnswered) -> None:
        self.steps[event.step - 1].answers[event.id] = event

    def _deferred(self, event: e.ApprovalDeferred) -> None:
        agent = self.agents[self._agent]
        agent.paused = agent.paused or self.steps[event.step - 1]

    def _heard(self, _: e.ApprovalHeard) -> None:
        self.agents[self._agent].paused = None

    def _cancelled(self, _: e.ApprovalsCancelled) -> None:
        for step in self.steps:
            if not step.started and step.receipt is None:
                step.answers.clear()
        for step in (step for agent in self.live for step in agent.unsettled):
            step.answers.pop(step.question_id(afterwards=True), None)

    def job_hosts(self) -> list[str]:
        """Where the running jobs can send whatever is put in the workspace."""
        live = (self.steps[step - 1] for step, ended in self.jobs.items() if ended is None)
        return [host for step in live for host in step.effects.hosts]

    def _call_started(self, event: e.CallStarted) -> None:
        step = self.steps[event.step - 1]
        step.started = True
        self.ran_command |= step.effects.unbounded
        if not step.effects.waits:
            self.last_started, self.held[step.number] = step.number, event.locks

    def _call_finished(self, event: e.CallFinished) -> None:
        step = self.steps[event.step - 1]
        agent = self.agents[step.agent]
        self.history.add("run", step.number, event.changes)
        if event.outcome == "unknown" and step.lasting:
            insort(self.in_doubt, step, key=lambda each: each.number)
        self.history.place(step.number)
        step.receipt, step.moment = event, len(self.history.edits)
        if self.held.pop(step.number, None) is not None:
            self.last_started = step.number
        if step.effects.foreign:
            self.stray |= step.effects.job and event.outcome == "done"
        elif event.outcome == "unknown" and not step.effects.server:  # A lost server is killed.
            self.stray |= step.effects.changes_files
        self.history.set_aside += event.taken_back
        self._downloaded(event.changes, [*step.effects.hosts, *self.job_hosts()])
        agent.finished(step, event, job_lives=None in self.jobs.values())
        if event.changes and len(self.agents) > 1:
            self._tell_of(event.changes, but=agent)
            if agent.label not in (PUBLIC, INTERNAL):
                written = dict.fromkeys((change.path for change in event.changes), agent.label)
                self.stains.setdefault(agent.name, {}).update(written)

    def _tell_of(self, changes: Sequence[Change], but: AgentState | None = None) -> None:
        """So that no agent writes over them unawares. It may know a file through a command."""
        before = {path: entry.content if entry else "" for path, entry, _ in changes}
        for agent in self.live:
            if agent is not but:
                agent.repeats.changed(changes)
                agent.seen.update(
                    {path: before[path] for path in before.keys() - agent.seen.keys()}
                )

    def _downloaded(self, changes: Iterable[Change], hosts: list[str]) -> None:
        if hosts:
            self.downloads |= dict.fromkeys((change.path for change in changes), ", ".join(hosts))

    def _call_settled(self, event: e.CallSettled) -> None:
        for agent in self.live:
            agent.unsettled = [step for step in agent.unsettled if step.number != event.step]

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
        self._tell_of(event.changes)
        self._downloaded(event.changes, self.job_hosts() if event.uncertain else [])

    def _freed(self, _: e.SnapshotsFreed) -> None:
        self.history.free()

    def _resumed(self, event: e.RunResumed) -> None:
        self.settings = event.settings
        self.masks.append(event.masks)
        self.chosen.add((event.config, event.profile))
        for agent in self.live:
            agent.take_up()
            if self.status != "waiting":  # A pause is no fresh start.
                agent.repeats = Repeats()
        self.status, self.answer, self.reason, self.warnings = "running", "", "", []
        self.order, self.applied = None, False
        self._take_up()
        self.history.opened()
        if event.objective:
            self._hear(event.objective)

    def _ended(self, event: e.RunEnded) -> None:
        self.status, self.answer, self.reason = event.status, event.answer, event.reason
        self.head_when_ended = self.history.head
        self._heed_cancellation()

    def _halted(self, event: e.RunHalted) -> None:
        self.undoing = False
        if self.status == "running":
            self.status, self.reason = event.status, event.reason
            self.lost_track = event.lost_track
            self.head_when_ended = self.history.head
        elif self.started.on_copy and event.status == "failed":  # No worker could take it up.
            self.status, self.reason = event.status, event.reason
        self._heed_cancellation()

    def _queued(self, event: e.RunQueued) -> None:
        self.order, self.cancelled = event, False
        self.masks.append(event.masks)
        self.status, self.answer, self.reason = "queued", "", ""

    def _run_cancelled(self, _: e.RunCancelled) -> None:
        self.cancelled = True
        self._heed_cancellation()

    def _heed_cancellation(self) -> None:
        if self.cancelled and self.status in ("queued", "waiting", "interrupted"):
            self.status, self.reason = "stopped", "A person cancelled it."

    def _applied(self, event: e.ChangesApplied) -> None:
        self.applications.append((len(self.history.edits), event))
        self.applied = event.whole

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
    e.RunQueued: RunState._queued,
    e.RunCancelled: RunState._run_cancelled,
    e.ChangesApplied: RunState._applied,
    e.UserSaid: RunState._user_said,
    e.AgentStarted: RunState._agent_started,
    e.MessagePublished: RunState._published,
    e.NoteLeft: RunState._kept,
    e.FactProposed: RunState._kept,
    e.PadWritten: RunState._pad_written,
    e.TableChanged: RunState._table_changed,
    e.CallRequested: RunState._call_requested,
    e.CallDecided: RunState._call_decided,
    e.ApprovalRequested: RunState._asked,
    e.CallAnswered: RunState._call_answered,
    e.ApprovalDeferred: RunState._deferred,
    e.ApprovalHeard: RunState._heard,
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
