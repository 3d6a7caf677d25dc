"""SQLite. It is only ever opened as a copy, since even a reader may write beside the file."""

import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from nava.domain.errors import ToolError
from nava.tools.data.grid import load_text
from nava.tools.data.reading import Table, quoted
from nava.tools.data.scratch import as_parquet, connect, new_file
from nava.tools.heavy import MAX_WRITTEN_MB, MB, check_size

JOURNALS = ("-wal", "-journal")
MAX_MB = 4096

_REFUSED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_TRANSACTION)


def stamp(path: Path) -> list[tuple[int, ...]]:
    """It differs once the file has changed, or a journal beside it has."""
    files = [path, *(Path(f"{path}{suffix}") for suffix in JOURNALS)]
    found = [file.lstat() for file in files if file.exists()]
    return [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]


def _journals(path: Path) -> list[str]:
    beside = {suffix: Path(f"{path}{suffix}") for suffix in JOURNALS}
    return [end for end, file in beside.items() if file.is_file() and not file.is_symlink()]


def _copy(path: Path) -> Path:
    copy = new_file("sqlite")
    if path.exists():
        before = stamp(path)
        for suffix in ("", *_journals(path)):
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        if stamp(path) != before:
            raise ToolError("Another program is writing to it. Try again.")
    return copy


@contextmanager
def _opened(copy: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(copy, isolation_level=None)) as db:
            db.text_factory = partial(bytes.decode, errors="replace")
            db.execute("PRAGMA trusted_schema = OFF")
            yield db
    except sqlite3.Error as error:
        raise ToolError(f"SQLite says: {error}.") from None


def tables(path: Path) -> dict[str, Callable[[], Table]]:
    check_size("It", path.stat().st_size, MAX_MB)
    with _opened(copy := _copy(path)) as db:
        found = db.execute(
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') "
            "AND name NOT LIKE 'sqlite^_%' ESCAPE '^'"
        )
        return {name: partial(_table, copy, name) for (name,) in found}


def _table(copy: Path, name: str) -> Table:
    with _opened(copy) as db, connect() as duck:
        declared = db.execute(
            "SELECT name, upper(type) FROM pragma_table_xinfo(?) WHERE hidden != 1", [name]
        ).fetchall()
        cells = [quoted(column) for column, _ in declared]
        kinds = ", ".join(f"group_concat(DISTINCT typeof({cell}))" for cell in cells)
        held = db.execute(f"SELECT {kinds} FROM {quoted(name)}").fetchone()
        # Each text gets a first letter, so that an empty one stays apart from NULL.
        texts = ", ".join(
            f"CASE typeof({c}) WHEN 'text' THEN 't' || {c} WHEN 'blob' THEN 'x' || hex({c}) "
            f"ELSE {c} END"
            for c in cells
        )
        rows = db.execute(f"SELECT 0, {texts} FROM {quoted(name)}")
        load_text(duck, rows, ["n", *(f"c{at}" for at in range(len(cells)))])
        columns, notes = [], []
        for at, ((column, type_), stored) in enumerate(zip(declared, held, strict=True)):
            cell, found = f"c{at}", set((stored or "null").split(",")) - {"null"}
            sql = f"CASE WHEN {cell}[1] IN ('t', 'x') THEN {cell}[2:] ELSE {cell} END"
            if not found and "INT" in type_:
                found = {"integer"}
            if found == {"integer"}:
                sql = f"CAST({cell} AS BIGINT)"
            elif found <= {"integer", "real"} and (found or type_[:4] in ("REAL", "NUME")):
                sql = f"CAST({cell} AS DOUBLE)"
            elif found == {"blob"}:
                sql = f"unhex({sql})"
            elif found == {"text"} and type_ in ("DATE", "DATETIME", "TIMESTAMP"):
                cast = f"TRY_CAST({sql} AS {type_})"
                # The cast would drop a date's time, and a time's zone.
                kept = "t[0-9-]{10}" + r"([ T][0-9:.]+(Z|\+00(:?00)?)?)?" * (type_ != "DATE")
                odd = f"{cast} ISNULL OR NOT regexp_full_match({cell}, '{kept}')"
                misfits = f"FROM raw WHERE {cell} NOTNULL AND ({odd}) LIMIT 1"
                sql = sql if duck.execute(misfits).fetchall() else cast
            elif len(found) > 1:
                notes.append(f"{quoted(column)}: It is text, because it mixes {stored}.")
            columns.append(f"{sql} AS {quoted(column)}")
        table = as_parquet(duck, f"SELECT {', '.join(columns)} FROM raw")
    return table._replace(notes=tuple(notes))


def changed(path: Path, change: Callable[[sqlite3.Connection], object]) -> tuple[bytes, int]:
    """The file's bytes after one transaction, and how many rows that changed."""
    if any(end == "-wal" or Path(f"{path}{end}").stat().st_size for end in _journals(path)):
        raise ToolError("It has a journal beside it, so another program has it open or crashed.")
    before = stamp(path)
    check_size("It", before[0][1] if before else 0, MAX_WRITTEN_MB)
    copy = _copy(path)
    try:
        with _opened(copy) as db:
            (page,) = db.execute("PRAGMA page_size").fetchone()
            db.execute(f"PRAGMA max_page_count = {MAX_WRITTEN_MB * MB // page}")
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN")
            db.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_DENY if action in _REFUSED else sqlite3.SQLITE_OK
            )
            change(db)
            db.set_authorizer(None)
            db.execute("COMMIT")
            count = db.total_changes
        if stamp(path) != before:
            raise ToolError("Another program changed it meanwhile, so nothing was written.")
        return copy.read_bytes(), count
    finally:
        copy.unlink(missing_ok=True)


def run_script(script: str, db: sqlite3.Connection) -> None:
    """`executescript` would commit first."""
    statement = ""
    for piece in script.split(";"):
        if sqlite3.complete_statement(statement := f"{statement}{piece};"):
            db.execute(statement).fetchall()
            statement = ""
    db.execute(statement)


def add_table(
    name: str, columns: dict[str, str], rows: Iterable[Sequence[object]], db: sqlite3.Connection
) -> None:
    definitions = ", ".join(f"{quoted(column)} {type_}" for column, type_ in columns.items())
    db.execute(f"CREATE TABLE {quoted(name)} ({definitions})")
    db.executemany(f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(columns))})", rows)
