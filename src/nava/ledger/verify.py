"""Check a whole ledger, and say where it is wrong.

1. Each event matches its stored leaf hash, its place, its run's chain and its payload.
2. The stored tree is the tree of those leaves.
3. The root of that tree is signed, by a key that each earlier one led to. Where there are
   several writers, so is each commit.
4. The tree extends the anchor, and any checkpoint that was kept elsewhere.
5. All content that events name is stored, unless it was freed, and has the hash that names it.
"""

import os
import pickle
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import islice, pairwise

from nava.domain.errors import LedgerError
from nava.domain.events import KeyAdopted
from nava.domain.reports import Fault, Verification
from nava.ledger import merkle, stretch
from nava.ledger.ledger import Ledger
from nava.ledger.named_content import NamedContent
from nava.ledger.note import Checkpoint, encode64
from nava.ledger.stretch import MAX_FAULTS, Checked, Stretch
from nava.ledger.writers import Unvouched, Writer

STRETCH_EVENTS = 10_000
STRETCHES_PER_PROCESS = 5  # Fewer are checked before another process has started.
MAX_PROCESSES = 4
PAGE_ROWS = 2000

Progress = Callable[[str, int, int], None]
"""Is told what is being checked, how much is done, and how much there is."""


def verify(
    ledger: Ledger,
    witnessed: Mapping[str, Checkpoint] | None = None,
    *,
    against_anchor: bool = True,
    progress: Progress = lambda *_: None,
    stretch_events: int = STRETCH_EVENTS,
) -> Verification:
    """`witnessed` holds checkpoints that the ledger must extend, by where they came from."""
    bounds, faults = dict(witnessed or {}), []
    if against_anchor:
        try:
            bounds[str(ledger.anchor.path)] = ledger.anchor.read()
        except (OSError, ValueError) as error:
            faults.append(Fault(None, f"{ledger.anchor.path} cannot be read: {error}"))
    tree = merkle.Frontier()
    try:
        for found in (
            _check_events(ledger, tree, progress, stretch_events),
            _check_signature(ledger, tree),
            _check_keys(ledger, faults),
            _check_bounds(ledger, tree, bounds),
            _check_content(ledger, progress),
        ):
            if len(faults) < MAX_FAULTS:
                faults.extend(islice(found, MAX_FAULTS - len(faults)))
    except LedgerError as error:
        faults.append(Fault(tree.size, str(error)))
    faults.sort(key=lambda fault: (fault.position is None, fault.position))
    return Verification(events=tree.size, root=encode64(tree.root()), faults=tuple(faults))


def _check_events(
    ledger: Ledger, tree: merkle.Frontier, progress: Progress, stretch_events: int
) -> Iterator[Fault]:
    """Joins the stretches, and leaves in `tree` as much as could be checked."""
    query = ledger.recorder.query
    [(size, rows)] = query(
        "SELECT coalesce(max(size), 0), (SELECT count(*) FROM stored_events) FROM commits"
    )
    ends, statement = [0], "SELECT size FROM commits WHERE size >= ? ORDER BY size LIMIT 1"
    while ends[-1] < size:
        ends.append(query(statement, min(ends[-1] + stretch_events, size))[0][0])
    stored = ledger.recorder.stored_hash
    writers: list[Writer] = []
    with suppress(LedgerError):  # The checks that follow report it.
        writers = ledger.writers() if ledger.recorder.url else []
    stretches = [
        Stretch(a, b, merkle.frontier(stored, a).peaks, writers) for a, b in pairwise(ends)
    ]
    blank: dict[str, int] = {}
    named = NamedContent(ledger.content)
    for each, checked in zip(stretches, _checked(ledger, stretches), strict=True):
        yield from checked.faults
        if each.peaks != tree.peaks:
            yield Fault(each.start, "the stored tree was changed")
        blank = {
            run: at for run, at in (checked.blank | blank).items() if run not in checked.erased
        }
        for mentioned in checked.mentions:
            named.check(mentioned)
        tree.size, tree.peaks, rows = checked.tree.size, checked.tree.peaks, rows - checked.rows
        if tree.size != each.end:
            return
        progress("events", tree.size, size)
    for position in blank.values():
        yield Fault(position, "the payload is missing, and no event says that it was erased")
    yield from named.faults()
    if rows:
        statement = (
            "SELECT min(originator_version) FROM stored_events WHERE originator_version >= ?"
        )
        unsigned = query(statement, size)[0][0]
        yield Fault(unsigned, "stored_events holds rows that are under no signed checkpoint")


