"""The keys folder: the signing key, the local key, and the latest checkpoint."""

import os
from pathlib import Path

from blake3 import blake3

from nava.domain.errors import LedgerError
from nava.ledger.disk import sync_folder, write_whole
from nava.ledger.merkle import EMPTY_ROOT
from nava.ledger.note import Checkpoint, Signer, Verifier

KEY_FILE = "signing.key"
NEXT_KEY_FILE = "next.key"
ANCHOR_FILE = "checkpoint"
LOCAL_KEY_FILE = "local.key"
SHARED_KEYS_FILE = "shared.key"
SHARED_PURPOSES = ("snapshots", "masks", "recollections")  # Without these, no run can be taken up.
KEY_BYTES = 32


def create_key(folder: Path, name: str = "", seen: Checkpoint | None = None) -> None:
    """For a new ledger or, with its name and latest checkpoint, for one more writer of an old."""
    folder.mkdir(mode=0o700, exist_ok=True)
    signer = Signer(name or f"nava/{os.urandom(8).hex()}", os.urandom(32))
    seen = seen or Checkpoint(0, EMPTY_ROOT)
    write_whole(folder / LOCAL_KEY_FILE, os.urandom(32).hex().encode())
    # The anchor comes first, so that a key without one is always a sign of damage.
    write_whole(folder / ANCHOR_FILE, signer.verifier.note(seen, signer.sign(seen)))
    write_whole(folder / KEY_FILE, signer.private_text().encode())


def prepare_key(folder: Path, name: str) -> Signer:
    signer = Signer(name, os.urandom(32))
    write_whole(folder / NEXT_KEY_FILE, signer.private_text().encode())
    return signer


def next_key(folder: Path) -> Signer | None:
    return load_key(folder, NEXT_KEY_FILE) if (folder / NEXT_KEY_FILE).exists() else None


def settle_next_key(folder: Path, note: bytes | None) -> None:
    """With a checkpoint that it has signed, it replaces the old key. With none, it is dropped."""
    if note:
        write_whole(folder / ANCHOR_FILE, note)
        (folder / NEXT_KEY_FILE).replace(folder / KEY_FILE)
        sync_folder(folder)
    else:
        (folder / NEXT_KEY_FILE).unlink()


def load_key(folder: Path, name: str = KEY_FILE) -> Signer:
    try:
        return Signer.parse((folder / name).read_text())
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged"
        raise LedgerError(
            f"Cannot read the signing key {folder / name}: {cause}. Restore the keys folder "
            "from a backup, or set NAVA_HOME to a new folder to start another ledger."
        ) from error


def local_key(folder: Path, purpose: str) -> bytes:
    """A key of this machine's, which differs for each purpose."""
    return blake3(_material(folder / LOCAL_KEY_FILE), derive_key_context=f"nava {purpose}").digest()


def shared_key(folder: Path, purpose: str) -> bytes:
    """The same for every writer of a ledger: the local key of the one that began it."""
    if not (folder / SHARED_KEYS_FILE).exists():
        return local_key(folder, purpose)
    start = SHARED_PURPOSES.index(purpose) * KEY_BYTES
    return _material(folder / SHARED_KEYS_FILE)[start : start + KEY_BYTES]


def shared_keys_for(folder: Path, newcomer: Verifier) -> str:
    return newcomer.seal(b"".join(shared_key(folder, purpose) for purpose in SHARED_PURPOSES))


def keep_shared_keys(folder: Path, signer: Signer, sealed: str) -> None:
    write_whole(folder / SHARED_KEYS_FILE, signer.unseal(sealed).hex().encode())


def _material(path: Path) -> bytes:
    try:
        return bytes.fromhex(path.read_text())
    except (OSError, ValueError) as error:
        raise LedgerError(f"Cannot read {path}. Restore the keys folder from a backup.") from error


class Anchor:
    """A lower bound on the ledger: a database that does not extend it has lost events."""

    def __init__(self, folder: Path, verifier: Verifier) -> None:
        self.path = folder / ANCHOR_FILE
        self._verifier = verifier

    def read(self) -> Checkpoint:
        """Raises OSError or ValueError if the anchor is missing or damaged."""
        try:
            return self._verifier.open(self.path.read_bytes())
        except ValueError:  # A writer may have been halfway through it.
            return self._verifier.open(self.path.read_bytes())

    def exceeds(self, size: int) -> bool:
        """At a glance, without its signature. One that cannot be read exceeds any."""
        try:
            with open(self.path, "rb", buffering=0) as file:
                return int(file.read(512).split(b"\n")[1]) > size
        except (OSError, ValueError, IndexError):
            return True

    def advance(self, size: int, note: bytes, *, sync: bool) -> None:
        """Move forwards, never back. The caller keeps other processes out.

        A note fits in one disk sector and never shrinks, so it is safe to write in place.
        """
        file = os.open(self.path, os.O_RDWR | getattr(os, "O_BINARY", 0))
        try:
            if size > int(os.read(file, 512).split(b"\n")[1]):
                os.lseek(file, 0, os.SEEK_SET)
                os.write(file, note)
            if sync:
                os.fsync(file)
        finally:
            os.close(file)

    def reset(self, note: bytes) -> None:
        write_whole(self.path, note)
