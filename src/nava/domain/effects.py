"""What a call says that it will do, what the gateway found out, and what it ruled."""

from typing import Literal

from nava.domain.value import Value

Decision = Literal["allow", "ask", "deny"]
Outcome = Literal["done", "failed", "denied", "unknown", "not_started"]
Zone = Literal[
    "workspace",  # Covered by snapshots.
    "uncovered",  # In the workspace, but a change to it could not be undone.
    "git_control",  # Git obeys it later, outside any sandbox.
    "outside",
    "protected",  # NAVA's own data, or credentials.
]


class Effects(Value):
    """Paths are as the caller wrote them. A command can also touch the whole workspace."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    command: bool = False
    job: bool = False  # It reads, awaits or stops a background job.
    irreversible: str = ""  # What it does that no snapshot can take back, as in "sends a mail".

    @property
    def changes_files(self) -> bool:
        return self.command or bool(self.writes)

    @property
    def only_reads(self) -> bool:
        return not (self.changes_files or self.job or self.irreversible)


NO_EFFECTS = Effects()


class Place(Value):
    """Where a path leads once links are followed: relative in the workspace, else absolute."""

    path: str
    zone: Zone
    alias: str = ""  # The workspace path that was written, if a link led elsewhere.


class Facts(Value):
    """All that the checks know of the world. It is recorded, so that they can run again."""

    elapsed_s: float
    places: dict[str, Place] = {}
    sandbox: str | None = None  # What would confine the call's command.


def unseen_effects(effects: Effects, facts: Facts) -> list[str]:
    """What a call sets out to do beyond the workspace, where NAVA can neither look nor undo."""
    written = (facts.places[path] for path in effects.writes)
    outside = [f"can change {place.path}" for place in written if place.zone == "outside"]
    return [effects.irreversible, *outside] if effects.irreversible else outside


class Verdict(Value):
    decision: Decision
    check: str = ""
    reason: str = ""


ALLOW = Verdict(decision="allow")


class Lock(Value):
    """A claim on an absolute path and everything below it."""

    path: str
    exclusive: bool
