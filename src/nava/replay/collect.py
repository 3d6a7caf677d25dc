"""Freeing the oldest snapshots."""

from nava.domain.events import SnapshotsFreed
from nava.domain.reports import Collection
from nava.ledger import sweep
from nava.ledger.ledger import Ledger
from nava.projections import references
from nava.projections.run import fold


def collect(ledger: Ledger, keep_bytes: float, *, spare_latest: bool, dry_run: bool) -> Collection:
    """Keep the snapshots of as many recent runs as fit. No other process may be at work."""
    ledger.content.close()
    lengths, before = sweep.lengths(ledger), ledger.content.size()
    kept: set[str] = set()
    freed: list[str] = []
    size, spared = 0, False
    for run in ledger.runs_by_last_event():
        state = fold(ledger.records(run))
        size += _weight(references.outputs(state) - kept, lengths)
        kept |= references.outputs(state)
        needed = references.snapshots(state, ledger.content, kept)
        fits = not freed and size + _weight(needed, lengths) <= keep_bytes
        if fits or not needed or state.history.planned or (spare_latest and not spared):
            size += _weight(needed, lengths)
            kept |= needed
            spared |= bool(needed)
        else:
            freed.append(run)
    if dry_run:
        return Collection(freed, before, size)
    for run in freed:
        ledger.append(run, "", [SnapshotsFreed()], settle=run == freed[-1])
    sweep.sweep(ledger, kept)
    return Collection(freed, before, ledger.content.size())


def _weight(names: set[str], lengths: dict[str, int]) -> int:
    return sum(lengths.get(name, 0) for name in names)
