"""Columns that line up. At a terminal the last is fitted to the width. A pipe gets it whole."""

import shutil
import sys
from collections.abc import Container, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from nava.cli.terminal import tell
from nava.wording.text import Line, Tone, safe

GAP = "  "
LEAST_ROOM = 20  # With less than this for the last column, it goes on a line of its own.
INDENT = " " * 4


class Row(NamedTuple):
    cells: Sequence[str]
    tone: Tone = ""


def print_table(rows: Sequence[Row], *, right: Container[int] = (), cut: bool = False) -> None:
    """`right` holds the columns of numbers. With `cut`, the last is cut short and not wrapped."""
    texts = [[" ".join(safe(cell).split()) for cell in row.cells] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    lines: list[Line] = []
    for (*cells, last), (_, tone) in zip(texts, rows, strict=True):
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=False))
        lead = "".join(
            (pad + cell if number in right else cell + pad) + GAP
            for number, (cell, pad) in enumerate(zip(cells, pads, strict=True))
        )
        lines += [Line(line, tone) for line in fitted(lead, last, cut=cut)]
    for tone, alike in groupby(lines, lambda line: line.tone):  # A write a row is slow.
        tell([Line("\n".join(line.text for line in alike), tone)])


def fitted(lead: str, text: str, *, cut: bool = False) -> list[str]:
    """One line of `text` after `lead`, wrapped so that it stays in its column."""
    if not sys.stdout.isatty():
        return [(lead + text).rstrip()]
    width, used = shutil.get_terminal_size().columns, cell_len(lead)
    if used + cell_len(text) <= width:
        return [(lead + text).rstrip()]
    above = []
    if width - used < LEAST_ROOM:
        above, lead, used = [lead.rstrip()] * bool(lead.strip()), INDENT, len(INDENT)
    room = max(width - used, LEAST_ROOM)
    if cut and cell_len(text) > room:
        text = set_cell_size(text, room - 3).rstrip() + "..."
    first, *rest = _wrapped(text, room)
    hanging = "".join(each if each == "│" else " " * cell_len(each) for each in lead)
    return [*above, lead + first, *(hanging + line for line in rest)]


def _wrapped(text: str, room: int) -> list[str]:
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cell_len(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, room)
    return lines or [""]
