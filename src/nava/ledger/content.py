"""The content store: bytes named by their BLAKE3 hash, compressed, and kept once.

A little content travels inside the next commit. More goes to a pack, which is synced before
the commit that first names it.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from typing import BinaryIO, NamedTuple

from blake3 import blake3
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox
from zstandard import ZstdCompressor, ZstdDecompressor, ZstdError

from nava.domain.errors import LedgerError
from nava.ledger.packs import CHUNK_BYTES, new_pack_name
from nava.ledger.recorder import Cursor, Recorder

INLINE_BYTES = 64 * 1024  # The most that one commit carries inside the database.
SEALED = b"\0"  # Starts encrypted bytes, and no zstd frame.
BULK_AFTER = 512
ROWS_PER_QUERY = 8  # About so many names can be read in bulk for the cost of asking for one.


_INLINE_TOTAL = "coalesce((SELECT inline_total FROM content ORDER BY rowid DESC LIMIT 1), 0)"
_INSERT = f"INSERT INTO content VALUES (?, ?, ?, ?, {_INLINE_TOTAL} + ?, ?) ON CONFLICT DO NOTHING"
_REMEMBER = "INSERT INTO notes VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET data = excluded.data"


class Row(NamedTuple):
    name: bytes
    pack: str | None
    start: int | None
    length: int
    data: bytes | None


class Batch(NamedTuple):
    rows: list[Row]
    notes: dict[str, bytes]


def insert(cursor: Cursor, batch: Batch) -> None:
    if batch.rows:
        cursor.executemany(_INSERT, [(*r[:4], len(r.data or b""), r.data) for r in batch.rows])
    if batch.notes:
        cursor.executemany(_REMEMBER, batch.notes.items())


class Content:
    """Safe to use from several threads."""

    def __init__(self, recorder: Recorder, key: Callable[[], bytes], writer: str = "") -> None:
        """`key` seals secret files. Notes are of one machine's files, so `writer` has its own."""
        self._recorder, self._packs = recorder, recorder.packs
        self._key, self._writer = key, writer
        self._lock = threading.RLock()
        self._compressor = ZstdCompressor(level=1)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._pending: dict[bytes, Row] = {}
        self._notes: dict[str, bytes] = {}
        self._inline_bytes = 0
        self._pack_name = new_pack_name()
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
                with suppress(OSError, LedgerError):
                    self._pack.close()
                if not self._pack_named:
                    with suppress(LedgerError):  # `nava gc` removes it.
                        self._packs.remove(self._pack_name)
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
                [(inline,)] = self._recorder.query(f"SELECT {_INLINE_TOTAL}")
                self._size = inline + sum(self._packs.sizes().values())
            return self._size

    def room(self) -> float:
        return self._packs.room()

    def remember(self, key: str, data: bytes) -> None:
        with self._lock:
            self._notes[self._writer + key] = self._compressor.compress(data)

    def recall(self, key: str) -> bytes | None:
        rows = self._recorder.query("SELECT data FROM notes WHERE key = ?", self._writer + key)
        try:
            return ZstdDecompressor().decompress(rows[0][0]) if rows else None
        except (ZstdError, TypeError):
            return None

    # A commit calls these two, and inserts the batch in between.

    def prepare(self) -> Batch:
        with self._lock:
            if self._sync_failure:  # A second sync would succeed, and the bytes still be lost.
                raise self._sync_failure
            if self._pack and self._pack_unsynced:
                try:
                    self._packs.sync(self._pack)
                except OSError as error:
                    self._sync_failure = error
                    raise
                self._pack_unsynced, self._pack_named = False, True
            return Batch(sorted(self._pending.values()), dict(self._notes))

    def committed(self, batch: Batch) -> None:
        with self._lock:
            for row in batch.rows:
                self._pending.pop(row.name, None)
            if self._stored is not None:
                self._stored.update(row.name for row in batch.rows)
            for key in batch.notes:
                self._notes.pop(key, None)
            self._inline_bytes = 0

    @cached_property
    def _box(self) -> SecretBox:
        return SecretBox(self._key())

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
            self._pack = self._packs.create(self._pack_name)
        self._pack_unsynced = True
        return self._pack

    def _open(self, row: Row) -> BinaryIO:
        if row.pack is None:
            return BytesIO(row.data or b"")
        with self._lock:
            if self._pack and row.pack == self._pack_name:
                self._pack.flush()
        return self._packs.open(row.pack, row.start or 0, row.length)
