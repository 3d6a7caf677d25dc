"""Moving a ledger from SQLite. It is copied in one transaction, and checked before and after."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from nava.domain.errors import LedgerError, UsageError
from nava.domain.progress import Report
from nava.domain.reports import Verification
from nava.ledger.ledger import Ledger
from nava.ledger.packs import CHUNK_BYTES
from nava.ledger.postgres.line import SCHEMA_NAME
from nava.ledger.postgres.recorder import PostgresRecorder
from nava.ledger.postgres.transaction import Transaction
from nava.ledger.recorder import STREAM, Cursor
from nava.ledger.sqlite import RETIRE
from nava.ledger.verify import verify

PAGE_ROWS = 256

_TABLES = (  # Each with its columns, of which the first gives the order.
    ("commits", "size, first, run, signature, hashes, payloads"),
    ("stored_events", "originator_version, originator_id, topic, state"),
    ("content", "rowid, name, pack, start, length, inline_total, data"),
)


def move(source: Ledger, url: str, report: Report) -> Verification:
    """Afterwards the source can be read, and not written. Nobody else may be at work on it."""
    home = source.keys_folder.parent

    def sound(ledger: Ledger) -> Verification:
        found = verify(ledger, progress=lambda part, *how: report(f"Checking {part}", *how))
        if found.faults:
            what = f"{ledger.recorder.place} is not whole: {found.faults[0].reason}"
            raise LedgerError(f"Nothing has moved, since {what}.")
        return found

    def copy_and_retire(cursor: Cursor) -> Verification:
        before = sound(source)
        _copy(source, target, report)
        with closing(Ledger(home, source.projections, url)) as there:
            if sound(there) != before:
                raise LedgerError("Nothing has moved, since the copy has another root.")
        cursor.execute(RETIRE)
        return before

    with closing(PostgresRecorder.opened(home, url)) as target:
        _require_free(source, target)
        return source.write(copy_and_retire)  # Under its write lock, so that it cannot grow.


def _copy(source: Ledger, target: PostgresRecorder, report: Report) -> None:
    """What an earlier try left is replaced."""

    def work(cursor: Transaction) -> None:
        cursor.take_its_time()
        _require_free(source, target)
        cursor.execute(f"DROP SCHEMA IF EXISTS {SCHEMA_NAME} CASCADE")
        target.create_in(cursor)
        cursor.send()
        tables = [(table, columns, _rows(source, table, columns)) for table, columns in _TABLES]
        for table, columns, rows in (*tables, ("packs", "name, start, data", _chunks(source))):
            statement = f"COPY {table} ({columns}) FROM STDIN".encode()
            with cursor.connection.cursor().copy(statement) as copying:
                done, what = 0, f"Copying {table.replace('_', ' ')}"
                for done, row in enumerate(rows, 1):
                    copying.write_row(row)
                    report(what, done, None)
                report(what, done, done)
        cursor.execute("SELECT setval('content_rowid_seq', max(rowid)) FROM content")
        source.project_into(cursor)
        cursor.execute("ANALYZE commits, stored_events, content")

    target.write(work)


def _require_free(source: Ledger, target: PostgresRecorder) -> None:
    """It is empty, or holds nothing that the source does not."""
    statement = "SELECT size, signature FROM commits ORDER BY size DESC LIMIT 1"
    for size, signature in target.query(statement) if target.format() else ():
        here = source.recorder.query("SELECT signature FROM commits WHERE size = ?", size)
        if here != [(signature,)]:
            raise UsageError(
                f"{target.place} holds events that {source.recorder.place} does not. If it has "
                "moved there already, there is nothing to do. Otherwise use an empty database."
            )


def _rows(source: Ledger, table: str, columns: str) -> Iterator[Any]:
    order, last = columns.partition(",")[0], -1
    own = f"originator_id = '{STREAM}' AND" if table == "stored_events" else ""
    statement = f"SELECT {columns} FROM {table} WHERE {own} {order} > ? ORDER BY 1 LIMIT ?"
    while rows := source.recorder.query(statement, last, PAGE_ROWS):
        yield from rows
        last = rows[-1][0]


def _chunks(source: Ledger) -> Iterator[tuple[str, int, bytes]]:
    for name, size in source.recorder.packs.sizes().items():
        with source.recorder.packs.open(name, 0, size) as pack:
            for start in range(0, size, CHUNK_BYTES):
                yield name, start, pack.read(CHUNK_BYTES)
