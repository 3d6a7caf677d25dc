"""Who holds which path. Written inside each commit, so that it holds across processes."""

from collections.abc import Callable, Sequence
from typing import Any

from nava.domain import events as e
from nava.ledger.appender import Refused
from nava.ledger.recorder import Cursor, may_hold_rows

UNDO_STEP = 0  # Steps are numbered from 1.


class LockHeld(Refused):
    def __init__(self, run: str, path: str) -> None:
        super().__init__(f"run {run} holds {path}")
        self.run = run


class LockTable:
    table = "locks"
    schema = ("CREATE TABLE locks (run TEXT, step INTEGER, path TEXT, exclusive INTEGER)",)

    def apply(self, cursor: Cursor, records: Sequence[e.Record]) -> None:
        holds = None  # Whether the run has any lock to release, once that is known.
        for _, run, _, _, event in records:
            if (fold := _FOLDS.get(type(event))) is None:
                continue
            if fold is _acquire or holds is None:
                holds = fold is _acquire or may_hold_rows(cursor, "locks", run)
            if holds:
                fold(cursor, run, event)


def _acquire(cursor: Cursor, run: str, event: e.CallStarted | e.UndoStarted) -> None:
    cursor.execute("SELECT run, path, exclusive FROM locks")
    for holder, path, exclusive in cursor.fetchall():
        if any(lock.clashes(path, exclusive) for lock in event.locks):
            raise LockHeld(holder, path)
    step = getattr(event, "step", UNDO_STEP)
    rows = [(run, step, lock.path, lock.exclusive) for lock in event.locks]
    cursor.executemany("INSERT INTO locks VALUES (?,?,?,?)", rows)


def _release(cursor: Cursor, run: str, event: e.CallFinished | e.UndoFinished) -> None:
    step = getattr(event, "step", UNDO_STEP)
    cursor.execute("DELETE FROM locks WHERE run = ? AND step = ?", (run, step))


def _release_all(cursor: Cursor, run: str, _: e.Event) -> None:
    cursor.execute("DELETE FROM locks WHERE run = ?", (run,))


_FOLDS: dict[type[e.Event], Callable[[Cursor, str, Any], None]] = {
    e.CallStarted: _acquire,
    e.UndoStarted: _acquire,
    e.CallFinished: _release,
    e.UndoFinished: _release,
    e.RunEnded: _release_all,
    e.RunHalted: _release_all,
    e.RunErased: _release_all,
}
