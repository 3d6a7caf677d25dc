"""Reading the log, with every event checked against the signed root."""

import threading
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from zstandard import ZstdDecompressor

from nava.domain.errors import LedgerError
from nava.domain.events import Event, Record, RunErased
from nava.domain.memory import SHELF
from nava.ledger import keys, merkle, writers
from nava.ledger.envelope import Envelope, Link, open_envelope, unseal
from nava.ledger.note import Checkpoint, Signer, Verifier
from nava.ledger.recorder import STREAM, Recorder, unpack
from nava.ledger.writers import SIGNATURE_BYTES, Writer

SEE_VERIFY = "Run `nava audit verify` to see what is wrong."
PAGE_COMMITS = 256
_IS_RUN = f"+run != '' AND +run < '{SHELF}'"
_SIGNER_ID = f"substr(signature, 1, length(signature) - {SIGNATURE_BYTES})"

Entry = tuple[Envelope, bytes, bytes | None]
"""An envelope, its exact bytes, and its payload unless that was erased."""


class Roster:
    """The writers, as far as the events outside runs have been read."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.forget()

    def forget(self) -> None:
        with self.lock:
            self.writers: list[Writer] = []
            self.size, self.link = 0, Link()


class Reader:
    def __init__(self, recorder: Recorder, home: Path, roster: Roster | None = None) -> None:
        self.recorder = recorder
        self.keys_folder = home / "keys"
        self._roster = roster or Roster()

    def _use(self, signer: Signer) -> None:
        self._signer = signer
        self.verifier = signer.verifier
        self.anchor = keys.Anchor(self.keys_folder, self.verifier)

    # Keys

    def writers(self) -> list[Writer]:
        """Each key that the ledger has had, oldest first."""
        with (roster := self._roster).lock:
            found, size, links = roster.writers, roster.size, {"": roster.link}
            for envelope, line, payload in self._chained("", size, links):
                size = envelope["position"] + 1
                if envelope["type"] in writers.KEY_EVENTS:
                    commit = self._commit_of(envelope["position"], line)
                    found = writers.after(found, unseal(envelope, payload), *commit)
            roster.writers, roster.size, roster.link = found, size, links[""]
        return found

    def _commit_of(self, position: int, line: bytes) -> tuple[Checkpoint, bytes]:
        """Its root is worked out with this envelope, so its signature vouches for that."""
        statement = "SELECT size, CAST(signature AS BLOB) FROM commits WHERE size > ? ORDER BY 1"
        [(size, signature)] = self.recorder.query(f"{statement} LIMIT 1", position)
        tree = merkle.frontier(self.recorder.stored_hash, position)
        for each in (line, *self._lines(position + 1, size)):
            tree.add(merkle.leaf_hash(each))
        return Checkpoint(size, tree.root()), signature

    def signer(self, checkpoint: Checkpoint, signature: bytes) -> Verifier | None:
        """The key that signed a commit. On one machine, only the present key counts."""
        if self.recorder.url:
            writer = writers.signer_of(self.writers(), checkpoint, signature)
            return writer and writer.key
        if not self.verifier.signed(checkpoint, signature):
            self._use(keys.load_key(self.keys_folder))  # Another process may have rotated it.
            return self.verifier if self.verifier.signed(checkpoint, signature) else None
        return self.verifier

    def own_entry(self, known: list[Writer] | None = None) -> Writer | None:
        """This home among the writers, if it is one now."""
        in_force = {str(each.key): each for each in known or self.writers() if not each.until}
        if str(self.verifier) not in in_force:
            self._use(keys.load_key(self.keys_folder))
        return in_force.get(str(self.verifier))

    def signer_id(self, position: int) -> bytes:
        """Of the key that wrote an event. It is empty on one machine, and stays so after a move."""
        statement = f"SELECT {_SIGNER_ID} FROM commits WHERE size > ? ORDER BY size LIMIT 1"
        return self.recorder.query(statement, position)[0][0] if self.recorder.url else b""

    def ids_of(self, writer: str) -> list[bytes]:
        """By its name, which it keeps when its key changes. The first has none."""
        ids = [each.key.key_id for each in self.writers() if each.name == writer]
        return ids if writer else [*ids, b""]

    def own_ids(self) -> list[bytes]:
        if not self.recorder.url:
            return [b""]
        own = (each for each in self.writers() if str(each.key) == str(self.verifier))
        return next((self.ids_of(each.name) for each in own), [self.verifier.key_id])

    # Checkpoints

    def size(self) -> int:
        return self.recorder.query("SELECT max(size) FROM commits")[0][0] or 0

    def head(self) -> tuple[Checkpoint, bytes]:
        """The latest checkpoint and its signature as stored, checked against the stored tree."""
        rows = self.recorder.query(
            "SELECT size, signature, "
            "(SELECT max(originator_version) FROM stored_events WHERE originator_id = ?) "
            "FROM commits ORDER BY size DESC LIMIT 1",
            STREAM,
        )
        if not rows:
            return Checkpoint(0, merkle.EMPTY_ROOT), b""
        size, signature, last = rows[0]
        checkpoint = self._checkpoint_at(size)
        if not self.signer(checkpoint, signature) or last != size - 1:
            raise LedgerError(f"The ledger does not match its own signature. {SEE_VERIFY}")
        return checkpoint, signature

    def _checkpoint_at(self, size: int) -> Checkpoint:
        return Checkpoint(size, merkle.frontier(self.recorder.stored_hash, size).root())

    def note_at(self, size: int) -> bytes:
        """The checkpoint of a commit of this size.

        A writer gives it under its own key, so that one verifier key fits all that it hands out.
        """
        checkpoint = self._checkpoint_at(size)
        [(signature,)] = self.recorder.query("SELECT signature FROM commits WHERE size = ?", size)
        if (signer := self.signer(checkpoint, signature)) is None:
            raise LedgerError(f"The ledger does not match its own signature. {SEE_VERIFY}")
        if self.recorder.url and self.own_entry():
            return self.verifier.note(checkpoint, self._signer.sign(checkpoint))
        return signer.note(checkpoint, signature[-SIGNATURE_BYTES:])

    def extends(self, old: Checkpoint, head: Checkpoint) -> bool:
        if old.size > head.size:
            return False
        proof = merkle.prove_consistency(self.recorder.stored_hash, old.size, head.size)
        return merkle.check_consistency(*old, *head, proof)

    def gap(self) -> str | None:
        """Why the database does not extend the anchor, if it does not."""
        if self.head()[0].size and self.recorder.url:  # This also finds the key in force.
            self._check_included(b"".join(self._lines(0, 1)), 0)  # All trust starts there.
            self.own_entry()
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

    def is_erased(self, run: str) -> bool:
        return self.ends_with(run, RunErased)

    def ends_with(self, run: str, event_type: type[Event]) -> bool:
        """Only reading the run checks that event."""
        rows = self.recorder.query(
            "SELECT topic FROM stored_events WHERE originator_id = ? AND originator_version = "
            "(SELECT max(size) - 1 FROM commits WHERE run = ?)",
            STREAM,
            run,
        )
        return rows == [event_type.kind[:1]]

    def runs_by_last_event(self) -> list[str]:
        """Less those that were erased."""
        statement = f"SELECT run FROM commits WHERE {_IS_RUN} GROUP BY run ORDER BY max(size) DESC"
        return [run for (run,) in self.recorder.query(statement) if not self.is_erased(run)]

    def runs_since(self, position: int, size: int) -> list[str]:
        """The runs that have events from `position` up to `size`."""
        statement = f"SELECT DISTINCT +run FROM commits WHERE size > ? AND size <= ? AND {_IS_RUN}"
        return [run for (run,) in self.recorder.query(statement, position, size)]

    def last_run_with(self, event_type: type[Event], before: int = 2**62) -> str | None:
        """Of those that this home wrote."""
        ids = self.own_ids() if self.recorder.url else []
        commit = "FROM commits WHERE size > originator_version ORDER BY size LIMIT 1"
        own = f"AND (SELECT {_SIGNER_ID} {commit}) IN ({','.join('?' * len(ids))})" if ids else ""
        rows = self.recorder.query(
            f"SELECT (SELECT run {commit}) FROM stored_events WHERE originator_id = ? "
            f"AND topic = ? AND originator_version < ? {own} "
            "ORDER BY originator_version DESC LIMIT 1",
            STREAM,
            event_type.kind[0],
            before,
            *ids,
        )
        return rows[0][0] if rows else None

    def records(self, run: str | None = None) -> Iterator[Record]:
        for envelope, _, payload in self.entries(run):
            yield unseal(envelope, payload)

    def follower(self, run: str) -> Callable[[], list[Record]]:
        """Each call of it gives the run's records that the last one did not."""
        links: dict[str, Link] = {}
        size = 0

        def news() -> list[Record]:
            nonlocal links, size
            ahead = dict(links)
            records = [unseal(each, payload) for each, _, payload in self._from(run, size, ahead)]
            links, size = ahead, records[-1].position + 1 if records else size
            return records

        return news

    def entries(self, run: str | None = None) -> Iterator[Entry]:
        """Of one run, or of the whole log.

        Every event is checked against the next of its run, and a run's last event against the
        signed root. Read to the end before you trust what came.
        """
        return self._from(run, 0, {})

    def _from(self, run: str | None, size: int, links: dict[str, Link]) -> Iterator[Entry]:
        lasts: dict[str, tuple[bytes, int]] = {}
        for entry in self._chained(run, size, links):
            lasts[entry[0]["run"]] = (entry[1], entry[0]["position"])
            yield entry
        for line, position in lasts.values():
            self._check_included(line, position)

    def _chained(self, run: str | None, size: int, links: dict[str, Link]) -> Iterator[Entry]:
        for position, owner, line, payload in self._stored(run, size):
            link = links.get(owner) or Link()
            try:
                envelope = open_envelope(line, payload, position, owner, link)
            except ValueError as error:
                raise LedgerError(f"Event {position} is damaged: {error}. {SEE_VERIFY}") from error
            links[owner] = link.after(merkle.leaf_hash(line))
            yield envelope, line, payload

    def _stored(self, run: str | None, size: int) -> Iterator[tuple[int, str, bytes, bytes | None]]:
        of_run = [] if run is None else [run]
        page = f"FROM commits WHERE size > ?{' AND run = ?' * len(of_run)}"
        commits = f"SELECT size, first, run, payloads {page} ORDER BY size LIMIT {PAGE_COMMITS}"
        decompressor = ZstdDecompressor()
        while rows := self.recorder.query(commits, size, *of_run):
            envelopes = self._lines_of(f"{page} AND size <= ?", size, *of_run, rows[-1][0])
            for size, first, owner, packed in rows:
                lines = envelopes.get(size, ())
                if not lines or len(lines) != size - first:
                    raise LedgerError(f"Events after position {first} are missing. {SEE_VERIFY}")
                packed = b"" if packed is None and not self.is_erased(owner) else packed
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

    def _lines_of(self, commits: str, *given: object) -> dict[int, list[bytes]]:
        """The envelopes of some commits, by their sizes."""
        rows = self.recorder.query(
            f"SELECT size, CAST(state AS BLOB) FROM (SELECT size, first {commits}) AS page "
            "CROSS JOIN stored_events WHERE originator_id = ? AND originator_version >= first "
            "AND originator_version < size ORDER BY size, originator_version",
            *given,
            STREAM,
        )
        return {size: [row[1] or b"" for row in own] for size, own in groupby(rows, itemgetter(0))}

    def _check_included(self, line: bytes, position: int, head: Checkpoint | None = None) -> None:
        head = head or self.head()[0]
        proof = merkle.prove_inclusion(self.recorder.stored_hash, position, head.size)
        if not merkle.check_inclusion(
            merkle.leaf_hash(line), position, head.size, proof, head.root
        ):
            raise LedgerError(f"Event {position} is not the one that was signed. {SEE_VERIFY}")
