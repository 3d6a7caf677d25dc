"""The content store: bytes named by their BLAKE3 hash, compressed, and kept once.

A little content travels inside the next commit. More goes to a pack file, which is synced before
the commit that first names it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blake3 import blake3
from zstandard import ZstdCompressor, ZstdDecompressor, ZstdError

from nava.domain.errors import LedgerError
from nava.ledger.disk import sync_folder
from nava.ledger.recorder import Cursor, Recorder

INLINE_BYTES = 64 * 1024  # The most that one commit carries inside the database.
CHUNK_BYTES = 1024 * 1024


class Row(NamedTuple):
    name: bytes
    pack: str | None
    start: int | None
    length: int
    data: bytes | None


class Batch(NamedTuple):
    rows: list[Row]
    notes: dict[str, bytes]


class Content:
    """Safe to use from several threads."""

    def __init__(self, recorder: Recorder, folder: Path) -> None:
        self._recorder = recorder
        self._folder = folder
        self._lock = threading.RLock()
        self._compressor = ZstdCompressor(level=1)
        self._pending: dict[bytes, Row] = {}
        self._notes: dict[str, bytes] = {}
        self._inline_bytes = 0
        self._pack_name = f"{os.urandom(8).hex()}.pack"
        self._pack: BinaryIO | None = None
        self._pack_unsynced = False
        self._size: int | None = None

    def close(self) -> None:
        if self._pack:
            with suppress(OSError):  # What is unwritten was never named by a commit.
                self._pack.close()

    def put(self, data: bytes) -> str:
        name = blake3(data).digest()
        with self._lock:
            if self._find(name) is None:
                packed = self._compressor.compress(data)
                if self._inline_bytes + len(packed) <= INLINE_BYTES:
                    self._inline_bytes += len(packed)
                    self._add(Row(name, None, None, len(packed), packed))
                else:
                    pack = self._open_pack()
                    start = pack.tell()
                    pack.write(packed)
                    self._add(Row(name, self._pack_name, start, len(packed), None))
        return name.hex()

    def put_file(self, file: BinaryIO) -> str:
        hasher = blake3()
        while chunk := file.read(CHUNK_BYTES):
            hasher.update(chunk)
        if self.has(hasher.hexdigest()):
            return hasher.hexdigest()
        file.seek(0)
        hasher = blake3()  # The file may be changing, so name the bytes that are really stored.
        with self._lock:
            pack = self._open_pack()
            start = pack.tell()
            with self._compressor.stream_writer(pack, closefd=False) as writer:
                while chunk := file.read(CHUNK_BYTES):
                    hasher.update(chunk)
                    writer.write(chunk)
            self._add(Row(hasher.digest(), self._pack_name, start, pack.tell() - start, None))
        return hasher.hexdigest()

    def has(self, name: str) -> bool:
        return self._find(bytes.fromhex(name)) is not None

    def get(self, name: str) -> bytes:
        return b"".join(self.stream(name))

    def stream(self, name: str) -> Iterator[bytes]:
        """The bytes, in pieces. Raises after the last piece if they are not the named ones."""
        hasher = blake3()
        try:
            row = self._find(bytes.fromhex(name))
            if row is None:
                raise LedgerError(f"Content {name} is missing from the store.")
            with self._open(row) as source:
                for chunk in ZstdDecompressor().read_to_iter(source, read_size=32 * 1024):
                    hasher.update(chunk)
                    yield chunk
        except (OSError, ZstdError, TypeError) as error:
            raise LedgerError(f"Content {name} cannot be read: {error}.") from error
        if hasher.hexdigest() != name:
            raise LedgerError(f"Content {name} was changed: its bytes have another hash.")

    def size(self) -> int:
        """Bytes in packs, as of the first call, and all that this process has added since."""
        with self._lock:
            if self._size is None:
                self._size = sum(pack.stat().st_size for pack in self._folder.glob("*.pack"))
            return self._size

    def remember(self, key: str, data: bytes) -> None:
        with self._lock:
            self._notes[key] = self._compressor.compress(data)

    def recall(self, key: str) -> bytes | None:
        rows = self._recorder.query("SELECT data FROM notes WHERE key = ?", key)
        try:
            return ZstdDecompressor().decompress(rows[0][0]) if rows else None
        except ZstdError:
            return None

    # A commit calls these three in turn.

    def prepare(self) -> Batch:
        with self._lock:
            if self._pack and self._pack_unsynced:
                self._pack.flush()
                os.fsync(self._pack.fileno())
                self._pack_unsynced = False
            return Batch(list(self._pending.values()), dict(self._notes))

    def insert(self, cursor: Cursor, batch: Batch) -> None:
        if batch.rows:
            cursor.executemany("INSERT OR IGNORE INTO content VALUES (?,?,?,?,?)", batch.rows)
        if batch.notes:
            cursor.executemany("INSERT OR REPLACE INTO notes VALUES (?,?)", batch.notes.items())

    def committed(self, batch: Batch) -> None:
        with self._lock:
            for row in batch.rows:
                self._pending.pop(row.name, None)
            for key in batch.notes:
                del self._notes[key]
            self._inline_bytes = 0

    def _find(self, name: bytes) -> Row | None:
        if row := self._pending.get(name):
            return row
        rows = self._recorder.query("SELECT * FROM content WHERE name = ?", name)
        return Row(*rows[0]) if rows else None

    def _add(self, row: Row) -> None:
        self._size = self.size() + row.length
        self._pending[row.name] = row

    def _open_pack(self) -> BinaryIO:
        if self._pack is None:
            self._folder.mkdir(exist_ok=True)
            self._pack = (self._folder / self._pack_name).open("xb", buffering=CHUNK_BYTES)
            sync_folder(self._folder)
            sync_folder(self._folder.parent)
        self._pack_unsynced = True
        return self._pack

    def _open(self, row: Row) -> BinaryIO:
        if row.pack is None:
            return BytesIO(row.data or b"")
        with self._lock:
            if self._pack and row.pack == self._pack_name:
                self._pack.flush()
        pack = (self._folder / row.pack).open("rb")
        pack.seek(row.start or 0)
        return pack
