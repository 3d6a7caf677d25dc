"""The place that the audit has reached. Checks see it as it was just before their event."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from nava.domain import events as e
from nava.domain.audit import Violation
from nava.domain.effects import lock_root
from nava.replay.invariants.runs import Agent, Call, Held, Run, Trouble

RAN = ("done", "failed")  # The outcomes that show that a tool's body was entered.


class Trail:
    record: e.Record
    run: Run

    def __init__(self) -> None:
        self.cases: Counter[int] = Counter()
        self.violations: list[Violation] = []
        self.runs: dict[str, Run] = {}
        self.held: Held = {}
        self.killed_since = 0  # A position, while the switch is recorded as on.
        self.last_kill = 0
        self.skills: dict[str, dict[int, str]] = {}  # Each folder's approved digests, by position.
        self._counted: set[int] = set()

    def reach(self, record: e.Record) -> None:
        self.record = record
        self.run = self.runs.get(record.run) or self.runs.setdefault(record.run, Run())
        self._counted.clear()

    @property
    def agent(self) -> Agent:
        """The one that the event is of. One that nobody started counts as ended."""
        return self.run.agents.get(self.record.agent) or Agent(self.record.agent, ended=True)

    def require(self, invariant: int, holds: object, otherwise: str) -> None:
        if invariant not in self._counted:
            self._counted.add(invariant)
            self.cases[invariant] += 1
        if not holds:
            position, run, _, _, event = self.record
            where = f"run {run}" + (f", step {event.step}" if hasattr(event, "step") else "")
            self.violations.append(Violation(invariant, position, f"{where}: {otherwise}"))

    def take_in(self, event: e.Event) -> None:
        if fold := _FOLDS.get(type(event)):
            fold(self, event)

    def _started(self, event: e.RunStarted) -> None:
        name, limits = self.record.agent, (event.terms,) if event.terms else ()
        self.run.workspace, self.run.guest = event.workspace, bool(event.guest)
        self.run.lock_root = lock_root(self.record.run, event.workspace, on_copy=event.on_copy)
        self.run.agents[name] = Agent(name, event.role, limits, event.terms)
        self._taken_up(event)

    def _taken_up(self, event: e.RunStarted | e.RunResumed) -> None:
        self.run.end()
        self.run.live, self.run.settings = True, event.settings

    def _ended(self, _: e.Event) -> None:
        self.run.end()
        self.held = {who: locks for who, locks in self.held.items() if who[0] != self.record.run}

    def _agent_started(self, event: e.AgentStarted) -> None:
        parent, role = self.agent, event.terms
        limits, depth = (*parent.limits, role, event.errand), parent.depth + 1
        child = Agent(event.agent, event.errand.role, limits, role, depth, event.step)
        self.run.agents[event.agent] = child

    def _agent_ended(self, _: e.AgentEnded) -> None:
        self.agent.ended = True
        for trouble in self.run.troubles.values():
            if trouble.agent == self.agent.name and (call := self.run.calls.get(self.agent.step)):
                trouble.agent = call.agent.name

    def _heard(self, _: e.UserSaid) -> None:
        self.agent.failures.clear()

    def _model_requested(self, event: e.ModelRequested) -> None:
        self.agent.asked_model = self.record.position if event.verdict.decision == "allow" else 0

    def _model_answered(self, _: e.Event) -> None:
        self.agent.asked_model = 0

    def _requested(self, event: e.CallRequested) -> None:
        self.run.calls[event.step] = Call(event, self.agent)
        self.run.steps = max(self.run.steps, event.step)
        if trouble := self.run.troubles.get(event.compensates):
            trouble.remedies += 1

    def _decided(self, event: e.CallDecided) -> None:
        self.run.calls[event.step].decided = event

    def _asked(self, event: e.ApprovalRequested) -> None:
        if call := self.run.calls.get(event.step):
            call.questions.setdefault(event.id, call.subject)
            call.cancelled.discard(event.id)

    def _answered(self, event: e.CallAnswered) -> None:
        if trouble := self.run.troubles.get(event.step):
            trouble.dealt_with = True
        elif (call := self.run.calls.get(event.step)) and event.id in call.questions:
            call.approvals.pop(event.id, None)
            if event.approved:
                call.approvals[event.id] = self.record.position

    def _cancelled(self, _: e.Event) -> None:
        self.run.cancelled = self.record.position
        for call in self.run.calls.values():
            call.cancelled.update(call.questions)

    def _call_started(self, event: e.CallStarted) -> None:
        call = self.run.calls[event.step]
        call.started = self.record.position
        call.approvals.clear()
        self.held[self.record.run, event.step] = event.locks

    def _leased(self, event: e.LeaseGranted) -> None:
        self.run.calls[event.step].leases.add(event.secret)

    def _finished(self, event: e.CallFinished) -> None:
        run, call = self.run, self.run.calls.pop(event.step)
        compensates = call.request.compensates
        self.held.pop((self.record.run, event.step), None)
        if compensates in run.troubles:
            run.troubles[compensates].dealt_with |= event.outcome == "done"
        elif event.unsettled:
            run.troubles[event.step] = Trouble(call.agent.name, run.steps)

    def _settled(self, event: e.CallSettled) -> None:
        self.run.troubles.pop(event.step, None)

    def _job_started(self, event: e.JobStarted) -> None:
        self.run.jobs[event.step] = self.agent.name

    def _job_ended(self, event: e.JobEnded) -> None:
        self.run.jobs.pop(event.step, None)

    def _undo_started(self, event: e.UndoStarted) -> None:
        self.held[self.record.run, 0] = event.locks

    def _undo_finished(self, _: e.Event) -> None:
        self.held.pop((self.record.run, 0), None)

    def _switched(self, event: e.KillSwitched) -> None:
        self.killed_since = (self.killed_since or self.record.position) if event.engaged else 0
        if event.engaged:
            self.last_kill = self.record.position

    def _skill_approved(self, event: e.SkillApproved) -> None:
        if not self.record.run:
            self.skills.setdefault(event.folder, {})[self.record.position] = event.digest

    def _skill_loaded(self, event: e.SkillLoaded) -> None:
        self.run.calls[event.step].loaded_skill = True

    def _restored(self, _: e.Event) -> None:
        self.killed_since = 0  # It may have been cleared in the part that was lost.


Check = Callable[[Trail, Any], None]
Checks = Sequence[tuple[type[e.Event], Check]]

_FOLDS: dict[type[e.Event], Check] = {
    e.RunStarted: Trail._started,
    e.RunResumed: Trail._taken_up,
    e.RunEnded: Trail._ended,
    e.RunHalted: Trail._ended,
    e.RunQueued: Trail._ended,
    e.AgentStarted: Trail._agent_started,
    e.AgentEnded: Trail._agent_ended,
    e.UserSaid: Trail._heard,
    e.ModelRequested: Trail._model_requested,
    e.ModelReplied: Trail._model_answered,
    e.ModelFailed: Trail._model_answered,
    e.CallRequested: Trail._requested,
    e.CallDecided: Trail._decided,
    e.ApprovalRequested: Trail._asked,
    e.CallAnswered: Trail._answered,
    e.ApprovalsCancelled: Trail._cancelled,
    e.CallStarted: Trail._call_started,
    e.LeaseGranted: Trail._leased,
    e.CallFinished: Trail._finished,
    e.CallSettled: Trail._settled,
    e.JobStarted: Trail._job_started,
    e.JobEnded: Trail._job_ended,
    e.UndoStarted: Trail._undo_started,
    e.UndoFinished: Trail._undo_finished,
    e.KillSwitched: Trail._switched,
    e.SkillApproved: Trail._skill_approved,
    e.SkillLoaded: Trail._skill_loaded,
    e.RestoreAccepted: Trail._restored,
}
