"""The content store: bytes named by their BLAKE3 hash, compressed, and kept once.

A little content travels inside the next commit. More goes to a pack file, which is synced before
the commit that first names it.
"""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blake3 import blake3
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox
from zstandard import ZstdCompressor, ZstdDecompressor, ZstdError

from nava.domain.errors import LedgerError
from nava.ledger.disk import sync_folder
from nava.ledger.keys import local_key
from nava.ledger.recorder import Cursor, Recorder

INLINE_BYTES = 64 * 1024  # The most that one commit carries inside the database.
CHUNK_BYTES = 1024 * 1024
SEALED = b"\0"  # Starts encrypted bytes, and no zstd frame.
BULK_AFTER = 512
ROWS_PER_QUERY = 8  # About so many names can be read in bulk for the cost of asking for one.

_INLINE_TOTAL = "ifnull((SELECT inline_total FROM content ORDER BY rowid DESC LIMIT 1), 0)"
INSERT = f"""INSERT OR IGNORE INTO content
    VALUES (?1, ?2, ?3, ?4, {_INLINE_TOTAL} + ifnull(length(?5), 0), ?5)"""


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
        self.folder = folder
        self._lock = threading.RLock()
        self._compressor = ZstdCompressor(level=1)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._pending: dict[bytes, Row] = {}
        self._notes: dict[str, bytes] = {}
        self._inline_bytes = 0
        self._pack_name = f"{os.urandom(8).hex()}.pack"
        self._pack: BinaryIO | None = None
        self._pack_unsynced = self._pack_named = False
        self._sync_failure: OSError | None = None
        self._size: int | None = None
        self._asked = 0
        self._stored: set[bytes] | None = None

    def close(self) -> None:
        """Drop all that no commit has named. The store can be used again."""
        with self._lock:
            if self._pack:
                with suppress(OSError):
                    self._pack.close()
                if not self._pack_named:
                    (self.folder / self._pack_name).unlink(missing_ok=True)
            self._start_afresh()

    def put(self, data: bytes, *, secret: bool = False) -> str:
        name = blake3(data).digest()
        with self._lock:
            if self._is_new(name):
                packed = self._compressor.compress(data)
                if secret:
                    packed = SEALED + self._box.encrypt(packed)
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

    def is_secret(self, name: str) -> bool:
        if (row := self._find(bytes.fromhex(name))) is None:
            return False
        with self._open(row) as source:
            return source.read(1) == SEALED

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
                if source.read(1) == SEALED:
                    source = BytesIO(self._box.decrypt(source.read(row.length - 1)))
                else:
                    source.seek(row.start or 0)
                for chunk in ZstdDecompressor().read_to_iter(source, read_size=32 * 1024):
                    hasher.update(chunk)
                    yield chunk
        except (OSError, ZstdError, CryptoError, TypeError) as error:
            raise LedgerError(f"Content {name} cannot be read: {error}.") from error
        if hasher.hexdigest() != name:
            raise LedgerError(f"Content {name} was changed: its bytes have another hash.")

    def size(self) -> int:
        """The bytes stored as of the first call, and all that this process has added since."""
        with self._lock:
            if self._size is None:
                self._size = self._recorder.query(f"SELECT {_INLINE_TOTAL}")[0][0]
                for pack in self.folder.glob("*.pack"):
                    with suppress(FileNotFoundError):
                        self._size += pack.stat().st_size
            return self._size

    def room(self) -> int:
        return shutil.disk_usage(self.folder.parent).free

    def remember(self, key: str, data: bytes) -> None:
        with self._lock:
            self._notes[key] = self._compressor.compress(data)

    def recall(self, key: str) -> bytes | None:
        rows = self._recorder.query("SELECT data FROM notes WHERE key = ?", key)
        try:
            return ZstdDecompressor().decompress(rows[0][0]) if rows else None
        except (ZstdError, TypeError):
            return None

    # A commit calls these three in turn.

    def prepare(self) -> Batch:
        with self._lock:
            if self._sync_failure:  # A second sync would succeed, and the bytes still be lost.
                raise self._sync_failure
            if self._pack and self._pack_unsynced:
                try:
                    self._pack.flush()
                    os.fsync(self._pack.fileno())
                except OSError as error:
                    self._sync_failure = error
                    raise
                self._pack_unsynced, self._pack_named = False, True
            return Batch(sorted(self._pending.values()), dict(self._notes))

    def insert(self, cursor: Cursor, batch: Batch) -> None:
        if batch.rows:
            cursor.executemany(INSERT, batch.rows)
        if batch.notes:
            cursor.executemany("INSERT OR REPLACE INTO notes VALUES (?,?)", batch.notes.items())

    def committed(self, batch: Batch) -> None:
        with self._lock:
            for row in batch.rows:
                self._pending.pop(row.name, None)
            if self._stored is not None:
                self._stored.update(row.name for row in batch.rows)
            for key in batch.notes:
                del self._notes[key]
            self._inline_bytes = 0

    @cached_property
    def _box(self) -> SecretBox:
        return SecretBox(local_key(self.folder.parent / "keys", "snapshots"))

    def _is_new(self, name: bytes) -> bool:
        """Once many names have been asked about, it is cheaper to read them all than to ask on."""
        self._asked += 1
        if self._stored is None and self._asked % BULK_AFTER == 0:
            rows = self._recorder.query("SELECT max(rowid) FROM content")[0][0] or 0
            if rows < self._asked * ROWS_PER_QUERY:
                self._stored = {n for (n,) in self._recorder.query("SELECT name FROM content")}
        if self._stored is not None and name not in self._stored and name not in self._pending:
            return True
        return self._find(name) is None

    def _find(self, name: bytes) -> Row | None:
        if row := self._pending.get(name):
            return row
        statement = "SELECT name, pack, start, length, data FROM content WHERE name = ?"
        rows = self._recorder.query(statement, name)
        return Row(*rows[0]) if rows else None

    def _add(self, row: Row) -> None:
        self._size = self.size() + row.length
        self._pending[row.name] = row

    def _open_pack(self) -> BinaryIO:
        if self._pack is None:
            self.folder.mkdir(exist_ok=True)
            self._pack = (self.folder / self._pack_name).open("xb", buffering=CHUNK_BYTES)
            sync_folder(self.folder)
            sync_folder(self.folder.parent)
        self._pack_unsynced = True
        return self._pack

    def _open(self, row: Row) -> BinaryIO:
        if row.pack is None:
            return BytesIO(row.data or b"")
        with self._lock:
            if self._pack and row.pack == self._pack_name:
                self._pack.flush()
        pack = (self.folder / row.pack).open("rb")
        pack.seek(row.start or 0)
        return pack
