"""One call's DuckDB: views of its files, and no way to reach anything else."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import duckdb

from nava.domain.errors import ToolError
from nava.tools.data.files import tables_in
from nava.tools.data.large import UNLIKE
from nava.tools.data.reading import Source, Table, quoted
from nava.tools.data.scratch import MEMORY, SPILL, confine, connect, new_file

T = TypeVar("T")

MAX_NOTES = 30
STORED = "nava_result"
# Other table functions open files, run text as SQL or change settings.
HARMLESS = frozenset(
    "range generate_series unnest repeat repeat_row json_each json_tree summary histogram "
    "duckdb_tables duckdb_views duckdb_columns duckdb_functions pragma_table_info".split()
)


class Session:
    def __init__(self, sources: Sequence[Source], sql: str) -> None:
        self.db = connect()
        self.out = new_file("out")  # The one file that it may write.
        self.tables: dict[str, Table] = {}  # By their names in SQL.
        self.unread: list[str] = []  # Why some could not be read, where none was asked for.
        self.on_trial: list[Source] = []
        self._sources, self._sql, self._offered = sources, sql, list[str]()

    def open(self) -> None:
        offered: list[tuple[Source, list[str], Callable[[], Table]]] = []
        for source in self._sources:
            with _about(source.name):
                found = tables_in(source)
                if not found:
                    raise ToolError("It has no table.")
            for name, load in found.items():
                names = [quoted(name)] * bool(name)
                if source.alias != "data":
                    names = [f"{quoted(source.alias)}.{each}" for each in names]
                    self.db.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(source.alias)}")
                if len(found) == 1 and quoted(source.alias) not in map(str.lower, names):
                    names.insert(0, quoted(source.alias))
                offered.append((source, names, load))
        self._offered = [_plain(names[0]) for _, names, _ in offered]
        named = [each for each in offered if any(map(self._mentions, each[1]))]
        for source, names, load in named or offered:  # A sheet that is not asked for is not read.
            which = f", table {_plain(names[-1])}" * (len(offered) > 1)
            try:
                with _about(source.name + which):
                    table = load()
                    for name in names:
                        self.db.execute(f"CREATE VIEW {name} AS {table.select}")
            except ToolError as error:
                if named or not which:
                    raise
                self.unread.append(str(error))
                continue
            self.tables[_plain(names[0])] = table
            self.on_trial += [source] * table.on_trial
        confine(self.db, [self.out, *(table.file for table in self.tables.values())])

    def _mentions(self, name: str) -> bool:
        word = name.rpartition('"."')[2].strip('"').lower()
        return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self._sql.lower()) is not None

    def result(self) -> duckdb.DuckDBPyRelation:
        """Of the caller's SQL."""
        statements = self.db.extract_statements(self._sql)
        kinds = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)  # PIVOT is the latter.
        if len(statements) != 1 or statements[0].type not in kinds:
            raise ToolError("Give one SELECT. data_export writes files, and data_update SQLite.")
        words = _words(self._sql)
        for word, after in pairwise(words):
            if after.startswith("(") and word not in HARMLESS and word in _table_functions():
                raise ToolError(f"{word}() is closed. {self.guide()}")
        for table in self.tables.values():
            for column, doubt in table.doubts:
                if column.lower() in words:
                    raise ToolError(f"The column {quoted(column)} is in doubt: {doubt}")
        if statements[0].type == duckdb.StatementType.MULTI:
            self.db.execute(
                f"CREATE TEMP TABLE pivoted AS FROM ({self._sql.strip().rstrip(';')}\n)"
            )
            return self.db.table("pivoted")
        return self.db.sql(self._sql)

    def stored(self) -> duckdb.DuckDBPyRelation:
        """The result, for work that goes over it more than once."""
        self.result().create(STORED)
        return self.db.table(STORED)

    def guide(self) -> str:
        return f"The tables are {', '.join(self._offered)}. Name more files in `others`."

    def notes(self, only: str = "") -> str:
        lines = []
        for name, table in self.tables.items():
            doubts = [f"{quoted(column)}: It is text, since {why}" for column, why in table.doubts]
            notes = [*table.notes, *doubts] if only in ("", name) else []
            where = f"{name}: " * (len(self.tables) > 1 and not only)
            lines += [f"\n[{where}{note}]" for note in notes[:MAX_NOTES]]
            lines += [f"\n[{where}{len(notes) - MAX_NOTES} more notes.]"] * (len(notes) > MAX_NOTES)
        return "".join(lines)

    def explained(self, error: duckdb.Error) -> str:
        text = str(error)
        for source in self._sources:
            for table in self.tables.values():
                if table.file.resolve() == source.path:
                    text = text.replace(str(table.file), source.name)
        if isinstance(error, duckdb.OutOfMemoryException):
            return f"It needs more than the limits: {MEMORY} of memory and {SPILL} of disk."
        if isinstance(error, duckdb.PermissionException):
            return f"SQL cannot open files. {self.guide()}"
        guide = f"\n{self.guide()}" * isinstance(error, duckdb.CatalogException)
        return text[:2000] + guide + self.notes()


def using(sources: Sequence[Source], sql: str, work: Callable[[Session], T]) -> T:
    session = Session(sources, sql)
    try:
        session.open()
        return work(session)
    except duckdb.Error as error:
        misread = UNLIKE in str(error) or isinstance(
            error, duckdb.ConversionException | duckdb.InvalidInputException
        )
        if not (misread and session.on_trial):
            raise ToolError(session.explained(error)) from None
    finally:
        session.db.close()
        session.out.unlink(missing_ok=True)
    for source in session.on_trial:
        tables_in(source, thoroughly=True)
    return using(sources, sql, work)


@contextmanager
def _about(what: str) -> Iterator[None]:
    try:
        yield
    except (ToolError, duckdb.Error, OSError) as error:
        why = re.sub(rf"{re.escape(str(Path.cwd()))}/\S+", "it", str(error).split("\n\n")[0])
        raise ToolError(f"{what}: {why}") from None


def _plain(name: str) -> str:
    return re.sub(r'(?<!")"([A-Za-z_]\w*)"(?!")', r"\1", name)


def _words(sql: str) -> list[str]:
    """Its tokens in lower case, with no quotes around names, and no comments."""
    data, tokens = sql.encode(), duckdb.tokenize(sql)
    ends = [start for start, _ in tokens[1:]] + [len(data)]
    return [
        data[start:end].decode(errors="replace").strip().strip('"').lower()
        for (start, kind), end in zip(tokens, ends, strict=False)
        if kind != duckdb.token_type.comment
    ]


@cache
def _table_functions() -> frozenset[str]:
    with connect() as db:
        found = db.execute(
            "SELECT function_name FROM duckdb_functions() WHERE function_type = 'table'"
        )
        return frozenset(name for (name,) in found.fetchall())
