"""Commands that drive an agent: run, resume and fork."""

import shlex
from collections.abc import Callable
from typing import Any

import click

from nava.app import Nava
from nava.cli import terminal
from nava.cli.approvals import approver
from nava.cli.progress import Progress
from nava.cli.terminal import json_option, run_argument, say, warn
from nava.domain.reports import Summary
from nava.wording.runs import closing_line, not_copied, what_next
from nava.wording.text import safe

EXIT_CODES = {"done": 0, "queued": 0, "failed": 1, "waiting": 3, "stopped": 4, "interrupted": 130}

agent_options = terminal.together(
    terminal.model_options,
    terminal.settings_options,
    click.option(
        "--on-ask",
        type=click.Choice(["pause", "deny"]),
        help="What to do when a call needs a person. [ask at a terminal, else pause]",
    ),
    click.option(
        "--events", is_flag=True, help="Print each event as a line of JSON, as it happens."
    ),
    json_option,
)


@click.command(context_settings={"allow_extra_args": True})
@click.argument("objective")
@terminal.workspace_option
@click.option("--continue", "earlier", metavar="RUN", help="Add a turn to this run, in its folder.")
@click.option("--plan", is_flag=True, help="Split it into stages, for agents that work at once.")
@click.option(
    "--queue", is_flag=True, help="Leave it to a worker, which gets a copy of the folder."
)
@click.option("--schedule", metavar="CRON", help="Queue such a run at each of these times, in UTC.")
@agent_options
def run(
    objective: str,
    earlier: str | None,
    plan: bool,
    queue: bool,
    schedule: str | None,
    **options: Any,
) -> int:
    """Give the agent a task in this folder."""
    if more := click.get_current_context().args:
        whole = shlex.quote(safe(" ".join([objective, *more])))
        raise click.UsageError(f"Put the task in quotes: nava run {whole}")
    if schedule is not None and (earlier or not schedule.strip()):
        raise click.UsageError('--schedule is for a new run, with a line such as "0 9 * * *".')
    if (queue or schedule) and earlier is None:
        if options["on_ask"] == "deny":
            raise click.UsageError("A queued run waits for an answer. Use deny rules instead.")
        cron = (schedule or "").strip()
        return drive(
            lambda nava: nava.queue().submit(objective, plan=plan, schedule=cron), **options
        )
    if earlier is None:
        return drive(lambda nava: nava.run(objective, plan=plan), **options)
    if plan:
        raise click.UsageError("--plan is for a new run. One that began with it goes on planning.")

    def go_on(nava: Nava) -> Summary:
        if queue and not nava.state(earlier).started.on_copy:
            raise click.UsageError("That run works in its own folder, so it cannot be queued.")
        return nava.resume(earlier, objective)

    return drive(go_on, **options)


@click.command()
@run_argument
@agent_options
def resume(run: str, **options: Any) -> int:
    """Carry on after a crash, an interrupt, an outage or a pause.

    The run keeps its own model and settings, unless you give others.
    """
    return drive(lambda nava: nava.resume(run), **options)


@click.command()
@click.argument("run")
@click.argument("objective", required=False)
@click.option("--at", "step", metavar="STEP", type=int, required=True, help="0 is the start.")
@click.option("--into", metavar="DIR", required=True, help="A new or empty folder.")
@agent_options
def fork(run: str, objective: str | None, step: int, into: str, **options: Any) -> int:
    """Copy a run's files and conversation, as they were after a step, to a new run.

    With OBJECTIVE, the new run goes on at once. Otherwise use `resume` or `run --continue`.
    """

    def make(nava: Nava) -> Summary:
        summary, missing = nava.fork(run, step, into, objective)
        if missing:
            warn(not_copied(missing), fg="yellow")
        return summary

    return drive(make, **options)


def drive(
    act: Callable[[Nava], Summary], on_ask: str | None, events: bool, as_json: bool, **flags: Any
) -> int:
    if events and as_json:
        raise click.UsageError("Choose one of --events and --json.")
    progress = Progress(events=events)
    with (
        Nava(approver=approver(on_ask), observer=progress, **flags) as nava,
        terminal.signals_to(nava.interrupt),
    ):
        summary = act(nava)
        waiting = nava.approvals() if summary.status == "waiting" else []
    streamed = progress.has_shown(summary.answer) and terminal.one_place()
    if as_json:
        terminal.print_json(summary.model_dump())
    elif summary.answer and not (events or streamed):
        say(summary.answer)
    warn(closing_line(summary), dim=summary.status == "done")
    for key in (each.request.id[:8] for each in waiting if each.run == summary.run_id):
        warn(f"To answer: nava approvals, then nava approve {key} or nava deny {key}", dim=True)
    if summary.status == "queued":
        warn(what_next(summary), dim=True)
    elif summary.status != "done":
        more = " --config FILE, with a larger budget" * ("(budget." in summary.reason)
        warn(f"To go on: nava resume {summary.run_id}{more}", dim=True)
    return EXIT_CODES[summary.status]
