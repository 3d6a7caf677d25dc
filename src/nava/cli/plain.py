"""A chat and a watcher that only print lines."""

import shlex
import time
from contextlib import suppress
from typing import Any

import click

from nava.app import Nava
from nava.cli.approvals import print_question
from nava.cli.commands import nava as commands
from nava.cli.progress import Progress
from nava.cli.run import EXIT_CODES, drive
from nava.cli.terminal import interactive, warn
from nava.domain import events as e
from nava.domain.errors import NavaError
from nava.domain.interrupt import Interrupted
from nava.domain.reports import Summary
from nava.projections.agent import MAIN
from nava.wording.runs import closing_line
from nava.wording.slash import is_command, unknown

POLL_S = 0.1
OWN = ("help", "quit", "new", "model")
HELP = """\
Type a task. Ctrl-C interrupts it, and Ctrl-D leaves.
/new starts another run, /resume [RUN] carries one on, and /model NAME changes the model.
Any other /NAME is `nava NAME`, as in /undo --to 3, /runs or /diff."""


class _Chat:
    def __init__(self, ctx: click.Context, run: str | None, options: dict[str, Any]) -> None:
        self.root, self.run, self.options = ctx.find_root(), run, options
        self.names = [*OWN, *commands.list_commands(self.root)]
        self.code = 0  # Of the last thing that it did.

    def take(self, line: str) -> None:
        if not is_command(line, self.names):
            self._drive(self.run, line)
            return
        try:
            name, *words = shlex.split(line[1:])
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None
        match name, words:
            case "help", _:
                warn(HELP)
            case "quit", _:
                raise EOFError
            case "new", _:
                self.run = None
            case "model", [model]:
                self.options["model"] = model
            case "model", _:
                raise click.UsageError("Give one name, as in /model ollama:my-model.")
            case "resume", [] | [_]:
                self._drive(words[0] if words else self.run or "latest", None)
            case _:
                self._command(name, words)

    def _command(self, name: str, words: list[str]) -> None:
        if (command := commands.get_command(self.root, name)) is None:
            raise click.UsageError(unknown(name, self.names, "See /help."))
        # What a command would take as given is this chat's run and folder.
        defaults = {"workspace": self.options["workspace"]}
        defaults |= {"run": self.run} if self.run else {}
        with (
            suppress(click.exceptions.Exit),
            command.make_context(name, words, self.root, default_map=defaults) as own,
        ):
            self.code = command.invoke(own) or 0

    def _drive(self, run: str | None, words: str | None) -> None:
        def act(nava: Nava) -> Summary:
            summary = nava.resume(run, words) if run else nava.run(words or "")
            self.run = summary.run_id
            return summary

        self.code = drive(act, on_ask=None, events=False, as_json=False, **self.options)


def converse(ctx: click.Context, run: str | None, options: dict[str, Any]) -> int:
    with suppress(ImportError):
        import readline  # noqa: F401  # It gives `input` editing and a history.
    chat, typed = _Chat(ctx, run, options), interactive()
    warn(HELP, dim=True)
    while True:
        try:
            if line := input("> " if typed else "").strip():
                chat.take(line)
        except EOFError:
            return 0
        except (KeyboardInterrupt, Interrupted, click.Abort):
            warn("")
            chat.code = EXIT_CODES["interrupted"]
        except (click.ClickException, NavaError, OSError) as error:
            if not typed:
                raise
            problem = error.format_message() if isinstance(error, click.ClickException) else error
            warn(f"Error: {problem}")
        if chat.code and not typed:  # The lines that follow took it for granted that this worked.
            return chat.code


def follow(run: str) -> int:
    progress = Progress()
    with Nava() as nava:
        news, live = nava.follow(run := nava.resolve(run)), True
        while live:
            live, records = nava.is_live(run), news()  # In this order, so that none is missed.
            for record in records:
                if isinstance(record.event, e.ModelReplied) and record.agent == MAIN:
                    progress.text(record.event.reply.text)
                progress.recorded(record)
            asked = {r.event.id for r in records if isinstance(r.event, e.ApprovalRequested)}
            for question in nava.approvals() if asked else ():
                if (key := question.request.id) in asked:
                    print_question(question, err=True)
                    warn(f"To answer: nava approve {key}, or nava deny {key}", dim=True)
            if live:
                time.sleep(POLL_S)
        summary = nava.state(run).summary()
    warn(closing_line(summary))
    return EXIT_CODES.get(summary.status, 0)
