"""All that an export is made from. Secrets in it are masked already."""

from typing import NamedTuple

from nava.domain.events import Record
from nava.domain.files import Change
from nava.projections.run import RunState


class Evidence(NamedTuple):
    """It exists only for a run whose events were checked against `checkpoint`."""

    records: list[Record]
    state: RunState
    patches: list[tuple[Change, bytes]] | None  # None if its snapshots have been freed.
    checkpoint: str  # The signed note.
    key: str  # The verifier key that signed it.
