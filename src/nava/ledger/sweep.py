"""Deleting content. No other process may be using the store, and a kill at any point is safe."""

from collections import defaultdict
from collections.abc import Set

from nava.ledger import content
from nava.ledger.ledger import Ledger
from nava.ledger.packs import CHUNK_BYTES, new_pack_name
from nava.ledger.recorder import Cursor

Span = tuple[bytes, str, int, int]


def lengths(ledger: Ledger) -> dict[str, int]:
    rows = ledger.recorder.query("SELECT CAST(name AS BLOB), length FROM content")
    return {name.hex(): length for name, length in rows}


def sweep(ledger: Ledger, kept: Set[str]) -> None:
    def delete(cursor: Cursor) -> None:
        cursor.execute("DELETE FROM notes")  # They name content without checking for it.
        cursor.executemany("DELETE FROM content WHERE name = ?", gone)
        cursor.execute("SELECT name, pack, start, length, data FROM content WHERE pack IS NULL")
        inline = list(map(content.Row._make, cursor.fetchall()))
        cursor.execute("DELETE FROM content WHERE pack IS NULL")
        cursor.execute("UPDATE content SET inline_total = 0")
        content.insert(cursor, content.Batch(inline, {}))

    recorder = ledger.recorder
    ledger.content.close()
    if gone := [(bytes.fromhex(name),) for name in lengths(ledger) if name not in kept]:
        ledger.write(delete)
    sizes = recorder.packs.sizes()
    ledger.write(lambda _: None)  # If it is still alone, nobody was writing to those.
    spans: dict[str, list[Span]] = defaultdict(list)
    statement = "SELECT name, pack, start, length FROM content WHERE pack IS NOT NULL ORDER BY 3"
    for span in recorder.query(statement):
        spans[span[1]].append(span)
    for pack in sorted(sizes, key=lambda pack: len(spans[pack])):
        if sizes[pack] > sum(length for *_, length in spans[pack]):
            _move_out(ledger, spans[pack], sizes[pack])
            recorder.packs.remove(pack)
    ledger.content.close()


def _move_out(ledger: Ledger, spans: list[Span], size: int) -> None:
    """Copy what is still needed of one pack to a new one."""
    if not spans:
        return
    packs, new_name, moves = ledger.recorder.packs, new_pack_name(), []
    with packs.open(spans[0][1], 0, size) as old, packs.create(new_name) as new:
        for name, _, start, length in spans:
            moves.append((new_name, new.tell(), name))
            old.seek(start)
            for done in range(0, length, CHUNK_BYTES):
                new.write(old.read(min(CHUNK_BYTES, length - done)))
        packs.sync(new)
    statement = "UPDATE content SET pack = ?, start = ? WHERE name = ?"
    ledger.write(lambda cursor: cursor.executemany(statement, moves))
