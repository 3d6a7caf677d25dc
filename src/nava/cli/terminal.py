"""Writing to a terminal. Text from models, tools and files stays text."""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import reduce
from typing import Any

import click

from nava.domain.interrupt import Interrupt
from nava.wording.text import Line, Tone, safe

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
run_argument = click.argument("run", default="latest")


def together(*parameters: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several of click's decorators as one."""
    return lambda command: reduce(lambda f, parameter: parameter(f), reversed(parameters), command)


workspace_option = click.option(
    "--workspace", metavar="DIR", default=".", help="The folder to work in. [.]"
)
model_options = together(
    click.option("--model", metavar="PROVIDER:NAME", help="Such as anthropic:NAME or ollama:NAME."),
    click.option("--base-url", metavar="URL", help="An OpenAI-compatible server."),
    click.option("--api-key-env", metavar="NAME", help="The variable with its key. [NAVA_API_KEY]"),
)
config_option = click.option(
    "--config", metavar="FILE", help="More settings, over all other files."
)
profile_option = click.option(
    "--profile", metavar="NAME", help="Lay this profile of the settings over them."
)
settings_options = together(
    config_option,
    profile_option,
    click.option("--role", metavar="ROLE", help="One of those that `nava roles` lists. [general]"),
)


def say(text: str = "", **style: Any) -> None:
    click.secho(safe(text), color=False if os.environ.get("NO_COLOR") else None, **style)


def tell(lines: Iterable[Line], *, err: bool = False) -> None:
    for line in lines:
        say(line.text, err=err, **style_of(line.tone))


def style_of(tone: Tone) -> dict[str, Any]:
    return {tone: True} if tone in ("dim", "bold") else {"fg": tone or None}


def warn(text: str, **style: Any) -> None:
    say(text, err=True, **style)


def one_place() -> bool:
    """Whether what is written to stdout and to stderr ends up together."""
    if sys.stdout.isatty() and sys.stderr.isatty():
        return True
    return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())


def print_json(document: object) -> None:
    click.echo(json.dumps(document))


def signals_to(interrupt: Interrupt) -> AbstractContextManager[None]:
    """While this lasts, Ctrl-C and its kin ask NAVA to stop at the next safe point."""
    return on_signals(interrupt.request)


@contextmanager
def on_signals(stop: Callable[[], object]) -> Iterator[None]:
    numbers = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]
    before = {number: signal.getsignal(number) for number in numbers}
    for number, handler in before.items():
        if handler != signal.SIG_IGN or number == signal.SIGINT:  # As under nohup.
            signal.signal(number, lambda *_: stop())
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
