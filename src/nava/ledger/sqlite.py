"""The ledger on SQLite, in eventsourcing's table of events."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from nava.domain.errors import LedgerError
from nava.ledger.packs import PackFiles
from nava.ledger.recorder import FILE_NAME, FORMAT, SCHEMA, STREAM, Commit, Cursor, Recorder, T

LOCK_TIMEOUT_S = 60
BUSY_AFTER_COMMITS = 200
ROWS_PER_INSERT = 250  # Old builds of SQLite take 999 values in a statement.

# From then on the file can be read, and not written.
RETIRE = """CREATE TRIGGER IF NOT EXISTS moved BEFORE INSERT ON commits
    BEGIN SELECT RAISE(ABORT, 'it has moved to PostgreSQL'); END"""
_MOVED = "Start this command again. If the move was cut short, first give `nava ledger move` again."


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=LOCK_TIMEOUT_S, isolation_level=None, check_same_thread=False
    )
    # A short log is soon reused, and a sync that does not grow the file is much the cheaper.
    connection.executescript(
        "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA wal_autocheckpoint=128"
    )
    return connection


class SqliteRecorder(Recorder):
    def __init__(self, home: Path) -> None:
        self.place, self.packs = str(path := home / FILE_NAME), PackFiles(home / "packs")
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._commits = 0
        with self._explained():
            # Not from the library's pool, whose transactions read before they take the lock.
            self._reader, self._writer = _connect(path), _connect(path)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def format(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def create(self, more_tables: Sequence[str]) -> None:
        from eventsourcing.sqlite import SQLiteAggregateRecorder, SQLiteDatastore  # It is slow.

        library = SQLiteAggregateRecorder(SQLiteDatastore(self.place, originator_id_type="text"))
        statements = [*library.create_table_statements, *SCHEMA, *more_tables]
        self.query("PRAGMA journal_mode=WAL")
        statements.append(f"PRAGMA user_version={FORMAT}")
        self.write(lambda cursor: [cursor.execute(each) for each in statements])

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master")}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.Error) -> LedgerError:
        code = getattr(error, "sqlite_errorcode", 0)
        advice = {
            sqlite3.SQLITE_BUSY: "Another process is holding it; try again when that is done.",
            sqlite3.SQLITE_FULL: "Free some disk space and try again.",
            sqlite3.SQLITE_IOERR: "Check the disk and its free space.",
            sqlite3.SQLITE_READONLY: "Check the permissions of its folder.",
            sqlite3.SQLITE_CANTOPEN: "Check the permissions of its folder.",
        }.get(
            code & 0xFF,
            _MOVED
            if code == sqlite3.SQLITE_CONSTRAINT_TRIGGER
            else "It is damaged. Restore a backup of it, then run `nava audit accept-restore`.",
        )
        return LedgerError(f"Cannot use the ledger {self.place}: {error}. {advice}")

    def write(self, work: Callable[[Cursor], T], then: Callable[[T], None] | None = None) -> T:
        with self._writing:
            try:
                (cursor := self._writer.cursor()).execute("BEGIN IMMEDIATE")
                try:
                    result = work(cursor)
                    cursor.execute("COMMIT")
                    self._commits += 1
                    if self._commits == BUSY_AFTER_COMMITS:  # Now a longer log repays growing it.
                        cursor.execute("PRAGMA wal_autocheckpoint=1024")
                    if then:
                        cursor.execute("BEGIN IMMEDIATE")
                        then(result)
                finally:
                    self._writer.rollback()
            except sqlite3.Error as error:
                raise self._explain(error) from error
        return result

    def query(self, statement: str, *parameters: object) -> list[Any]:
        try:
            with self._reading:
                return self._reader.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def insert_commit(
        self, cursor: Cursor, commit: Commit, types: Sequence[str], envelopes: Sequence[bytes]
    ) -> None:
        # sqlite3 binds a bytearray at once, and looks for an adapter each time it is given bytes.
        rows = zip(count(commit.first), types, map(bytearray, envelopes))
        while values := list(chain.from_iterable(islice(rows, ROWS_PER_INSERT))):
            slots = ",".join([f"('{STREAM}',?,?,?)"] * (len(values) // 3))
            cursor.execute(f"INSERT INTO stored_events VALUES {slots}", values)
        cursor.execute("INSERT INTO commits VALUES (?,?,?,?,?,?)", commit)

    def scrub(self) -> None:
        with self._writing, self._explained():
            self._writer.execute("VACUUM")
            busy, _, _ = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise LedgerError("Another process is reading the ledger. Give the command again.")
