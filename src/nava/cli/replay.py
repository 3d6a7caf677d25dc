"""nava replay, and the report of one."""

import os
from contextlib import nullcontext
from typing import Any

import click

from nava.cli.progress import at_work
from nava.cli.terminal import json_option, print_json, run_argument, say, signals_to
from nava.domain.reports import Replay
from nava.domain.words import counted
from nava.wording.text import one_line

SHOWN_DIFFERENCES = 20


@click.command()
@run_argument
@click.option("--config", metavar="FILE", help="Judge the run with these settings added.")
@click.option("--execute", is_flag=True, help="Also run its tools again, in a scratch copy.")
@click.option("--bundle", metavar="FILE", help="Replay the run in this bundle.")
@json_option
def replay(run: str, config: str | None, execute: bool, bundle: str | None, as_json: bool) -> int:
    """Run a run's decisions again over its record, with no network and no effect."""
    bundle = run if bundle is None and not run.isalnum() and os.path.isfile(run) else bundle
    if bundle is not None and execute:
        raise click.UsageError("A bundle does not hold the starting files, so it cannot --execute.")
    with at_work("Replaying") as nava, signals_to(nava.interrupt) if execute else nullcontext():
        if bundle is None:
            result = nava.replay(run, config, execute=execute)
        else:
            result = nava.replay_bundle(bundle, config)
    if as_json:
        print_json(replay_json(result))
    else:
        print_replay(result)
    return 0 if result.identical else 1


def replay_json(result: Replay) -> dict[str, Any]:
    return {
        "identical": result.identical,
        "steps": result.steps,
        "divergence": result.divergence and result.divergence._asdict(),
        "divergences": [found._asdict() for found in result.divergences],
        "files": result.files and [found._asdict() for found in result.files],
        "notes": result.notes,
    }


def print_replay(result: Replay) -> None:
    for note in result.notes:
        say(f"Note: {note}", fg="yellow")
    found = [(f"The replay differs at step {each.step}.", each) for each in result.divergences]
    paths = [
        (f"{one_line(each.path)} differs from step {each.step} on.", each)
        for each in result.files or ()
    ]
    for heading, (*_, recorded, now) in (*found, *paths)[:SHOWN_DIFFERENCES]:
        say(heading, fg="red")
        say(f"  Recorded: {one_line(str(recorded), 600)}\n  Now:      {one_line(str(now), 600)}")
    if (more := len(found) + len(paths) - SHOWN_DIFFERENCES) > 0:
        say(f"And {more:,} more; --json lists all.", fg="red")
    if result.identical:
        what = "all requests and verdicts" + ", and the resulting files," * (result.files == ())
        say(f"Identical: {what} of {counted(result.steps, 'step')}.", fg="green")
