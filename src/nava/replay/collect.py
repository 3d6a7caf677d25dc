"""Deleting content: the oldest snapshots, or all of one run."""

from nava.domain.events import SnapshotsFreed
from nava.domain.files import content_name
from nava.domain.progress import Report, tracked
from nava.domain.reports import Collection
from nava.ledger import sweep
from nava.ledger.ledger import Ledger
from nava.projections import references
from nava.projections.run import RunState, fold

_HOLD_NOTHING = {content_name(b""), content_name(b"{}"), content_name(b"{}") + "/"}


def collect(
    ledger: Ledger, keep_bytes: float, *, spare_latest: bool, dry_run: bool, report: Report
) -> Collection:
    """Keep the snapshots of as many recent runs as fit. No other process may be at work."""
    ledger.content.close()
    lengths, before = sweep.lengths(ledger), ledger.content.size()
    kept: set[str] = set()
    freed: list[str] = []
    size, spared = 0, False
    for run in tracked(ledger.runs_by_last_event(), "Weighing runs", report):
        state = fold(ledger.records(run))
        size += _weight(references.outputs(state) - kept, lengths)
        kept |= references.outputs(state)
        needed = references.snapshots(state, ledger.content, kept)
        fits = not freed and size + _weight(needed, lengths) <= keep_bytes
        in_use = state.history.planned or state.has_only_copy
        if fits or not needed or in_use or (spare_latest and not spared):
            size += _weight(needed, lengths)
            kept |= needed
            if spare_latest and needed and not spared:
                # Freeing what adds little would gain nothing.
                spared, keep_bytes = True, max(keep_bytes, size * 1.1)
        else:
            freed.append(run)
    if dry_run:
        return Collection(freed, before, size)
    for run in freed:
        ledger.append(run, "", [SnapshotsFreed()], settle=run == freed[-1])
    sweep.sweep(ledger, kept)
    return Collection(freed, before, ledger.content.size())


def erase(ledger: Ledger, run: str, by: str) -> list[str]:
    """Gives the runs that still hold some of its content. No other process may be at work."""
    ledger.content.close()
    own = set() if ledger.is_erased(run) else _needs(ledger, fold(ledger.records(run)), set())
    kept: set[str] = set()
    elsewhere: set[str] = set()  # Of runs that share nothing with it, so not worth a second look.
    sharing, parents = [], {}
    for other in ledger.runs_by_last_event():
        if other != run:
            state = fold(ledger.records(other))
            needed = _needs(ledger, state, elsewhere)
            parents[other] = state.started.forked_from.run if state.started.forked_from else ""
            if needed & (own - _HOLD_NOTHING):
                sharing.append(other)
            kept |= needed
            if needed.isdisjoint(own):
                elsewhere |= needed
    family = [run]
    for parent in family:  # A fork holds the conversation, and so does a fork of that.
        family += [fork for fork in parents if parents[fork] == parent]
    if not ledger.is_erased(run):
        ledger.erase_payloads(run, by)
    sweep.sweep(ledger, kept)
    ledger.recorder.scrub()
    return list(dict.fromkeys(family[1:] + sharing))


def _needs(ledger: Ledger, state: RunState, known: set[str]) -> set[str]:
    return references.outputs(state) | references.snapshots(state, ledger.content, known)


def _weight(names: set[str], lengths: dict[str, int]) -> int:
    return sum(lengths.get(name, 0) for name in names)
