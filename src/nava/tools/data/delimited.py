"""CSV and its kin."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from nava.domain.errors import ToolError
from nava.tools.data.grid import Grid
from nava.tools.data.layout import HEAD_ROWS, Layout, Row
from nava.tools.data.reading import Source, Table
from nava.tools.data.scratch import MAX_LINE_BYTES

ONE_COLUMN = "\x1f"

csv.field_size_limit(MAX_LINE_BYTES)


def text_of(source: Source, encoding: str = "") -> TextIO:
    with source.path.open("rb") as file:
        marked = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding = source.hints.encoding or encoding or ("utf-16" if marked else "utf-8-sig")
    try:
        return source.path.open(encoding=encoding, newline="")
    except LookupError:
        raise ToolError(f"There is no encoding {encoding!r}.") from None


def read(source: Source) -> Table:
    with suppress(UnicodeError):
        return _whole(source, text_of(source))
    try:
        table = _whole(source, text_of(source, "cp1252"))
    except UnicodeError as error:
        raise ToolError(f"Its encoding is unknown ({error}). Give hints.encoding.") from None
    note = "It is not UTF-8, and was read as Windows-1252. If letters look wrong: hints.encoding."
    return table._replace(notes=(note, *table.notes))


def _whole(source: Source, file: TextIO) -> Table:
    with file:
        head = list(islice(file, HEAD_ROWS))
        delimiter = source.hints.delimiter or delimiter_of(head)
        layout = Layout(rows_of(chain(head, file), delimiter), source.hints.header_row)
        if not layout.names:
            raise ToolError("It is empty.")
        return Grid(layout, source.hints, unsure=delimiter != ",").table()


def rows_of(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    number, reader = 0, _reader(lines, delimiter)
    try:
        for number, cells in enumerate(reader, 1):
            if number == 1 and cells and "\0" in "".join(cells):
                raise ToolError("It is not text, or is UTF-16 with no mark (hints.encoding).")
            if number > 1 or not re.fullmatch(r"\ufeff?sep=.?", "".join(cells)):
                yield number, cells
    except csv.Error as error:
        raise ToolError(
            f"Row {number + 1} has a quote out of place or a vast cell: {error}."
        ) from None


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    # \x1a is the mark with which DOS programs end a file.
    lines = (line for line in lines if line != "\x1a")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)


def delimiter_of(head: list[str]) -> str:
    """The one that gives most rows the same width. csv.Sniffer is misled by decimal commas."""
    if head and (named := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
        return named[1]
    lines = [line for line in head if line.strip()]
    if len(lines) > 1 and not re.search(r"[,;\t|]", lines[0]):
        figure = r"-?\d+(?:[.,]\d{3})*(?:[.,]\d+)?\s*"
        if all(re.fullmatch(figure, line) for line in lines[1:]):
            return ONE_COLUMN

    def evenness(delimiter: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # The last row may be cut short.
            widths.update(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        split = max((count for width, count in widths.items() if width > 1), default=0)
        return (split if 2 * split >= widths[1] else 0), -widths[1]

    best = max("\t;|,", key=evenness)
    return best if evenness(best)[0] else ONE_COLUMN
