"""What NAVA's operations report back."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import Field

from nava.domain import mcp
from nava.domain.conversation import ToolSpec, Usage
from nava.domain.events import Lineage, Status
from nava.domain.files import Change
from nava.domain.value import Value


class Summary(Value):
    run_id: str
    status: Status
    answer: str
    steps: int
    usage: Usage
    reason: str
    objective: str
    workspace: str
    model: str
    started: str
    undone: bool
    forked_from: Lineage | None
    warnings: tuple[str, ...] = ()
    on_copy: bool = False  # It was queued, and its changes reach a folder only by `apply`.
    schedule: str = ""


T = TypeVar("T")


class Result(Summary, Generic[T]):
    output: T | None = Field(default=None, exclude=True)  # The answer, if a type was asked for.


class AgentSummary(Value):
    """An agent's span. The times count the run's working time."""

    agent: str
    role: str
    parent: str | None
    step: int | None  # The parent's call that started it.
    task: str
    model: str
    status: Status
    answer: str
    reason: str
    steps: int  # Its own, as is `usage`.
    usage: Usage
    total_usage: Usage  # With that of all below it.
    changed: tuple[str, ...]  # By it, or one below it.
    compactions: int
    began_s: float
    ended_s: float


class Heard(NamedTuple):
    agent: str
    topic: str
    text: str


class Divergence(NamedTuple):
    step: int
    recorded: str
    now: str


class FileDifference(NamedTuple):
    step: int  # Where the path first went another way.
    path: str
    recorded: str
    now: str


class Replay(NamedTuple):
    steps: int
    divergences: tuple[Divergence, ...]  # Under other settings, each verdict that changes.
    notes: tuple[str, ...]  # What qualifies the result, such as a tool that has changed since.
    files: tuple[FileDifference, ...] | None = None  # If the tools were run again.

    @property
    def divergence(self) -> Divergence | None:
        files = (
            Divergence(step, f"{path}: {recorded}", f"{path}: {now}")
            for step, path, recorded, now in self.files or ()
        )
        return min((*self.divergences, *files), key=lambda found: found.step, default=None)

    @property
    def identical(self) -> bool:
        return self.divergence is None


class Factor(NamedTuple):
    points: int
    reason: str
    excused: bool = False  # A rule or the user's own words allow it, so it does not ask.


class Risk(NamedTuple):
    score: int
    factors: tuple[Factor, ...]


MEDIUM, HIGH, CRITICAL = 20, 50, 100


def tier(score: int) -> str:
    return ("low", "medium", "high", "critical")[bisect_right((MEDIUM, HIGH, CRITICAL), score)]


class Offer(NamedTuple):
    spec: ToolSpec
    suite: str
    shown: bool  # From the start. Otherwise it is loaded when asked for, or held for children.
    withheld: str  # Why the agent cannot have it at all.


class ServerTool(NamedTuple):
    name: str  # As a model has it.
    own_name: str  # As the server has it.
    state: Literal["approved", "new", "changed", "removed"]
    pinned: dict[str, Any] | None
    offered: dict[str, Any] | None  # None also if the server was not asked.
    decision: str = ""  # What the gateway would say to a first call of it.
    risk: int = 0


class ServerReport(NamedTuple):
    name: str
    server: mcp.Server
    state: Literal["approved", "changed", "not approved", "off", "failed"]
    tools: tuple[ServerTool, ...] = ()
    problem: str = ""
    offer: mcp.Offer | None = None  # If it was asked just now.


class Imported(NamedTuple):
    name: str
    source: str
    problem: str = ""
    stored: tuple[str, ...] = ()  # The secrets that were put in the vault.
    missing: tuple[str, ...] = ()  # Those that the user still has to.


class Setting(NamedTuple):
    key: tuple[str, ...]
    value: object
    sources: list[str]


class Provider(NamedTuple):
    name: str
    models: list[str]  # To suggest.
    key_name: str
    has_key: bool


class Finding(NamedTuple):
    """One line of `nava doctor`."""

    subject: str
    state: Literal["ok", "note", "fault"]
    detail: str


class Fault(NamedTuple):
    position: int | None
    reason: str


class Verification(NamedTuple):
    events: int
    root: str
    faults: tuple[Fault, ...]

    @property
    def ok(self) -> bool:
        return not self.faults


class BundleCheck(NamedTuple):
    verification: Verification
    run: str = ""
    sealed: str = ""  # When, by the signer's clock.
    signer: str = ""
    with_content: bool = False
    lacks: str = ""  # What a reader might expect in it, and will not find.


class Erasure(NamedTuple):
    run: str
    shared_with: list[str]  # The runs that still hold some of the same content.


class Obstacle(NamedTuple):
    path: str
    reason: str


class Lasting(NamedTuple):
    """Something that a step did, and that no undo takes back."""

    step: int
    reason: str


@dataclass
class Plan:
    """What an undo, a redo or an apply does."""

    changes: list[Change] = field(default_factory=list)
    merged: set[str] = field(default_factory=set)  # Paths that keep someone else's edits.
    overwritten: set[str] = field(default_factory=set)  # Paths that lose them, by force.
    conflicts: list[Obstacle] = field(default_factory=list)  # With any, nothing is changed.
    left: list[Obstacle] = field(default_factory=list)  # What stays, while the rest goes ahead.
    lasting: list[Lasting] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Fork(NamedTuple):
    run: Summary
    missing: list[str]  # Paths that had no snapshot, and so were not copied.


class Collection(NamedTuple):
    """What `nava gc` does."""

    freed_runs: list[str]
    bytes_before: int
    bytes_after: int


class Applied(NamedTuple):
    plan: Plan
    by_run: str = ""  # Empty if nothing was written.


class WriterSummary(NamedTuple):
    key: str
    name: str
    revoked: bool
    here: bool  # It is this home's.
