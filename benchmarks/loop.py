"""Time NAVA's agent loop beside its peers, and print the figures as Markdown.

Exits with 1 if a contender fails to do the work. A missed target is reported and is no failure.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from contenders import CONTENDERS, NAVA, Contender
from report import Column, Results, Sample, Target, render
from rounds import conditions, measure, parser_for
from trial import MB, disk_mb, run_agent, run_nava
from workload import check, expect, lay_out, script, texts

NAMES = [contender.name for contender in CONTENDERS]
DURABLE = ("openai-agents", "langgraph")
SHORT, LONG = 50, 500


def targets(long: int = LONG) -> list[Target]:
    replay = f"Replay, N={long}: 20x the durable peer's live run"
    return [
        Target(f"Loop, N={SHORT}: 2.5x the durable peer", SHORT, "step_ms", DURABLE, 2.5),
        Target(f"Loop, N={long}: 8x the durable peer", long, "step_ms", DURABLE, 8),
        Target(f"Loop, N={long}: 2x naqsha", long, "step_ms", ("naqsha",), 2),
        Target("Whole process, N=1: 2x the durable peer", 1, "process_s", DURABLE, 2),
        Target("Whole process, N=1: under 70 MB", 1, "peak_mb", (), 70, is_speedup=False),
        Target(f"Disk, N={long}: under 3x the floor", long, "disk_mb", ("floor",), 3, False),
        Target(replay, long, "replay_s", DURABLE, 20, rivals_figure="process_s"),
    ]


def run_trial(contender: Contender, scratch: Path, steps: int) -> Sample:
    work = script(steps)
    with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder:
        workspace = Path(folder, "workspace")
        lay_out(workspace, work)
        run = run_agent(contender, [step.call for step in work], workspace, Path(folder))
        check(workspace, work, run.last_request)
        sample = {
            "step_ms": (run.arrivals_s[-1] - run.arrivals_s[0]) / steps * 1000,
            "process_s": run.process.seconds,
            "peak_mb": run.process.peak_bytes / MB,
            "disk_mb": disk_mb(run.job.state),
        }
        if contender is NAVA:
            replay = run_nava(run.job, "replay")
            verdict = json.loads(replay.printed)
            expect("the replay is identical", True, verdict["identical"])
            expect("steps replayed", steps, verdict["steps"])
            sample["replay_s"] = replay.seconds
        return sample


def compare(scratch: Path, rounds: int, sizes: list[int], only: list[str] = NAMES) -> Results:
    chosen = [contender for contender in CONTENDERS if contender.name in only]
    trials = {contender.name: partial(run_trial, contender, scratch) for contender in chosen}
    # One read and one write fill the page cache and write any bytecode that is still missing.
    return measure(trials, sizes, rounds, warm_up_steps=2)


def columns(sizes: list[int]) -> list[Column]:
    shown = [("Process, s", 1, "process_s"), ("Peak MB", 1, "peak_mb")] if 1 in sizes else []
    if loops := [steps for steps in sizes if steps > 1]:
        shown += [("ms a step", steps, "step_ms") for steps in loops]
        shown += [
            ("Disk MB", loops[-1], "disk_mb"),
            ("Process, s", loops[-1], "process_s"),
            ("Replay, s", loops[-1], "replay_s"),
        ]
    return [(f"{unit}, N={steps}", steps, figure) for unit, steps, figure in shown]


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
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("--only", type=names, default=",".join(NAMES), help="who runs")
    add("--steps", type=step_counts, default=f"1,{SHORT},{LONG}", help="the values of N")
    options = parser.parse_args()

    results = compare(options.scratch, options.rounds, options.steps, options.only)
    print(conditions(options.rounds), end="\n\n")
    print(render(results, options.only, columns(options.steps), targets()))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
