"""A witness's signature on a checkpoint: the Ed25519 kind of C2SP tlog-cosignature."""

import re
from base64 import b64decode

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from nava.domain.settings import BASE64, WitnessKey
from nava.ledger.note import encode64

MAX_SIGNATURES = 100
LAST_TIME = 253_402_300_799  # The end of the year 9999, so that any time given can be shown.

_LINE = re.compile(rf"— ([^\s+]+) ({BASE64})")


def cosigned_at(note: bytes, witness_key: str) -> int:
    """When this witness cosigned the note, in POSIX seconds. Raises ValueError if it did not.

    The ledger's own signature is not checked here.
    """
    return cosignature(note, witness_key)[0]


def cosignature(note: bytes, witness_key: str) -> tuple[int, bytes]:
    """The time and the line of this witness's latest cosignature. All of its lines must verify."""
    key = WitnessKey.parse(witness_key)
    text, lines = _parts(note)
    found = []
    for line in lines:
        if not (parts := _LINE.fullmatch(line)):
            raise ValueError("one of its signature lines is malformed")
        signature = b64decode(parts[2])
        if (parts[1], signature[:4]) == (key.name, key.key_id):
            if encode64(signature) != parts[2]:
                raise ValueError(f"the cosignature by {key.name} is not in standard base64")
            found.append((_verified(text, signature[4:], key), f"{line}\n".encode()))
    if not found:
        raise ValueError(f"it carries no cosignature by the key {key.name}+{key.key_id.hex()}")
    return max(found)


def _parts(note: bytes) -> tuple[bytes, list[str]]:
    if re.search(rb"[\0-\x09\x0b-\x1f]", note):
        raise ValueError("it holds control characters, such as those of CRLF line endings")
    text, _, signatures = note.rpartition(b"\n\n")
    if text.count(b"\n") < 2 or not signatures.endswith(b"\n"):
        raise ValueError("it is not a whole signed checkpoint")
    if signatures.count(b"\n") > MAX_SIGNATURES:
        raise ValueError(f"it has more than {MAX_SIGNATURES} signatures")
    return text + b"\n", signatures.decode().split("\n")[:-1]


def _verified(text: bytes, signature: bytes, key: WitnessKey) -> int:
    time = int.from_bytes(signature[:8], "big")
    try:
        VerifyKey(key.public_key).verify(b"cosignature/v1\ntime %d\n" % time + text, signature[8:])
    except CryptoError:
        raise ValueError(f"the cosignature by {key.name} does not verify") from None
    if not 0 < time <= LAST_TIME:
        raise ValueError(f"the cosignature by {key.name} gives no real time")
    return time