def _checked(ledger: Ledger, stretches: list[Stretch]) -> Iterator[Checked]:
    """In order. This process takes its turn with the others."""
    recorder, home = ledger.recorder, ledger.keys_folder.parent
    worthwhile = len(stretches) // STRETCHES_PER_PROCESS
    processes = max(1, min(worthwhile, os.cpu_count() or 1, MAX_PROCESSES))
    with ExitStack() as stack:
        outputs = []
        for turn in range(1, processes):
            command = [sys.executable, "-P", "-c", f"import {stretch.__name__} as s; s.serve()"]
            pipe = subprocess.PIPE
            helper = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
            stack.callback(helper.kill)
            if helper.stdin and helper.stdout:
                helper.stdin.write(pickle.dumps((home, recorder.url, stretches[turn::processes])))
                helper.stdin.close()
                outputs.append(helper.stdout)
        for number, each in enumerate(stretches):
            turn = number % processes
            try:
                yield pickle.load(outputs[turn - 1]) if turn else stretch.check(recorder, each)
            except EOFError:
                raise OSError("A helper process of the check ended early.") from None


def _is_signed(ledger: Ledger, position: int) -> bool:
    """Whether this home's key signed the commit that holds this position."""
    statement = (
        "SELECT size, CAST(signature AS BLOB) FROM commits WHERE size > ? ORDER BY 1 LIMIT 1"
    )
    [(size, signature)] = ledger.recorder.query(statement, position)
    root = merkle.frontier(ledger.recorder.stored_hash, size).root()
    return ledger.verifier.signed(Checkpoint(size, root), signature)


def _check_signature(ledger: Ledger, tree: merkle.Frontier) -> Iterator[Fault]:
    if ledger.recorder.url or not tree.size or _is_signed(ledger, tree.size - 1):
        return
    # Every commit was signed, so the first one that fails shows where history was rewritten.
    statement = "SELECT coalesce(max(originator_version), 0) FROM stored_events WHERE topic = ?"
    [(since,)] = ledger.recorder.query(statement, KeyAdopted.kind[0])
    unsigned = bisect_left(
        range(tree.size - 1), True, since, key=lambda at: not _is_signed(ledger, at)
    )
    statement = "SELECT first, size FROM commits WHERE size > ? ORDER BY 2 LIMIT 1"
    [(first, size)] = ledger.recorder.query(statement, min(unsigned, tree.size - 1))
    yield Fault(first, f"events {first} to {size - 1} do not match their signature")


def _check_keys(ledger: Ledger, faults: list[Fault]) -> Iterator[Fault]:
    try:
        writers = [] if faults else ledger.writers()
    except Unvouched as error:
        yield Fault(error.position, "the change of keys was not signed by a key in force")
        return
    if writers and not ledger.recorder.url and str(key := writers[-1].key) != str(ledger.verifier):
        yield Fault(None, f"the ledger's key is {key}, and not the one in the keys folder")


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


def _check_content(ledger: Ledger, progress: Progress) -> Iterator[Fault]:
    [(last,)] = ledger.recorder.query("SELECT coalesce(max(rowid), 0) FROM content")
    statement = "SELECT CAST(name AS BLOB) FROM content WHERE rowid > ? AND rowid <= ?"
    for done in range(0, last, PAGE_ROWS):
        for (name,) in ledger.recorder.query(statement, done, done + PAGE_ROWS):
            try:
                for _ in ledger.content.stream(name.hex()):
                    pass
            except LedgerError as error:
                yield Fault(None, str(error))
        progress("content", min(done + PAGE_ROWS, last), last)
