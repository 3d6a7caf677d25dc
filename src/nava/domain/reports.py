"""What NAVA's operations report back."""

from typing import NamedTuple

from nava.domain.conversation import Usage
from nava.domain.events import Status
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


class Divergence(NamedTuple):
    step: int
    recorded: str
    now: str


class Replay(NamedTuple):
    steps: int
    divergence: Divergence | None
    notes: tuple[str, ...]  # How this NAVA differs from the one that recorded the run.

    @property
    def identical(self) -> bool:
        return self.divergence is None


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


class Obstacle(NamedTuple):
    path: str
    reason: str


class Plan(NamedTuple):
    """What an undo does."""

    changes: list[Change]
    conflicts: list[Obstacle]  # With any of these, nothing is changed.
    left: list[Obstacle]  # What stays as it is, while the rest goes ahead.
