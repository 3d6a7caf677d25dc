"""Time everyday commands on a year's ledger beside a small one, and print the figures as Markdown.

The year's ledger is made of real runs, which takes minutes, so it is kept for the next time.
"""

import json
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

import project
from contenders import Job
from report import Results, Sample, Target, render
from rounds import conditions, kept, measure, parser_for, positive
from trial import run_command, run_nava
from workload import ANSWER, expect, texts

from nava import Nava

EVENTS = 1_000_000
SMALL_EVENTS = 2000
PROJECTS = 12
RUN_STEPS = 5, 130
TIMED_STEPS = 20
COMMANDS = ("run", "runs", "show", "replay", "undo", "audit prove")


def fill(folder: Path, events: int) -> Job:
    """Add runs to the ledger in `folder` until it has so many events."""
    job = Job("", 0, folder / "project0", folder)
    with Nava(home=job.state) as nava:
        size = int(nava.checkpoint().split("\n")[1])
    while size < events:
        rng = random.Random(size)
        if not (root := folder / f"project{rng.randrange(PROJECTS)}").exists():
            project.lay_out(root)
        settings = project.write_settings(folder, project.work(rng.randint(*RUN_STEPS), size))
        objective = "Tidy " + " ".join(filter(str.isalpha, rng.choice(texts()).split()))[:80]
        with Nava(root, home=job.state, config=settings) as nava:
            expect("the answer", ANSWER, nava.run(objective).answer)
            before, size = size, int(nava.checkpoint().split("\n")[1])
        if before * 20 // events < size * 20 // events:
            print(f"{folder.name}: {size:,} events", file=sys.stderr)
    project.lay_out(job.workspace)
    return job


def ledger_of(scratch: Path, events: int) -> Job:
    return fill(kept(scratch, f"ledger-{events}"), events)


def run_trial(job: Job, _: int) -> Sample:
    """A new run, and then what a person does after one."""
    settings = project.write_settings(job.folder, project.work(TIMED_STEPS, 0))
    done = {"run": run_command(job, "run", "Tidy up", "--config", str(settings))}
    done |= {name: run_command(job, name) for name in ("runs", "show")}
    done |= {name: run_nava(job, name) for name in ("replay", "undo")}
    done["audit prove"] = run_command(job, "audit", "prove", "100")
    replay = json.loads(done["replay"].printed)
    expect("the replay", (True, TIMED_STEPS), (replay["identical"], replay["steps"]))
    expect("undone", True, json.loads(run_nava(job, "show").printed)["undone"])
    return {name: process.seconds for name, process in done.items()}


def compare(scratch: Path, rounds: int, events: int) -> Results:
    with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder:
        jobs = {"year": ledger_of(scratch, events), "small": fill(Path(folder), SMALL_EVENTS)}
        trials = {name: partial(run_trial, job) for name, job in jobs.items()}
        return measure(trials, [events], rounds, warm_up_steps=events)


def targets(events: int) -> list[Target]:
    title = "`{}` on {:,} events: within 1.3x of a small ledger"
    return [
        Target(title.format(name, events), events, name, ("small",), 1.3, False, ours="year")
        for name in COMMANDS
    ]


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--events", type=positive, default=EVENTS, help="in the year's ledger")
    options = parser.parse_args()
    results = compare(options.scratch, options.rounds, n := options.events)
    print(conditions(options.rounds), end="\n\n")
    print(render(results, ["year", "small"], [(f"{c}, s", n, c) for c in COMMANDS], targets(n)))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
