"""Medians, and NAVA's standing against each target, as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

from trial import Sample

DURABLE = ("openai-agents", "langgraph")
UNITS = {
    "step_ms": "ms a step",
    "process_s": "Process, s",
    "peak_mb": "Peak MB",
    "disk_mb": "Disk MB",
}


@dataclass
class Results:
    samples: dict[tuple[str, int], list[Sample]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[str, str] = field(default_factory=dict)

    def values(self, name: str, steps: int, figure: str) -> list[float]:
        """Nothing for a contender that failed any run."""
        samples = [] if name in self.failures else self.samples[name, steps]
        return [getattr(sample, figure) for sample in samples]


@dataclass(frozen=True)
class Target:
    """A bound on one of NAVA's figures, against the best of its rivals if it has any."""

    title: str
    steps: int
    figure: str
    rivals: tuple[str, ...]
    bound: float
    is_speedup: bool = True

    def judge(self, results: Results) -> tuple[str, str]:
        names = ("nava", *self.rivals)
        values = {name: results.values(name, self.steps, self.figure) for name in names}
        if missing := [name for name in names if not values[name]]:
            return f"no figure for {', '.join(missing)}", "not measured"
        ours = median(values["nava"])
        if self.rivals:
            theirs, rival = min((median(values[name]), name) for name in self.rivals)
            found = theirs / ours if self.is_speedup else ours / theirs
            shown = f"{found:.2f}x {rival}"
        else:
            found, shown = ours, f"{ours:.1f}"
        met = found >= self.bound if self.is_speedup else found < self.bound
        return shown, "met" if met else "missed"


TARGETS = [
    Target("Loop, N=50: 2.5x the durable peer", 50, "step_ms", DURABLE, 2.5),
    Target("Loop, N=500: 8x the durable peer", 500, "step_ms", DURABLE, 8),
    Target("Loop, N=500: 2x naqsha", 500, "step_ms", ("naqsha",), 2),
    Target("Whole process, N=1: 2x the durable peer", 1, "process_s", DURABLE, 2),
    Target("Whole process, N=1: under 70 MB", 1, "peak_mb", (), 70, is_speedup=False),
    Target("Disk, N=500: under 3x the floor", 500, "disk_mb", ("floor",), 3, is_speedup=False),
]


def render(results: Results, names: list[str], sizes: list[int]) -> str:
    columns = [(1, "process_s"), (1, "peak_mb")] if 1 in sizes else []
    if loops := [steps for steps in sizes if steps > 1]:
        columns += [*((steps, "step_ms") for steps in loops), (max(loops), "disk_mb")]
    medians = table(
        ["Contender", *(f"{UNITS[figure]}, N={steps}" for steps, figure in columns)],
        ([name, *(cell(results.values(name, *column)) for column in columns)] for name in names),
    )
    targets = table(
        ["Target", "NAVA", "Result"],
        ([target.title, *target.judge(results)] for target in TARGETS),
    )
    failures = [f"{name} failed:\n\n```\n{why}\n```" for name, why in results.failures.items()]
    return "\n\n".join([medians, targets, *failures])


def cell(values: list[float]) -> str:
    if not values:
        return "failed"
    middle, low, high = (f"{pick(values):.3g}" for pick in (median, min, max))
    return middle if low == high else f"{middle} ({low}-{high})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
