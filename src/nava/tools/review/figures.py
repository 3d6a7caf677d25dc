"""Numbers as people write them, and whether a source has one."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

_SCALES = {
    word: 10**power
    for power, words in (
        (3, "k thousand"),
        (6, "m mn million"),
        (9, "b bn billion"),
        (12, "tn trillion"),
    )
    for word in words.split()
}
FIGURE = re.compile(
    r"""(?x)
    (?=[-\u2212$\u20ac\u00a3\u00a5.\d])
    (?P<minus>(?<![\w%)-])[-\u2212])?
    (?P<money>[$\u20ac\u00a3\u00a5])?
    (?<![A-Za-z_\d])(?<!\d[.,])
    (?P<digits>
        \d{1,3}(?:[\u00a0\u2009\u202f']\d{3}){1,6}(?:[.,]\d{1,20})?(?!\d)
      | \d{1,30}(?:[.,]\d{1,30}){0,50}
      | (?<![^\s(])\.\d{1,20}
    )
    (?:
        (?P<percent>\s?(?:%|(?i:per\ ?cent)\b))
      | \s?(?P<scale>(?i:thousand|million|billion|trillion|bn|mn|tn))\b
      | (?P<letter>[kKMB]|(?(money)[mb]|(?!)))\b
    )?
    """
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")  # The Indian way too.
_DECIMAL_COMMA = re.compile(r"\d+,\d+|[1-9]\d{0,2}(?:\.\d{3})+,\d+|[1-9]\d{0,2}(?:\.\d{3}){2,}")
_PLAIN = re.compile(r"\d+|\d*\.\d+")


class Figure(NamedTuple):
    percent: bool
    value: Decimal
    unit: Decimal  # Of its last digit.


def figure_of(found: re.Match[str]) -> Figure | None:
    """None for what is no one number, such as 3.11.7."""
    digits = re.sub(r"[^\d.,]", "", found["digits"])
    if _GROUPED.fullmatch(digits):
        digits = digits.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    if not _PLAIN.fullmatch(digits):
        return None
    scale = _SCALES.get((found["scale"] or found["letter"] or "").lower(), 1)
    unit = Decimal(scale).scaleb(-len(digits.partition(".")[2]))
    value = Decimal(digits) * scale * (-1 if found["minus"] else 1)
    return Figure(bool(found["percent"]), value, unit)


class Figures:
    """Those of one source."""

    def __init__(self, text: str, *, commas_divide: bool = False) -> None:
        if commas_divide:
            text = re.sub(r'("[^"\n]*")|,', lambda found: found[1] or " | ", text)
        self._digits: set[str] = set()  # With no unit, which a report may give elsewhere.
        self._written: dict[tuple[bool, Decimal], str] = {}
        for found, in_percent_table in _found_in(text):
            self._digits.add(found["digits"])
            if (figure := figure_of(found)) is None:
                continue
            # "Fell by 3%" may stand for -3%, but "-3%" never for a rise.
            for value in (figure.value, abs(figure.value)):
                for percent in (figure.percent, figure.percent or in_percent_table):
                    self._written.setdefault((percent, value), found[0])
        self._sorted = sorted(self._written)

    def has(self, claim: re.Match[str]) -> bool:
        figure = figure_of(claim)
        if figure is None:
            return claim["digits"] in self._digits
        return figure[:2] in self._written or claim[0] in self._digits

    def rounded_to(self, claim: re.Match[str]) -> str:
        """One that rounds to it. Too many would to a figure of one digit."""
        if (figure := figure_of(claim)) is None or abs(figure.value) < 10 * figure.unit:
            return ""
        percent, value, unit = figure
        at = bisect_left(self._sorted, (percent, value))
        for near in self._sorted[max(at - 1, 0) : at + 1]:
            if (near[0], (near[1] / unit).to_integral(ROUND_HALF_UP) * unit) == (percent, value):
                return self._written[near]
        return ""


def _found_in(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each spelling once. A table's cells have their unit in its first row."""
    seen: set[tuple[str, bool]] = set()
    columns: list[bool] | None = None
    for line in text.split("\n"):
        cells = line.split("|")
        if len(cells) == 1:
            columns = None
        elif columns is None or len(columns) != len(cells):
            columns = [bool(re.search(r"(?i)^\D*(%|per ?cent|pct)", cell)) for cell in cells]
        for cell, percent in zip(cells, columns or [False], strict=True):
            for found in FIGURE.finditer(cell):
                if (found[0], percent) not in seen:
                    seen.add((found[0], percent))
                    yield found, percent
