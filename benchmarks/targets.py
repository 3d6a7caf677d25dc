"""Run every target beside its peers, and print each ratio with its target, as Markdown.

Exits with 1 if a contender fails to do the work. A missed target is reported and is no failure.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import hosted
import ledger
import loop
import serve
import snapshots
import year
from report import Results, Target, failures, table
from rounds import machine, parser_for
from tree import generate, survey
from vendor_replies import MODELS
from workload import RunFailed

Outcome = tuple[Results, list[Target]]


def of_loop(scratch: Path, rounds: int, quick: bool) -> Outcome:
    long = 100 if quick else loop.LONG
    return loop.compare(scratch, rounds, [1, loop.SHORT, long]), loop.targets(long)


def of_hosted(scratch: Path, rounds: int, quick: bool) -> Outcome:
    """A short loop, since the peer's steps slow down as a run grows and ours do not."""
    steps = 10 if quick else loop.SHORT
    targets = [hosted.target(vendor, steps) for vendor in MODELS]
    return hosted.compare(scratch, rounds, [steps], list(MODELS)), targets


def of_snapshots(scratch: Path, rounds: int, quick: bool) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder:
        generate(root := Path(folder, "workspace"), snapshots.FILES // (10 if quick else 1))
        return snapshots.compare(survey(root), rounds), snapshots.TARGETS


def of_ledger(scratch: Path, rounds: int, quick: bool) -> Outcome:
    events = 20_000 if quick else ledger.EVENTS
    return ledger.compare(scratch, rounds, events), ledger.targets(events)


def of_year(scratch: Path, rounds: int, quick: bool) -> Outcome:
    events = 10_000 if quick else year.EVENTS
    return year.compare(scratch, rounds, events), year.targets(events)


def of_serve(scratch: Path, rounds: int, quick: bool) -> Outcome:
    calls = 10 if quick else 50
    return asyncio.run(serve.measure(scratch, rounds, calls)), serve.targets(calls)


ROWS: dict[str, tuple[Callable[[Path, int, bool], Outcome], int]] = {  # Each with its rounds.
    "loop": (of_loop, 3),
    "hosted": (of_hosted, 3),
    "snapshots": (of_snapshots, 3),
    "ledger": (of_ledger, 1),
    "year": (of_year, 5),
    "serve": (of_serve, 2),
}


def row(name: str) -> str:
    if name not in ROWS:
        raise argparse.ArgumentTypeError(f"expected one of {[*ROWS]}, found {name!r}")
    return name


def main() -> int:
    parser = parser_for(__doc__, rounds=None)
    parser.add_argument("rows", nargs="*", type=row, default=[*ROWS], help="which to run")
    parser.add_argument("--quick", action="store_true", help="one round, on small inputs")
    options = parser.parse_args()

    lines, problems, taken = [], [], []
    for name in options.rows:
        compare, usual_rounds = ROWS[name]
        rounds, began = options.rounds or (1 if options.quick else usual_rounds), time.monotonic()
        try:
            results, targets = compare(options.scratch, rounds, options.quick)
        except RunFailed as error:
            results, targets = Results(failures={name: str(error)}), []
        verdicts = [[target.title, *target.judge(results)] for target in targets]
        if options.quick:
            verdicts = [[*verdict[:2], "too small to judge"] for verdict in verdicts]
        print(*map(" | ".join, verdicts), sep="\n", file=sys.stderr)
        lines += verdicts
        problems += failures(results)
        taken.append(f"{name}, {rounds} round(s) in {time.monotonic() - began:.0f} s")
    print(f"Medians on {machine()}: {'; '.join(taken)}.")
    verdicts = table(["Target", "Ratio (NAVA's figure and the other's)", "Result"], lines)
    print("", "\n\n".join([verdicts, *problems]), sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
