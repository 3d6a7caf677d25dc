"""Finding the table in rows as people lay them out: titles, gaps, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from nava.domain.errors import ToolError
from nava.domain.words import shortened
from nava.tools.data.kinds import BLANKS, NATIVE
from nava.tools.data.reading import distinct

Row = tuple[int, list[str]]  # With its number in the file.

UNCALCULATED = "#UNCALCULATED"
HEAD_ROWS = 200
MAX_COLUMNS = 2000
MAX_FOOTNOTES = 20
MAX_TOTALS = 20_000

TOTAL = (
    r"(?:(?:grand|sub|sous)[ -]?)?total(?:s|e|es|t)?|totaal|totaux|sum|summa|suma|somme|soma|razem"
    r"|(?:zwischen|gesamt|end)?summe|(?:ins)?gesamt|gesamtergebnis|итого|всего|合计|合計|总计|小计|小計"
)
AVERAGE = "average|avg|mean|durchschnitt|mittelwert|moyenne|promedio"
_SAYS_TOTAL = re.compile(rf"\b(?:{TOTAL}|{AVERAGE})\b")
# Each of those words holds one of these, which are many times quicker to look for.
_STEMS = re.compile("tota|sum|som|razem|gesamt|aver|avg|mean|durch|mittel|moye|prome|ито|все|计|計")
# Labels that mean a total only in a row that adds up the others, and those that do in any column.
OVERALL = frozenset("all alle overall combined ensemble".split())
ANYWHERE = frozenset(["Total", "TOTAL", "Subtotal", "Grand Total", "Summe", "Gesamt"])
_FIGURE = re.compile(
    rf"[^\w]{{0,4}}\d[\d\W]*(?:[eE][-+]?\d+|T[\d\W]+Z?| [A-Z]{{3}})?|{UNCALCULATED}"
)
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d){0,2}")
_FOOTNOTE = re.compile(
    r"(?i)[*#©†`]|\(?\d+ rows|(?:sources?|notes?|quelle|stand)\s*:|(?:generated|exported|end of)\b"
)


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def shown(cells: list[str]) -> str:
    return repr(shortened(" | ".join(filter(None, cells)).replace(NATIVE, ""), 80))


class Layout:
    """Every row that holds anything is given by `body`, or is named in `notes`."""

    def __init__(self, rows: Iterable[Row], header_row: int | None) -> None:
        self.notes: list[str] = []
        self.maybe_totals: dict[int, list[str]] = {}
        self.last_gap = 0  # The number of the latest empty row.
        self._rows = self._filled(rows)
        head = list(islice(self._rows, HEAD_ROWS))
        if header_row:
            above = [row for row in head if row[0] < header_row]
            self._rows = (row for row in self._rows if row[0] >= header_row)
            head = head[len(above) :] or list(islice(self._rows, HEAD_ROWS))
            if not head or head[0][0] != header_row:
                raise ToolError(f"Row {header_row} is empty, so it is not the header.")
            head, start, count = above + head, len(above), 1
        else:
            start, count = _header(head) if head and header_row is None else (0, 0)
        headers, self._head = head[start : start + count], head[start + count :]
        used = [cells for _, cells in head[start:]]
        self._margin = min(map(_first, used), default=0)
        self._header = headers[-1][1] if headers else []
        self.header_end = headers[-1][0] if headers else 0
        self._width = max(map(len, [cells for _, cells in headers] or used), default=0)
        if self._width > MAX_COLUMNS:
            raise ToolError(f"It has {self._width:,} columns; the limit is {MAX_COLUMNS:,}.")
        labels = _names(headers, self._width)[self._margin :]
        self.names = distinct(labels)
        self.unnamed = [at for at, label in enumerate(labels) if headers and not label]
        first = [cells for _, cells in self._head[:2]]
        self.has_units = bool(headers) and len(first) == 2 and _are_units(*first)
        if self.has_units:
            self.notes.append(f"Left out a row of units: {shown(self._head.pop(0)[1])}.")
        if start:
            titles = ", ".join(shown(cells) for _, cells in head[: min(start, 5)])
            self.notes.append(f"Left out {start} row(s) above the table: {titles}.")
        if head and not headers and header_row is None:
            self.notes.append("No row looks like a header. If one is, give hints.header_row.")

    def _filled(self, rows: Iterable[Row]) -> Iterator[Row]:
        for number, cells in rows:
            if any(cells := list(map(str.strip, cells))):
                yield number, cells
            else:
                self.last_gap = number

    def body(self) -> Iterator[Row]:
        width, margin, header = self._width, self._margin, self._header
        repeats, short, last = 0, [], (self.header_end, [""])
        longer, count = [], 0  # Rows with empty cells past the header's, and all rows.
        held: list[Row] = []  # Lines of text, which are footnotes if nothing comes after them.
        for row in chain(self._head, self._rows):
            (number, cells), count = row, count + 1
            if len(cells) != width or margin:
                if any(cells[width:]) or any(cells[:margin]):
                    raise ToolError(
                        f"Row {number} has cells beyond the header's {width - margin}: "
                        f"{shown(cells)}. A value may hold the delimiter with no quotes around it, "
                        "or hints.header_row or hints.delimiter may be needed."
                    )
                if len(cells) < width and sum(map(bool, cells)) > 1:
                    short.append(number)
                if len(cells) > width and cells[width - 1]:
                    longer.append(number)
                row = number, (cells + [""] * width)[margin:width]
            if cells == header and len(self.names) > 1:
                repeats += 1
                continue
            cells = row[1]
            if (held or not cells[-1]) and self._is_remark(row, last, held):
                held.append(row)
                continue
            if held:
                yield from held
                held = []
            label = " ".join(cells[:3] if cells[0] else cells).lower()
            says_total = _STEMS.search(label) and _SAYS_TOTAL.search(label)
            may_be = says_total or cells[0].lower() in OVERALL or ANYWHERE.intersection(cells)
            if may_be and len(self.maybe_totals) < MAX_TOTALS:
                self.maybe_totals[number] = cells
            yield (last := row)
        if not last[1][0] and any(last[1]) and all(map(is_figure, filter(None, last[1]))):
            self.maybe_totals[last[0]] = last[1]  # Sums with no label.
        if held:
            remarks = ", ".join(shown(cells) for _, cells in held[:5])
            self.notes.append(f"Left out {len(held)} row(s) below the table: {remarks}.")
        if len(self.maybe_totals) >= MAX_TOTALS:
            self.notes.append(f"Over {MAX_TOTALS:,} rows may be totals. Later ones are all kept.")
        if repeats:
            self.notes.append(f"Left out {repeats} repeat(s) of the header.")
        if 0 < len(longer) <= count / 2:
            self.notes.append(
                f"{len(longer)} row(s) have a delimiter too many, first row {longer[0]}. If a "
                "value holds it with no quotes around it, later cells are in the wrong columns."
            )
        if short:
            self.notes.append(
                f"{len(short)} row(s) end early, first row {short[0]}. Their last cells are NULL."
            )

    def _is_remark(self, row: Row, last: Row, held: list[Row]) -> bool:
        number, (first, *rest) = row
        if not rest or any(rest) or is_figure(first) or len(held) >= MAX_FOOTNOTES:
            return False
        apart = number > last[0] + 1 and (first.count(" ") > 2 or ": " in first)
        return bool(held or apart or last[0] in self.maybe_totals or _FOOTNOTE.match(first))


def _are_units(cells: list[str], below: list[str]) -> bool:
    pairs = zip_longest(cells, below, fillvalue="")
    units = [(cell, under) for cell, under in pairs if cell not in ("", "-")]  # A count has none.
    return (
        len(cells) > 1
        and bool(units)
        and not ("-" in cells and set(cells[1:]) <= {"", "-"})  # That is a label with no figures.
        and all(
            len(cell) <= 12 and is_figure(under) and not (is_figure(cell) or cell.lower() in BLANKS)
            for cell, under in units
        )
    )


def _first(cells: list[str]) -> int:
    return next(at for at, cell in enumerate(cells) if cell)


def _header(head: list[Row]) -> tuple[int, int]:
    """Where it starts among these rows, and how many it takes."""
    rows = [cells for _, cells in head]
    filled = [sum(map(bool, cells)) for cells in rows]
    wordy = [not any(map(is_figure, cells)) for cells in rows]
    counts = Counter(count for count in filled if count > 1)
    usual = max(counts, key=lambda count: (counts[count], count), default=1)
    at = next(at for at, count in enumerate(filled) if count >= usual)

    # A block such as "Account: 12", which is as wide as the table, has a gap or colons.
    for later in range(at + 1, min(at + 12, len(rows) - 1)):
        gap = head[later][0] > head[later - 1][0] + 1
        labels = all(cells[_first(cells)].endswith(":") for cells in rows[at:later])
        is_header = wordy[later] and not wordy[later + 1] and filled[later] >= usual
        apart = gap and (later == at + 1 or not wordy[at] or filled[later] > max(filled[at:later]))
        if is_header and (labels or apart) and rows[later] != rows[at]:
            at = later
            break

    def may_head(row: int) -> bool:
        figures = list(filter(is_figure, rows[row]))
        below = rows[row + 1] if row + 1 < len(rows) else []
        return wordy[row] or (
            all(map(_PERIOD.fullmatch, figures))
            and len(set(figures)) == len(figures)
            and not any(
                _PERIOD.fullmatch(a) and _PERIOD.fullmatch(b)
                for a, b in zip(rows[row], below, strict=False)
            )
        )

    if not may_head(at):  # The header has gaps, or the first rows of data have.
        wide = [row for row in range(at) if may_head(row) and filled[row] >= max(2, usual / 2)]
        if wide:
            at = max(wide, key=lambda row: (filled[row], row))
        elif at and usual == 2 and wordy[at - 1] and not rows[at - 1][0]:
            at -= 1
        elif _unlike(rows[at], rows[at + 1 :]):
            return at, 1
        else:
            return next(row for row in range(at + 1) if filled[row] > 1 or row == at), 0
    elif at and all(wordy) and filled[at - 1] == usual - 1 > 1 and not rows[at - 1][0]:
        at -= 1  # The first column has no name.
    named = [cell for cell in rows[at][_first(rows[at]) :] if cell]
    repeats = len(set(named)) < len(named)
    grouped = at and filled[at - 1] > 1 and head[at - 1][0] + 1 == head[at][0]
    if grouped and (
        repeats or any(a and not b for a, b in zip(*rows[at - 1 : at + 1], strict=False))
    ):
        return at - 1, 2
    return at, 1


def _unlike(row: list[str], below: list[list[str]]) -> bool:
    """Whether it has a word over a column of figures."""
    columns = zip(row, zip_longest(*below, fillvalue=""), strict=False)
    return any(
        len(cell) > 1 and not is_figure(cell) and cell.lower() not in BLANKS
        for cell, column in columns
        if any(column) and all(map(is_figure, filter(None, column)))
    )


def _names(headers: list[Row], width: int) -> list[str]:
    rows = [(cells + [""] * width)[:width] for _, cells in headers] or [[""] * width]
    if len(rows) == 2:  # A group's name stands over its first column.
        for at in range(1, width):
            rows[0][at] = rows[0][at] or (rows[0][at - 1] if rows[1][at] else "")
    return [" ".join(dict.fromkeys(parts)).replace(NATIVE, "") for parts in zip(*rows, strict=True)]
