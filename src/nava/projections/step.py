"""A tool call, and how far it has come."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pydantic_core import to_json

from nava.domain import events as e
from nava.domain.conversation import ToolCall
from nava.domain.effects import NO_EFFECTS, Decision, Effects, Outcome, unseen_effects
from nava.domain.files import Change, content_name

if TYPE_CHECKING:
    from nava.projections.agent import AgentState


@dataclass
class Step:
    run: str
    number: int
    agent: str
    call: ToolCall
    compensates: int = 0
    decided: e.CallDecided | None = None
    question: e.ApprovalRequested | None = None  # The latest.
    answers: dict[str, e.CallAnswered] = field(default_factory=dict)  # By the question's id.
    started: bool = False
    receipt: e.CallFinished | None = None
    moment: int = 0  # How many edits the run's history held once it had its receipt.
    remedies: list["Step"] = field(default_factory=list)  # The calls that compensate for it.
    children: list["AgentState"] = field(default_factory=list)

    def question_id(self, *, afterwards: bool = False) -> str:
        """An answer counts only for these exact arguments, leading here, asked for this reason."""
        case = self.decided and [
            self.decided.verdict.reason,
            *((place.path, place.zone) for place in self.decided.facts.places.values()),
        ]
        bound = (self.run, self.number, self.call.tool, self.call.arguments, afterwards, case)
        return content_name(to_json(bound))[:16]

    @property
    def answered(self) -> e.CallAnswered | None:
        return self.answers.get(self.question_id()) if self.answers else None

    @property
    def decision(self) -> Decision | None:
        return self.decided.verdict.decision if self.decided else None

    @property
    def effects(self) -> Effects:
        return (self.decided and self.decided.effects) or NO_EFFECTS

    @property
    def outcome(self) -> Outcome:
        if self.receipt:
            return self.receipt.outcome
        return "unknown" if self.started else "not_started"

    @property
    def waiting(self) -> bool:
        return self.started and self.receipt is None and self.effects.waits

    @property
    def approved(self) -> bool:
        return self.answered is not None and self.answered.approved

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.receipt.changes if self.receipt else ()

    @property
    def trouble(self) -> str:
        """Why it is unsettled, for a person."""
        tried = " Its compensation did not succeed." * bool(self.remedies)
        return self.receipt.unsettled + tried if self.receipt else ""

    @property
    def unseen(self) -> list[str]:
        return unseen_effects(self.effects, self.decided.facts) if self.decided else []

    @property
    def lasting(self) -> bool:
        return bool(self.unseen or (self.effects.server and self.beyond_undo))

    @property
    def unconfined(self) -> bool:
        return bool(self.effects.command and self.decided and not self.decided.facts.sandbox)

    @property
    def outward(self) -> list[str]:
        """What it does outside the workspace, whatever its sandbox."""
        hosts = ", ".join(self.effects.hosts)
        if self.effects.browser == "acts":
            return [*self.unseen, f"acts on a page of {hosts}"]
        return [*self.unseen, f"can send to {hosts}"] if self.effects.hosts else self.unseen

    @property
    def beyond_undo(self) -> list[str]:
        """What it does, or may do, outside the workspace."""
        return [*self.outward, "runs with no sandbox"] if self.unconfined else self.outward
