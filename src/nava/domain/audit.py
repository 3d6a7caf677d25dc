"""What `nava audit invariants` reports."""

from typing import NamedTuple


class Checked(NamedTuple):
    invariant: int
    title: str
    cases: int  # The events that it had something to say about.


class Violation(NamedTuple):
    invariant: int
    position: int | None
    reason: str


class Audit(NamedTuple):
    checked: tuple[Checked, ...]
    violations: tuple[Violation, ...]

    @property
    def ok(self) -> bool:
        return not self.violations
