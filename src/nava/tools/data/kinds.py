"""A column's type, from the shapes of all its values. A shape has 9 for each digit."""

import re
from collections.abc import Callable
from typing import NamedTuple

from nava.tools.data.reading import Hints, literal

NATIVE = "\x01"  # Starts a cell that a workbook holds as a number, so its point is not in doubt.
BLANKS = frozenset(
    "n/a na n.a. nan null none nil - -- \u2013 \u2014 ? . .. ... \\n #n/a #div/0! #value! #ref! "
    "#name? #num! #null!".split()
)
MAX_SHAPES = 2000

_UNIT = (
    r"(?:US|R|A|C)?[$€£¥₹₩₽]|(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|CZK|BRL"
    r"|MXN|ZAR|SGD|HKD)(?![9.,])|(?<= )(?:kr|zł|Kč)|%"
)
_SPACES = " \xa0\u202f\u2009'\u2019"
_NUMBER = re.compile(
    rf"[-+\u2212\u2013]?(?P<open>\()?(?P<before>{_UNIT})? ?[-+\u2212\u2013(]?"
    rf"(?P<digits>[9.,](?:[9.,{_SPACES}]*[9.])?)(?P<power>[eE](?:[-+]9)?9{{0,2}}(?<=9))?"
    rf" ?(?P<after>{_UNIT})?[-)]?"
)
_DIGITS = {
    point: re.compile(
        rf"(?:9*|9{{1,3}}(?P<by>[{other}{_SPACES}])(?:99(?P=by))*999(?:(?P=by)999)*)(?:[{point}]9*)?"
    )
    for point, other in (".,", ",.")
}
_ISO = re.compile(r"9999-99-99(?P<time>[ T]99:99(?::99(?:\.9+)?)?(?P<zone>Z| ?[-+]99(?::?99)?)?)?")
_VERSION = re.compile(r"9\.99?\.99?|99\.9\.99?|99?\D99?\D9")
_DATE = re.compile(
    r"(?P<a>9{1,2}|9999|[A-Za-z]{3,9})(?P<one>[-/.]|\.? )(?P<b>9{1,2}|[A-Za-z]{3,9})"
    r"(?P<two>[-/.]|,? )(?P<c>9{1,2}|9999)"
    r"(?:(?P<at>,? |T)99?:99(?P<seconds>:99)?(?P<half> ?[AaPp][Mm])?)?"
)


class Shape(NamedTuple):
    shape: str
    rows: int
    example: str
    zero_first: bool  # As in 007, and not as in 0.7.


class Kind(NamedTuple):
    type: str = "VARCHAR"
    sql: str = "{}"  # From the cell's text.
    note: str = ""
    doubt: str = ""
    pattern: str = ""  # Takes values of the shapes that were seen.
    provisional: bool = False  # More values could change its type, or a count in its note.

    @property
    def is_number(self) -> bool:
        return self.type in ("BIGINT", "DOUBLE")


def census(cell: str) -> str:
    """SQL for the fields of `Shape`, to be grouped by the first."""
    nines, words = cell, _listed(BLANKS | {"true", "false"})
    for digit in "012345678":  # Several times quicker than translate().
        nines = f"replace({nines}, '{digit}', '9')"
    shape = (
        f"CASE WHEN length({cell}) > 40 THEN 'text' "
        f"WHEN strlen({cell}) < 8 AND lower({cell}) IN ({words}) THEN lower({cell}) "
        f"WHEN regexp_matches({cell}, '[0-9]') THEN {nines} "
        "ELSE 'text' END"
    )
    return f"{shape}, count(*), min({cell}), bool_or(regexp_matches({cell}, '^0[0-9]'))"


def _listed(words: frozenset[str]) -> str:
    return ", ".join(map(literal, sorted(words)))


def points(shapes: list[Shape]) -> set[str]:
    """The decimal marks with which all of the values are numbers."""
    found = {".", ","}
    for shape, _, example, _ in shapes:
        if shape in BLANKS or shape.startswith(NATIVE):
            continue
        if not (number := _NUMBER.fullmatch(shape.replace("\xa0", " ").replace("\u202f", " "))):
            return set()
        found = {point for point in found if _DIGITS[point].fullmatch(number["digits"])}
        if "9" not in shape or shape.count("(") != shape.count(")"):
            return set()
        if fraction := re.match(r"\D*0([.,])", example):  # No thousands start with 0.
            found &= {fraction[1]}
    return found


