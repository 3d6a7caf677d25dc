"""Our statements and values, as PostgreSQL takes them. Values are never part of a statement."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from psycopg import Connection, pq
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown, TextLoader

from nava.ledger.recorder import WITH_ROWID

_WORDS = {
    "?": "%s",
    "INTEGER": "bigint",
    "BLOB": "bytea",
    "TEXT": 'text COLLATE "C"',  # It sorts by its bytes, as in SQLite.
    WITH_ROWID: ", rowid bigserial UNIQUE",
    "+": "",  # Before a column, it tells SQLite not to use that column's index.
}
_WORD = re.compile(rf"\?|\b(?:INTEGER|BLOB|TEXT)\b|{re.escape(WITH_ROWID)}|(?<= )\+(?=[a-z])")


@lru_cache(512)
def translated(statement: str) -> str:
    return _WORD.sub(lambda found: _WORDS[found[0]], statement)


def bound(parameters: Sequence[Any]) -> list[Any]:
    return [int(each) if type(each) is bool else each for each in parameters]


# Its text cannot hold NUL, which an objective may, and a file name that is not UTF-8 does.


class _TextDumper(StrDumperUnknown):
    def dump(self, obj: str) -> Buffer | None:
        return obj.replace("\1", "\1 ").replace("\0", "\0010").encode(errors="replace")


class _TextLoader(TextLoader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace("\0010", "\0").replace("\1 ", "\1")


class _BinaryTextLoader(_TextLoader):
    format = pq.Format.BINARY


def teach(connection: Connection[Any]) -> None:
    connection.adapters.register_dumper(str, _TextDumper)
    for loader in (_TextLoader, _BinaryTextLoader):
        connection.adapters.register_loader("text", loader)
