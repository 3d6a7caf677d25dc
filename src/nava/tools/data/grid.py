"""From rows of text, as a CSV file or a sheet has them, to a typed table."""

import csv
from collections.abc import Iterable
from functools import partial

from duckdb import DuckDBPyConnection

from nava.tools.data import totals
from nava.tools.data.kinds import BLANKS, MAX_SHAPES, Kind, Shape, census, kind_of, points
from nava.tools.data.layout import Layout
from nava.tools.data.reading import Hints, Table, literal, quoted
from nava.tools.data.scratch import MAX_LINE_BYTES, as_parquet, connect, new_file


def load_text(db: DuckDBPyConnection, rows: Iterable[Iterable[object]], names: list[str]) -> None:
    """Into the table `raw`. A CSV file is by far the quickest way from Python into DuckDB."""
    file = new_file("csv")
    try:
        with file.open("w", encoding="utf-8", errors="replace", newline="") as out:
            csv.writer(out, quoting=csv.QUOTE_MINIMAL).writerows(rows)
        columns = ", ".join(f"{name}: '{'BIGINT' if name == 'n' else 'VARCHAR'}'" for name in names)
        db.execute(
            f"CREATE TABLE raw AS FROM read_csv({literal(file)}, columns = {{{columns}}}, "
            f"auto_detect = false, header = false, quote = '\"', escape = '\"', delim = ',', "
            f"new_line = '\\r\\n', max_line_size = {MAX_LINE_BYTES})"
        )
    finally:
        file.unlink()


class Grid:
    """`unsure` says that 1.234 may be over a thousand, as in a file with semicolons."""

    def __init__(self, layout: Layout, hints: Hints, *, unsure: bool = False) -> None:
        self._layout, self._hints, self._unsure = layout, hints, unsure
        self._db = connect()
        self._cells = [f"c{at}" for at in range(len(layout.names))]
        load_text(self._db, ((n, *cells) for n, cells in layout.body()), ["n", *self._cells])
        self.notes = list(layout.notes)
        maybe = {} if hints.totals == "keep" else layout.maybe_totals
        self._set_aside(maybe)
        self.kinds = self._kinds()
        if maybe:
            found, notes = totals.among(totals.within(self._db, maybe), maybe, self.kinds, hints)
            self.notes += notes
            if len(found) < len(maybe):
                self._set_aside(found)
                self.kinds = self._kinds()

    def table(self) -> Table:
        names, unnamed = self._layout.names, self._layout.unnamed
        (counts,) = self._db.execute("SELECT count(COLUMNS(* EXCLUDE n)) FROM body").fetchall()
        if strays := [quoted(names[at]) for at in unnamed if counts[at]]:
            self.notes.append(f"The header has no name for {', '.join(strays)}.")
        columns = ", ".join(
            f"{kind.sql.replace('{}', f'c{at}')} AS {quoted(names[at])}"
            for at, kind in enumerate(self.kinds)
            if counts[at] or at not in unnamed
        )
        return self.described(as_parquet(self._db, f"SELECT {columns} FROM body"))

    def described(self, table: Table) -> Table:
        self._db.close()
        named = list(zip(self._layout.names, self.kinds, strict=True))
        notes = [f"{quoted(name)}: {kind.note}" for name, kind in named if kind.note]
        doubts = tuple((name, kind.doubt) for name, kind in named if kind.doubt)
        return table._replace(notes=(*self.notes, *notes), doubts=doubts)

    def _set_aside(self, rows: Iterable[int]) -> None:
        self._db.execute(f"CREATE OR REPLACE VIEW body AS FROM raw WHERE NOT {totals.one_of(rows)}")

    def _kinds(self) -> list[Kind]:
        shapes = [self._shapes(cell) for cell in self._cells]
        sure = {max(marks) for column in shapes if len(marks := points(column)) == 1}
        usual = max(sure) if len(sure) == 1 else "?" if sure or self._unsure else None
        as_text = {name.lower() for name in self._hints.text_columns}
        return [
            Kind(sql="ltrim({}, chr(1))")
            if name.lower() in as_text
            else kind_of(
                each, self._hints, self._hints.decimal or usual, partial(self._misfit, cell)
            )
            for name, cell, each in zip(self._layout.names, self._cells, shapes, strict=True)
        ]

    def _shapes(self, cell: str) -> list[Shape]:
        found = self._db.execute(
            f"SELECT {census(cell)} FROM body WHERE {cell} IS NOT NULL "
            f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MAX_SHAPES + 1}"
        )
        return [Shape(*row) for row in found.fetchall()]

    def _misfit(self, cell: str, sql: str) -> str | None:
        blanks = ", ".join(map(literal, BLANKS))
        found = self._db.execute(
            f"SELECT min(v) FROM (SELECT DISTINCT {cell} AS v FROM body) "
            f"WHERE lower(v) NOT IN ({blanks}) AND ({sql.replace('{}', 'v')}) IS NULL"
        )
        return found.fetchall()[0][0]  # type: ignore[no-any-return]
