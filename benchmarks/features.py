"""Each feature, by each way in, on an input of a given size."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import project
import year
from contenders import Job
from environments import PEERS
from rounds import kept
from tree import generate
from trial import Process, run_command, run_metered, run_nava
from workbench import workbench
from workload import ANSWER, expect, texts

Timed = Iterator[tuple[str, Process]]

FORMATS = ("bundle", "html", "atif", "otlp")
FORK = "fork"
HOOKED_SHARE = 10  # A hook is a process for each call, so it makes a tenth of the steps.


def run(job: Job, calls: list[project.Call]) -> Process:
    settings = project.write_settings(job.folder, calls, turns=2)
    process = run_nava(job, "run", "Tidy up", "--config", str(settings))
    expect("the answer", True, ANSWER in process.printed)
    return process


def by_way(job: Job, way: str, calls: list[project.Call]) -> tuple[str, Process]:
    settings = project.write_settings(job.folder, calls)
    process = run_metered([sys.executable, str(PEERS / "run_ways.py"), way, str(settings)], job)
    expect(f"calls done by {way}", str(len(calls)), process.printed.split()[-1])
    if way == "hook":  # Its work is done by a process that is no child of ours.
        process = replace(process, cpu_s=0, peak_bytes=0)
    return f"{way}: the calls", process


def on_screen(job: Job, marker: str, *arguments: str) -> Process:
    with workbench(job.state, job.workspace, *arguments) as terminal:
        return Process(terminal.began, terminal.until(marker) - terminal.began, 0, 0, "")


def commands(job: Job, *lines: str) -> Timed:
    return ((line, run_command(job, *line.split())) for line in lines)


def looking_back(job: Job, *, formats: tuple[str, ...] = FORMATS) -> Timed:
    yield from commands(job, "show", "diff", "replay")
    for name in formats:
        export = "audit", "export", "latest", "--format", name, "-o", str(job.folder / name)
        yield f"audit export, {name}", run_command(job, *export)
    yield "workbench: the run on screen", on_screen(job, ANSWER, "chat", "--continue", "latest")


def going_on(job: Job, step: int) -> Timed:
    yield "run --continue", run_command(job, "run", "--continue", "latest", "Go on")
    yield from commands(job, "undo", "redo")
    into = str(job.folder / FORK)
    yield "fork", run_command(job, "fork", "latest", "--at", str(step), "--into", into)


def appending(path: str, count: int) -> list[project.Call]:
    return [project.call("shell", command=f"echo {n} >> {path}") for n in range(count)]


def printing(megabytes: int) -> list[project.Call]:
    return [project.call("shell", command=f"yes piece.txt | head -{megabytes} | xargs cat")]


def fresh(folder: Path, workspace: Path | None = None) -> Job:
    job = Job("", 0, workspace or folder / "workspace", folder)
    if workspace is None:
        project.lay_out(job.workspace)
    return job


def on_a_ledger(scratch: Path, folder: Path, events: int) -> Timed:
    """On a copy, since some of these delete."""
    job = replace(year.ledger_of(scratch, events), folder=folder)
    shutil.copytree(kept(scratch, f"ledger-{events}") / "state", job.state)
    yield from commands(job, "rebuild")
    yield "memory search, building its index", run_command(job, "memory", "search", "tidy")
    yield "run", run(job, calls := project.work(year.TIMED_STEPS, 0))
    yield from commands(job, "runs", "memory search tidy", "approvals", "projects", "doctor")
    yield from looking_back(job, formats=("bundle",))
    yield "workbench: first paint", on_screen(job, "Timeline")
    yield from going_on(job, 10)
    yield from (by_way(job, way, calls) for way in ("python", "mcp"))
    yield by_way(job, "hook", appending("src/part0.py", 5))
    yield from commands(job, "audit verify", "audit invariants", "gc")
    yield from commands(job, "audit erase --run latest --yes")


def on_a_long_run(_: Path, folder: Path, steps: int) -> Timed:
    job = fresh(folder)
    yield "run", run(job, calls := project.work(steps, 0))
    yield from looking_back(job)
    yield from going_on(job, steps // 2)
    yield from (by_way(job, way, calls) for way in ("python", "mcp"))
    yield by_way(job, "hook", appending("src/part0.py", steps // HOOKED_SHARE))


def among_files(scratch: Path, folder: Path, files: int) -> Timed:
    base = kept(scratch, f"files-{files}")
    if not (base / "whole").exists():
        generate(base / "workspace", files)
        (base / "whole").touch()
    job, calls = fresh(folder, base / "workspace"), appending("note.txt", 5)
    try:
        yield "the first run", run(job, calls)
        search = project.call("file_search", pattern="nowhere to be found")
        yield "a run that searches", run(job, [project.call("file_list", pattern="*7.py"), search])
        yield "a later run", run(job, calls)
        yield from looking_back(job, formats=("bundle",))
        yield from going_on(job, 2)
        yield from (by_way(job, way, calls) for way in ("python", "mcp", "hook"))
        job = replace(job, workspace=folder / FORK)
        removal = project.call("shell", command="find . -name '*0.py' -delete")
        yield "a run that deletes a tenth", run(job, [removal])
        yield from ((f"its {name}", each) for name, each in commands(job, "show", "diff", "undo"))
    finally:
        (job.workspace / "note.txt").unlink(missing_ok=True)


def with_output(_: Path, folder: Path, megabytes: int) -> Timed:
    job = fresh(folder)
    (job.workspace / "piece.txt").write_text("".join(texts())[:1_000_000])
    yield "run", run(job, calls := printing(megabytes))
    [step] = json.loads(run_nava(job, "show").printed)["calls"]
    expect("the command", "done", step["outcome"])
    yield from looking_back(job)
    yield from (by_way(job, way, calls) for way in ("python", "mcp"))
    yield by_way(job, "hook", printing(max(megabytes // 2, 1)))  # An event can have 64 MB.