def kind_of(
    shapes: list[Shape], hints: Hints, point: str | None, misfit: Callable[[str], str | None]
) -> Kind:
    """`point` is the file's decimal mark, if known. `misfit` finds a value that SQL makes NULL."""
    values = [each for each in shapes if each.shape not in BLANKS]
    if not values or len(shapes) > MAX_SHAPES:
        return _text(values)._replace(provisional=not values)
    if all(each.shape in ("true", "false") for each in values):
        kind = Kind("BOOLEAN", "CAST({} AS BOOLEAN)")
    elif marks := points(values):
        kind = _number(values, marks, point)
    else:
        kind = _moment(values, hints, misfit) or _text(values, _mixture(values))
    if kind.type != "VARCHAR" and (blanks := [each for each in shapes if each.shape in BLANKS]):
        words = ", ".join(repr(each.example) for each in blanks)
        note = f"{sum(each.rows for each in blanks)} cell(s) with {words} are NULL. {kind.note}"
        cell = f"CASE WHEN lower({{}}) NOT IN ({_listed(BLANKS)}) THEN {kind.sql} END"
        return kind._replace(sql=cell, note=note.strip(), provisional=True)
    forms = (re.escape(each.shape).replace("\\ ", " ").replace("9", "[0-9]") for each in values)
    return kind._replace(pattern=f"(?i){'|'.join(forms)}")


def _text(values: list[Shape], note: str = "", doubt: str = "") -> Kind:
    marked = len(values) >= MAX_SHAPES or any(each.shape.startswith(NATIVE) for each in values)
    sql = "ltrim({}, chr(1))" if marked else "{}"
    return Kind(sql=sql, note=note, doubt=doubt, provisional=bool(note))


def _mixture(values: list[Shape]) -> str:
    """Why a column that is largely numbers or dates is text."""
    odd = [
        each
        for each in values
        if not (points([each]) or _ISO.fullmatch(each.shape) or _DATE.fullmatch(each.shape))
    ]
    count = sum(each.rows for each in odd)
    if 2 * count > sum(each.rows for each in values):
        return ""
    if odd:
        return f"It is text, because {count} cell(s) are no number or date: {odd[0].example!r}."
    one, other = (next((v for v in values if points([v]) == {mark}), None) for mark in ".,")
    both = f": {one.example!r} and {other.example!r}" if one and other else ""
    return f"It is text, because its cells are written in different ways{both}."


def _number(values: list[Shape], marks: set[str], usual: str | None) -> Kind:
    written = [each for each in values if not each.shape.startswith(NATIVE)]
    shapes = "\n".join(each.shape for each in written).replace("\xa0", " ").replace("\u202f", " ")
    addresses = all(re.fullmatch(r"9+(?:\.999){3}", each.shape) for each in values)
    codes = re.search(r"(?m)^9{2,}E9", shapes) or any(v.zero_first for v in written)
    if addresses or codes or re.search(r"(?m)^\+[9 ]{9,}$", shapes):
        return _text(values)  # Codes, and telephone or IP numbers.
    units = sorted(set(re.findall(_UNIT, shapes)))
    if len(units) > 1 or (units == ["%"] and shapes.count("%") < len(written)):
        return _text(values, f"It is text, because not all of its cells are in {units[0]}.")
    if len(marks) == 2 and (marked := [v for v in written if re.search("[.,]", v.shape)]):
        plain = usual is None and "," not in shapes and units in ([], ["%"], ["$"])
        if usual not in (".", ",") and not plain:
            why = f"{marked[0].example!r} may have decimals or thousands. Give hints.decimal."
            return _text(values, doubt=why)
        marks = {usual or "."}
    point = max(marks)
    whole = len(written) == len(values) and not re.search(rf"[{point}%]|9[eE]", shapes)
    if whole and max(each.shape.count("9") for each in values) > 18:
        return _text(values, "It is text, because its numbers have over 18 digits.")
    type_ = "BIGINT" if whole else "DOUBLE"
    if re.fullmatch(rf"(?:[-+]?[9{point}]+(?:[eE][-+]?9+)?\n)*", shapes + "\n" * bool(shapes)):
        text = "{}" if point == "." else "replace({}, ',', '.')"
    else:
        bare = f"regexp_replace({{}}, {literal('|'.join(map(re.escape, units)) or '^')}, '')"
        digits = f"regexp_extract({bare}, '[0-9.,].*[0-9]|[0-9]')"
        text = f"replace(regexp_replace({digits}, '[^-0-9eE{point}]', '', 'g'), ',', '.')"
        sign = "CASE WHEN regexp_matches({}, '^[^0-9]*[-(\u2212\u2013]|-$') THEN '-' ELSE '' END"
        text = f"{sign} || {text}" + " || 'e-2'" * (units == ["%"])
    if len(written) < len(values):
        text = f"CASE WHEN starts_with({{}}, chr(1)) THEN {{}}[2:] ELSE {text} END"
    notes = ["Read with a decimal comma."] * (point == "," and not whole)
    notes += ["Percentages are fractions: 5% is 0.05." if u == "%" else f"In {u}." for u in units]
    return Kind(type_, f"CAST({text} AS {type_})", " ".join(notes))


