"""What a person has set: trust, approvals, servers' tools, skills, patches, the kill switch."""

from collections.abc import Sequence

from pydantic_core import from_json, to_json

from nava.domain import events as e
from nava.domain.effects import Standing
from nava.domain.labels import Label
from nava.domain.mcp import SUITE_PREFIX, Link, Offer, Server
from nava.ledger.recorder import Cursor, Recorder

_TRUST, _CHANGED, _SKILLS = "trust", " changed", "skills"
_LEDGER, _KILLED, _ERASED = "ledger", "killed", "erased"
_PUT = """INSERT INTO pins VALUES (?,?,?)
    ON CONFLICT (workspace, key) DO UPDATE SET value = excluded.value"""


class PinTable:
    table = "pins"
    schema = (
        "CREATE TABLE pins (workspace TEXT, key TEXT, value TEXT, PRIMARY KEY (workspace, key))",
    )

    def apply(self, cursor: Cursor, records: Sequence[e.Record]) -> None:
        for record in () if records[0].run else records:
            self._fold(cursor, record)
        if type(records[-1].event) is e.RunErased:
            cursor.execute(_PUT, (_LEDGER, _ERASED, str(records[-1].position)))

    def _fold(self, cursor: Cursor, record: e.Record) -> None:
        match event := record.event:
            case e.WorkspaceTrusted():
                row = (event.workspace, _TRUST, event.digest)
            case e.StandingChanged():
                value = event.standing.model_dump_json() if event.granted else ""
                row = (event.workspace, event.standing.id, value)
            case e.ServerApproved():
                row = (SUITE_PREFIX + event.server, event.launch, event.pinned.model_dump_json())
                cursor.execute(_PUT, _changed(event))
            case e.ServerChanged():
                row = _changed(event)
            case e.SkillApproved():
                row = (_SKILLS, event.folder, to_json((event.digest, *event.label)).decode())
            case e.KillSwitched():
                row = (_LEDGER, _KILLED, "on" if event.engaged else "")
            case _:
                return
        cursor.execute(_PUT, row)


class PatchTable:
    table = "patches"
    schema = (
        "CREATE TABLE patches (run TEXT PRIMARY KEY, workspace TEXT, state TEXT, position INTEGER)",
        "CREATE INDEX patches_by_state ON patches (workspace, state)",
    )

    def apply(self, cursor: Cursor, records: Sequence[e.Record]) -> None:
        for position, run, _, _, event in () if records[0].agent else records:
            if isinstance(event, e.PatchProposed):
                state = "ready" if all(check.passed for check in event.checks) else "failed"
                row = (run, event.workspace, state, position)
                cursor.execute("DELETE FROM patches WHERE run = ?", (run,))
                cursor.execute("INSERT INTO patches VALUES (?,?,?,?)", row)
            elif isinstance(event, e.PatchMoved):
                statement = "UPDATE patches SET state = ?, position = ? WHERE run = ?"
                cursor.execute(statement, (event.state, position, run))
            elif isinstance(event, e.RunErased):
                cursor.execute("DELETE FROM patches WHERE run = ?", (run,))


def patches(recorder: Recorder, workspace: str, *states: e.PatchState) -> list[str]:
    """The runs that made them. The last to have changed its state comes first."""
    marks = ",".join("?" * len(states))
    statement = f"SELECT run FROM patches WHERE workspace = ? AND state IN ({marks})"
    rows = recorder.query(f"{statement} ORDER BY position DESC", workspace, *states)
    return [run for (run,) in rows]


def approved_skill(recorder: Recorder, folder: str) -> tuple[str, Label] | None:
    """Its digest and label."""
    rows = recorder.query("SELECT value FROM pins WHERE workspace = ? AND key = ?", _SKILLS, folder)
    pins = (from_json(value) for (value,) in rows)
    return next(((digest, Label(*label)) for digest, *label in pins if digest), None)


def _changed(event: e.ServerApproved | e.ServerChanged) -> tuple[str, str, str]:
    return SUITE_PREFIX + event.server, event.launch + _CHANGED, to_json(event.changed).decode()


def approved_link(recorder: Recorder, name: str, server: Server) -> Link | None:
    statement = "SELECT value FROM pins WHERE workspace = ? AND key IN (?, ?) ORDER BY key"
    launch = server.digest
    rows = recorder.query(statement, SUITE_PREFIX + name, launch, launch + _CHANGED)
    if len(values := [value for (value,) in rows]) < 2:
        return None
    return Link(name, server, Offer.model_validate_json(values[0]), tuple(from_json(values[1])))


def trusted_digest(recorder: Recorder, workspace: str) -> str:
    return _pinned(recorder, workspace, _TRUST)


def is_killed(recorder: Recorder) -> bool:
    return bool(_pinned(recorder, _LEDGER, _KILLED))


def last_erasure(recorder: Recorder) -> int:
    return int(_pinned(recorder, _LEDGER, _ERASED) or 0)


def _pinned(recorder: Recorder, workspace: str, key: str) -> str:
    statement = "SELECT value FROM pins WHERE workspace = ? AND key = ?"
    return next((value for (value,) in recorder.query(statement, workspace, key)), "")


def standing_approvals(recorder: Recorder, workspace: str) -> list[Standing]:
    statement = "SELECT value FROM pins WHERE workspace = ? AND key != ? AND value != ''"
    rows = recorder.query(f"{statement} ORDER BY key", workspace, _TRUST)
    return [Standing.model_validate_json(value) for (value,) in rows]
