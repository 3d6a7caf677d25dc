"""Results, schemas and profiles, as text for the model."""

from collections.abc import Iterable, Sequence
from math import isfinite

from duckdb import DuckDBPyRelation

from nava.domain.words import shortened
from nava.tools.data.reading import quoted
from nava.tools.data.session import Session

MAX_CELL_CHARS = 2000
MAX_CHARS = 1_000_000
MAX_PROFILED = 200
NUMBERS = ("INT", "DOUBLE", "FLOAT", "DECIMAL")


def is_number(type_: object) -> bool:
    name = str(type_).partition("(")[0]
    return name.endswith((*NUMBERS, "INTEGER")) and not str(type_).endswith("]")


def cell(value: object) -> str:
    if isinstance(value, float) and isfinite(value):
        # A long sum ends in noise: 0.1 added a thousand times is 99.9999999999986.
        short = round(value, max(2, 9 - len(str(int(abs(value))))))
        text = f"{short if abs(short - value) <= abs(value) * 1e-12 else value:.15g}"
    elif isinstance(value, bool):
        text = str(value).lower()
    else:
        text = "NULL" if value is None else str(value)
    if (start := shortened(text, MAX_CELL_CHARS)) != text:
        text = f"{start}[{len(text) - len(start)} more characters]"
    return text.replace("|", "\\|").replace("\r\n", "\n").replace("\n", "\\n")


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(map(_line, [header, ["---"] * len(header), *rows]))


def _line(row: Sequence[object]) -> str:
    return f"| {' | '.join(map(cell, row))} |"


def query(limit: int, session: Session) -> str:
    result = session.result()
    lines, size = [markdown(result.columns, [])], 0
    for row in result.limit(limit + 1).iter_rows(64):
        if len(lines) > limit or size > MAX_CHARS:
            more = "There are more: aggregate, raise `limit`, or use data_export."
            return (
                "\n".join([*lines, f"[The first {len(lines) - 1} rows. {more}]"]) + session.notes()
            )
        lines.append(_line(row))
        size += len(lines[-1])
    return "\n".join([*lines, f"[{len(lines) - 1} row(s)]"]) + session.notes()


def describe(session: Session) -> str:
    parts = []
    for name in session.tables:
        table = session.db.sql(f"FROM {name}")
        # Counting every column has a table that is on trial checked throughout.
        count = table.aggregate("count(*), count(COLUMNS(*))").fetchall()[0][0]
        types = zip(table.columns, table.types, strict=True)
        columns = ", ".join(f"{quoted(column)} {type_}" for column, type_ in types)
        sample = markdown(table.columns, table.limit(3).fetchall())
        parts.append(f"Table {name}, {count} row(s): {columns}\n{sample}{session.notes(name)}")
    return "\n\n".join([*parts, *session.unread])


def profile(session: Session) -> str:
    table = session.stored()
    count, rows = table.shape[0], []
    findings = []
    if copies := count - table.distinct().shape[0]:
        findings.append(f"{copies} row(s) are copies of others.")
    for name, type_ in list(zip(table.columns, table.types, strict=True))[:MAX_PROFILED]:
        column = table.select(f"{quoted(name)} AS v")
        figures = (
            "sum(v), avg(v), median(v::DOUBLE), stddev(v)" if is_number(type_) else "'', '', '', ''"
        )
        (found,) = column.aggregate(
            f"count(*) - count(v), count(DISTINCT v), min(v), max(v), {figures}"
        ).fetchall()
        rows.append(
            [name, type_, *(_brief(each) if isinstance(each, str) else each for each in found)]
        )
        findings += [
            f"{quoted(name)}: {each}" for each in _anomalies(column, type_, count, found[1])
        ]
    header = [
        "column",
        "type",
        "nulls",
        "distinct",
        "min",
        "max",
        "sum",
        "mean",
        "median",
        "stddev",
    ]
    more = f" Only the first {MAX_PROFILED} columns are shown." * (
        len(table.columns) > MAX_PROFILED
    )
    said = "".join(f"\n- {each}" for each in findings) or " none."
    return f"{count} row(s).{more}\n{markdown(header, rows)}\n\nFindings:{said}{session.notes()}"


def _brief(text: str) -> str:
    start = shortened(text, 40)
    return start + "…" * (start != text)


def _anomalies(column: DuckDBPyRelation, type_: object, rows: int, kinds: int) -> Iterable[str]:
    if kinds < 2:
        if rows > 1:
            yield "It has one value throughout." if kinds else "It is empty."
    elif is_number(type_) or str(type_).startswith(("DATE", "TIMESTAMP")):
        value = "v::DOUBLE" if is_number(type_) else "epoch(v)"
        finite = column.filter(f"isfinite({value})")
        low, high = finite.aggregate(f"quantile_cont({value}, [0.25, 0.75])").fetchall()[0][0] or (
            0,
            0,
        )
        if spread := 3 * (high - low):  # Tukey's outer fences.
            far = finite.filter(f"{value} NOT BETWEEN {low - spread} AND {high + spread}")
            ((count, worst),) = far.aggregate(
                f"count(*), max_by(v, abs({value} - {low}), 5)"
            ).fetchall()
            if count:
                yield f"{count} value(s) are far from the rest: {', '.join(map(cell, worst))}."
    elif str(type_) == "VARCHAR":
        counts = column.filter("v NOTNULL").aggregate("v, count(*) AS n", "v")
        if kinds <= rows / 2:
            top = counts.order("n DESC, v").limit(5).fetchall()
            yield f"Commonest: {', '.join(f'{_brief(value)!r} ({n})' for value, n in top)}."
        folded = counts.select("v, lower(strip_accents(trim(v))) AS k")
        alike = folded.aggregate("list(v ORDER BY v)[:4] AS l, k", "k").filter("len(l) > 1")
        for spellings, _ in alike.order("k").limit(3).fetchall():
            yield f"Spelled in several ways: {', '.join(repr(_brief(each)) for each in spellings)}."
