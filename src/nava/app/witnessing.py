"""Having checkpoints cosigned by the witnesses that the settings name."""

from nava.app.wiring import Wiring
from nava.domain.errors import LedgerError, NavaError
from nava.domain.settings import Witness
from nava.ledger.merkle import prove_consistency

MAX_REQUESTS = 4  # One learns the witness's size, and another process may move it meanwhile.

_FOR_GOOD = (
    "Unless the witness is at fault, this ledger was cut, rewritten or restored from a backup, or "
    "a copy of it is in use elsewhere. Keep it as it is, and ask the witness's operator for the "
    "checkpoint that it holds."
)


class Witnessing(Wiring):
    def _cosigned(self, note: bytes) -> bytes:
        """A checkpoint of this ledger, with a verified cosignature added for every witness."""
        lines, failures = [], []
        for witness in self._settings(self.workspace).ledger.witnesses:
            try:
                lines.append(self._cosignature(witness, note))
            except NavaError as error:  # One that is down must not hide what another has seen.
                failures.append(error)
        if failures:
            kind = LedgerError if any(isinstance(f, LedgerError) for f in failures) else NavaError
            raise kind("\n".join(map(str, failures))) from failures[0]
        return note + b"".join(lines)

    def _cosignature(self, witness: Witness, note: bytes) -> bytes:
        from nava.adapters.witness import Inconsistent, Signed, add_checkpoint

        size, seen = int(note.split(b"\n")[1]), 0
        for _ in range(MAX_REQUESTS):
            proof = prove_consistency(self._ledger.recorder.stored_hash, seen, size)
            answer = add_checkpoint(witness.url, seen, proof, note)
            if isinstance(answer, Signed):
                return _verified(witness, note, answer.lines)
            if isinstance(answer, Inconsistent):
                raise LedgerError(
                    f"The witness {witness.url} has cosigned a different history: its {seen} "
                    f"events are not this ledger's first {seen}. {_FOR_GOOD}"
                )
            if (seen := answer.size) > size:
                raise self._behind(witness, seen, size)
        raise NavaError(f"The witness {witness.url} keeps giving another size. Try again.")

    def _behind(self, witness: Witness, seen: int, size: int) -> LedgerError:
        start = f"The witness {witness.url} has cosigned {seen} events"
        if seen > (held := self._ledger.size()):
            return LedgerError(f"{start}, and this ledger holds only {held}. {_FOR_GOOD}")
        return LedgerError(
            f"{start}, so it cannot cosign this earlier checkpoint of {size}. Another process may "
            "have sent it a later one meanwhile. Run the command again."
        )


def _verified(witness: Witness, note: bytes, lines: bytes) -> bytes:
    """The line by the configured key. Whatever else the witness sent is left out."""
    from nava.ledger.cosignature import cosignature

    text = note[: note.rindex(b"\n\n") + 2]
    try:
        # After an empty line, a reply could pass off its own text as part of the checkpoint.
        if not lines or b"\n\n" in b"\n" + lines:
            raise ValueError("it is not a list of signatures")
        return cosignature(text + lines, witness.key)[1]
    except ValueError as error:
        raise NavaError(
            f"The reply of the witness {witness.url} cannot be used: {error}. Check its address "
            "and key in ledger.witnesses."
        ) from error
