"""The questions that are open. It is written in each commit, so only one answer can win."""

from collections.abc import Sequence

from nava.domain import events as e
from nava.ledger.appender import Refused
from nava.ledger.recorder import WITH_ROWID, Cursor, Recorder, may_hold_rows


class NotOpen(Refused):
    """The question has been answered or withdrawn."""


class ApprovalTable:
    table = "approvals"
    schema = (
        "CREATE TABLE approvals "
        f"(id TEXT UNIQUE, run TEXT, step INTEGER, answered INTEGER {WITH_ROWID})",
    )

    def apply(self, cursor: Cursor, records: Sequence[e.Record]) -> None:
        folded = [record for record in records if type(record.event) in _FOLDED]
        asked = any(type(record.event) in _OPENING for record in folded)
        if asked or (folded and may_hold_rows(cursor, "approvals", folded[0].run)):
            for record in folded:
                self._fold(cursor, record)

    def _fold(self, cursor: Cursor, record: e.Record) -> None:
        match event := record.event:
            case e.ApprovalRequested():
                row = (event.id, record.run, event.step)
                cursor.execute("DELETE FROM approvals WHERE id != ? AND run = ? AND step = ?", row)
                cursor.execute("INSERT INTO approvals VALUES (?,?,?,0) ON CONFLICT DO NOTHING", row)
            case e.CallAnswered():
                cursor.execute("SELECT 1 FROM approvals WHERE id = ? AND answered = 0", (event.id,))
                if not cursor.fetchall():
                    raise NotOpen
                cursor.execute("UPDATE approvals SET answered = 1 WHERE id = ?", (event.id,))
            case e.CallFinished() | e.CallSettled():
                where = (record.run, event.step)
                cursor.execute("DELETE FROM approvals WHERE run = ? AND step = ?", where)
            case _:
                cursor.execute("DELETE FROM approvals WHERE run = ?", (record.run,))


_OPENING = {e.ApprovalRequested, e.CallAnswered}  # These count even if the run has no row.
_FOLDED = {*_OPENING, e.CallFinished, e.CallSettled, e.ApprovalsCancelled, e.RunErased}


def open_questions(recorder: Recorder) -> list[tuple[str, str, int]]:
    """Each id, run and step, oldest first."""
    return recorder.query("SELECT id, run, step FROM approvals WHERE answered = 0 ORDER BY rowid")


def is_answered(recorder: Recorder, question: str) -> bool:
    """And has not been cancelled since."""
    return bool(recorder.query("SELECT 1 FROM approvals WHERE id = ? AND answered = 1", question))


def runs_with_questions(recorder: Recorder) -> list[str]:
    return [run for (run,) in recorder.query("SELECT DISTINCT run FROM approvals")]
