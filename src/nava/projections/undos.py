"""Which runs have an undo that was planned and not finished. Every start asks, so it is a table."""

from nava.domain import events as e
from nava.ledger.recorder import Cursor, Recorder


class UnfinishedUndos:
    schema = ("DROP TABLE IF EXISTS undos", "CREATE TABLE undos (run TEXT)")

    def apply(self, cursor: Cursor, record: e.Record) -> None:
        if type(record.event) is e.UndoPlanned:
            cursor.execute("INSERT INTO undos VALUES (?)", (record.run,))
        elif type(record.event) in (e.UndoFinished, e.RunErased):
            cursor.execute("DELETE FROM undos WHERE run = ?", (record.run,))


def unfinished_undos(recorder: Recorder) -> list[str]:
    return [run for (run,) in recorder.query("SELECT run FROM undos")]
