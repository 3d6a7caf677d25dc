"""The proof that one event is in a ledger, as a C2SP tlog-proof."""

import re
from base64 import b64decode
from typing import NamedTuple

from nava.ledger.merkle import HASH_BYTES
from nava.ledger.note import encode64

HEADER = "c2sp.org/tlog-proof@v1"
MAX_HASHES = 64  # A tree's size is a 64-bit number.

_HEAD = re.compile(rb"(?:extra (.+)\n)?index (0|[1-9][0-9]{0,19})\n((?:.+\n)*+)\n")


class Proof(NamedTuple):
    index: int  # type: ignore[assignment]  # The format's word, though tuples have that method.
    hashes: list[bytes]
    note: bytes
    extra: bytes = b""


def encode(proof: Proof) -> bytes:
    extra = [f"extra {encode64(proof.extra)}"] if proof.extra else []
    lines = [HEADER, *extra, f"index {proof.index}", *map(encode64, proof.hashes)]
    return "\n".join(lines).encode() + b"\n\n" + proof.note


def decode(data: bytes) -> Proof:
    """Read what `encode` writes and no other spelling of it, or raise ValueError.

    Nothing is verified here: the note comes back byte for byte, for its verifier to open.
    """
    first, _, rest = data.partition(b"\n")
    if first == HEADER.encode() + b"\r":
        raise ValueError("its line endings were changed to CRLF, and a proof has LF alone")
    if first != HEADER.encode():
        raise ValueError(f"its first line is not {HEADER}")
    if not (head := _HEAD.match(rest)):
        raise ValueError("it does not have an index line, then hashes, then an empty line")
    if head[3].count(b"\n") > MAX_HASHES:
        raise ValueError(f"it has more than {MAX_HASHES} hashes")
    hashes = [_decode64(line, "a hash") for line in head[3].split(b"\n")[:-1]]
    if any(len(each) != HASH_BYTES for each in hashes):
        raise ValueError(f"a hash is not {HASH_BYTES} bytes long")
    note = rest[head.end() :]
    if b"\n\n" not in note or note.startswith(b"\n") or not note.endswith(b"\n"):
        raise ValueError("it does not end with a whole signed checkpoint")
    return Proof(int(head[2]), hashes, note, _decode64(head[1] or b"", "its extra line"))


def _decode64(text: bytes, what: str) -> bytes:
    try:
        data = b64decode(text, validate=True)
    except ValueError:
        raise ValueError(f"{what} is not base64") from None
    if encode64(data).encode() != text:  # The last character has spare bits, which decoders skip.
        raise ValueError(f"{what} is not base64 in its standard form")
    return data
