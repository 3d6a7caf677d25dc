"""Excel and OpenDocument workbooks: a table for each sheet."""

import re
from collections.abc import Callable
from datetime import datetime, time
from functools import cache, partial
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import python_calamine as calamine

from nava.domain.errors import ToolError
from nava.tools.data.grid import Grid
from nava.tools.data.kinds import NATIVE
from nava.tools.data.layout import UNCALCULATED, Layout, is_figure
from nava.tools.data.reading import Source, Table
from nava.tools.heavy import check_size, check_zip

MAX_MB = 256
MAX_CELLS = 30_000_000


def sheets(source: Source) -> dict[str, Callable[[], Table]]:
    check_size("It", source.path.stat().st_size, MAX_MB)
    if is_zipfile(source.path):
        check_zip(source.path, "it")
    try:
        with source.path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        found = {
            each.name: book.get_sheet_by_name(each.name, load_merged_cells=True)
            for each in book.sheets_metadata
            if each.typ == calamine.SheetTypeEnum.WorkSheet
        }
    except calamine.CalamineError as error:
        raise ToolError(f"It cannot be read as a workbook: {error}.") from None
    return {name: partial(_table, source, sheet) for name, sheet in found.items() if sheet.height}


def _table(source: Source, sheet: calamine.CalamineSheet) -> Table:
    bottom, right = sheet.end or (0, 0)
    if (bottom + 1) * (right + 1) > MAX_CELLS:
        raise ToolError(f"It spans over {MAX_CELLS:,} cells, which is the limit.")
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows, notes = [list(map(_text, row)) for row in values], []
    if formulas := _uncalculated(source.path, sheet.name):
        for row, column in formulas:
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = UNCALCULATED
        notes.append(
            f"{len(formulas)} formula(s) have no saved result, and read {UNCALCULATED}. Saving "
            "the file in a spreadsheet program gives them one."
        )
    try:
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        merged = []
    once, repeated = 0, 0

    @cache
    def has_years(column: int) -> bool:
        cells = (row[column] for row in rows if column < len(row) and is_figure(row[column]))
        return all(re.match(r"\d{4}-\d\d-|(19|20)\d\d$", cell) for cell in cells)

    for (top, left), (bottom, _) in merged:
        if top < bottom and top < len(rows) and left < len(rows[top]):
            value = rows[top][left]
            is_number = is_figure(value) and not has_years(left)
            if is_number and left:
                once += 1  # In every row, it would be summed several times.
                continue
            repeated += is_number  # The first column mostly has ids.
            for below in rows[top + 1 : bottom + 1]:
                below[left : left + 1] = [value]
    if once:
        notes.append(f"{once} number(s) in merged cells count once, in their first row.")
    if repeated:
        notes.append(f"{repeated} merged number(s) in the first column are in each of their rows.")
    layout = Layout(enumerate(rows, 1), source.hints.header_row)
    if not layout.names:
        raise ToolError("It is empty.")
    table = Grid(layout, source.hints, unsure=True).table()
    return table._replace(notes=(*notes, *table.notes))


def _text(value: object) -> str:
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 1e18
        return str(int(value)) if whole else f"{NATIVE}{value!r}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return value.value if isinstance(value, calamine.CellError) else str(value)


def _uncalculated(path: Path, sheet: str) -> list[tuple[int, int]]:
    """Libraries write formulas with no result or with 0, which calamine gives as it finds it."""
    if not is_zipfile(path):
        return []
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        book = archive.read("xl/workbook.xml")
        entry = next(
            e
            for e in ElementTree.fromstring(book).iter()
            if e.tag.endswith("}sheet") and e.get("name") == sheet
        )
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
    if b"</f>" not in xml:
        return []
    stale = b'fullCalcOnLoad="1"' in book
    result = rb"(?:</c>|<v ?/>|<v></v>" + rb"|<v>0</v>" * stale + rb")"
    cell = rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)'
    return [
        (int(row) - 1, sum((c - 64) * 26**at for at, c in enumerate(reversed(letters))) - 1)
        for letters, row in re.findall(cell + result, xml)
    ]
