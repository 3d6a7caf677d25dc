"""Commands over snapshots: undo, redo and gc."""

from typing import Any

import click

from nava.app import Nava
from nava.cli.progress import Progress
from nava.cli.terminal import json_option, one_line, print_json, say, signals_to, together
from nava.domain.files import Change
from nava.domain.reports import Plan
from nava.domain.words import counted

SHOWN_PATHS = 40
_VERBS = {"added": "restored", "changed": "reverted", "removed": "removed"}
_travel_options = together(
    click.argument("run", required=False),
    click.option("--to", metavar="STEP", type=int, help="End with the steps up to this in place."),
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    click.option("--force", is_flag=True, help="Overwrite work that is in the way. It is kept."),
    click.option("--workspace", metavar="DIR", default=".", help="Where to look, without RUN. [.]"),
    json_option,
)


@click.command()
@_travel_options
def undo(to: int | None, **options: Any) -> int:
    """Take back a run's changes to files.

    Without RUN, this is the latest run that changed files here.
    """
    return _travel("undo", to=to or 0, **options)


@click.command()
@_travel_options
def redo(**options: Any) -> int:
    """Take back the last undo.

    Without RUN, this is the run that was last undone here.
    """
    return _travel("redo", **options)


def _travel(verb: str, run: str | None, workspace: str, as_json: bool, **how: Any) -> int:
    with Nava(workspace, observer=Progress()) as nava, signals_to(nava.interrupt):
        run = nava.resolve(nava.last_to_change_files(undone=verb == "redo") if run is None else run)
        plan = nava.redo(run, **how) if verb == "redo" else nava.undo(run, **how)
    if as_json:
        print_json(
            {
                "run_id": run,
                "ok": not plan.conflicts,
                "dry_run": how["dry_run"],
                "changed": [] if plan.conflicts else [change.path for change in plan.changes],
                "merged": sorted(plan.merged),
                "overwritten": sorted(plan.overwritten),
                "conflicts": [conflict._asdict() for conflict in plan.conflicts],
                "left": [left._asdict() for left in plan.left],
                "lasting": [lasting._asdict() for lasting in plan.lasting],
            }
        )
    else:
        print_plan(run, plan, verb, dry_run=how["dry_run"])
    return 1 if plan.conflicts else 0


def print_plan(run: str, plan: Plan, verb: str = "undo", *, dry_run: bool = False) -> None:
    back = f"nava {'redo' if verb == 'undo' else 'undo'}"
    if plan.conflicts:
        say(f"Nothing was changed: the {verb} of run {run} would overwrite other work.", fg="red")
        _print_some([f"{one_line(path)}: {reason}" for path, reason in plan.conflicts])
        say(f"--force overwrites it, and `{back}` then brings it back.")
        return
    notable = plan.overwritten | plan.merged
    changes = sorted(plan.changes, key=lambda change: change.path not in notable)
    _print_some([_line(change, plan, verb) for change in changes])
    _print_some([f"{'left':<11}  {one_line(path)}: {why}" for path, why in plan.left], "yellow")
    lasting = [f"cannot undo  step {step}: {one_line(why, 200)}" for step, why in plan.lasting]
    _print_some(lasting, "yellow")
    paths = counted(len(plan.changes), "path")
    if not plan.changes:
        say(f"Run {run} has nothing {'else ' * bool(plan.left)}to {verb}.")
        say(f"For another run: nava runs, then nava {verb} RUN", dim=True)
    elif dry_run:
        say(f"A dry run: the {verb} of run {run} would change {paths}.")
    else:
        say(f"{verb[:2].title()}did run {run}: {paths}. `{back}` takes that back.", fg="green")


def _line(change: Change, plan: Plan, verb: str) -> str:
    done = "redone" if verb == "redo" and change.verb == "changed" else _VERBS[change.verb]
    if change.path in plan.overwritten or change.path in plan.merged:
        done = "merged" if change.path in plan.merged else "overwritten"
    return f"{done:<11}  {one_line(change.path)}"


def _print_some(lines: list[str], colour: str | None = None) -> None:
    for line in lines[:SHOWN_PATHS]:
        say(f"  {line}", fg=colour)
    if len(lines) > SHOWN_PATHS:
        say(f"  and {len(lines) - SHOWN_PATHS:,} more; --json lists all", fg=colour)


@click.command()
@click.option(
    "--keep-mb",
    type=click.FloatRange(0),
    metavar="MB",
    help="How much to keep. [half of snapshots.max_store_mb, and always the latest run]",
)
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and free nothing.")
@click.option("--config", metavar="FILE", help="More settings, over all other files.")
@json_option
def gc(keep_mb: float | None, dry_run: bool, config: str | None, as_json: bool) -> None:
    """Free the oldest snapshots. Their runs still replay and verify, but cannot be undone."""
    with Nava(config=config, observer=Progress()) as nava:
        result = nava.gc(keep_mb, dry_run=dry_run)
    if as_json:
        print_json(result._asdict())
        return
    can = "could" if dry_run else "can"
    _print_some([f"run {run} {can} no longer be undone" for run in result.freed_runs])
    before, after = (size / 1024**2 for size in (result.bytes_before, result.bytes_after))
    say(f"The store {'would go' if dry_run else 'went'} from {before:,.1f} MB to {after:,.1f} MB.")
