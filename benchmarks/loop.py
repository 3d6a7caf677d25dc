"""Time NAVA's agent loop beside its peers, and print the figures as Markdown.

Exits with 1 if a contender fails to do the work. A missed target is reported and is no failure.
"""

import argparse
import os
import platform
import sys
from pathlib import Path

from contenders import CONTENDERS, Contender
from report import Results, render
from trial import run_trial
from workload import RunFailed, texts

NAMES = [contender.name for contender in CONTENDERS]


def measure(contenders: list[Contender], sizes: list[int], rounds: int, scratch: Path) -> Results:
    results = Results()

    def attempt(contender: Contender, steps: int, *, counts: bool) -> None:
        if contender.name in results.failures:
            return
        try:
            sample = run_trial(contender, steps, scratch)
        except RunFailed as error:
            results.failures[contender.name] = f"N={steps}: {error}"
            print(f"{contender.name}, N={steps}: failed", file=sys.stderr)
            return
        if counts:
            results.samples[contender.name, steps].append(sample)
            figures = f"{sample.step_ms:.2f} ms a step, {sample.process_s:.2f} s in all"
            print(f"{contender.name}, N={steps}: {figures}", file=sys.stderr)

    # One read and one write fill the page cache and write any bytecode that is still missing.
    for contender in contenders:
        attempt(contender, 2, counts=False)
    for round_ in range(rounds):
        print(f"Round {round_ + 1} of {rounds}", file=sys.stderr)
        first = round_ % len(contenders)
        for steps in sizes:
            for contender in contenders[first:] + contenders[:first]:
                attempt(contender, steps, counts=True)
    return results


def names(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(NAMES):
        raise argparse.ArgumentTypeError(f"expected some of {NAMES}, found {sorted(unknown)}")
    return text.split(",")


def step_counts(text: str) -> list[int]:
    sizes = sorted({int(size) for size in text.split(",")})
    if sizes[0] < 1 or sizes[-1] > len(texts()):
        raise argparse.ArgumentTypeError(f"expected 1 to {len(texts())} steps, found {text}")
    return sizes


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--only", type=names, default=",".join(NAMES), help="who runs")
    add("--steps", type=step_counts, default="1,50,500", help="the values of N")
    add("--rounds", type=int, default=5, help="runs of each contender at each N")
    # Not /tmp, which is often held in memory, where fsync is free.
    add("--scratch", type=Path, default="/var/tmp", help="a folder on the disk to measure")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error(f"--rounds: expected 1 or more, found {options.rounds}")
    if not options.scratch.is_dir():
        parser.error(f"--scratch: {options.scratch} is not a folder")

    contenders = [contender for contender in CONTENDERS if contender.name in options.only]
    results = measure(contenders, options.steps, options.rounds, options.scratch.resolve())
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    python = f"Python {platform.python_version()}"
    print(f"Median (and range) of {options.rounds} round(s) on {machine}, {python}.\n")
    print(render(results, [contender.name for contender in contenders], options.steps))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
