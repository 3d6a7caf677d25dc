"""Commands over snapshots: undo, redo and gc."""

from typing import Any

import click

from nava.cli.progress import at_work
from nava.cli.terminal import (
    config_option,
    json_option,
    print_json,
    say,
    signals_to,
    tell,
    together,
)
from nava.wording.undo import plan_json, plan_lines, some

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
    with at_work(f"{verb.title()}ing", workspace=workspace) as nava, signals_to(nava.interrupt):
        run = nava.resolve(nava.last_to_change_files(undone=verb == "redo") if run is None else run)
        plan = nava.redo(run, **how) if verb == "redo" else nava.undo(run, **how)
    if as_json:
        print_json(plan_json(run, plan, dry_run=how["dry_run"]))
    else:
        tell(plan_lines(run, plan, verb, dry_run=how["dry_run"]))
    return 1 if plan.conflicts else 0


@click.command()
@click.option(
    "--keep-mb",
    type=click.FloatRange(0),
    metavar="MB",
    help="How much to keep. [half of snapshots.max_store_mb, and always the latest run]",
)
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and free nothing.")
@config_option
@json_option
def gc(keep_mb: float | None, dry_run: bool, config: str | None, as_json: bool) -> None:
    """Free the oldest snapshots. Their runs still replay and verify, but cannot be undone."""
    with at_work("Freeing snapshots", config=config) as nava:
        result = nava.gc(keep_mb, dry_run=dry_run)
    if as_json:
        print_json(result._asdict())
        return
    can = "could" if dry_run else "can"
    tell(some([f"run {run} {can} no longer be undone" for run in result.freed_runs]))
    before, after = (size / 1024**2 for size in (result.bytes_before, result.bytes_after))
    if f"{before:.1f}" == f"{after:.1f}":
        say(
            f"The store holds {after:,.1f} MB."
            + " Nothing needs freeing." * (not result.freed_runs)
        )
        return
    say(f"The store {'would go' if dry_run else 'went'} from {before:,.1f} MB to {after:,.1f} MB.")
