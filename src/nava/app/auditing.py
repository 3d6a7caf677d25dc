"""The ledger itself."""

from collections.abc import Iterator

from nava.app.wiring import StrPath, Wiring
from nava.domain.errors import LedgerError, UsageError
from nava.domain.events import Record
from nava.domain.reports import Fault, Verification
from nava.ledger.envelope import unseal
from nava.ledger.verify import verify

MAX_CHECKPOINT_BYTES = 64 * 1024


class Auditing(Wiring):
    def verify(self, checkpoint: StrPath | None = None) -> Verification:
        """With `checkpoint`, the ledger must also extend the signed note in that file."""
        try:
            note = None if checkpoint is None else _read_note(checkpoint)
        except OSError as error:
            raise UsageError(f"Cannot read {checkpoint}: {error.strerror}.") from error
        if not any((self.home / name).exists() for name in ("ledger.db", "keys")):
            missing = Fault(None, f"there is no ledger in {self.home} to extend {checkpoint}")
            return Verification(0, "", () if note is None else (missing,))
        try:
            ledger = self._ledger
            witnessed = {} if note is None else {str(checkpoint): ledger.verifier.open(note)}
        except LedgerError as error:
            return Verification(0, "", (Fault(None, str(error)),))
        except ValueError as error:
            return Verification(0, "", (Fault(None, f"{checkpoint} does not fit: {error}"),))
        with self._reading_content():
            return verify(ledger, witnessed)

    def log(self, run: str | None = None) -> Iterator[tuple[Record, bytes]]:
        """Each event, with the exact bytes of its envelope."""
        for envelope, line, payload in self._ledger.entries(run and self.resolve(run)):
            yield unseal(envelope, payload), line

    def checkpoint(self) -> str:
        if gap := self._ledger.gap():
            raise LedgerError(f"The ledger is not whole: {gap}. Run `nava audit verify`.")
        return self._ledger.verifier.note(*self._ledger.head()).decode()

    def verifier_key(self) -> str:
        return str(self._ledger.verifier)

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
        return file.read(MAX_CHECKPOINT_BYTES)
