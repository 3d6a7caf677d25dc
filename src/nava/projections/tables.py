"""A run's SQL tables. A statement is tried and rolled back, and what it did becomes an event."""

import math
import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from pydantic_core import to_json

from nava.domain import events as e
from nava.domain.errors import ToolError
from nava.domain.labels import PUBLIC, Label
from nava.domain.memory import Cell, Rows

MAX_BYTES = 64 * 1024 * 1024
MAX_CHANGE_BYTES = 4 * 1024 * 1024
MAX_VALUE_BYTES = 1024 * 1024
MAX_CHANGED_ROWS = 50_000
MAX_ROWS = 500

_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_REINDEX)
_OURS = "nava: "  # Starts the names of the triggers that note which rows are touched.
_ADDITIVE = "The schema can only grow, by CREATE TABLE, CREATE INDEX and ALTER TABLE ADD COLUMN."


class Outcome(NamedTuple):
    rows: Rows
    label: Label  # Of the tables that were read.
    change: e.TableChanged | None = None


class Failed(ToolError):
    """SQLite's message can quote a row, so it has the label of the tables that were read."""

    def __init__(self, message: str, label: Label) -> None:
        super().__init__(message)
        self.label = label


class _Authoriser:
    """SQLite asks it about each thing that a statement would touch."""

    def __init__(self, closed: set[str]) -> None:
        self._closed = closed
        self.read: set[str] = set()
        self.target = self.refusal = ""
        self.defines = 0  # Which kind of change of schema it is, if any.

    def __call__(
        self,
        action: int,
        first: str | None,
        second: str | None,
        base: str | None,
        trigger: str | None,
    ) -> int:
        self.refusal = self.refusal or self._judge(action, first or "", second or "", base, trigger)
        return sqlite3.SQLITE_DENY if self.refusal else sqlite3.SQLITE_OK

    def _judge(
        self, action: int, first: str, second: str, base: str | None, trigger: str | None
    ) -> str:
        names_second = action in (sqlite3.SQLITE_ALTER_TABLE, sqlite3.SQLITE_CREATE_INDEX)
        table = (second if names_second else first).encode().lower().decode()  # As SQLite does.
        if action == sqlite3.SQLITE_FUNCTION:
            allowed = second != "touched" or (trigger or "").startswith(_OURS)
            return "" if allowed else "No such function."
        altering = self.defines == sqlite3.SQLITE_ALTER_TABLE
        if action in _HARMLESS or (altering and action == sqlite3.SQLITE_PRAGMA):
            return ""  # By a pragma, SQLite checks a new column's constraints.
        if table in self._closed:
            return f"The table {table} is another agent's own."
        if table.startswith("sqlite_") or table == "dbstat":
            peeks = action == sqlite3.SQLITE_READ and second != "ROWID" and not altering
            tampers = action in _WRITES and not table.endswith("_master")
            return "To see the tables, send no sql." if peeks or tampers else ""
        if action == sqlite3.SQLITE_READ:
            self.read.add(table)
        elif action in _WRITES:
            self.target = table
        elif (names_second or action == sqlite3.SQLITE_CREATE_TABLE) and base in ("main", None):
            self.target, self.defines = table, self.defines or action
        else:
            return _ADDITIVE
        return ""


