"""Time each feature on an input and on one a tenth of its size, and print how it grew, as Markdown.

Exits with 1 if some work is not done. Growth that is too fast is reported and is no failure.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import features
from report import cell, table
from rounds import conditions, parser_for, positive
from trial import MB, Process
from workload import RunFailed

FACTOR = 10
INPUTS: dict[str, tuple[Callable[[Path, Path, int], features.Timed], int]] = {
    "events": (features.on_a_ledger, 1_000_000),
    "steps": (features.on_a_long_run, 5000),
    "files": (features.among_files, 500_000),
    "megabytes": (features.with_output, 100),
}
FIGURES: dict[str, Callable[[Process], float]] = {
    "Seconds": lambda process: process.seconds,
    "CPU seconds": lambda process: process.cpu_s,
    "Peak MB": lambda process: process.peak_bytes / MB,
}


def rows(name: str, sizes: tuple[int, int], scratch: Path, rounds: int) -> Iterator[list[str]]:
    found: dict[str, dict[int, list[Process]]] = defaultdict(lambda: defaultdict(list))
    for size in sizes * rounds:
        with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder:
            for feature, process in INPUTS[name][0](scratch, Path(folder), size):
                found[feature][size].append(process)
                figures = ", ".join(f"{figure(process):.2f}" for figure in FIGURES.values())
                print(f"{size:,} {name}, {feature}: {figures}", file=sys.stderr)
    for feature, runs in found.items():
        pairs = [[median(map(figure, runs[size])) for size in sizes] for figure in FIGURES.values()]
        cells = [f"{cell([a])}, {cell([b])} ({b / a:.1f}x)" if a else "-" for a, b in pairs]
        yield [feature, *cells, "met" if all(b <= FACTOR * a for a, b in pairs) else "missed"]


def input_name(name: str) -> str:
    if name not in INPUTS:
        raise argparse.ArgumentTypeError(f"expected one of {[*INPUTS]}, found {name!r}")
    return name


def main() -> int:
    parser = parser_for(__doc__, rounds=1)
    parser.add_argument("inputs", nargs="*", type=input_name, default=[*INPUTS], help="what grows")
    parser.add_argument("--divide", type=positive, default=1, help="each size by this")
    options = parser.parse_args()
    print(conditions(options.rounds))
    for name in options.inputs:
        small = max(INPUTS[name][1] // options.divide // FACTOR, 1)
        header = [f"{small:,} and {small * FACTOR:,} {name}", *FIGURES, f"At most {FACTOR}x"]
        try:
            found = rows(name, (small, small * FACTOR), options.scratch, options.rounds)
            print(f"\n{table(header, found)}", flush=True)
        except RunFailed as error:
            print(f"\n{name} failed:\n\n```\n{error}\n```")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
