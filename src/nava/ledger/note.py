"""Checkpoints as C2SP signed notes, with Ed25519 keys."""

import json
import re
from base64 import b64decode
from binascii import b2a_base64
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple, Self

from nacl.exceptions import CryptoError
from nacl.public import SealedBox
from nacl.signing import SigningKey, VerifyKey

ED25519 = b"\x01"


class Checkpoint(NamedTuple):
    size: int
    root: bytes


def encode64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def as_signed(pasted: bytes) -> bytes:
    """Without what mail, editors and shells do to a note: margins, an encoding, a mangled dash."""
    text = pasted.decode(json.detect_encoding(pasted), "replace")
    lines = (line.strip() for line in text.splitlines() if not line.lstrip().startswith("```"))
    return "\n".join(re.sub(r"^\S+ (?=\S+ \S+$)", "— ", line) for line in lines).encode()


class Verifier:
    """The public half of a ledger's key. Its name is the ledger's origin."""

    def __init__(self, name: str, public_key: bytes) -> None:
        self.name = name
        self._key = VerifyKey(public_key)
        self.key_id = sha256(name.encode() + b"\n" + ED25519 + public_key).digest()[:4]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `str` gives. Raises ValueError for anything else."""
        name, _, key = (*text.strip().split("+", 2), "", "")[:3]
        with suppress(ValueError, CryptoError):
            if str(verifier := cls(name, b64decode(key, validate=True)[1:])) == text.strip():
                return verifier
        raise ValueError("it is not a verifier key, such as `nava audit key` prints")

    def __str__(self) -> str:
        return f"{self.name}+{self.key_id.hex()}+{encode64(ED25519 + bytes(self._key))}"

    def text(self, checkpoint: Checkpoint) -> bytes:
        return f"{self.name}\n{checkpoint.size}\n{encode64(checkpoint.root)}\n".encode()

    def note(self, checkpoint: Checkpoint, signature: bytes) -> bytes:
        line = f"\n— {self.name} {encode64(self.key_id + signature)}\n"
        return self.text(checkpoint) + line.encode()

    def signed(self, checkpoint: Checkpoint, signature: bytes) -> bool:
        try:
            self._key.verify(self.text(checkpoint), signature)
        except CryptoError:
            return False
        return True

    def seal(self, data: bytes) -> str:
        """For the holder of the private half alone."""
        return encode64(SealedBox(self._key.to_curve25519_public_key()).encrypt(data))

    def open(self, note: bytes) -> Checkpoint:
        """The checkpoint in a note that this key signed. Raises ValueError for any other."""
        lines = note.decode("utf-8-sig").strip().splitlines()
        if len(lines) < 5 or lines[3]:
            raise ValueError("it is not a signed checkpoint")
        if lines[0] != self.name:
            raise ValueError(f"it is of the ledger {lines[0]!r}, and this is {self.name!r}")
        checkpoint = Checkpoint(int(lines[1]), b64decode(lines[2], validate=True))
        for line in lines[4:]:
            if line.startswith(f"— {self.name} "):
                signature = b64decode(line.split()[-1], validate=True)
                if signature[:4] == self.key_id and self.signed(checkpoint, signature[4:]):
                    return checkpoint
        raise ValueError("it carries no valid signature by this ledger's key")


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = SigningKey(seed)
        self.verifier = Verifier(name, bytes(self._key.verify_key))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `private_text` wrote. Raises ValueError for anything else."""
        _, _, name, key_id, key = text.strip().split("+", 4)
        signer = cls(name, b64decode(key, validate=True)[1:])
        if signer.verifier.key_id.hex() != key_id:
            raise ValueError("the key does not match its id")
        return signer

    def private_text(self) -> str:
        public = self.verifier
        seed = encode64(ED25519 + bytes(self._key))
        return f"PRIVATE+KEY+{public.name}+{public.key_id.hex()}+{seed}\n"

    def sign(self, checkpoint: Checkpoint) -> bytes:
        return self._key.sign(self.verifier.text(checkpoint)).signature

    def unseal(self, sealed: str) -> bytes:
        return SealedBox(self._key.to_curve25519_private_key()).decrypt(b64decode(sealed))
