"""Time NAVA's loop through each hosted vendor's adapter beside plain pydantic-ai, as Markdown.

The peer runs in NAVA's own environment, so both have the very same pydantic-ai and SDKs.
Exits with 1 if a contender fails to do the work. A missed target is reported and is no failure.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from contenders import Contender, Job, nava_arguments
from environments import PEERS, nava_program
from loop import run_trial, step_counts
from report import Results, Target, render
from rounds import conditions, measure, parser_for
from vendor_replies import MODELS
from workload import OBJECTIVE


def peer_arguments(vendor: str, job: Job) -> list[str]:
    return [str(PEERS / "run_pydantic_ai.py"), OBJECTIVE, job.base_url, vendor, MODELS[vendor]]


def pair(vendor: str) -> list[Contender]:
    ours = partial(nava_arguments, name=f"{vendor}:{MODELS[vendor]}")
    theirs = partial(peer_arguments, vendor)
    return [
        Contender(f"nava, {vendor}", nava_program, ours, vendor),
        Contender(f"pydantic-ai, {vendor}", lambda: Path(sys.executable), theirs, vendor),
    ]


def target(vendor: str, steps: int) -> Target:
    what, figure = ("Whole process", "process_s") if steps == 1 else ("Loop", "step_ms")
    title = f"{what}, {vendor}, N={steps}: no slower than pydantic-ai"
    return Target(title, steps, figure, (f"pydantic-ai, {vendor}",), 1, ours=f"nava, {vendor}")


def compare(scratch: Path, rounds: int, sizes: list[int], only: list[str]) -> Results:
    contenders = [contender for vendor in only for contender in pair(vendor)]
    trials = {each.name: partial(run_trial, each, scratch) for each in contenders}
    return measure(trials, sizes, rounds, warm_up_steps=2)


def vendors(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(MODELS):
        raise argparse.ArgumentTypeError(f"expected some of {[*MODELS]}, found {sorted(unknown)}")
    return text.split(",")


def main() -> int:
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("--only", type=vendors, default=",".join(MODELS), help="the vendors")
    add("--steps", type=step_counts, default="50,500", help="the values of N")
    options = parser.parse_args()

    results = compare(options.scratch, options.rounds, options.steps, options.only)
    names = [contender.name for vendor in options.only for contender in pair(vendor)]
    columns = [(f"ms a step, N={n}", n, "step_ms") for n in options.steps if n > 1]
    columns += [(f"Process, s, N={n}", n, "process_s") for n in options.steps]
    targets = [target(vendor, steps) for vendor in options.only for steps in options.steps]
    print(conditions(options.rounds), end="\n\n")
    print(render(results, names, columns, targets))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
