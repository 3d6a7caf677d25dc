"""The recorder. Each process has one for a ledger, and four connections for all of its runs."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock
from psycopg import sql

from nava.domain.errors import LedgerError
from nava.ledger.postgres import leases, packs
from nava.ledger.postgres.line import SCHEMA_NAME, Connection, Line, Patience, Server
from nava.ledger.postgres.transaction import Transaction
from nava.ledger.recorder import FORMAT, SCHEMA, STREAM, Commit, Cursor, Recorder, T

_OWN_SCHEMA = (
    f"CREATE SCHEMA IF NOT EXISTS {SCHEMA_NAME}",
    f"CREATE TABLE format AS SELECT {FORMAT} AS version",
    # As eventsourcing lays it out on SQLite.
    """CREATE TABLE stored_events (originator_id TEXT, originator_version INTEGER, topic TEXT,
       state BLOB, PRIMARY KEY (originator_id, originator_version))""",
    *packs.SCHEMA,
    *leases.SCHEMA,
)
_TABLES = f"SELECT CAST(tablename AS text) FROM pg_tables WHERE schemaname = '{SCHEMA_NAME}'"


class PostgresRecorder(Recorder):
    _open: ClassVar[dict[tuple[int, Path, str], "PostgresRecorder"]] = {}
    _opening: ClassVar = threading.Lock()

    @classmethod
    def opened(cls, home: Path, url: str) -> "PostgresRecorder":
        """Each call needs its `close`."""
        with cls._opening:
            if (key := (os.getpid(), home, url)) not in cls._open:
                cls._open[key] = cls(home, url)
            cls._open[key]._users += 1
            return cls._open[key]

    def __init__(self, home: Path, url: str) -> None:
        self.url, self._home, self._users = url, home, 0
        self.patience: list[Patience] = []  # It waits for the server while any of them does.
        self.server = Server(url, self._still_wanted)
        self.place = self.server.place
        self._lines = self._reader, self._writer, bulk = [Line(self.server) for _ in range(3)]
        self.packs = packs.PackRows(bulk)
        self._local = FileLock(home / "anchor.lock")

    def _still_wanted(self, away_s: float, cause: str) -> bool:
        answers = [each(away_s, cause) for each in list(self.patience)]
        return any(answers) or not answers

    @cached_property
    def pulse(self) -> leases.Pulse:
        return leases.Pulse(self, Line(self.server, waits=False), self._home / "live")

    def close(self) -> None:
        with self._opening:
            self._users -= 1
            if self._users:
                return
            self._open.pop((os.getpid(), self._home, self.url), None)
        if "pulse" in vars(self):
            self.pulse.close()
        for line in self._lines:
            line.close()

    def lend(self, work: Callable[[Connection], T]) -> T:
        with closing(Line(self.server)) as line:
            return line.run(work)

    def format(self) -> int:
        known = "format" in self.tables()
        return int(self.query("SELECT version FROM format")[0][0]) if known else 0

    @contextmanager
    def founding(self) -> Iterator[None]:
        with closing(Line(self.server)) as line:
            line.query("SELECT pg_advisory_lock(hashtext('nava founding')) IS NULL")
            yield

    def create(self, more_tables: Sequence[str]) -> None:
        self.write(lambda cursor: self.create_in(cursor, more_tables))

    def create_in(self, cursor: Cursor, more_tables: Sequence[str] = ()) -> None:
        cursor.execute("SHOW server_encoding")
        if (encoding := cursor.fetchall()[0][0]) not in ("UTF8", "SQL_ASCII"):
            raise LedgerError(f"{self.place} is in {encoding}. The ledger needs one in UTF8.")
        cursor.execute(_TABLES)
        if ("format",) not in cursor.fetchall():
            for statement in (*_OWN_SCHEMA, *SCHEMA, *more_tables):
                cursor.execute(statement)

    def tables(self) -> set[str]:
        return {name for (name,) in self.query(_TABLES)}

    def write(self, work: Callable[[Transaction], T], then: Callable[[T], None] | None = None) -> T:
        def transaction(connection: Connection) -> T:
            result = work(cursor := Transaction(connection))
            cursor.commit()
            return result

        result = self._writer.run(transaction)
        if then:
            with self._local:
                then(result)
        return result

    def query(self, statement: str, *parameters: object) -> list[Any]:
        return self._reader.query(statement, *parameters)

    def insert_commit(
        self, cursor: Cursor, commit: Commit, types: Sequence[str], envelopes: Sequence[bytes]
    ) -> None:
        slots = ",".join([f"('{STREAM}',?,?,?)"] * len(types))
        values = list(chain.from_iterable(zip(count(commit.first), types, envelopes)))
        cursor.execute(f"INSERT INTO stored_events VALUES {slots}", values)
        cursor.execute("INSERT INTO commits VALUES (?,?,?,?,?,?)", commit)

    def scrub(self) -> None:
        """The server's write-ahead log and its backups keep what they have."""
        names = sorted(self.tables() - {"claims", "stored_events"})
        statement = sql.SQL("VACUUM (FULL, ANALYZE) {}").format(
            sql.SQL(",").join(map(sql.Identifier, names))
        )
        self._writer.run(lambda connection: connection.execute(statement))