def _moment(values: list[Shape], hints: Hints, misfit: Callable[[str], str | None]) -> Kind | None:
    isos = [found for each in values if (found := _ISO.fullmatch(each.shape))]
    others = [found for each in values if (found := _DATE.fullmatch(each.shape))]
    others = [found for found in others if not _ISO.fullmatch(found[0])]
    if len(isos) + len(others) < len(values) or any(_VERSION.fullmatch(v.shape) for v in values):
        return None
    if not hints.dates and (short := next((v for v in values if v.shape == "99-99-99"), None)):
        return _text(values, doubt=f"{short.example!r} may have any part first. Give hints.dates.")
    type_ = "DATE"
    if any(found["time"] for found in isos) or any(found["at"] for found in others):
        type_ = "TIMESTAMPTZ" if any(found["zone"] for found in isos) else "TIMESTAMP"

    def reading(day_first: bool) -> str:
        cast = f"TRY_CAST({{}} AS {type_})"
        forms = frozenset(form for found in others for form in _formats(found, day_first))
        if not forms:
            return cast
        by_year = ", ".join(map(literal, sorted(forms, key=lambda form: ("%y" not in form, form))))
        parsed = f"CAST(try_strptime({{}}, [{by_year}]) AS {type_})"
        return f"CASE WHEN {{}} LIKE '____-__-__%' THEN {cast} ELSE {parsed} END"

    orders = [hints.dates == "day_first"] if hints.dates else [True, False]
    readings = {reading(day_first): day_first for day_first in reversed(orders)}
    misfits = {sql: misfit(sql) for sql in readings}
    fitting = [sql for sql in readings if misfits[sql] is None]
    if not fitting:
        odd = " or ".join(map(repr, sorted(set(map(str, misfits.values())))))
        dated = isos or any("9999" in found[0] for found in others)
        return _text(values, f"It is text, because {odd} is no date like the rest." * bool(dated))
    if len(fitting) == 2 and (odd_one := misfit(f"nullif({fitting[0]} = {fitting[1]}, false)")):
        return _text(
            values, doubt=f"{odd_one!r} may have the day or month first. Give hints.dates."
        )
    order = f"Read with the {'day' if readings[fitting[0]] else 'month'} first."
    century = " Years of two digits are from 1969 to 2068." * ("%y" in fitting[0])
    return Kind(type_, fitting[0], (order + century if len(readings) == 2 else century).strip())


def _formats(date: re.Match[str], day_first: bool) -> list[str]:
    a, b, year = date["a"], date["b"], "%Y" if date["c"] == "9999" else "%y"
    if a == "9999":
        orders = [("%Y", "%m", "%d")]
    elif a.isalpha():
        orders = [(month, "%d", year) for month in ("%b", "%B")]
    elif b.isalpha():
        orders = [("%d", month, year) for month in ("%b", "%B")]
    else:  # Nobody writes the month first with points.
        orders = [("%d", "%m", year) if day_first or date["one"] == "." else ("%m", "%d", year)]
    time = ""
    if date["at"]:
        half = date["half"] and date["half"][:-2] + "%p"
        time = f"{date['at']}{'%I' if half else '%H'}:%M{':%S' * bool(date['seconds'])}{half or ''}"
    return [f"{x}{date['one']}{y}{date['two']}{z}{time}" for x, y, z in orders]