class Tables:
    def __init__(self, changes: Sequence[tuple[str, e.TableChanged]]) -> None:
        """`changes` has each with its agent, and may grow."""
        self.lock = threading.Lock()  # Hold it from `run` until the change has been recorded.
        self._changes, self._applied = changes, 0
        self._owners: dict[str, str] = {}  # An empty one is the whole team.
        self._labels: dict[str, Label] = {}
        self._touched: set[int] = set()
        self._db = sqlite3.connect(
            ":memory:", isolation_level=None, check_same_thread=False, cached_statements=0
        )
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        self._db.create_function("touched", 1, self._touched.add)
        self._db.execute("PRAGMA recursive_triggers=ON")

    def run(
        self,
        statement: str,
        agent: str | None,
        label: Label,
        *,
        private: bool,
        stop: Callable[[], bool],
    ) -> Outcome:
        """A person, who is no agent, can read every table."""
        self._db.execute("PRAGMA max_page_count=1000000000")  # Rows may pack otherwise this time.
        for by, change in self._changes[self._applied :]:
            self._apply(by, change)
        self._db.execute(f"PRAGMA max_page_count={MAX_BYTES // 4096}")
        closed = {t for t, owner in self._owners.items() if agent and owner not in ("", agent)}
        if not statement.strip():
            return self._described(closed)
        judge = _Authoriser(closed)
        self._db.execute("BEGIN")
        try:
            before = {table: self._columns(table, generated=True) for table in self._owners}
            rows = self._tried(statement, judge, stop)
            read = self._label_of(judge.read)
            if not judge.target:
                return Outcome(rows, read)
            schema, changed = self._effect(statement, judge, before)
            own = bool(self._owners.get(judge.target, private))
            change = e.TableChanged(
                table=judge.target,
                private=own,
                schema_change=schema,
                rows=changed,
                label=label.joined(read),
            )
            if len(to_json(change)) > MAX_CHANGE_BYTES:
                raise ToolError(f"One statement can change {MAX_CHANGE_BYTES:,} bytes.")
            return Outcome(
                rows._replace(changed=len(changed)), read, change if schema or changed else None
            )
        except sqlite3.Error as error:
            raise Failed(judge.refusal or f"SQLite: {error}.", self._label_of(judge.read)) from None
        finally:
            self._db.rollback()

    def _tried(self, statement: str, judge: _Authoriser, stop: Callable[[], bool]) -> Rows:
        self._touched.clear()
        pages = dict(self._db.execute("SELECT rootpage, tbl_name FROM sqlite_master"))
        self._db.set_authorizer(judge)
        self._db.set_progress_handler(stop, 10_000)
        try:
            # SQLite does not ask about the columns of a join by USING or NATURAL.
            for _, code, _, page, base, *_ in self._db.execute(f"EXPLAIN {statement}").fetchall():
                table = "sqlite_master" if base else pages.get(page, "sqlite_master")
                reads = code in ("OpenRead", "ReopenIdx") and table != "sqlite_sequence"
                if reads and judge(sqlite3.SQLITE_READ, table, "", None, None):
                    raise ToolError(judge.refusal)
            cursor = self._db.execute(statement)
            columns, rows, size = [each[0] for each in cursor.description or ()], list[Any](), 0
            while (row := cursor.fetchone()) and len(rows) < MAX_ROWS and size < MAX_CHANGE_BYTES:
                rows.append(row)
                size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
            cursor.close()
            return Rows(columns, rows, more=bool(row))
        finally:
            self._db.set_authorizer(None)
            self._db.set_progress_handler(None, 0)

    def _effect(
        self, statement: str, judge: _Authoriser, before: dict[str, list[str]]
    ) -> tuple[str, dict[int, tuple[Cell, ...] | None]]:
        table, columns = judge.target, self._columns(judge.target, generated=True)
        old = before.get(table, [])
        if judge.defines == sqlite3.SQLITE_ALTER_TABLE and columns[:-1] != old:
            raise ToolError(_ADDITIVE)
        schema = statement if judge.defines else ""
        ids = sorted(self._touched)
        if table not in before:
            query = "SELECT sql FROM sqlite_master WHERE type = 'table' AND lower(name) = ?"
            [(schema,)] = self._db.execute(query, [table])
        keyless = self._db.execute("SELECT wr FROM pragma_table_list(?)", [table]).fetchone()[0]
        if keyless or '"_rowid_"' in map(str.lower, columns):
            raise ToolError(
                "A table needs its rowid. Leave out WITHOUT ROWID, and the name _rowid_."
            )
        if table not in before:
            ids = [id_ for (id_,) in self._db.execute(f"SELECT _rowid_ FROM {_quoted(table)}")]
        if len(ids) > MAX_CHANGED_ROWS:
            raise ToolError(f"One statement can change {MAX_CHANGED_ROWS:,} rows.")
        query = f"SELECT {', '.join(self._columns(table))} FROM {_quoted(table)} WHERE _rowid_ = ?"
        found = {id_: self._db.execute(query, [id_]).fetchone() for id_ in ids}
        return schema, {id_: row and tuple(map(_cell, row)) for id_, row in found.items()}

    def _apply(self, by: str, change: e.TableChanged) -> None:
        name, table = change.table, _quoted(change.table)
        self._db.execute("PRAGMA ignore_check_constraints=ON")  # They held when it was tried.
        self._db.execute(change.schema_change)
        if name not in self._owners:
            self._owners[name] = by if change.private else ""
            for kind, rows in (
                ("INSERT", ["new"]),
                ("UPDATE", ["old", "new"]),
                ("DELETE", ["old"]),
            ):
                calls = ", ".join(f"touched({row}._rowid_)" for row in rows)
                trigger = _quoted(f"{_OURS}{kind} {name}")
                when = f"{trigger} AFTER {kind} ON {table}"
                self._db.execute(f"CREATE TEMP TRIGGER {when} BEGIN SELECT {calls}; END")
        columns = ["_rowid_", *self._columns(name)]
        kept = [(id_, *map(_value, row)) for id_, row in change.rows.items() if row]
        self._db.executemany(f"DELETE FROM {table} WHERE _rowid_ = ?", zip(change.rows))
        slots = ", ".join("?" * len(columns))
        self._db.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({slots})", kept)
        self._db.execute("PRAGMA ignore_check_constraints=OFF")
        self._labels[name] = self._labels.get(name, PUBLIC).joined(change.label)
        self._applied += 1

    def _columns(self, table: str, *, generated: bool = False) -> list[str]:
        found = self._db.execute("SELECT name, hidden FROM pragma_table_xinfo(?)", [table])
        return [_quoted(name) for name, hidden in found if generated or not hidden]

    def _label_of(self, tables: set[str]) -> Label:
        return reduce(Label.joined, (self._labels.get(t, PUBLIC) for t in sorted(tables)), PUBLIC)

    def _described(self, closed: set[str]) -> Outcome:
        found = self._db.execute(
            "SELECT lower(tbl_name), sql FROM sqlite_master WHERE sql NOT NULL"
        )
        shown = self._owners.keys() - closed
        rows = [(sql, self._owners[table] or "the team") for table, sql in found if table in shown]
        return Outcome(Rows(["schema", "owner"], rows), self._label_of(shown))


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _cell(value: int | float | str | bytes | None) -> Cell:
    if isinstance(value, bytes):
        return "bytes", value.hex()
    return ("float", repr(value)) if isinstance(value, float) and math.isinf(value) else value


def _value(cell: Cell) -> object:
    if isinstance(cell, tuple):
        return bytes.fromhex(cell[1]) if cell[0] == "bytes" else float(cell[1])
    return cell
