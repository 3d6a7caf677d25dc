"""Deleting content. No other process may be using the store, and a kill at any point is safe."""

import os
from collections import defaultdict
from collections.abc import Set

from nava.ledger.content import CHUNK_BYTES, INSERT
from nava.ledger.disk import sync_folder
from nava.ledger.ledger import Ledger

Span = tuple[bytes, str, int, int]


def lengths(ledger: Ledger) -> dict[str, int]:
    return dict(ledger.recorder.query("SELECT lower(hex(name)), length FROM content"))


def sweep(ledger: Ledger, kept: Set[str]) -> None:
    recorder, folder = ledger.recorder, ledger.content.folder
    ledger.content.close()
    if gone := [(bytes.fromhex(name),) for name in lengths(ledger) if name not in kept]:
        with recorder.writing() as cursor:
            cursor.execute("DELETE FROM notes")  # They name content without checking for it.
            cursor.executemany("DELETE FROM content WHERE name = ?", gone)
            cursor.execute("SELECT name, pack, start, length, data FROM content WHERE pack IS NULL")
            inline = [tuple(row) for row in cursor.fetchall()]
            cursor.execute("DELETE FROM content WHERE pack IS NULL")
            cursor.execute("UPDATE content SET inline_total = 0")
            cursor.executemany(INSERT, inline)
    spans: dict[str, list[Span]] = defaultdict(list)
    statement = "SELECT name, pack, start, length FROM content WHERE pack NOT NULL ORDER BY start"
    for span in recorder.query(statement):
        spans[span[1]].append(span)
    for pack in sorted(folder.glob("*.pack"), key=lambda pack: len(spans[pack.name])):
        if pack.stat().st_size > sum(length for *_, length in spans[pack.name]):
            _move_out(ledger, spans[pack.name])
            pack.unlink()
    ledger.content.close()


def _move_out(ledger: Ledger, spans: list[Span]) -> None:
    """Copy what is still needed of one pack to a new one."""
    if not spans:
        return
    folder, new_name, moves = ledger.content.folder, f"{os.urandom(8).hex()}.pack", []
    with (folder / spans[0][1]).open("rb") as old, (folder / new_name).open("xb") as new:
        for name, _, start, length in spans:
            moves.append((new_name, new.tell(), name))
            old.seek(start)
            for done in range(0, length, CHUNK_BYTES):
                new.write(old.read(min(CHUNK_BYTES, length - done)))
        new.flush()
        os.fsync(new.fileno())
    sync_folder(folder)
    with ledger.recorder.writing() as cursor:
        cursor.executemany("UPDATE content SET pack = ?, start = ? WHERE name = ?", moves)
