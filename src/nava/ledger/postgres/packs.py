"""Packs as rows of up to a megabyte. They are written before the commit, and not under its lock."""

import io
import math
from typing import TYPE_CHECKING, BinaryIO

from nava.ledger.packs import CHUNK_BYTES
from nava.ledger.postgres.line import Line

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

SCHEMA = (
    "CREATE TABLE packs (name TEXT, start INTEGER, data BLOB NOT NULL, PRIMARY KEY (name, start))",
    "ALTER TABLE packs ALTER data SET STORAGE EXTERNAL",  # Then a part can be read alone.
)
_READ = """SELECT substr(data, CAST(? - start + 1 AS int), ?) FROM packs
    WHERE name = ? AND start <= ? ORDER BY start DESC LIMIT 1"""


class _Pack(io.RawIOBase):
    def __init__(self, line: Line, name: str, start: int = 0, length: int = 0) -> None:
        self._line, self._name, self._at, self._end = line, name, start, start + length

    def readable(self) -> bool:
        return True

    writable = seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._end)[whence]
        return self._at

    def write(self, data: "ReadableBuffer") -> int:
        piece = bytes(memoryview(data)[:CHUNK_BYTES])
        statement = "INSERT INTO packs VALUES (?,?,?) ON CONFLICT DO NOTHING"
        self._line.query(statement, self._name, self._at, piece)
        self._at += len(piece)
        return len(piece)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        wanted = min(len(view := memoryview(buffer)), self._end - self._at)
        rows = self._line.query(_READ, self._at, wanted, self._name, self._at) if wanted > 0 else []
        piece = rows[0][0] if rows else b""
        view[: len(piece)] = piece
        self._at += len(piece)
        return len(piece)


class PackRows:
    def __init__(self, line: Line) -> None:
        self._line = line

    def create(self, name: str) -> BinaryIO:
        return io.BufferedWriter(_Pack(self._line, name), CHUNK_BYTES)

    def sync(self, pack: BinaryIO) -> None:
        pack.flush()

    def open(self, name: str, start: int, length: int) -> BinaryIO:
        size = max(1, min(length, CHUNK_BYTES))
        return io.BufferedReader(_Pack(self._line, name, start, length), size)

    def sizes(self) -> dict[str, int]:
        return dict(self._line.query("SELECT name, sum(length(data)) FROM packs GROUP BY name"))

    def remove(self, name: str) -> None:
        self._line.query("DELETE FROM packs WHERE name = ?", name)

    def room(self) -> float:
        return math.inf  # The server does not say.
