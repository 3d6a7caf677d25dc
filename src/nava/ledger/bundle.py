"""A bundle: one run, with all that a stranger needs to check it. See docs/bundle-format.md.

It is read in place and never unpacked, so no name in it can lead anywhere.
"""

import io
import re
import zipfile
import zlib
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blake3 import blake3

from nava.domain.errors import LedgerError, UsageError
from nava.domain.events import Record, RunSealed
from nava.ledger import merkle, proof
from nava.ledger.envelope import Link, open_envelope, unseal
from nava.ledger.note import Checkpoint, Verifier
from nava.ledger.reader import Entry

FORMAT = b"nava-bundle 1\n"
MAX_MEMBERS = 200_000
MAX_DIRECTORY_BYTES = 150 * MAX_MEMBERS
MAX_BYTES = 2 * 1024**3  # Packed, and unpacked.
MAX_LINE_BYTES = 256 * 1024**2
MAX_SMALL_BYTES = 64 * 1024
CHUNK_BYTES = 1024 * 1024

_FIXED = ("format", "key", "checkpoint", "seal.tlog-proof", "envelopes.jsonl", "payloads.txt")
_ATTACHMENT = re.compile(r"changes\.patch|content/[0-9a-f]{64}")


class Broken(Exception):
    """The bundle is not the one that was signed."""

    def __init__(self, reason: str, position: int | None = None) -> None:
        super().__init__(reason)
        self.position = position


class Opened(NamedTuple):
    records: list[Record]  # The seal last.
    key: Verifier
    checkpoint: Checkpoint
    note: bytes
    with_content: bool


def listing(hashes: Mapping[str, str]) -> str:
    return blake3(
        "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()
    ).hexdigest()


