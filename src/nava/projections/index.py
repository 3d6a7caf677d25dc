"""One project's memory, indexed for search. Its file catches up when read, and can be deleted."""

import threading
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from nava.domain import events as e
from nava.domain import passages
from nava.domain.errors import LedgerError
from nava.domain.labels import Label
from nava.domain.memory import CHUNK_BITS, Chunk, Claiming
from nava.domain.progress import Report, tracked
from nava.ledger.ledger import Ledger
from nava.ledger.note import Checkpoint
from nava.projections import episodes
from nava.projections.memories import Memories, Row
from nava.projections.pins import last_erasure
from nava.projections.run import RunState, fold

VERSION = 3  # Raise it when a table or a fold changes, and the file is built anew.

tables = sa.MetaData()
items = sa.Table(
    "items",
    tables,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("source", sa.Text, unique=True),
    sa.Column("time", sa.Text, index=True),
    *(sa.Column(name, sa.Text) for name in ("kind", "stream", "level", "untrusted")),
    sa.Column("undone", sa.Boolean),
)
chunks = sa.Table(
    "chunks",
    tables,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("line", sa.Integer),
    *(sa.Column(name, sa.Text) for name in ("heading", "text", "entities")),
)
vectors = sa.Table(
    "vectors",
    tables,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("model", sa.Text),
    sa.Column("vector", sa.LargeBinary),
)
tainted = sa.Table(  # Files that a run wrote after it had read untrusted content.
    "tainted",
    tables,
    sa.Column("position", sa.Integer, index=True),
    *(sa.Column(name, sa.Text) for name in ("path", "untrusted")),
)
progress = sa.Table(
    "progress",
    tables,
    *(sa.Column(name, sa.Integer) for name in ("version", "changed", "erased", "size")),
    sa.Column("root", sa.LargeBinary),
)
_WORDS = (
    "CREATE VIRTUAL TABLE words USING "
    "fts5(heading, text, content='', tokenize='porter unicode61 remove_diacritics 2')"
)


