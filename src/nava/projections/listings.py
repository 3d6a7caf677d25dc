"""The read model behind `nava runs`. It lives in a file of its own, which can be deleted at will.

It catches up from its saved position when it is read, so a run never pays for it.
"""

from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from nava.domain.errors import LedgerError
from nava.domain.reports import Summary
from nava.ledger.ledger import Ledger
from nava.ledger.note import Checkpoint
from nava.projections.run import fold

VERSION = 1  # Raise it when a table or a fold changes, and the file is built anew.

tables = sa.MetaData()
runs = sa.Table(
    "runs",
    tables,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, index=True),
    sa.Column("workspace", sa.Text, index=True),
    sa.Column("changed_files", sa.Boolean),
    sa.Column("summary", sa.Text),
)
progress = sa.Table(
    "progress",
    tables,
    sa.Column("version", sa.Integer),
    sa.Column("size", sa.Integer),
    sa.Column("root", sa.LargeBinary),
)


class Listings:
    def __init__(self, ledger: Ledger, path: Path) -> None:
        self._ledger = ledger
        self._path = path
        url = sa.URL.create("sqlite", database=str(path))
        self._engine = sa.create_engine(url, poolclass=sa.NullPool)

    def newest_first(self, limit: int | None = None) -> list[Summary]:
        return self._read(sa.select(runs.c.summary).limit(limit))

    def last_to_change(self, workspaces: list[str]) -> Summary | None:
        changed_it = runs.c.workspace.in_(workspaces) & runs.c.changed_files
        return next(iter(self._read(sa.select(runs.c.summary).where(changed_it).limit(1))), None)

    def rebuild(self) -> int:
        with FileLock(self._path.with_suffix(".lock")):
            self._path.unlink(missing_ok=True)
        return len(self.newest_first())

    def _read(self, query: "sa.Select[str]") -> list[Summary]:
        try:
            with FileLock(self._path.with_suffix(".lock")), self._engine.begin() as connection:
                self._catch_up(connection)
                found = connection.scalars(query.order_by(runs.c.position.desc()))
                return [Summary.model_validate_json(summary) for summary in found]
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
            state = fold(self._ledger.records(run))
            row = {
                "id": run,
                "position": state.first.position,
                "workspace": state.started.workspace,
                "changed_files": any(step.changes for step in state.steps),
                "summary": state.summary().model_dump_json(),
            }
            connection.execute(runs.delete().where(runs.c.id == run))
            connection.execute(runs.insert(), row)
        connection.execute(progress.delete())
        connection.execute(progress.insert(), {"version": VERSION, **head._asdict()})