class Writer:
    """Attachments come first, since the seal names them."""

    def __init__(self, file: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self._hashes: dict[str, str] = {}

    def attach(self, name: str, data: bytes) -> None:
        self._hashes[name] = blake3(data).hexdigest()
        self._zip.writestr(name, data)

    def seal(self, *, with_content: bool) -> RunSealed:
        return RunSealed(with_content=with_content, listing=listing(self._hashes))

    def finish(
        self, entries: list[Entry], sealed: proof.Proof, key: Verifier, *, with_content: bool
    ) -> None:
        payloads = [payload if with_content else b"" for _, _, payload in entries[:-1]]
        lines = ([line for _, line, _ in entries], [*payloads, entries[-1][2]])
        small = (FORMAT, f"{key}\n".encode(), sealed.note, proof.encode(sealed))
        long = (b"".join((line or b"") + b"\n" for line in each) for each in lines)
        for name, data in zip(_FIXED, (*small, *long), strict=True):
            self._zip.writestr(name, data)
        if fault := _past_limits(self._zip):
            raise UsageError(f"The bundle would be refused: {fault}. Try --no-content.")

    def close(self) -> None:
        self._zip.close()


def open_bundle(path: Path, pinned: Verifier | None) -> Opened:
    """Raises UsageError for what is no bundle, and Broken for one that does not verify."""
    with _archive(path) as archive:
        # 1. The checkpoint is signed by the key.
        try:
            key = Verifier.parse((said := _small(archive, "key")).decode())
            sealed = proof.decode(_small(archive, "seal.tlog-proof"))
            checkpoint = key.open(sealed.note)
        except ValueError as error:
            raise Broken(f"its key or checkpoint is damaged: {error}") from error
        if not _is_canonical(sealed.note, key, checkpoint):
            raise Broken("its checkpoint is not written as it was signed")
        if pinned and str(pinned) != str(key):
            raise Broken(f"it was signed by {key}, and not by {pinned}")
        if (
            said != f"{key}\n".encode()
            or sealed.note != _small(archive, "checkpoint")
            or sealed.extra
        ):
            raise Broken("its key, checkpoint and proof do not agree")
        # 2. Each event follows the one before, from the run's first, and has its own payload.
        records, leaf, blanks = _chain(
            _lines(archive, "envelopes.jsonl"), _lines(archive, "payloads.txt")
        )
        # 3. The last is a seal, and is the last event under the checkpoint.
        position, seal = records[-1].position, records[-1].event
        if not isinstance(seal, RunSealed) or not position == sealed.index == checkpoint.size - 1:
            raise Broken("the run's end is missing: it is not sealed by the checkpoint", position)
        if not merkle.check_inclusion(
            leaf, position, checkpoint.size, sealed.hashes, checkpoint.root
        ):
            raise Broken("the seal is not the one that was signed", position)
        # 4. It holds just what the seal says.
        if blanks != (0 if seal.with_content else len(records) - 1):
            raise Broken("payloads were taken out or put in")
        attached = (name for name in archive.namelist() if name not in _FIXED)
        if listing({name: _hash(archive, name) for name in attached}) != seal.listing:
            raise Broken("its diff or content was changed, added to or taken out")
        return Opened(records, key, checkpoint, sealed.note, seal.with_content)


def _is_canonical(note: bytes, key: Verifier, checkpoint: Checkpoint) -> bool:
    """`Verifier.open` is lenient, since people paste checkpoints. Cosignatures may follow."""
    if not note.startswith(key.text(checkpoint) + f"\n— {key.name} ".encode()):
        return False
    signature = b64decode(note.split(b"\n")[4].split()[-1])[len(key.key_id) :]
    own = re.escape(key.note(checkpoint, signature))
    return bool(re.fullmatch(own + "(— [^\\s+]+ [A-Za-z0-9+/]{6,}={0,2}\n)*".encode(), note))


def _chain(lines: Iterable[bytes], payloads: Iterable[bytes]) -> tuple[list[Record], bytes, int]:
    records: list[Record] = []
    link, leaf, blanks, position = Link(), b"", 0, None
    try:
        for line, payload in zip(lines, payloads, strict=True):
            place = re.match(rb'{"position":(\d{1,18}),"run":"(\w{1,64})"', line)
            if place is None:
                raise ValueError("an envelope is not readable")
            if payload and not re.match(rb"[0-9a-f]{64}", payload):
                raise ValueError("a payload's salt was changed")
            position, run = int(place[1]), records[0].run if records else place[2].decode()
            envelope = open_envelope(line, payload or None, position, run, link)
            records.append(unseal(envelope, payload or None))
            link, blanks = link.after(leaf := merkle.leaf_hash(line)), blanks + (not payload)
    except (ValueError, LedgerError) as error:
        unequal = str(error).startswith("zip()")
        raise Broken(
            "an event or a payload is missing" if unequal else str(error), position
        ) from error
    if not records:
        raise Broken("it holds no events")
    return records, leaf, blanks


class _Bounded(io.FileIO):
    """A zip's whole directory is read at once, and would be parsed before it could be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > MAX_DIRECTORY_BYTES:
            raise UsageError(f"{self.name} is refused: it lists too many files.")
        return super().read(size)


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file.")
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is refused: it has over {MAX_BYTES:,} bytes.")
        with _Bounded(path) as file, zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            if fault := _past_limits(archive):
                raise UsageError(f"{path} is refused: {fault}.")
            if "format" not in names:
                raise UsageError(f"{path} is a zip, but not a bundle from `nava audit export`.")
            if _small(archive, "format") != FORMAT:
                raise Broken("its format is not 1: it was changed, or needs a newer NAVA")
            if min(member.header_offset for member in archive.infolist()):
                raise Broken("something was put in front of it")
            if missing := set(_FIXED) - set(names):
                raise Broken(f"{min(missing)} is missing")
            strange = [n for n in names if n not in _FIXED and not _ATTACHMENT.fullmatch(n)]
            if strange or len(set(names)) < len(names):
                raise Broken(
                    f"it holds a file that no bundle has: {(*strange, 'a duplicate')[0]!r}"
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise Broken(f"it is not a zip, or is cut short or damaged: {error}") from error


def _past_limits(archive: zipfile.ZipFile) -> str:
    """A member is never read past the size that it declares."""
    members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        return f"it has over {MAX_MEMBERS:,} files"
    if sum(member.file_size for member in members) > MAX_BYTES:
        return f"it unpacks to over {MAX_BYTES:,} bytes"
    plain = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    return "it is not packed with deflate" * any(m.compress_type not in plain for m in members)


def _small(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        if len(data := member.read(MAX_SMALL_BYTES + 1)) > MAX_SMALL_BYTES:
            raise Broken(f"{name} is over {MAX_SMALL_BYTES:,} bytes")
    return data


def _lines(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with archive.open(name) as member:
        reader = io.BufferedReader(member, CHUNK_BYTES)  # type: ignore[type-var]
        while line := reader.readline(MAX_LINE_BYTES):
            if not line.endswith(b"\n"):
                raise Broken(f"a line of {name} is cut short, or over {MAX_LINE_BYTES:,} bytes")
            yield line[:-1]


def _hash(archive: zipfile.ZipFile, name: str) -> str:
    hasher = blake3()
    with archive.open(name) as member:
        while chunk := member.read(CHUNK_BYTES):
            hasher.update(chunk)
    return hasher.hexdigest()
