"""The questions that are open. It is written in each commit, so only one answer can win."""

from nava.domain import events as e
from nava.ledger.recorder import Cursor, Recorder


class NotOpen(Exception):
    """The question has been answered or withdrawn."""


class ApprovalTable:
    schema = (
        "DROP TABLE IF EXISTS approvals",
        "CREATE TABLE approvals (id TEXT UNIQUE, run TEXT, step INTEGER, answered INTEGER)",
    )

    def apply(self, cursor: Cursor, record: e.Record) -> None:
        if type(event := record.event) not in _FOLDED:
            return
        match event:
            case e.ApprovalRequested():
                row = (event.id, record.run, event.step)
                cursor.execute("DELETE FROM approvals WHERE id != ? AND run = ? AND step = ?", row)
                cursor.execute("INSERT OR IGNORE INTO approvals VALUES (?,?,?,0)", row)
            case e.CallAnswered():
                cursor.execute("SELECT 1 FROM approvals WHERE id = ? AND NOT answered", (event.id,))
                if cursor.fetchone() is None:
                    raise NotOpen
                cursor.execute("UPDATE approvals SET answered = 1 WHERE id = ?", (event.id,))
            case e.CallFinished() | e.CallSettled():
                where = (record.run, event.step)
                cursor.execute("DELETE FROM approvals WHERE run = ? AND step = ?", where)
            case _:
                cursor.execute("DELETE FROM approvals WHERE run = ?", (record.run,))


_FOLDED = {
    e.ApprovalRequested,
    e.CallAnswered,
    e.CallFinished,
    e.CallSettled,
    e.ApprovalsCancelled,
    e.RunErased,
}


def open_questions(recorder: Recorder) -> list[tuple[str, str, int]]:
    """Each id, run and step, oldest first."""
    return recorder.query("SELECT id, run, step FROM approvals WHERE NOT answered ORDER BY rowid")


def is_answered(recorder: Recorder, question: str) -> bool:
    """And has not been cancelled since."""
    return bool(recorder.query("SELECT 1 FROM approvals WHERE id = ? AND answered", question))


def runs_with_questions(recorder: Recorder) -> list[str]:
    return [run for (run,) in recorder.query("SELECT DISTINCT run FROM approvals")]
