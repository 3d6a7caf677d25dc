"""What the benchmark commands share: their options, and rounds in which contenders take turns."""

import argparse
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

from report import Results, Sample
from workload import RunFailed

Trial = Callable[[int], Sample]  # Given N, one measured and checked run.


def measure(
    trials: dict[str, Trial], sizes: list[int], rounds: int, warm_up_steps: int = 0
) -> Results:
    results, names = Results(), list(trials)

    def attempt(name: str, steps: int, *, counts: bool) -> None:
        if name in results.failures:
            return
        try:
            sample = trials[name](steps)
        except RunFailed as error:
            results.failures[name] = f"N={steps}: {error}"
            print(f"{name}, N={steps}: failed", file=sys.stderr)
            return
        if counts:
            results.samples[name, steps].append(sample)
            figures = ", ".join(f"{figure} {value:.2f}" for figure, value in sample.items())
            print(f"{name}, N={steps}: {figures}", file=sys.stderr)

    if warm_up_steps:
        for name in names:
            attempt(name, warm_up_steps, counts=False)
    for round_ in range(rounds):
        print(f"Round {round_ + 1} of {rounds}", file=sys.stderr)
        first = round_ % len(names)
        for steps in sizes:
            for name in names[first:] + names[:first]:
                attempt(name, steps, counts=True)
    return results


def kept(scratch: Path, name: str) -> Path:
    """A folder for an input that is slow to make. Delete it to have that made anew."""
    (folder := scratch / "nava-bench-kept" / name).mkdir(parents=True, exist_ok=True)
    return folder


def machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


def conditions(rounds: int) -> str:
    return f"Median (and range) of {rounds} round(s) on {machine()}."


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, found {text}")
    return int(text)


def folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def parser_for(description: str | None, rounds: int | None = 5) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--rounds", type=positive, default=rounds, help="runs of each contender")
    # Not /tmp, which is often held in memory, where fsync is free.
    add("--scratch", type=folder, default="/var/tmp", help="a folder on the disk to measure")
    return parser
