"""What a person has pinned for a workspace: its trusted settings, and standing approvals."""

from collections.abc import Sequence

from nava.domain import events as e
from nava.domain.effects import Standing
from nava.ledger.recorder import Cursor, Recorder

_TRUST = "trust"


class PinTable:
    schema = (
        "DROP TABLE IF EXISTS pins",
        "CREATE TABLE pins (workspace TEXT, key TEXT, value TEXT, PRIMARY KEY (workspace, key))",
    )

    def apply(self, cursor: Cursor, records: Sequence[e.Record]) -> None:
        for record in () if records[0].run else records:
            self._fold(cursor, record)

    def _fold(self, cursor: Cursor, record: e.Record) -> None:
        match event := record.event:
            case e.WorkspaceTrusted():
                row = (event.workspace, _TRUST, event.digest)
            case e.StandingChanged():
                value = event.standing.model_dump_json() if event.granted else ""
                row = (event.workspace, event.standing.id, value)
            case _:
                return
        cursor.execute("INSERT OR REPLACE INTO pins VALUES (?,?,?)", row)


def trusted_digest(recorder: Recorder, workspace: str) -> str:
    statement = "SELECT value FROM pins WHERE workspace = ? AND key = ?"
    return next((digest for (digest,) in recorder.query(statement, workspace, _TRUST)), "")


def standing_approvals(recorder: Recorder, workspace: str) -> list[Standing]:
    statement = "SELECT value FROM pins WHERE workspace = ? AND key != ? AND value != ''"
    rows = recorder.query(statement, workspace, _TRUST)
    return [Standing.model_validate_json(value) for (value,) in rows]
