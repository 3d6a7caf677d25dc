"""A result as a file's bytes. Text in a cell never becomes a formula."""

from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from io import BytesIO
from math import isfinite
from pathlib import Path

from duckdb import DuckDBPyRelation

from nava.domain.errors import ToolError
from nava.tools.data import databases
from nava.tools.data.answers import is_number
from nava.tools.data.reading import distinct, literal, quoted
from nava.tools.data.screening import Exported
from nava.tools.data.session import STORED, Session
from nava.tools.heavy import MAX_WRITTEN_MB, check_size

SHEET_ROWS, SHEET_COLUMNS, SHEET_CHARS = 1_048_575, 16_384, 32_767

# A spreadsheet would run a cell that starts so, unless all of it is a number.
_RUNS = r"^\s*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|^[\t\r]"
_NUMBER = r"[-+]?[0-9.,]*"
_NO_TEXT = ("BOOLEAN", "DATE", "TIME", "TIMESTAMP")
_COPY = {
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".parquet": "FORMAT parquet",
    ".json": "FORMAT json, ARRAY true",
    ".jsonl": "FORMAT json",
}


def export(to: Path, suffix: str, name: str, session: Session) -> Exported:
    table, note = session.stored(), ""
    count = table.shape[0]
    if suffix == ".xlsx":
        data = _workbook(table, name)
    elif suffix in _COPY:
        select, note = _defused(table) if suffix in (".csv", ".tsv") else ("*", "")
        session.db.execute(
            f"COPY (SELECT {select} FROM {STORED}) TO {literal(session.out)} "
            f"({_COPY[suffix]}, USE_TMP_FILE false)"
        )
        check_size("The result", session.out.stat().st_size, MAX_WRITTEN_MB)
        data = session.out.read_bytes()
    else:
        data = _database(table, to, name)
    return data, f"{count} row(s).{note}{session.notes()}", _texts(table)


def _texts(table: DuckDBPyRelation) -> dict[str, str]:
    """The different values of each column that can hold text, a line each."""
    return {
        name: table.aggregate(f"string_agg(DISTINCT {quoted(name)}::VARCHAR, '\n')").fetchall()[0][
            0
        ]
        or ""
        for name, type_ in zip(table.columns, table.types, strict=True)
        if not (is_number(type_) or str(type_) in _NO_TEXT)
    }


def _defused(table: DuckDBPyRelation) -> tuple[str, str]:
    def risky(text: str) -> str:
        return f"regexp_matches({text}, '{_RUNS}') AND NOT regexp_full_match({text}, '{_NUMBER}')"

    columns, counts = [], ["0"]
    names = [f"'{n}" if n.lstrip().startswith(tuple("=+-@")) else n for n in table.columns]
    for column, type_, name in zip(table.columns, table.types, distinct(names), strict=True):
        value = quoted(column)
        if not is_number(type_):
            text = f"{value}::VARCHAR"
            value = f"CASE WHEN {risky(text)} THEN '''' || {text} ELSE {text} END"
            counts.append(f"count(*) FILTER ({risky(text)})")
        columns.append(f"{value} AS {quoted(name)}")
    count = sum(table.aggregate(", ".join(["count(*) * 0", *counts[1:]])).fetchall()[0])
    note = f" {count} cell(s) got a ' in front, so that no spreadsheet runs them as formulas."
    return ", ".join(columns), note if count else ""


def _workbook(table: DuckDBPyRelation, name: str) -> bytes:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import InvalidWorksheetName

    height, width = table.shape
    if height > SHEET_ROWS or width > SHEET_COLUMNS:
        raise ToolError(f"A sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} cells at most.")
    out = BytesIO()
    with Workbook(out, {"constant_memory": True, "remove_timezone": True}) as book:
        try:
            sheet = book.add_worksheet(name)
        except InvalidWorksheetName as error:
            raise ToolError(str(error)) from None
        forms = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": form}) for kind, form in forms.items()}
        heading = book.add_format({"bold": True, "bottom": 1})
        first = table.limit(200).fetchall()
        for at, column in enumerate(table.columns):
            longest = max([len(column) + 2, *(len(str(row[at])) for row in first)])
            sheet.set_column(at, at, min(longest + 2, 60))
            sheet.write_string(0, at, column, heading)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, height, width - 1)
        for number, row in enumerate(table.iter_rows(), 1):
            for at, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(number, at, value)
                elif _fits_a_sheet(value):
                    sheet.write_number(number, at, value)
                elif type(value) in styles and getattr(value, "year", 1900) >= 1900:
                    sheet.write_datetime(number, at, value, styles[type(value)])
                elif value is not None:
                    if len(text := str(value)) > SHEET_CHARS:
                        raise ToolError(f"Row {number} has a cell of over {SHEET_CHARS:,} letters.")
                    if text.startswith("<r>") and text.endswith("</r>"):
                        # XlsxWriter would take it for its own XML, and not escape it.
                        sheet.write_rich_string(number, at, text[0], text[1], text[2:])
                    else:
                        sheet.write_string(number, at, text)
    return out.getvalue()


def _fits_a_sheet(value: object) -> bool:
    """A sheet keeps 15 digits, which would spoil a long id."""
    if isinstance(value, int):
        return abs(value) < 10**15
    return isinstance(value, float | Decimal) and isfinite(value)


def _database(table: DuckDBPyRelation, to: Path, name: str) -> bytes:
    columns, values = {}, []
    for column, type_ in zip(table.columns, map(str, table.types), strict=True):
        stored, cast = (type_, "VARCHAR") if type_ in ("DATE", "TIMESTAMP") else ("TEXT", "VARCHAR")
        if type_ == "BOOLEAN" or (is_number(type_) and "INT" in type_):
            stored, cast = "INTEGER", "BIGINT"
        elif is_number(type_):
            stored, cast = "REAL", "DOUBLE"
        elif type_ == "BLOB":
            stored = cast = "BLOB"
        columns[column] = stored
        values.append(f"CAST({quoted(column)} AS {cast})")
    rows = table.select(", ".join(values)).iter_rows()
    return databases.changed(to, partial(databases.add_table, name, columns, rows))[0]
