"""Reading a slash command, wherever it was typed."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import Any

import click

from nava.domain.errors import UsageError
from nava.wording.text import command_in


def is_command(message: str, names: Collection[str]) -> bool:
    """`/tmp is full` is a message. A name alone, or a slip for a real one, is a command."""
    name = command_in(message)
    return bool(name) and (len(message.split()) == 1 or bool(_nearest(name, names)))


def unknown(name: str, names: Collection[str], advice: str) -> str:
    guess = "".join(f"Did you mean /{each}? " for each in _nearest(name, names))
    return f"There is no command /{name}. {guess}{advice} To send it as text, put it in quotes."


def _nearest(name: str, names: Collection[str]) -> list[str]:
    return get_close_matches(name, names, 1, 0.75)


def parsed(
    line: str, commands: Mapping[str, click.Command], advice: str
) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Its function, and the arguments for that. `advice` is for a name that is not known."""
    name = command_in(line)
    command = commands.get(name)
    if not (command and command.callback):
        raise UsageError(unknown(name, commands, advice))
    try:
        given = command.make_context(name, _words(line, command), help_option_names=[]).params
    except (click.UsageError, ValueError) as error:
        problem = error.format_message() if isinstance(error, click.UsageError) else f"{error}."
        raise UsageError(f"/{name}: {problem}") from None
    return command.callback, given


def _words(line: str, command: click.Command) -> list[str]:
    """A command that takes a sentence takes its apostrophes too."""
    names = {parameter.name for parameter in command.params}
    if "words" in names:
        return [quoted or word for quoted, word in re.findall(r'"([^"]+)"(?!\S)|(\S+)', line)][1:]
    if "task" in names:
        return ["--", *line.split(maxsplit=1)[1:]]
    return shlex.split(line)[1:]
