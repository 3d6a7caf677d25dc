"""The peer for snapshots: a git directory outside the tree, with git's default settings."""

import os
import subprocess
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from report import Sample
from tree import Edit, Tree
from trial import INHERITED, disk_mb
from workload import RunFailed, expect

NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def checkpoint_with_git(tree: Tree, edits: list[Edit], folder: Path) -> Sample:
    """Only the checkpoints are timed: not `git init`, and not the edits."""
    places = {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(tree.root)}
    environment = INHERITED | NO_SETTINGS | places

    def run(*command: str) -> str:
        done = subprocess.run(command, cwd=tree.root, env=environment, capture_output=True)
        if done.returncode:
            raise RunFailed(f"{' '.join(command)} failed:\n{os.fsdecode(done.stderr[-2000:])}")
        return os.fsdecode(done.stdout)

    def checkpoint() -> tuple[str, float]:
        started_s = time.perf_counter()
        run("git", "add", "--all", "--force")  # Ignored files too, as NAVA covers them.
        return run("git", "write-tree").strip(), time.perf_counter() - started_s

    def paths(command: str, *names: str) -> list[str]:
        return run("git", command, "-r", "-z", "--name-only", *names).split("\0")[:-1]

    run("git", "init")
    os.sync()
    checkpoints = [checkpoint()]
    os.sync()  # Git syncs none of those objects, and its steps should not run beside their writing.
    for edit in edits:
        run("sh", "-c", edit.command)
        checkpoints.append(checkpoint())

    names, seconds = zip(*checkpoints, strict=True)
    expect("files left out", set(), set(tree.git_sees) - set(paths("ls-tree", names[0])))
    for edit, pair in zip(edits, pairwise(names), strict=True):
        expect("changed files", [edit.path], paths("diff-tree", *pair))
    return {
        "capture_s": seconds[0],
        "first_step_ms": seconds[1] * 1000,
        "step_ms": median(seconds[2:]) * 1000,
        "disk_mb": disk_mb(folder),
    }
