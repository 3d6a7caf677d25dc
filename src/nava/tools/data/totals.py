"""Which of the rows that look like totals are."""

import re
from collections.abc import Callable, Iterable
from math import isclose

from duckdb import DuckDBPyConnection

from nava.domain.errors import ToolError
from nava.tools.data.kinds import BLANKS, Kind
from nava.tools.data.layout import AVERAGE, OVERALL, TOTAL, is_figure, shown
from nava.tools.data.reading import Hints, literal, quoted

NO_SUM = "does not show the sum of the other rows"

Figures = list[tuple[int, float | None, float, int, float, int]]
Running = Callable[[int, Kind], Figures]
"""For a column, each row in question: its number, its figure, and the sum and count of the other
figures, first of those above it and then of all."""


def one_of(rows: Iterable[int]) -> str:
    # A list of constants, unlike a join, keeps the rows in order.
    return f"n IN ({', '.join(map(str, [0, *rows]))})"


def within(db: DuckDBPyConnection, aside: Iterable[int]) -> Running:
    """For rows of the table `raw` of grid.py."""
    return lambda column, kind: db.execute(
        "SELECT n, v, coalesce(sum(v) FILTER (NOT aside) OVER so_far, 0), "
        "count(v) FILTER (NOT aside) OVER so_far, "
        "coalesce(sum(v) FILTER (NOT aside) OVER (), 0), count(v) FILTER (NOT aside) OVER () "
        f"FROM (SELECT n, {_figure(kind, f'c{column}')} AS v, {one_of(aside)} AS aside FROM raw) "
        "WINDOW so_far AS (ORDER BY n) QUALIFY aside ORDER BY n"
    ).fetchall()


def after(
    db: DuckDBPyConnection, table: str, names: list[str], rows: dict[int, list[str]]
) -> Running:
    """For rows that come after all of a typed table."""

    def running(column: int, kind: Kind) -> Figures:
        if not rows:
            return []
        cells = ", ".join(f"({n}, nullif({literal(row[column])}, ''))" for n, row in rows.items())
        return db.execute(
            f"SELECT n, {_figure(kind, 'cell')}, total, counted, total, counted "
            f"FROM (VALUES {cells}) AS foot(n, cell), (SELECT coalesce(sum(v), 0) AS total, "
            f"count(v) AS counted FROM (SELECT {quoted(names[column])}::DOUBLE AS v {table})) "
            "ORDER BY n"
        ).fetchall()

    return running


def _figure(kind: Kind, cell: str) -> str:
    """A sum of whole numbers may be written with decimals."""
    return f"TRY({kind.sql.replace('{}', cell).replace('AS BIGINT', 'AS DOUBLE')})"


def among(
    running: Running, maybe: dict[int, list[str]], kinds: list[Kind], hints: Hints
) -> tuple[list[int], list[str]]:
    """Those that add up other rows, or say so and hold only figures. With notes on them."""
    (adding, surely, means), totals, kept = _adding_up(running, kinds), [], []
    notes = []
    texts = [at for at, kind in enumerate(kinds) if not kind.is_number]
    for number, cells in maybe.items():
        words = [c for c in cells if c and not is_figure(c) and c.lower() not in BLANKS]
        says_so = any(re.fullmatch(rf"(?i)\W*(?:{TOTAL})\W*", word) for word in words)
        lone, has_gaps = len(words) == 1, any(not cells[at] for at in texts)
        bare = lone and has_gaps and not any(is_figure(cells[at]) for at in texts)
        if words and not re.search(rf"(?i)\b(?:{TOTAL})\b", " ".join(words)):
            is_mean = lone and number in means and re.fullmatch(rf"(?i)(?:{AVERAGE})\W*", words[0])
            is_sum = lone and number in surely and words[0].lower() in OVERALL
            totals += [number] * bool(is_mean or is_sum)
        elif not words:
            totals += [number] * (number in surely and not any(cells[at] for at in texts))
        elif number in adding and (says_so or (lone and (has_gaps or surely))):
            totals.append(number)
        elif (says_so or lone) and (hints.totals == "drop" or (says_so and bare)):
            totals.append(number)
            notes.append(f"Row {number} {NO_SUM}.")
        elif says_so and lone and len(texts) < len(cells):
            raise ToolError(
                f"Row {number}, {shown(cells)}, looks like a total, but is not the sum of the "
                "other rows. Give hints.totals."
            )
        elif says_so or lone:
            kept.append(number)
    for numbers, done in ((totals, "Left out"), (kept, "Kept")):
        if numbers:
            what = "of totals" if numbers is totals else "that may be totals"
            rows = ", ".join(f"row {number} {shown(maybe[number])}" for number in numbers[-3:])
            notes.append(f"{done} {len(numbers)} row(s) {what} (hints.totals): {rows}.")
    return totals, notes


def _adding_up(running: Running, kinds: list[Kind]) -> tuple[set[int], set[int], set[int]]:
    """The rows set aside that hold any run's sum; that of several just above; their mean."""
    found, surely, means = set[int](), set[int](), set[int]()
    by_chance, differing = set[int](), set[int]()
    for column, kind in enumerate(kinds):
        if not kind.is_number:
            continue
        rows = running(column, kind)
        for at, (number, stated, above, count, whole, counted) in enumerate(rows):
            starts = [(0, 0), *(row[2:4] for row in rows[max(at - 100, 0) : at])]
            runs = [(above - before, count - passed) for before, passed in starts]
            if stated and above == whole and count > 1 and abs(stated - above / count) < 0.051:
                means.add(number)
            until, reached = rows[at + 1][2:4] if at + 1 < len(rows) else (whole, counted)
            runs_above = _lengths(stated or 0, runs)
            if not stated:  # Accounts that balance add up to 0, but so does an unused column.
                by_chance.update([number] * (stated == 0 and max(runs_above, default=0) > 1))
                continue
            others = _lengths(stated, [(whole, counted), (until - above, reached - count)])
            longest = max([0, *runs_above, *others])
            surely.update([number] * (max(runs_above, default=0) > 1))
            # One row's year is the next one's too, and two quantities often add up to a third.
            small = 0 < count < counted and stated % 1 == 0 and abs(stated) < 100
            (differing if not longest else by_chance if longest < 2 or small else found).add(number)
    found |= (by_chance - differing) | (surely if len(surely) > 1 else set())
    return found, surely & found, means


def _lengths(stated: float, runs: list[tuple[float, int]]) -> list[int]:
    slack = 0.0051 if round(stated, 2) == stated else 0.00051  # It may have been rounded.
    return [length for total, length in runs if isclose(stated, total, abs_tol=slack)]
