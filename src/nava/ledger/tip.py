"""What a process knows of the end of the log, so that a commit has to read only what is new."""

import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nava.ledger import merkle
from nava.ledger.envelope import Link
from nava.ledger.reader import Roster
from nava.ledger.recorder import Cursor, Recorder

MAX_COMMITS = 128  # From further behind, it is quicker to start afresh.
MAX_EVENTS = 1024


class News(NamedTuple):
    tree: merkle.Frontier
    signature: bytes
    runs: set[str]


class Tip:
    """All who write through one recorder share it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # Held for the whole of a commit.
        self.tree, self.signature = merkle.Frontier(), b""
        self.links: dict[str, Link] = {}
        self.roster = Roster()

    def news(self, cursor: Cursor) -> News | None:
        """The tree with the commits made since, unless they are many or do not follow on."""
        tree = merkle.Frontier(size := self.tree.size, self.tree.peaks)
        cursor.execute(
            "SELECT size, run, signature, CASE WHEN size BETWEEN ? AND ? THEN hashes END "
            f"FROM commits WHERE size >= ? ORDER BY size LIMIT {MAX_COMMITS + 1}",
            (size + 1, size + MAX_EVENTS, size),
        )
        rows = cursor.fetchall()
        if not 0 < len(rows) <= MAX_COMMITS or (rows[0][0], rows[0][2]) != (size, self.signature):
            return None
        for size, _, _, hashes in rows[1:]:
            at = 0
            while hashes and tree.size < size:
                stored = tree.add(hashes[at : at + merkle.HASH_BYTES])
                if not hashes.startswith(stored, at):
                    return None
                at += len(stored)
            if tree.size != size:
                return None
        return News(tree, rows[-1][2], {row[1] for row in rows[1:]})


_TIPS = WeakKeyDictionary[Recorder, Tip]()


def tip_of(recorder: Recorder) -> Tip:
    return _TIPS.setdefault(recorder, Tip())
