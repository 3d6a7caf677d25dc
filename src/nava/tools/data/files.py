"""The tables in a file of any kind. What has been read is kept while the file stays the same."""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import duckdb

from nava.domain.errors import ToolError
from nava.tools.data import databases, delimited, large
from nava.tools.data.reading import Source, Table, literal, quoted
from nava.tools.data.scratch import as_parquet, connect, linked, new_file
from nava.tools.heavy import MB, check_size

MAX_TEXT_MB = 10 * 1024
MAX_JSON_VALUE_MB = 256
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".json", ".jsonl", ".ndjson")

Tables = dict[str, Callable[[], Table]]  # A file with only one has it under "".

_known: dict[tuple[Path, str], tuple[object, Tables]] = {}


def tables_in(source: Source, *, thoroughly: bool = False) -> Tables:
    key, stamp = (source.path, source.hints.model_dump_json()), databases.stamp(source.path)
    if thoroughly or key not in _known or _known[key][0] != stamp:
        found = _open(source, quickly=not thoroughly)
        _known[key] = stamp, {name: cache(load) for name, load in found.items()}
    return _known[key][1]


def _open(source: Source, *, quickly: bool) -> Tables:
    with source.path.open("rb") as file:
        start = file.read(16)
    suffix = Path(source.name).suffix.lower()
    if not start:
        raise ToolError("It is empty.")
    if start == b"SQLite format 3\0":
        return databases.tables(source.path)
    if start.startswith(b"PAR1") and (suffix == ".parquet" or not start.isalnum()):
        link = linked(source.path)
        select = f"FROM read_parquet({literal(link)}, hive_partitioning = false)"
        return {"": partial(Table, select, link)}
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        from nava.tools.data import workbooks

        return workbooks.sheets(source)
    if suffix in (*WORKBOOKS, ".parquet", ".db", ".sqlite", ".sqlite3"):
        raise ToolError(f"It does not hold what a {suffix} file does. It starts with {start!r}.")
    if start.startswith((b"\x1f\x8b", b"%PDF")):
        raise ToolError("It is packed, or a PDF. Unpack it, or use document_read.")
    check_size("It", source.path.stat().st_size, MAX_TEXT_MB)
    if suffix in JSON:
        return _json(source)
    return {"": partial(large.read if quickly else delimited.read, source)}


def _json(source: Source) -> Tables:
    """Records, or an object whose lists of records are the tables."""
    copy = new_file("json")
    try:
        with delimited.text_of(source) as text, copy.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out)
        largest = min(copy.stat().st_size + MB, MAX_JSON_VALUE_MB * MB)
        with connect() as db:
            # Left to itself, DuckDB looks at a sample, and guesses the order of a date's parts.
            db.execute(
                f"CREATE TABLE raw AS FROM read_json({literal(copy)}, sample_size = -1, "
                "dateformat = '%Y-%m-%d', timestampformat = 'iso', map_inference_threshold = -1, "
                f"maximum_object_size = {largest}, field_appearance_threshold = 0)"
            )
            raw = db.table("raw")
            types = dict(zip(raw.columns, map(str, raw.types), strict=True))
            lists = [n for n, t in types.items() if t.startswith("STRUCT") and t.endswith("[]")]
            with copy.open("rb") as file:
                is_object = file.read(4096).lstrip().startswith(b"{")
            if not (lists and is_object and raw.shape[0] == 1):
                return {"": partial(Table, *as_parquet(db, "FROM raw"))}
            rest = ", ".join(name for name in types if name not in lists)
            notes = (f"The keys beside it are in no table: {rest}.",) * bool(rest)
            selects = {
                name: f"SELECT unnest(r) FROM (SELECT unnest({quoted(name)}) AS r FROM raw)"
                for name in lists
            }
            return {
                n: partial(Table, *as_parquet(db, sql)[:2], notes) for n, sql in selects.items()
            }
    except UnicodeError:
        raise ToolError("It is not UTF-8. Give hints.encoding.") from None
    except duckdb.Error as error:
        raise ToolError(str(error).split("\n\n")[0].replace(str(copy), source.name)) from None
    finally:
        copy.unlink(missing_ok=True)
