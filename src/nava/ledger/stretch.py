"""Checking one stretch of the log. Stretches are independent, so several processes can share them.

A stretch starts from what is stored about the events before it, which earlier stretches check.
"""

import pickle
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from zstandard import ZstdDecompressor

from nava.domain.errors import LedgerError
from nava.domain.events import RunErased
from nava.domain.reports import Fault
from nava.ledger import merkle
from nava.ledger.envelope import Link, open_envelope
from nava.ledger.named_content import NAMING, Mention, mention
from nava.ledger.note import Checkpoint
from nava.ledger.reader import PAGE_COMMITS
from nava.ledger.recorder import STREAM, Recorder, open_recorder, unpack
from nava.ledger.writers import Writer, signer_of

MAX_FAULTS = 100
_ERASED = RunErased.kind[0]
_EVENTS = """SELECT originator_version, CAST(topic AS BLOB), CAST(state AS BLOB)
    FROM stored_events WHERE originator_id = ? AND originator_version >= ?
    AND originator_version < ? ORDER BY originator_version"""
_COMMITS = f"""SELECT size, first, run, CAST(hashes AS BLOB), payloads, signature FROM commits
    WHERE size > ? AND size <= ? ORDER BY size LIMIT {PAGE_COMMITS}"""


class Stretch(NamedTuple):
    start: int
    end: int
    peaks: list[bytes]  # Of the stored tree at `start`.
    writers: Sequence[Writer] = ()  # If there are several, each commit has to be by one of them.


@dataclass
class Checked:
    tree: merkle.Frontier
    faults: list[Fault] = field(default_factory=list)
    blank: dict[str, int] = field(default_factory=dict)  # A run's first event with no payload.
    erased: set[str] = field(default_factory=set)
    mentions: list[Mention] = field(default_factory=list)
    rows: int = 0


def check(database: Recorder, stretch: Stretch) -> Checked:
    checked = Checked(merkle.Frontier(stretch.start, stretch.peaks))
    try:
        _check_events(database, stretch, checked)
    except LedgerError as error:
        checked.faults.append(Fault(checked.tree.size, str(error)))
    return checked


def _commits(database: Recorder, size: int, end: int) -> Iterator[Any]:
    while size < end and (rows := database.query(_COMMITS, size, end)):
        yield from rows
        size = rows[-1][0]


def _check_events(database: Recorder, stretch: Stretch, checked: Checked) -> None:
    events = iter(database.query(_EVENTS, STREAM, stretch.start, stretch.end))
    tree, faults = checked.tree, checked.faults
    links: dict[str, Link] = {}
    decompressor, event = ZstdDecompressor(), next(events, None)
    for size, first, run, hashes, packed, signature in _commits(database, *stretch[:2]):
        expected = merkle.stored_count(size) - merkle.stored_count(tree.size)
        if first != tree.size or len(hashes or b"") != expected * merkle.HASH_BYTES:
            faults.append(
                Fault(tree.size, "the commit that holds this event is missing or changed")
            )
        if first != tree.size or len(faults) >= MAX_FAULTS or not hashes:
            return
        if packed is None:
            checked.blank.setdefault(run, first)
        if (link := links.get(run)) is None:
            link = _stored_link(database, run, first)
        offset = 0
        for position, payload in enumerate(unpack(packed, size - first, decompressor), first):
            # The tree grows from the stored leaves, so that one fault does not hide the next.
            leaf = hashes[offset : offset + merkle.HASH_BYTES]
            stored = tree.add(leaf)
            if not hashes.startswith(stored, offset):
                faults.append(Fault(position, "the stored tree was changed"))
            offset += len(stored)
            if event is None or event[0] != position:
                faults.append(Fault(position, "the event is missing"))
            else:
                _, topic, line = event
                try:
                    kind = open_envelope(line or b"", payload, position, run, link)["type"]
                    if merkle.leaf_hash(line) != leaf or topic != kind.encode():
                        faults.append(Fault(position, "the event was changed"))
                    elif kind in NAMING and (found := mention(position, run, kind, payload)):
                        checked.mentions.append(found)
                    elif kind == _ERASED and payload:
                        checked.erased.add(run)
                except (ValueError, AttributeError) as error:
                    faults.append(Fault(position, str(error)))
                event = next(events, None)
                checked.rows += 1
            link = link.after(leaf)
        links[run] = link
        if stretch.writers and not signer_of(
            stretch.writers, Checkpoint(size, tree.root()), signature
        ):
            faults.append(Fault(first, "its commit was not signed by a writer of that time"))


def _stored_link(database: Recorder, run: str, position: int) -> Link:
    """From the commits before, which the stretches that hold them check."""
    earlier, bounds = "FROM commits WHERE run = ? AND size <= ?", (run, position)
    statement = f"SELECT size, CAST(hashes AS BLOB) {earlier} ORDER BY size DESC LIMIT 1"
    if not (rows := database.query(statement, *bounds)):
        return Link()
    size, hashes = rows[0]
    its_hashes = (merkle.stored_count(size) - merkle.stored_count(size - 1)) * merkle.HASH_BYTES
    leaf = (hashes or b"")[-its_hashes:][: merkle.HASH_BYTES]
    for _, _, line in database.query(_EVENTS, STREAM, size - 1, size):
        number = re.search(rb'"number":(\d+)', line or b"")
        if number and merkle.leaf_hash(line) == leaf:
            return Link(int(number[1])).after(leaf)
    # That event is damaged, so count, and do not blame this one too.
    [(count,)] = database.query(f"SELECT sum(size - first) {earlier}", *bounds)
    return Link(int(count) - 1).after(leaf)


def serve() -> None:
    """As a helper process of verify.py."""
    home, url, stretches = pickle.load(sys.stdin.buffer)
    with closing(open_recorder(home, url)) as database:
        for each in stretches:
            pickle.dump(check(database, each), sys.stdout.buffer)
            sys.stdout.buffer.flush()
