"""A large CSV file whose ends are tidy is read by DuckDB alone, with a check on each value."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from io import StringIO
from pathlib import Path

import duckdb

from nava.domain.errors import ToolError
from nava.tools.data import delimited, totals
from nava.tools.data.delimited import delimiter_of, rows_of
from nava.tools.data.grid import Grid
from nava.tools.data.kinds import Kind
from nava.tools.data.layout import ANYWHERE, HEAD_ROWS, OVERALL, TOTAL, Layout
from nava.tools.data.reading import Source, Table, literal, quoted
from nava.tools.data.scratch import as_parquet, connect, linked, new_file
from nava.tools.heavy import MB

LARGE_BYTES = 4 * MB
END_BYTES = 64 * 1024
UNLIKE = "unlike its ends"


def read(source: Source) -> Table:
    """Any other file is read row by row."""
    if source.path.stat().st_size > LARGE_BYTES and not source.hints.encoding:
        # Reading all of it will say what is wrong.
        with suppress(ToolError, UnicodeError, duckdb.Error):
            lines = _ends(source.path)
            delimiter = source.hints.delimiter or delimiter_of(lines[:HEAD_ROWS])
            if table := _above_foot(source, lines, delimiter):
                return table
            if found := _in_place(source, lines, delimiter, linked(source.path)):
                return found[0]
    return delimited.read(source)


def _ends(path: Path) -> list[str]:
    with path.open("rb") as file:
        head = file.read(END_BYTES).rpartition(b"\n")[0]
        file.seek(-END_BYTES, 2)
        tail = file.read().partition(b"\n")[2]
    return list(StringIO((head + b"\n" + tail).decode("utf-8-sig"), newline=""))


def _are_rows(lines: list[str]) -> bool:
    """Not if one has a quoted line break."""
    return all(line.count('"') % 2 == 0 for line in lines)


def _above_foot(source: Source, lines: list[str], delimiter: str) -> Table | None:
    """If it ends in totals, footnotes or empty lines, all of which are to be left out."""
    hints, rows = source.hints, list(rows_of(lines, delimiter))
    layout = Layout(rows, hints.header_row)
    body = [number for number, _ in layout.body()]
    aside = {} if hints.totals == "keep" else layout.maybe_totals
    last = max((number for number in body if number not in aside), default=0)
    below = [row for row in rows if row[0] > last]
    above, foot = lines[: -len(below)], lines[-len(below) :]
    if (
        not (last and below and _are_rows(foot))
        or "\x1a" in foot
        or min(aside, default=last) < last
    ):
        return None
    if (found := _in_place(source, above, delimiter, copy := new_file("csv"))) is None:
        return None
    (checked, kinds), names = found, layout.names
    with connect() as db:
        try:
            shutil.copyfile(source.path, copy)
            os.truncate(copy, copy.stat().st_size - len("".join(foot).encode()))
            table = as_parquet(db, checked.select)
        finally:
            copy.unlink(missing_ok=True)
        [(count,)] = db.execute(f"SELECT count(*) {table.select}").fetchall()
        # Again, so that the notes give the foot's rows their numbers in the whole file.
        shift = layout.header_end + count - last
        layout = Layout(((n + shift * (n > last), cells) for n, cells in rows), hints.header_row)
        kept = [number for number, _ in layout.body() if number > last + shift]
        maybe = {n: layout.maybe_totals[n] for n in kept if n in layout.maybe_totals}
        running = totals.after(db, table.select, names, maybe)
        left_out, notes = totals.among(running, maybe, kinds, hints)
    if any(totals.NO_SUM in note for note in notes):  # There may be subtotals above it.
        return None
    notes = list(dict.fromkeys([*layout.notes, *notes, *checked.notes]))
    return table._replace(notes=tuple(notes)) if left_out == kept else None


def _in_place(
    source: Source, lines: list[str], delimiter: str, file: Path
) -> tuple[Table, list[Kind]] | None:
    """`lines` are the ends of `file`."""
    layout = Layout(rows_of(lines, delimiter), source.hints.header_row)
    if not layout.names:
        return None
    above, skipped = list(layout.notes), layout.header_end
    grid = Grid(layout, source.hints, unsure=delimiter != ",")
    plain_top = _are_rows(lines[:skipped])  # DuckDB skips lines.
    unsettled = any(kind.doubt or kind.provisional for kind in grid.kinds)
    if (
        grid.notes != above
        or layout.last_gap > skipped
        or layout.has_units
        or unsettled
        or not plain_top
    ):
        return None
    checked = [_checked(kind, f"c{at}") for at, kind in enumerate(grid.kinds)]
    types = ", ".join(f"c{at}: '{type_}'" for at, (type_, _) in enumerate(checked))
    columns = (
        f"{sql} AS {quoted(name)}" for (_, sql), name in zip(checked, layout.names, strict=True)
    )
    # Rows that are empty, totals or headers show in the first column.
    odd = "c0 IS NULL"
    if checked[0][0] == "VARCHAR" and grid.kinds[0].type == "VARCHAR":
        odd += f" OR c0 = {literal(layout.names[0])}"
        odd += f" OR lower(c0) IN ({_listed(OVERALL)})"
        odd += f" OR regexp_matches(c0, {literal(f'(?i)(^| )({TOTAL})($|[ :])')})"
    elif grid.kinds[0].sql == "CAST({} AS BIGINT)":
        odd = "TRY_CAST(c0 AS BIGINT) IS NULL"
    elif checked[0][0] == "VARCHAR":
        odd = f"({checked[0][1]}) IS NULL"
    for at, kind in enumerate(grid.kinds):  # And a subtotal may have its label in any.
        if at and kind.type == "VARCHAR":
            odd += f" OR c{at} IN ({_listed(ANYWHERE)})"
    select = (
        f"SELECT {', '.join(columns)} FROM read_csv({literal(file)}, columns = {{{types}}}, "
        f"auto_detect = false, header = false, skip = {skipped}, "
        f"delim = {literal(delimiter)}, quote = '\"', "
        f"escape = '\"', compression = 'none', hive_partitioning = false) "
        f"WHERE CASE WHEN {odd} THEN error('{UNLIKE}') ELSE true END"
    )
    return grid.described(Table(select, file, on_trial=True)), grid.kinds


def _listed(words: Iterable[str]) -> str:
    return ", ".join(map(literal, sorted(words)))


def _checked(kind: Kind, cell: str) -> tuple[str, str]:
    """The type in which DuckDB is to read it, and SQL that gives its value or raises."""
    if kind.sql == "CAST({} AS DOUBLE)":
        return "DOUBLE", f"CASE WHEN isnan({cell}) THEN error('{UNLIKE}') ELSE {cell} END"
    if kind.type == "VARCHAR":
        padded = f"starts_with({cell}, ' ') OR ends_with({cell}, ' ')"
        return "VARCHAR", f"CASE WHEN {padded} THEN nullif(trim({cell}), '') ELSE {cell} END"
    value = kind.sql.replace("{}", cell)
    if kind.sql == "CAST({} AS BIGINT)":  # That cast would round 1.5, and take 007.
        fits = f"CAST({value} AS VARCHAR) = {cell}"
    elif kind.sql == "TRY_CAST({} AS DATE)":  # That one would drop a time.
        fits, value = f"strlen({cell}) = 10", f"CAST({cell} AS DATE)"
    else:
        fits = f"regexp_full_match({cell}, {literal(kind.pattern)}) AND ({value}) IS NOT NULL"
    return (
        "VARCHAR",
        f"CASE WHEN {fits} THEN {value} WHEN {cell} NOTNULL THEN error('{UNLIKE}') END",
    )
