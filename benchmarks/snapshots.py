"""Time NAVA's snapshots of a large tree beside shadow git's, and print the figures as Markdown.

Exits with 1 if a contender fails to do the work. A missed target is reported and is no failure.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from contenders import NAVA, Job
from report import Results, Sample, Target, render
from rounds import conditions, folder, measure, parser_for, positive
from shadow_git import checkpoint_with_git
from tree import Edit, Tree, edits_of, generate, survey
from trial import MB, disk_mb, run_agent, run_nava
from workload import expect, tool_call

FILES = 50_000
STEPS = 31  # The first, and 30 for the median.
NOTE = "benchmark-note.txt"
GIT = "shadow git"
COLUMNS = [
    ("First capture, s", STEPS, "capture_s"),
    ("First step, ms", STEPS, "first_step_ms"),
    ("Later steps, ms", STEPS, "step_ms"),
    ("Exit, s", STEPS, "exit_s"),
    ("Peak MB", STEPS, "peak_mb"),
    ("Disk MB", STEPS, "disk_mb"),
]
TARGETS = [
    Target("A whole shell step: 5x a shadow git checkpoint alone", STEPS, "step_ms", (GIT,), 5),
    Target("First capture: 2x shadow git", STEPS, "capture_s", (GIT,), 2),
]


def run_with_nava(tree: Tree, edits: list[Edit], folder: Path) -> Sample:
    """A file write comes first. It waits for the capture, so the first shell step does not."""
    calls = [tool_call("file_write", path=NOTE, content="Started.\n")]
    calls += [tool_call("shell", command=edit.command) for edit in edits]
    try:
        run = run_agent(NAVA, calls, tree.root, folder)
    finally:
        (tree.root / NOTE).unlink(missing_ok=True)
    process, arrivals_s = run.process, run.arrivals_s
    first_s, *later_s = (end - start for start, end in pairwise(arrivals_s[1:]))
    sample = {
        "capture_s": arrivals_s[1] - process.started_s,
        "first_step_ms": first_s * 1000,
        "step_ms": median(later_s) * 1000,
        "exit_s": process.started_s + process.seconds - arrivals_s[-1],
        "peak_mb": process.peak_bytes / MB,
        "disk_mb": disk_mb(run.job.state),
    }
    check_record(run.job, tree, edits)
    return sample


def check_record(job: Job, tree: Tree, edits: list[Edit]) -> None:
    """Raise unless the whole tree was captured in the time given, and each edit was recorded."""
    events = json.loads(run_nava(job, "audit", "log").printed)
    first_receipt = [event["type"] for event in events].index("call.finished")
    captured = [
        e["data"]["files"] for e in events[:first_receipt] if e["type"] == "workspace.captured"
    ]
    expect("files captured before the first step ended", [tree.files], captured)

    write, *calls = json.loads(run_nava(job, "show").printed)["calls"]
    expect("step 1", ("done", [NOTE]), (write["outcome"], write["changed"]))
    expect("shell steps", len(edits), len(calls))
    patches = {each["path"]: each["patch"] for each in json.loads(run_nava(job, "diff").printed)}
    for edit, call in zip(edits, calls, strict=True):
        found = call["outcome"], call["sandbox"], call["changed"]
        expect(f"step {call['step']}", ("done", "bubblewrap", [edit.path]), found)
        expect(f"the diff of {edit.path} holds its edit", True, edit.line in patches[edit.path])


def run_trial(
    contender: Callable[[Tree, list[Edit], Path], Sample], tree: Tree, steps: int
) -> Sample:
    # Each store stays until the end: on some disks, a mass deletion slows the next trial's writes.
    with edits_of(tree, steps) as edits:
        return contender(tree, edits, Path(tempfile.mkdtemp(dir=tree.root.parent)))


def compare(tree: Tree, rounds: int) -> Results:
    trials = {
        NAVA.name: partial(run_trial, run_with_nava, tree),
        GIT: partial(run_trial, checkpoint_with_git, tree),
    }
    return measure(trials, [STEPS], rounds)


def main() -> int:
    parser = parser_for(__doc__)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--files", type=positive, default=FILES, help="how many files of 4 KB to make")
    add("--tree", type=folder, help="a Python project to copy and use in their place")
    options = parser.parse_args()
    if options.tree and options.scratch.is_relative_to(options.tree):
        parser.error(f"--scratch: {options.scratch} is inside the tree to copy")

    with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=options.scratch) as scratch:
        root = Path(scratch, "workspace")
        print(f"Laying out {root}", file=sys.stderr)
        if options.tree:
            shutil.copytree(options.tree, root, symlinks=True)
        else:
            generate(root, options.files)
        tree = survey(root)
        results = compare(tree, options.rounds)
    size = f"{tree.files:,} files ({tree.size_bytes / MB:.0f} MB)"
    print(conditions(options.rounds))
    print(f"The tree has {size}, of which git covers {len(tree.git_sees):,}.\n")
    print(render(results, [NAVA.name, GIT], COLUMNS, TARGETS))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
