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


def create_key(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    signer = Signer(f"nava/{os.urandom(8).hex()}", os.urandom(32))
    empty = Checkpoint(0, EMPTY_ROOT)
    write_whole(folder / LOCAL_KEY_FILE, os.urandom(32).hex().encode())
    # The anchor comes first, so that a key without one is always a sign of damage.
    write_whole(folder / ANCHOR_FILE, signer.verifier.note(empty, signer.sign(empty)))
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
    """A key that never leaves this machine, and differs for each purpose."""
    try:
        material = bytes.fromhex((folder / LOCAL_KEY_FILE).read_text())
    except (OSError, ValueError) as error:
        raise LedgerError(
            f"Cannot read {folder / LOCAL_KEY_FILE}. Restore the keys folder from a backup."
        ) from error
    return blake3(material, derive_key_context=f"nava {purpose}").digest()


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

    def advance(self, size: int, note: bytes, *, sync: bool) -> None:
        """Move forwards, never back. The caller holds the database's write lock.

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
