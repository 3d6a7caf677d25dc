"""The read model behind `nava runs`. It can be deleted at will.

It catches up from its saved position when it is read, so a run never pays for it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from filelock import FileLock

from nava.domain.errors import LedgerError
from nava.domain.events import CallStarted, Record, UndoPlanned
from nava.domain.reports import Summary
from nava.ledger.ledger import Ledger
from nava.ledger.note import Checkpoint
from nava.ledger.recorder import T
from nava.projections.run import RunState

VERSION = 3  # Raise it when a table or a fold changes, and the file is built anew.
_IN_TURN = (
    "SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '1min'; "
    "SELECT pg_advisory_xact_lock(hashtext('nava listings'))"
)

tables = sa.MetaData()
runs = sa.Table(
    "runs",
    tables,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("position", sa.BigInteger, index=True),
    sa.Column("signer", sa.LargeBinary),  # Another machine may have a folder of the same name.
    sa.Column("workspace", sa.Text, index=True),
    sa.Column("changed_at", sa.BigInteger),  # The position at which it last changed files.
    sa.Column("undone_at", sa.BigInteger),  # That of its last undo or redo, if it can be redone.
    sa.Column("open", sa.Boolean),  # Whether it is a schedule, or workers have more to do.
    sa.Column("summary", sa.Text),
)
progress = sa.Table(
    "progress",
    tables,
    sa.Column("version", sa.BigInteger),
    sa.Column("size", sa.BigInteger),
    sa.Column("root", sa.LargeBinary),
)


class Listings:
    def __init__(self, ledger: Ledger, path: Path) -> None:
        self._ledger = ledger
        self._path = path

    def newest_first(self, limit: int | None = None) -> list[Summary]:
        return self._read(sa.select(runs.c.summary).order_by(runs.c.position.desc()).limit(limit))

    def for_workers(self) -> list[Summary]:
        return self._read(sa.select(runs.c.summary).where(runs.c.open).order_by(runs.c.position))

    def last_in(
        self, workspaces: list[str], by: Literal["changed_at", "undone_at"]
    ) -> Summary | None:
        there = runs.c.workspace.in_(workspaces) & runs.c[by].is_not(None)
        there &= runs.c.signer.in_(self._ledger.own_ids())
        query = sa.select(runs.c.summary).where(there).order_by(runs.c[by].desc()).limit(1)
        return next(iter(self._read(query)), None)

    def rebuild(self) -> int:
        self.discard()
        return len(self.newest_first())

    def discard(self) -> None:
        if self._ledger.recorder.url:
            self._in_turn(tables.drop_all)
        with FileLock(self._path.with_suffix(".lock")):
            for path in self._path.parent.glob(f"{self._path.name}*"):
                path.unlink()

    def _read(self, query: "sa.Select[str]") -> list[Summary]:
        def read(connection: sa.Connection) -> list[Summary]:
            self._catch_up(connection)
            return [Summary.model_validate_json(row) for row in connection.scalars(query)]

        return self._in_turn(read)

    def _in_turn(self, work: Callable[[sa.Connection], T]) -> T:
        """In one transaction, beside a shared ledger or else in a file."""
        if self._ledger.recorder.url:
            return self._ledger.recorder.lend(partial(_on_the_server, work))
        url = sa.URL.create("sqlite", database=str(self._path))
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        try:
            with FileLock(self._path.with_suffix(".lock")), engine.begin() as connection:
                return work(connection)
        except sa.exc.DBAPIError as error:
            raise LedgerError(
                f"Cannot use {self._path}: {error.orig}. Run `nava rebuild`."
            ) from error

    def _catch_up(self, connection: sa.Connection) -> None:
        head, _ = self._ledger.head()
        tables.create_all(connection)
        saved = connection.execute(sa.select(progress)).first()
        position = saved.size if saved else 0
        if saved and (
            saved.version != VERSION
            or not self._ledger.extends(Checkpoint(saved.size, saved.root), head)
        ):
            tables.drop_all(connection)
            tables.create_all(connection)
            position = 0
        if position == head.size:
            return
        for run in self._ledger.runs_since(position, head.size):
            connection.execute(runs.delete().where(runs.c.id == run))
            if not self._ledger.is_erased(run):
                row = _row(self._ledger.records(run))
                row["signer"] = self._ledger.signer_id(row["position"])
                connection.execute(runs.insert(), row)
        connection.execute(progress.delete())
        connection.execute(progress.insert(), {"version": VERSION, **head._asdict()})


def _on_the_server(work: Callable[[sa.Connection], T], lent: Any) -> T:
    lent.autocommit = False
    engine = sa.create_engine(
        "postgresql+psycopg://", poolclass=sa.StaticPool, creator=lambda: lent
    )
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql(_IN_TURN)
            return work(connection)
    except sa.exc.DBAPIError as error:
        raise error.orig or error from None  # The lender knows which of these pass.


def _row(records: Iterator[Record]) -> dict[str, Any]:
    state = RunState(next(records, None))
    started_at, undone_at = {}, None
    for position, _, agent, _, event in records:
        state.apply(agent, event)
        if isinstance(event, CallStarted):
            started_at[event.step] = position
        elif isinstance(event, UndoPlanned):
            undone_at = position
    unknown = [s.number for s in state.steps if s.outcome == "unknown" and s.effects.changes_files]
    on_copy = state.started.on_copy
    return {
        "id": state.id,
        "position": state.first.position,
        "workspace": state.started.workspace,
        "changed_at": None if on_copy else started_at.get(max([state.history.tip, *unknown])),
        "undone_at": undone_at if state.history.redoable else None,
        "open": on_copy and state.status not in ("done", "failed", "stopped"),
        "summary": state.summary().model_dump_json(),
    }
