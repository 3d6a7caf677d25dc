"""Invariants 9 and 10: a writer is alone, and readers share."""

from collections.abc import Sequence

from nava.domain import events as e
from nava.domain.effects import Lock
from nava.domain.files import ROOT, overlap, within
from nava.replay.invariants.reach import whole
from nava.replay.invariants.trail import Checks, Trail


def _started(trail: Trail, event: e.CallStarted) -> None:
    call = trail.run.calls[event.step]
    if call.effects.foreign:  # No lock could hold its agent.
        return
    needed = [(place.path, written) for place, written in call.places]
    _taken(trail, event.locks, [*needed, (ROOT, True)] if call.effects.unbounded else needed)
    if needed and not call.effects.changes_files:
        shares = not any(lock.exclusive for lock in event.locks)
        trail.require(10, shares, "a call that only reads took a write lock")


def _undo_started(trail: Trail, event: e.UndoStarted) -> None:
    _taken(trail, event.locks, [(ROOT, True)])


def _taken(trail: Trail, locks: Sequence[Lock], needed: Sequence[tuple[str, bool]]) -> None:
    for name, written in needed:
        path = whole(trail.run.lock_root, name)
        has = any(within(path, lock.path) and (lock.exclusive or not written) for lock in locks)
        trail.require(9, has, f"it has no {'write' if written else 'read'} lock on {path}")
    for (run, _), others in trail.held.items():
        for other in others:
            if any(_clash(lock, other) for lock in locks):
                trail.require(9, False, f"it started while run {run} held {other.path}")


def _clash(one: Lock, other: Lock) -> bool:
    return overlap(one.path, other.path) and (one.exclusive or other.exclusive)


CHECKS: Checks = ((e.CallStarted, _started), (e.UndoStarted, _undo_started))
