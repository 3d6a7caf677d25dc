"""nava undo"""

import click

from nava.app import Nava
from nava.cli.progress import Progress
from nava.cli.terminal import counted, json_option, one_line, print_json, say, signals_to
from nava.domain.reports import Plan

SHOWN_PATHS = 40
_VERBS = {"added": "restored", "changed": "reverted", "removed": "removed"}


@click.command()
@click.argument("run", required=False)
@click.option("--workspace", metavar="DIR", default=".", help="Where to look, without RUN. [.]")
@json_option
def undo(run: str | None, workspace: str, as_json: bool) -> int:
    """Take back a run's changes to files.

    Without RUN, this is the latest run that changed files here.
    """
    with Nava(workspace, observer=Progress()) as nava, signals_to(nava.interrupt):
        run = nava.resolve(run or nava.last_to_change_files())
        plan = nava.undo(run)
    if as_json:
        print_json(
            {
                "run_id": run,
                "ok": not plan.conflicts,
                "changed": [] if plan.conflicts else [change.path for change in plan.changes],
                "conflicts": [conflict._asdict() for conflict in plan.conflicts],
                "left": [left._asdict() for left in plan.left],
            }
        )
    else:
        print_plan(run, plan)
    return 1 if plan.conflicts else 0


def print_plan(run: str, plan: Plan) -> None:
    if plan.conflicts:
        say(f"Nothing was changed: undoing run {run} would overwrite other work.", fg="red")
        for path, reason in plan.conflicts:
            say(f"  {one_line(path)}: {reason}")
        return
    for change in plan.changes[:SHOWN_PATHS]:
        say(f"  {_VERBS[change.verb]:<8}  {one_line(change.path)}")
    if len(plan.changes) > SHOWN_PATHS:
        say(f"  and {len(plan.changes) - SHOWN_PATHS:,} more")
    for path, reason in plan.left:
        say(f"  left      {one_line(path)}: {reason}", fg="yellow")
    if plan.changes:
        say(f"Undid run {run}: {counted(len(plan.changes), 'path')}.", fg="green")
    else:
        say(f"Run {run} has nothing to undo.")
