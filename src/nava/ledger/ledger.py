"""Appending to the log, and reading it back."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from eventsourcing.persistence import StoredEvent
from filelock import FileLock
from pydantic_core import from_json
from zstandard import ZstdDecompressor

from nava.domain.errors import LedgerError
from nava.domain.events import Event, LedgerCreated, Record, RestoreAccepted
from nava.ledger import keys, merkle
from nava.ledger.content import Content
from nava.ledger.envelope import Envelope, Link, open_envelope, seal, unseal
from nava.ledger.note import Checkpoint
from nava.ledger.recorder import FORMAT, STREAM, Commit, Cursor, Recorder, unpack

SEE_VERIFY = "Run `nava audit verify` to see what is wrong."
PAGE_COMMITS = 256


class KernelProjection(Protocol):
    """A table that is written in each commit, and that can refuse one by raising."""

    @property
    def schema(self) -> Sequence[str]: ...

    def apply(self, cursor: Cursor, record: Record) -> None: ...


class Ledger:
    """One writer among any number, in this process or others. Append from one thread at a time."""

    def __init__(self, home: Path, projections: Sequence[KernelProjection] = ()) -> None:
        self._projections = projections
        self._tree: merkle.Frontier | None = None  # As of this writer's last commit.
        self._links: dict[str, Link] = {}
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / "setup.lock"):
            self.recorder = Recorder(home / "ledger.db")
            try:
                self._set_up(home)
            except BaseException:
                self.recorder.close()
                raise

    def _set_up(self, home: Path) -> None:
        found = self.recorder.format()
        if found > FORMAT:
            raise LedgerError(
                f"The ledger {self.recorder.path} has format {found}, and this NAVA reads up to "
                f"{FORMAT}. Upgrade NAVA."
            )
        if not found:
            if not (home / "keys" / keys.KEY_FILE).exists():
                keys.create_key(home / "keys")
            self.recorder.create([each for table in self._projections for each in table.schema])
        self._signer = keys.load_key(home / "keys")
        self.verifier = self._signer.verifier
        self.anchor = keys.Anchor(home / "keys", self.verifier)
        self.content = Content(self.recorder, home / "packs")
        if not self.size() and not self.gap():
            self.append("", "", [self._first_event()])

    def _first_event(self) -> Event:
        return LedgerCreated(format=FORMAT, verifier_key=str(self.verifier))

    def close(self) -> None:
        self.content.close()
        self.recorder.close()

    # Writing

    def append(
        self, run: str, agent: str, events: Sequence[Event], *, settle: bool = False
    ) -> list[Record]:
        """Record events in one durable, signed commit. `settle` syncs the anchor as well."""
        note, size = b"", 0

        def anchor() -> None:
            self.anchor.advance(size, note, sync=settle)

        try:
            batch = self.content.prepare()
            with self.recorder.writing(then=anchor) as cursor:
                tree = self._catch_up(cursor)
                self.content.insert(cursor, batch)
                records, note = self._write(cursor, tree, run, agent, events)
                size = tree.size
        except OSError as error:
            advice = "Check the disk and its free space."
            raise LedgerError(f"Cannot write the ledger: {error}. {advice}") from error
        except (ValueError, IndexError) as error:
            raise LedgerError(f"Cannot write the ledger: {error}. {SEE_VERIFY}") from error
        self._tree = tree
        self.content.committed(batch)
        return records

    def _catch_up(self, cursor: Cursor) -> merkle.Frontier:
        """The tree as the database has it now. Until the commit succeeds, none is cached."""
        tree, self._tree = self._tree, None
        cursor.execute("SELECT max(size) FROM commits")
        if tree and tree.size == cursor.fetchone()[0]:
            return tree
        self._links.clear()
        if gap := self.gap():
            raise LedgerError(
                f"The ledger cannot be written: {gap.rstrip('.')}. If you restored a backup on "
                "purpose, run `nava audit accept-restore`."
            )
        return merkle.frontier(self.recorder.stored_hash, self.size())

    def _write(
        self, cursor: Cursor, tree: merkle.Frontier, run: str, agent: str, events: Sequence[Event]
    ) -> tuple[list[Record], bytes]:
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        link = self._links.get(run) or self._last_link(run)
        first, records, stored, payloads, hashes = tree.size, [], [], [], []
        for position, event in enumerate(events, first):
            record = Record(position, run, agent, time, event)
            for projection in self._projections:
                projection.apply(cursor, record)
            envelope, payload = seal(record, link)
            leaf = merkle.leaf_hash(envelope)
            link = link.after(leaf)
            hashes.append(tree.add(leaf))
            records.append(record)
            stored.append(StoredEvent(STREAM, position, event.kind[0], envelope))
            payloads.append(payload)
        checkpoint = Checkpoint(tree.size, tree.root())
        signature = self._signer.sign(checkpoint)
        packed = self.recorder.pack(payloads)
        commit = Commit(tree.size, first, run, signature, b"".join(hashes), packed)
        self.recorder.insert_commit(cursor, commit, stored)
        self._links[run] = link
        return records, self.verifier.note(checkpoint, signature)

    def _last_link(self, run: str) -> Link:
        size = self.recorder.query("SELECT max(size) FROM commits WHERE run = ?", run)[0][0]
        if size is None:
            return Link()
        line = b"".join(self._lines(size - 1, size))
        self._check_included(line, size - 1)
        return Link(from_json(line)["number"]).after(merkle.leaf_hash(line))

    def accept_restore(self) -> None:
        """Go on from this database, although it does not extend the anchor, and record that."""
        lost = self.anchor.path.read_text(errors="replace") if self.anchor.path.exists() else ""
        note = b""
        with self.recorder.writing(then=lambda: self.anchor.reset(note)) as cursor:
            self._tree = None
            self._links.clear()
            tree = merkle.frontier(self.recorder.stored_hash, self.head()[0].size)
            events = [] if tree.size else [self._first_event()]
            events.append(RestoreAccepted(lost_checkpoint=lost))
            _, note = self._write(cursor, tree, "", "", events)

    def rebuild_projections(self) -> None:
        with self.recorder.writing() as cursor:
            for projection in self._projections:
                for statement in projection.schema:
                    cursor.execute(statement)
            for record in self.records():
                for projection in self._projections:
                    projection.apply(cursor, record)

    # Checkpoints

    def size(self) -> int:
        return self.recorder.query("SELECT max(size) FROM commits")[0][0] or 0

    def head(self) -> tuple[Checkpoint, bytes]:
        """The latest checkpoint and its signature, checked against the stored tree."""
        rows = self.recorder.query(
            "SELECT size, signature, "
            "(SELECT max(originator_version) FROM stored_events WHERE originator_id = ?) "
            "FROM commits ORDER BY size DESC LIMIT 1",
            STREAM,
        )
        if not rows:
            empty = Checkpoint(0, merkle.EMPTY_ROOT)
            return empty, self._signer.sign(empty)
        size, signature, last = rows[0]
        checkpoint = Checkpoint(size, merkle.frontier(self.recorder.stored_hash, size).root())
        if last != size - 1 or not self.verifier.signed(checkpoint, signature):
            raise LedgerError(f"The ledger does not match its own signature. {SEE_VERIFY}")
        return checkpoint, signature

    def extends(self, old: Checkpoint, head: Checkpoint) -> bool:
        if old.size > head.size:
            return False
        proof = merkle.prove_consistency(self.recorder.stored_hash, old.size, head.size)
        return merkle.check_consistency(*old, *head, proof)

    def gap(self) -> str | None:
        """Why the database does not extend the anchor, if it does not."""
        try:
            anchor = self.anchor.read()  # First, since the database is never behind it.
        except (OSError, ValueError) as error:
            return f"its latest checkpoint, {self.anchor.path}, cannot be read: {error}"
        head, _ = self.head()
        if self.extends(anchor, head):
            return None
        if head.size < anchor.size:
            return f"it holds {head.size} events, but {anchor.size} were signed"
        return f"its first {anchor.size} events are not the ones that were signed"

    # Reading

    def runs(self, prefix: str, limit: int) -> list[str]:
        statement = "SELECT min(run) FROM commits WHERE run > ? AND run >= ? AND run < ?"
        found = [""]
        while len(found) <= limit:
            run = self.recorder.query(statement, found[-1], prefix, prefix + "~")[0][0]
            if run is None:
                break
            found.append(run)
        return found[1:]

    def runs_by_last_event(self) -> list[str]:
        statement = "SELECT run FROM commits WHERE run != '' GROUP BY run ORDER BY max(size) DESC"
        return [run for (run,) in self.recorder.query(statement)]

    def runs_since(self, position: int, size: int) -> list[str]:
        """The runs that have events from `position` up to `size`."""
        statement = "SELECT DISTINCT +run FROM commits WHERE size > ? AND size <= ? AND +run != ''"
        return [run for (run,) in self.recorder.query(statement, position, size)]

    def last_run_with(self, event_type: type[Event]) -> str | None:
        rows = self.recorder.query(
            "SELECT (SELECT run FROM commits WHERE size > originator_version LIMIT 1) "
            "FROM stored_events WHERE originator_id = ? AND topic = ? "
            "ORDER BY originator_version DESC LIMIT 1",
            STREAM,
            event_type.kind[0],
        )
        return rows[0][0] if rows else None

    def records(self, run: str | None = None) -> Iterator[Record]:
        for envelope, _, payload in self.entries(run):
            yield unseal(envelope, payload)

    def entries(self, run: str | None = None) -> Iterator[tuple[Envelope, bytes, bytes]]:
        """Each envelope, its exact bytes and its payload, for one run or the whole log.

        Every event is checked against the next of its run, and a run's last event against the
        signed root. Read to the end before you trust what came.
        """
        links: dict[str, Link] = {}
        lasts: dict[str, tuple[bytes, int]] = {}
        for position, owner, line, payload in self._stored(run):
            link = links.get(owner) or Link()
            try:
                envelope = open_envelope(line, payload, position, owner, link)
            except ValueError as error:
                raise LedgerError(f"Event {position} is damaged: {error}. {SEE_VERIFY}") from error
            links[owner] = link.after(merkle.leaf_hash(line))
            lasts[owner] = (line, position)
            yield envelope, line, payload
        for line, position in lasts.values():
            self._check_included(line, position)

    def _stored(self, run: str | None) -> Iterator[tuple[int, str, bytes, bytes]]:
        statement = (
            "SELECT size, first, run, payloads FROM commits "
            f"WHERE size > ?1 AND {'?2 IS NULL' if run is None else 'run = ?2'} "
            f"ORDER BY size LIMIT {PAGE_COMMITS}"
        )
        decompressor, size = ZstdDecompressor(), 0
        while rows := self.recorder.query(statement, size, run):
            for size, first, owner, packed in rows:
                lines = self._lines(first, size)
                if not lines or len(lines) != size - first:
                    raise LedgerError(f"Events after position {first} are missing. {SEE_VERIFY}")
                payloads = unpack(packed, len(lines), decompressor)
                for position, (line, payload) in enumerate(
                    zip(lines, payloads, strict=True), first
                ):
                    yield position, owner, line, payload

    def _lines(self, first: int, size: int) -> list[bytes]:
        statement = (
            "SELECT CAST(state AS BLOB) FROM stored_events WHERE originator_id = ? "
            "AND originator_version >= ? AND originator_version < ? ORDER BY originator_version"
        )
        return [line or b"" for (line,) in self.recorder.query(statement, STREAM, first, size)]

    def _check_included(self, line: bytes, position: int) -> None:
        head, _ = self.head()
        proof = merkle.prove_inclusion(self.recorder.stored_hash, position, head.size)
        if not merkle.check_inclusion(
            merkle.leaf_hash(line), position, head.size, proof, head.root
        ):
            raise LedgerError(f"Event {position} is not the one that was signed. {SEE_VERIFY}")
