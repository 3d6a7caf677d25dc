"""Check a whole ledger, and say where it is wrong.

1. Each event matches its stored leaf hash, its place, its run's chain and its payload.
2. The stored tree is the tree of those leaves.
3. The root of that tree is signed.
4. The tree extends the anchor, and any checkpoint that was kept elsewhere.
5. All content that events name is stored, unless it was freed, and has the hash that names it.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import islice

from zstandard import ZstdDecompressor

from nava.domain.errors import LedgerError
from nava.domain.reports import Fault, Verification
from nava.ledger import merkle
from nava.ledger.envelope import Link, open_envelope
from nava.ledger.ledger import Ledger
from nava.ledger.named_content import NamedContent
from nava.ledger.note import Checkpoint, encode64
from nava.ledger.recorder import STREAM, unpack

MAX_FAULTS = 100


def verify(
    ledger: Ledger,
    witnessed: Mapping[str, Checkpoint] | None = None,
    *,
    against_anchor: bool = True,
) -> Verification:
    """`witnessed` holds checkpoints that the ledger must extend, by where they came from."""
    bounds, faults = dict(witnessed or {}), []
    if against_anchor:
        try:
            bounds[str(ledger.anchor.path)] = ledger.anchor.read()
        except (OSError, ValueError) as error:
            faults.append(Fault(None, f"{ledger.anchor.path} cannot be read: {error}"))
    tree, named = merkle.Frontier(), NamedContent(ledger.content)
    try:
        with ledger.recorder.frozen() as database:
            for found in (
                _check_events(database, tree, named),
                _check_signature(ledger, database, tree),
                _check_bounds(ledger, tree, bounds),
                named.faults(),
                _check_content(ledger, database),
            ):
                if len(faults) < MAX_FAULTS:
                    faults.extend(islice(found, MAX_FAULTS - len(faults)))
    except LedgerError as error:
        faults.append(Fault(tree.size, str(error)))
    faults.sort(key=lambda fault: (fault.position is None, fault.position))
    return Verification(events=tree.size, root=encode64(tree.root()), faults=tuple(faults))


def _check_events(
    database: sqlite3.Connection, tree: merkle.Frontier, named: NamedContent
) -> Iterator[Fault]:
    events = database.execute(
        "SELECT originator_version, CAST(topic AS BLOB), ifnull(CAST(state AS BLOB), x'') "
        "FROM stored_events WHERE originator_id = ? AND originator_version >= 0 "
        "AND typeof(originator_version) = 'integer' ORDER BY originator_version",
        (STREAM,),
    )
    commits = database.execute(
        "SELECT size, first, run, CAST(hashes AS BLOB), payloads FROM commits ORDER BY size"
    )
    decompressor = ZstdDecompressor()
    links: dict[str, Link] = {}
    event, seen = next(events, None), 0
    for size, first, run, hashes, packed in commits:
        expected = merkle.stored_count(size) - merkle.stored_count(tree.size)
        if first != tree.size or len(hashes) != expected * merkle.HASH_BYTES:
            yield Fault(tree.size, "the commit that holds this event is missing or was changed")
            return
        link, offset = links.get(run) or Link(), 0
        for position, payload in enumerate(unpack(packed, size - first, decompressor), first):
            # The tree grows from the stored leaves, so that one fault does not hide the next.
            leaf = hashes[offset : offset + merkle.HASH_BYTES]
            stored = tree.add(leaf)
            if not hashes.startswith(stored, offset):
                yield Fault(position, "the stored tree was changed")
            offset += len(stored)
            if event is None or event[0] != position:
                yield Fault(position, "the event is missing")
            else:
                _, topic, line = event
                try:
                    envelope = open_envelope(line, payload, position, run, link)
                    if merkle.leaf_hash(line) != leaf or topic != envelope["type"].encode():
                        yield Fault(position, "the event was changed")
                    named.check(position, run, envelope["type"], payload)
                except (ValueError, AttributeError) as error:
                    yield Fault(position, str(error))
                event, seen = next(events, None), seen + 1
            link = link.after(leaf)
        links[run] = link
    if event is not None:
        yield Fault(event[0], "the event is under no signed checkpoint")
    elif database.execute("SELECT count(*) FROM stored_events").fetchone()[0] != seen:
        yield Fault(None, "stored_events holds rows that are no part of the ledger")


def _check_signature(
    ledger: Ledger, database: sqlite3.Connection, tree: merkle.Frontier
) -> Iterator[Fault]:
    def commit_of(position: int) -> tuple[int, int, bytes]:
        statement = (
            "SELECT first, size, CAST(signature AS BLOB) FROM commits WHERE size > ? LIMIT 1"
        )
        row: tuple[int, int, bytes] = database.execute(statement, (position,)).fetchone()
        return row

    def unsigned(position: int) -> bool:
        _, size, signature = commit_of(position)
        root = merkle.frontier(ledger.recorder.stored_hash, size).root()
        return not ledger.verifier.signed(Checkpoint(size, root), signature)

    head = Checkpoint(tree.size, tree.root())
    if tree.size and not ledger.verifier.signed(head, commit_of(tree.size - 1)[2]):
        # Every commit was signed, so the first one that fails shows where history was rewritten.
        first, size, _ = commit_of(bisect_left(range(tree.size - 1), True, key=unsigned))
        yield Fault(first, f"events {first} to {size - 1} do not match their signature")


def _check_bounds(
    ledger: Ledger, tree: merkle.Frontier, bounds: Mapping[str, Checkpoint]
) -> Iterator[Fault]:
    for source, bound in bounds.items():
        if tree.size < min(bound.size, ledger.size()):
            continue  # The check of events stopped at a fault, short of this checkpoint.
        if bound.size > tree.size:
            yield Fault(
                tree.size,
                f"the ledger ends here, but {source} shows that it had {bound.size} events: "
                "its tail was cut, or an older database was restored",
            )
        elif not ledger.extends(bound, Checkpoint(tree.size, tree.root())):
            yield Fault(bound.size - 1, f"the events up to here are not those signed in {source}")


def _check_content(ledger: Ledger, database: sqlite3.Connection) -> Iterator[Fault]:
    for (name,) in database.execute("SELECT lower(hex(name)) FROM content ORDER BY rowid"):
        try:
            for _ in ledger.content.stream(name):
                pass
        except LedgerError as error:
            yield Fault(None, str(error))