class Index:
    """Safe to use from several threads and processes."""

    def __init__(
        self, ledger: Ledger, project: str, path: Path, report: Report, claim: Claiming
    ) -> None:
        self._claim = claim
        self._ledger, self._project, self._path, self._report = ledger, project, path, report
        self._memories = Memories(ledger.recorder)
        self._lock = threading.Lock()
        self._connection: sa.Connection | None = None
        self._seen: object = None  # The state of the ledger and the file when it last caught up.
        self._newest = ""

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._seen = None

    def tainted(self) -> dict[str, str]:
        with self._reading() as connection:
            query = sa.select(tainted.c.path, tainted.c.untrusted).order_by(tainted.c.position)
            return dict(connection.execute(query).all())

    def catch_up(self) -> None:
        with self._reading():
            pass

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        try:
            with self._lock:
                if self._connection is None or self._seen != self._state():
                    self._path.parent.mkdir(exist_ok=True)
                    with self._claim(), FileLock(self._path.with_suffix(".lock")):
                        self._connection = self._caught_up()
                yield self._connection
        except sa.exc.DBAPIError as error:
            raise LedgerError(
                f"Cannot use {self._path}: {error.orig}. Run `nava rebuild`."
            ) from error

    def _state(self, changed: int | None = None) -> object:
        file = self._path.stat() if self._path.exists() else None
        changed = self._memories.last_change(self._project) if changed is None else changed
        return changed, file and file.st_ino, last_erasure(self._ledger.recorder)

    def _caught_up(self) -> sa.Connection:
        self.close()
        url = sa.URL.create("sqlite", database=str(self._path))
        options = {"check_same_thread": False, "timeout": 60}
        connection = sa.create_engine(url, poolclass=sa.NullPool, connect_args=options).connect()
        try:
            changed = self._take_in(connection)
            self._newest = connection.scalar(sa.select(sa.func.max(items.c.time))) or ""
            connection.commit()
        except BaseException:
            connection.close()
            raise
        self._seen = self._state(changed)
        return connection

    def _take_in(self, connection: sa.Connection) -> int:
        known = sa.inspect(connection).has_table(progress.name)
        saved = connection.exec_driver_sql("SELECT * FROM progress").first() if known else None
        (head, _), erased = self._ledger.head(), last_erasure(self._ledger.recorder)
        if not (
            saved
            and saved.version == VERSION
            and saved.erased == erased  # Another machine's erasure cannot delete this file.
            and self._ledger.extends(Checkpoint(saved.size, saved.root), head)
        ):
            connection.exec_driver_sql("PRAGMA secure_delete=ON")
            connection.exec_driver_sql("DROP TABLE IF EXISTS words")
            tables.drop_all(connection)
            tables.create_all(connection)
            connection.exec_driver_sql(_WORDS)
            saved = None
        changed: int = saved.changed if saved else 0
        rows = self._memories.changed_since(self._project, changed)
        for row in tracked(rows, "Indexing", self._report):
            self._replace(connection, row)
            changed = row.changed
        if rows or not saved:
            head, _ = self._ledger.head()
            connection.execute(progress.delete())
            place = {"version": VERSION, "changed": changed, "erased": erased, **head._asdict()}
            connection.execute(progress.insert(), place)
        return changed

    def _replace(self, connection: sa.Connection, row: Row) -> None:
        kind = "episode" if row.kind == "guest" else row.kind
        if old := connection.scalar(
            sa.select(items.c.position).where(items.c.source == row.source)
        ):
            _remove(connection, old)
        if row.state == "dropped" or (row.changed == row.position and kind == "episode"):
            return
        label, model, packed = row.label, "", b""
        if kind == "note":
            found: Sequence[Chunk] = [Chunk(1, "", row.text)]
        else:
            records = [r for r in self._ledger.records(row.stream) if r.position <= row.changed]
            if isinstance(kept := records[-1].event, e.DocumentKept):
                found, model, packed = kept.chunks, kept.model, b64decode(kept.vectors)
            else:
                state = fold(records)
                found, label = passages.chunks(episodes.episode(state)), episodes.label_of(state)
                for path in self._written(state) if label.untrusted else ():
                    mark = (row.position, f"{state.started.workspace}/{path}", label.untrusted)
                    connection.execute(tainted.insert().values(mark))
                label = label.joined(Label("public", state.started.guest))  # Its calls' words.
        item = (row.position, row.source, row.time, kind, row.stream, *label, row.undone)
        connection.execute(items.insert(), dict(zip(items.c.keys(), item, strict=True)))
        _insert(connection, row.position << CHUNK_BITS, found, model, packed)

    def _written(self, state: RunState) -> Iterator[str]:
        """A fork also has what was written in the runs that it came from."""
        yield from episodes.changed(state)
        if (origin := state.started.forked_from) and not self._ledger.is_erased(origin.run):
            yield from self._written(fold(self._ledger.records(origin.run)))


def _insert(
    connection: sa.Connection, first: int, found: Sequence[Chunk], model: str, packed: bytes
) -> None:
    rows = [(at, *c, "\n".join(passages.entities(c.text))) for at, c in enumerate(found, first)]
    if not rows:
        return
    connection.exec_driver_sql("INSERT INTO chunks VALUES (?,?,?,?,?)", rows)
    connection.exec_driver_sql(
        "INSERT INTO words (rowid, heading, text) VALUES (?,?,?)", _words(rows)
    )
    if size := len(packed) // len(rows):
        split = [(first + n, model, packed[n * size : (n + 1) * size]) for n in range(len(rows))]
        connection.exec_driver_sql("INSERT INTO vectors VALUES (?,?,?)", split)


def _remove(connection: sa.Connection, position: int) -> None:
    span = position << CHUNK_BITS, (position + 1 << CHUNK_BITS) - 1
    if rows := connection.execute(sa.select(chunks).where(chunks.c.id.between(*span))).all():
        statement = "INSERT INTO words (words, rowid, heading, text) VALUES ('delete',?,?,?)"
        connection.exec_driver_sql(statement, _words(rows))
    for table in (chunks, vectors):
        connection.execute(table.delete().where(table.c.id.between(*span)))
    for table in (items, tainted):
        connection.execute(table.delete().where(table.c.position == position))


def _words(rows: Sequence[Any]) -> list[tuple[int, str, str]]:
    return [
        (id_, passages.spaced(heading), passages.spaced(text)) for id_, _, heading, text, _ in rows
    ]
