"""Whose signatures count. The first key is trusted, and each later one was led to by an earlier."""

from collections.abc import Sequence
from typing import NamedTuple

from nava.domain import events as e
from nava.domain.errors import LedgerError
from nava.ledger.note import Checkpoint, Verifier

SIGNATURE_BYTES = 64  # On a shared ledger, the key's id comes before them.
KEY_EVENTS = {
    each.kind[0] for each in (e.LedgerCreated, e.KeyRetired, e.WriterAdmitted, e.WriterRevoked)
}


class Writer(NamedTuple):
    key: Verifier
    name: str
    since: int  # It signs checkpoints of sizes above this,
    until: int | None = None  # and up to this.
    shared_keys: str = ""


class Unvouched(LedgerError):
    def __init__(self, position: int) -> None:
        super().__init__(
            f"Event {position} changes the ledger's keys, and no key in force signed it. "
            "Run `nava audit verify` to see what is wrong."
        )
        self.position = position


def signer_of(writers: Sequence[Writer], checkpoint: Checkpoint, stored: bytes) -> Writer | None:
    key_id, signature = stored[:-SIGNATURE_BYTES], stored[-SIGNATURE_BYTES:]
    for writer in reversed(writers):
        in_force = writer.since < checkpoint.size <= (writer.until or checkpoint.size)
        named = in_force and key_id in (b"", writer.key.key_id)
        if named and writer.key.signed(checkpoint, signature):
            return writer
    return None


def after(
    writers: Sequence[Writer], record: e.Record, checkpoint: Checkpoint, signature: bytes
) -> list[Writer]:
    """`checkpoint` and `signature` are of the commit that holds the record."""
    event, size = record.event, checkpoint.size
    if isinstance(event, e.LedgerCreated) and not record.position:
        writers = [Writer(Verifier.parse(event.verifier_key), "", 0)]
    if (signer := signer_of(writers, checkpoint, signature)) is None:
        raise Unvouched(record.position)
    match event:
        case e.KeyRetired():
            successor = Writer(Verifier.parse(event.successor), signer.name, size)
            return [*_without(writers, str(signer.key), size), successor]
        case e.WriterAdmitted():
            key = Verifier.parse(event.verifier_key)
            return [*writers, Writer(key, event.name, size, None, event.shared_keys)]
        case e.WriterRevoked():
            return _without(writers, event.verifier_key, size)
    return list(writers)


def _without(writers: Sequence[Writer], key: str, size: int) -> list[Writer]:
    return [w._replace(until=size) if str(w.key) == key and not w.until else w for w in writers]
