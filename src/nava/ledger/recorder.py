"""The database, as the ledger needs it: SQLite for one machine, or PostgreSQL for several.

Each statement is written once, in SQL that SQLite takes as it is. See postgres/dialect.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from zstandard import ZstdDecompressor, ZstdError

from nava.domain.errors import LedgerError, UsageError
from nava.domain.extras import lacking
from nava.ledger.merkle import HASH_BYTES, stored_count
from nava.ledger.packs import Packs

FORMAT = 1
STREAM = "ledger"
FILE_NAME = "ledger.db"
WITH_ROWID = "/* with a rowid */"  # In a table whose rows are read in the order that they came.

SCHEMA = (
    # One row for each commit, which holds the events from `first` up to `size`, all of one run.
    """CREATE TABLE commits (size INTEGER PRIMARY KEY, first INTEGER NOT NULL, run TEXT NOT NULL,
       signature BLOB NOT NULL, hashes BLOB NOT NULL, payloads BLOB)""",
    "CREATE INDEX commits_by_run ON commits (run, size)",
    # Compressed bytes lie in `data`, or at `start` in `pack`. `inline_total` is
    # the length of all `data` up to this row.
    f"""CREATE TABLE content (name BLOB NOT NULL UNIQUE, pack TEXT, start INTEGER,
       length INTEGER NOT NULL, inline_total INTEGER NOT NULL, data BLOB {WITH_ROWID})""",
    "CREATE TABLE notes (key TEXT PRIMARY KEY, data BLOB NOT NULL)",
)

T = TypeVar("T")


class Cursor(Protocol):
    def execute(self, statement: str, parameters: Sequence[Any] = ..., /) -> object: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...

    def fetchall(self) -> list[Any]: ...


class Commit(NamedTuple):
    size: int
    first: int
    run: str
    signature: bytes
    hashes: bytes
    payloads: bytes


class Recorder(ABC):
    """The ledger is one stream, whose version is the position. Safe to use from several threads."""

    url = ""  # Of a database that is shared with other machines.
    place: str  # For a person to read.
    packs: Packs
    outside = 0  # Where the last event outside any run ends, as far as this process has heard.

    @abstractmethod
    def close(self) -> None: ...

    def lend(self, work: Callable[[Any], T]) -> T:
        """A connection, for read models beside a shared ledger. `work` may be called again."""
        raise LedgerError(f"{self.place} holds no read models.")

    @abstractmethod
    def format(self) -> int:
        """The format version, or 0 for a new database."""

    @abstractmethod
    def create(self, more_tables: Sequence[str]) -> None: ...

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def write(self, work: Callable[[Cursor], T], then: Callable[[T], None] | None = None) -> T:
        """Do `work` in a transaction that takes the write lock before it reads anything.

        After a lost connection it is done again, whether or not the commit had landed. `then` is
        called once the commit is durable, while no other process of this home is at that point.
        """

    @abstractmethod
    def query(self, statement: str, *parameters: object) -> list[Any]: ...

    @abstractmethod
    def insert_commit(
        self, cursor: Cursor, commit: Commit, types: Sequence[str], envelopes: Sequence[bytes]
    ) -> None: ...

    @abstractmethod
    def scrub(self) -> None:
        """Leave nothing that was deleted in the database's files."""

    def founding(self) -> AbstractContextManager[object]:
        """While it lasts, no other machine sets up this database."""
        return nullcontext()

    def stored_hash(self, leaf: int, level: int) -> bytes:
        """See merkle.ReadHash. What is missing comes back empty, and so fails any check."""
        rows = self.query("SELECT size, first FROM commits WHERE size > ? ORDER BY 1 LIMIT 1", leaf)
        if not rows:
            return b""
        size, first = rows[0]
        offset = (stored_count(leaf) + level - stored_count(first)) * HASH_BYTES
        statement = "SELECT substr(CAST(hashes AS BLOB), ?, ?) FROM commits WHERE size = ?"
        return self.query(statement, offset + 1, HASH_BYTES, size)[0][0] or b""


def open_recorder(home: Path, url: str = "") -> Recorder:
    if not url:
        from nava.ledger.sqlite import SqliteRecorder

        return SqliteRecorder(home)
    if missing := lacking("cluster"):
        raise UsageError(f"ledger.url is set. {missing}")
    from nava.ledger.postgres.recorder import PostgresRecorder

    return PostgresRecorder.opened(home, url)


def may_hold_rows(cursor: Cursor, table: str, run: str) -> bool:
    """It looks only where that is cheaper than to delete nothing."""
    if hasattr(cursor, "writes_cost_no_trip"):
        return True
    cursor.execute(f"SELECT 1 FROM {table} WHERE run = ? LIMIT 1", (run,))
    return bool(cursor.fetchall())


def unpack(
    packed: bytes | None, events: int, decompressor: ZstdDecompressor
) -> Sequence[bytes | None]:
    """A commit's payloads. What is damaged comes back empty, and so fails its digest."""
    if packed is None:
        return [None] * events
    try:
        payloads = decompressor.decompress(packed).split(b"\n")
    except (ZstdError, TypeError, MemoryError):
        payloads = []
    return payloads if len(payloads) == events else [b""] * events
