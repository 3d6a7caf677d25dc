"""The data suite. Each tool's `work` runs in a worker, where its libraries are imported."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field

from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.tool import Output, SystemText, Tool, ToolContext
from nava.tools.data.reading import Hints, Source
from nava.tools.heavy import (
    apart,
    as_last_seen,
    deliver,
    ending_in,
    library_input,
    suffix,
    unmasked,
)

if TYPE_CHECKING:
    from nava.tools.data.screening import Exported, Plot

DATABASES = (".db", ".sqlite", ".sqlite3")
EXPORTS = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", *DATABASES)


def _not_data(name: str) -> str:
    if name.lower() in ("data", "main", "memory", "temp", "system"):
        raise ValueError("that name is taken")
    return name


Sql = Annotated[SystemText, Field(max_length=100_000), AfterValidator(unmasked)]
Alias = Annotated[str, Field(pattern=r"^[A-Za-z_]\w{0,60}$"), AfterValidator(_not_data)]


class _Reading(Tool):
    suite = "data"
    extra = "data"

    path: SystemText
    hints: Hints | None = None

    def _files(self) -> dict[str, str]:
        return {"data": self.path}

    def effects(self) -> Effects:
        return Effects(reads=tuple(dict.fromkeys(self._files().values())))

    def _sources(self, context: ToolContext) -> list[Source]:
        hints = self.hints or Hints()
        if hints.only_for not in (None, *(paths := self._files().values())):
            raise ToolError(f"hints.only_for has to be one of these: {', '.join(paths)}.")
        return [
            Source(alias, path, library_input(context, path), hints.about(path))
            for alias, path in self._files().items()
        ]


class _Selecting(_Reading):
    sql: Sql
    others: dict[Alias, SystemText] = Field(
        default_factory=dict, max_length=20, description="More files to join: table name to path."
    )

    def _files(self) -> dict[str, str]:
        return {"data": self.path, **self.others}


class DataDescribe(_Reading):
    """List a data file's tables, with their columns, types, sizes and first rows."""

    name = "data_describe"

    def run(self, context: ToolContext) -> Output:
        return Output(apart(context, self.work, self._sources(context)))

    def work(self, sources: list[Source]) -> str:
        from nava.tools.data import answers, session

        return session.using(sources, "", answers.describe)


class DataQuery(_Selecting):
    """Run a SELECT, in DuckDB's SQL, over a CSV, Excel, Parquet, JSON or SQLite file. A file with
    one table is the table `data`; sheets and SQLite tables go by their names (NAME.TABLE, for a
    file in `others`). Titles and totals rows are left out: read the notes below the result.
    """

    name = "data_query"

    limit: int = Field(100, ge=1, le=10_000, description="How many rows to show.")

    def run(self, context: ToolContext) -> Output:
        return Output(apart(context, self.work, self._sources(context)))

    def work(self, sources: list[Source]) -> str:
        from nava.tools.data import answers, session

        return session.using(sources, self.sql, partial(answers.query, self.limit))


class DataProfile(_Selecting):
    """Statistics for each column of a result, with its outliers, copied rows and odd spellings."""

    name = "data_profile"

    sql: Sql = "FROM data"

    def run(self, context: ToolContext) -> Output:
        return Output(apart(context, self.work, self._sources(context)))

    def work(self, sources: list[Source]) -> str:
        from nava.tools.data import answers, session

        return session.using(sources, self.sql, answers.profile)


class DataExport(_Selecting):
    """Save a SELECT's result as .csv, .tsv, .xlsx, .parquet, .json or .jsonl, or add it as a
    table to a .db or .sqlite file.
    """

    name = "data_export"
    switches = ("enable_code_mutation",)

    to: Annotated[SystemText, ending_in(*EXPORTS)]
    table: SystemText = Field("data", description="The name of the new sheet or SQLite table.")
    overwrite: bool = Field(False, description="Replace all of a file that you did not write.")

    def effects(self) -> Effects:
        return Effects(reads=super().effects().reads, writes=(self.to,))

    def run(self, context: ToolContext) -> Output:
        from nava.tools.data.screening import refuse_secrets

        to, adds = context.path(self.to), suffix(self.to) in DATABASES
        if to.exists():
            library_input(context, self.to)
            if not (adds or self.overwrite or as_last_seen(context, self.to)):
                raise ToolError(f"{self.to} exists. To replace all of it, set `overwrite`.")
        data, about, texts = apart(context, self.work, self._sources(context), to)
        refuse_secrets(texts, context)
        return deliver(context, self.to, data, about, unseen_too=adds or self.overwrite)

    def work(self, sources: list[Source], to: Path) -> "Exported":
        from nava.tools.data import exports, session

        export = partial(exports.export, to, suffix(self.to), self.table)
        return session.using(sources, self.sql, export)


class DataChart(_Selecting):
    """Draw a SELECT's result as a .png or .svg. Its first column gives the labels or x, and each
    other one is a series. A histogram takes only columns of numbers.
    """

    name = "data_chart"
    switches = ("enable_code_mutation",)

    to: Annotated[SystemText, ending_in(".png", ".svg")]
    kind: Literal["bar", "line", "scatter", "pie", "histogram"] = "bar"
    title: str = Field("", max_length=200)
    unit: str = Field("", max_length=80, description="The label of the axis of values.")

    def effects(self) -> Effects:
        return Effects(reads=super().effects().reads, writes=(self.to,))

    def run(self, context: ToolContext) -> Output:
        plot = apart(context, self.work, self._sources(context)).masked(context)
        return deliver(context, self.to, *apart(context, self.draw, plot))

    def work(self, sources: list[Source]) -> "Plot":
        from nava.tools.data import charts, session

        return session.using(sources, self.sql, partial(charts.plotted, self.kind))

    def draw(self, plot: "Plot") -> tuple[bytes, str]:
        from nava.tools.data import charts

        return charts.chart(self.kind, self.title, self.unit, suffix(self.to), plot)


class DataUpdate(Tool):
    """Change or create a SQLite file with statements in SQLite's SQL. All take effect, or none."""

    name = "data_update"
    suite = "data"
    extra = "data"
    switches = ("enable_code_mutation",)

    path: SystemText
    sql: Sql

    def effects(self) -> Effects:
        return Effects(reads=(self.path,), writes=(self.path,))

    def run(self, context: ToolContext) -> Output:
        if (path := context.path(self.path)).exists():
            library_input(context, self.path)
        data, count = apart(context, self.work, path)
        return deliver(context, self.path, data, f"{count} row(s) changed.", unseen_too=True)

    def work(self, path: Path) -> tuple[bytes, int]:
        from nava.tools.data import databases

        return databases.changed(path, partial(databases.run_script, self.sql))
