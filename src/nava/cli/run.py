"""nava run"""

import getpass
import json
import sys
from contextlib import suppress
from typing import Any

import click

from nava.app import Nava
from nava.cli import terminal
from nava.cli.progress import Progress
from nava.cli.terminal import counted, json_option, say, warn
from nava.domain.ports import Answer, Approver, Question
from nava.domain.reports import Summary

EXIT_CODES = {"done": 0, "failed": 1, "waiting": 3, "stopped": 4, "interrupted": 130}


@click.command()
@click.argument("objective")
@click.option("--model", metavar="PROVIDER:NAME", help="compat:NAME or script:FILE.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible server.")
@click.option("--api-key-env", metavar="NAME", help="The variable with its key. [NAVA_API_KEY]")
@click.option("--workspace", metavar="DIR", default=".", help="The folder to work in. [.]")
@click.option("--config", metavar="FILE", help="More settings, over all other files.")
@click.option(
    "--on-ask",
    type=click.Choice(["pause", "deny"]),
    help="What to do when a call needs a person. [ask at a terminal, else pause]",
)
@click.option("--events", is_flag=True, help="Print each event as a line of JSON, as it happens.")
@json_option
def run(
    objective: str, workspace: str, on_ask: str | None, events: bool, as_json: bool, **flags: Any
) -> int:
    """Give the agent a task in this folder."""
    if events and as_json:
        raise click.UsageError("Choose one of --events and --json.")
    watching = Progress(events=events)
    with (
        Nava(workspace, approver=approver(on_ask), observer=watching, **flags) as nava,
        terminal.signals_to(nava.interrupt),
    ):
        summary = nava.run(objective)
    if as_json:
        terminal.print_json(summary.model_dump())
    elif summary.answer and not events and not (sys.stdout.isatty() and sys.stderr.isatty()):
        say(summary.answer)  # At a terminal, it has just been streamed.
    warn(closing_line(summary), dim=summary.status == "done")
    return EXIT_CODES[summary.status]


def closing_line(summary: Summary) -> str:
    usage = summary.usage
    tokens = "about " * usage.estimated + counted(usage.input_tokens + usage.output_tokens, "token")
    line = f"Run {summary.run_id}: {summary.status}, {counted(summary.steps, 'step')}, {tokens}."
    return f"{line} {summary.reason}".strip()


def approver(on_ask: str | None) -> Approver:
    if on_ask == "deny":
        return lambda _: Answer(approved=False, by="--on-ask deny")
    return ask_at_terminal if on_ask is None and terminal.interactive() else lambda _: None


def ask_at_terminal(question: Question) -> Answer | None:
    warn(
        f"\nStep {question.step} needs your approval: {question.call.tool}", fg="yellow", bold=True
    )
    for name, value in terminal.arguments_of(question.call).items():
        text = value if isinstance(value, str) else json.dumps(value)
        warn(f"  {name}: " + text.replace("\n", "\n    | "))
    warn(question.reason, fg="yellow")
    with suppress(ImportError):
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed earlier is no answer to this.
    try:
        approved = click.confirm("Allow it?", default=False, err=True)
    except click.Abort:
        return None
    return Answer(approved, by=_user())


def _user() -> str:
    try:
        return f"{getpass.getuser()} at the terminal"
    except (KeyError, OSError):
        return "the terminal"
