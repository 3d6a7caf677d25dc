"""Commands for several machines: the shared ledger, workers, and what they changed."""

import logging
from typing import Any

import click

from nava.app import Nava
from nava.cli.progress import at_work
from nava.cli.tables import Row, print_table
from nava.cli.terminal import json_option, print_json, say, signals_to, tell, warn
from nava.domain.ports import Observer
from nava.domain.words import counted
from nava.wording.runs import closing_line
from nava.wording.text import person
from nava.wording.undo import plan_json, plan_lines


@click.group()
def ledger() -> None:
    """Share the ledger between machines, on PostgreSQL."""


@ledger.command()
@click.argument("url", default="")
@json_option
def move(url: str, as_json: bool) -> None:
    """Take this home's ledger to an empty database, and go on there.

    It is checked before and after, and it is safe to interrupt. Without URL, it goes to ledger.url.
    """
    with at_work("Moving the ledger") as nava:
        moved = nava.ledger().move(url)
    if as_json:
        print_json({"events": moved.events, "root": moved.root})
        return
    say(f"The ledger is on PostgreSQL, with {counted(moved.events, 'event')}. Root: {moved.root}")
    if (old := nava.home / "ledger.db").exists():
        warn(f"{old} and packs/ are no longer used. Delete them once you have a backup.", dim=True)


@ledger.command()
@json_option
def writers(as_json: bool) -> None:
    """List the keys that may sign, or once did."""
    with Nava() as nava:
        found = nava.ledger().writers()
    if as_json:
        print_json([each._asdict() for each in found])
        return
    for each in found:
        marks = " (this home)" * each.here + " (no longer)" * each.revoked
        say(f"{each.key}  {each.name or 'the first'}{marks}", dim=each.revoked)


@ledger.command()
@click.argument("key")
@click.argument("name")
def admit(key: str, name: str) -> None:
    """Let another machine write. `nava audit key` prints its KEY there."""
    with Nava() as nava:
        say(f"{nava.ledger().admit(key, name, person()).name} may write to the ledger.")


@ledger.command()
@click.argument("writer", metavar="NAME_OR_KEY")
def revoke(writer: str) -> None:
    """Let a machine write no more."""
    with Nava(observer=_Log()) as nava:
        found = nava.ledger().revoke(writer, person())
    say(f"{found.name or found.key} may no longer write. Take away its database login too.")


class _Log(Observer):
    def notice(self, message: str) -> None:
        warn(message)


@click.command()
@click.option(
    "--max-runs", type=click.IntRange(1, 1000), default=8, metavar="N", help="At a time. [8]"
)
def worker(max_runs: int) -> None:
    """Take queued runs, until stopped. Then it hands back those that it has."""
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    with Nava(observer=_Log()) as nava, signals_to(nava.interrupt):
        nava.queue().work(max_runs)


@click.command()
@click.argument("run", default="latest")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--force", is_flag=True, help="Overwrite work that is in the way. Undo restores it.")
@click.option("--workspace", metavar="DIR", help="The folder to change. [the run's own]")
@json_option
def apply(run: str, workspace: str | None, as_json: bool, **how: Any) -> int:
    """Bring a queued run's changes into this folder. `nava undo` takes them back."""
    with at_work("Applying") as nava, signals_to(nava.interrupt):
        run = nava.resolve(run)
        plan, by_run = nava.apply(run, person(), workspace, **how)
    if as_json:
        more = {"by_run": by_run or None, "notes": plan.notes}
        print_json(plan_json(run, plan, dry_run=how["dry_run"]) | more)
    else:
        tell(plan_lines(run, plan, "apply", dry_run=how["dry_run"]))
    return 1 if plan.conflicts else 0


@click.command()
@click.argument("run")
@json_option
def cancel(run: str, as_json: bool) -> None:
    """Stop a queued run, or end a schedule."""
    with Nava(observer=_Log()) as nava:
        summary = nava.queue().cancel(run, person())
    if as_json:
        print_json(summary.model_dump())
    elif summary.status == "running":
        say(f"Run {summary.run_id} stops within a few seconds.")
    else:
        say(closing_line(summary))
        warn("From now on `nava gc` may free its files.", dim=True)


@click.command()
@json_option
def schedules(as_json: bool) -> None:
    """List what `nava run --schedule` has set up."""
    with Nava() as nava:
        found = nava.queue().schedules()
    if as_json:
        print_json([each.model_dump() for each in found])
    elif found:
        rows = (Row((each.run_id, each.schedule, each.objective)) for each in found)
        print_table([Row(("RUN", "WHEN", "OBJECTIVE"), "bold"), *rows])
    else:
        warn('There are none. To make one: nava run --schedule "0 9 * * *" "..."')
