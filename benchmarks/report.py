"""Medians, and NAVA's standing against each target, as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

Sample = dict[str, float]
Column = tuple[str, int, str]  # A heading, and the N and figure that it shows.


@dataclass
class Results:
    samples: dict[tuple[str, int], list[Sample]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[str, str] = field(default_factory=dict)

    def values(self, name: str, steps: int, figure: str) -> list[float]:
        """Nothing for a contender that failed any run."""
        samples = [] if name in self.failures else self.samples[name, steps]
        return [sample[figure] for sample in samples if figure in sample]


@dataclass(frozen=True)
class Target:
    """A bound on one of NAVA's figures, against the best of its rivals if it has any."""

    title: str
    steps: int
    figure: str
    rivals: tuple[str, ...]
    bound: float
    is_speedup: bool = True
    rivals_figure: str | None = None
    ours: str = "nava"

    def judge(self, results: Results) -> tuple[str, str]:
        figures = dict.fromkeys(self.rivals, self.rivals_figure or self.figure)
        figures[self.ours] = self.figure
        values = {name: results.values(name, self.steps, figures[name]) for name in figures}
        if missing := [name for name in values if not values[name]]:
            return f"no figure for {', '.join(missing)}", "not measured"
        ours = median(values[self.ours])
        if self.rivals:
            theirs, rival = min((median(values[name]), name) for name in self.rivals)
            found = theirs / ours if self.is_speedup else ours / theirs
            shown = f"{found:.2f}x {rival} ({cell([ours])} and {cell([theirs])})"
        else:
            found, shown = ours, f"{ours:.1f}"
        met = found >= self.bound if self.is_speedup else found < self.bound
        return shown, "met" if met else "missed"


def render(results: Results, names: list[str], columns: list[Column], targets: list[Target]) -> str:
    def row(name: str) -> list[str]:
        if name in results.failures:
            return [name, *["failed"] * len(columns)]
        return [name, *(cell(results.values(name, steps, figure)) for _, steps, figure in columns)]

    medians = table(["Contender", *(heading for heading, _, _ in columns)], map(row, names))
    verdicts = table(
        ["Target", "NAVA", "Result"],
        ([target.title, *target.judge(results)] for target in targets),
    )
    return "\n\n".join([medians, verdicts, *failures(results)])


def failures(results: Results) -> list[str]:
    return [f"{name} failed:\n\n```\n{why}\n```" for name, why in results.failures.items()]


def cell(values: list[float]) -> str:
    if not values:
        return "-"
    rounded = (float(f"{pick(values):.3g}") for pick in (median, min, max))
    middle, low, high = (f"{value:g}" for value in rounded)  # 1230, and not 1.23e+03.
    return middle if low == high else f"{middle} ({low}-{high})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
