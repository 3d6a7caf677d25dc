"""The ledger itself."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from nava.app.reading import Reading
from nava.app.recalling import FOLDER
from nava.app.wiring import StrPath
from nava.app.witnessing import Witnessing
from nava.domain.audit import Audit
from nava.domain.errors import LedgerError, UsageError
from nava.domain.events import Record
from nava.domain.memory import is_run
from nava.domain.reports import Erasure, Fault, Verification
from nava.ledger import merkle, proof
from nava.ledger.envelope import unseal
from nava.ledger.ledger import Ledger
from nava.ledger.note import Checkpoint, as_signed
from nava.ledger.verify import verify
from nava.replay.collect import erase

MAX_CHECKPOINT_BYTES = 64 * 1024


class Auditing(Reading, Witnessing):
    def verify(self, checkpoint: StrPath | None = None) -> Verification:
        """With `checkpoint`, the ledger must also extend the signed note in that file."""
        try:
            note = None if checkpoint is None else _read_note(checkpoint)
        except OSError as error:
            raise UsageError(f"Cannot read {checkpoint}: {error.strerror}.") from error
        if not (self._has_ledger or (self.home / "keys").exists()):
            missing = Fault(None, f"there is no ledger in {self.home} to extend {checkpoint}")
            return Verification(0, "", () if note is None else (missing,))
        try:
            ledger = self._ledger
            witnessed = {} if note is None else {str(checkpoint): _opened(ledger, note)}
        except LedgerError as error:
            return Verification(0, "", (Fault(None, str(error)),))
        except ValueError as error:
            return Verification(0, "", (Fault(None, f"{checkpoint} does not fit: {error}"),))

        def progress(what: str, done: int, total: int) -> None:
            self._observer.progress(f"Checking {what}", done, total)

        with self._reading_content():
            return verify(ledger, witnessed, progress=progress)

    def invariants(self) -> Audit:
        """Verify the ledger, and check its events against each guarantee that shows in them."""
        from nava.replay.invariants import audit

        verification, what = self.verify(), "Checking invariants"

        def records() -> Iterator[Record]:
            if verification.events or verification.faults:  # Otherwise there is none to open.
                for record in self._ledger.records():
                    if record.position % 1000 == 999 and record.position < verification.events:
                        self._observer.progress(what, record.position, verification.events)
                    yield record
                self._observer.progress(what, verification.events, verification.events)

        return audit(verification, records())

    def log(self, run: str | None = None) -> Iterator[tuple[Record, bytes]]:
        """Each event, with the exact bytes of its envelope."""
        for envelope, line, payload in self._ledger.entries(run and self.resolve(run)):
            yield unseal(envelope, payload), line

    def checkpoint(self) -> str:
        """With the cosignature of each witness in the settings."""
        self._require_whole()
        return self._cosigned(self._ledger.note_at(self._ledger.size())).decode()

    def prove(self, position: int) -> bytes:
        """That an event is under the latest checkpoint, as a C2SP tlog-proof."""
        self._require_whole()
        if position not in range(size := self._ledger.size()):
            raise UsageError(f"The ledger has positions 0 to {size - 1}, so no {position}.")
        return proof.encode(self._proof(position, size))

    def _proof(self, position: int, size: int) -> proof.Proof:
        hashes = merkle.prove_inclusion(self._ledger.recorder.stored_hash, position, size)
        return proof.Proof(position, hashes, self._cosigned(self._ledger.note_at(size)))

    def _require_whole(self) -> None:
        if gap := self._ledger.gap():
            raise LedgerError(f"The ledger is not whole: {gap}. Run `nava audit verify`.")

    def verifier_key(self) -> str:
        self._ledger.head()  # For the key in force.
        return str(self._ledger.verifier)

    def verifier_keys(self) -> list[str]:
        """Oldest first."""
        return [str(writer.key) for writer in self._ledger.writers()]

    def rotate_key(self) -> str:
        with self._alone():
            self._ledger.rotate_key()
        return self.verifier_key()

    def erase(self, run: str, by: str) -> Erasure:
        """For good. If it is cut short, asking again finishes it."""
        run = self.resolve(run)
        with self._alone():
            recalled_by = self._erase_quotes([run], by)
            shared_with = erase(self._ledger, run, by)
        return Erasure(run, list(dict.fromkeys(shared_with + recalled_by)))

    def _erase_quotes(self, streams: Sequence[str], by: str) -> list[str]:
        """And the read models. Gives the runs that have recalled them, and so hold a copy."""
        holders = self._memories.quoting(streams)
        for briefing in (stream for stream in holders if not is_run(stream)):
            self._ledger.erase_payloads(briefing, by)
        for memory in self._opened.values():
            memory.close()
        self._listings.discard()
        for path in (self.home / FOLDER).glob("*.db*"):
            path.unlink()
        from nava.app import copies

        copies.discard_all(self.home)
        return list(filter(is_run, holders))

    def accept_restore(self) -> str | None:
        """Go on from a restored database. Gives the gap that was recorded, if there was one."""
        if faults := verify(self._ledger, against_anchor=False).faults:
            raise LedgerError(
                f"This database is damaged, not just old: {faults[0].reason}. Restore a whole "
                "backup, or set NAVA_HOME to a new folder to start another ledger."
            )
        if gap := self._ledger.gap():
            self._ledger.accept_restore()
        return gap


def _read_note(path: StrPath) -> bytes:
    with open(path, "rb") as file:
        return as_signed(file.read(MAX_CHECKPOINT_BYTES))


def _opened(ledger: Ledger, note: bytes) -> Checkpoint:
    """It may be from before a change of key."""
    try:
        return ledger.verifier.open(note)
    except ValueError:
        for writer in ledger.writers():
            with suppress(ValueError):
                return writer.key.open(note)
        raise
