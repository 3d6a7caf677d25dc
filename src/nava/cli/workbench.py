"""The way into the workbench. Nothing slow is imported before it has painted."""

import os
import sys
from typing import Any

import click

from nava.cli import terminal


@click.command(context_settings={"allow_extra_args": True})
@terminal.workspace_option
@click.option("--continue", "run", metavar="RUN", help="Open this run, and add turns to it.")
@terminal.model_options
@terminal.settings_options
@click.pass_context
def chat(ctx: click.Context, /, run: str | None, **options: Any) -> int:
    """Open the workbench, as `nava` alone does."""
    if ctx.args:
        raise click.UsageError(
            f"The workbench takes no {ctx.args[0]!r}. Options go after their command, "
            'as in: nava run "..." --model NAME'
        )
    if _has_screen():
        return _open(run, options)
    # A script that calls `nava` alone has not asked for its input to be taken as tasks.
    if ctx.meta.get("alone") and not (terminal.interactive() or _wants_plain()):
        click.echo(ctx.find_root().get_help())
        return 0
    from nava.cli.plain import converse

    return converse(ctx, run, options)


@click.command()
@terminal.run_argument
def watch(run: str) -> int:
    """Follow a run that another process is driving, and answer its questions."""
    if _has_screen():
        return _open(run, {})
    from nava.cli.plain import follow

    return follow(run)


def _wants_plain() -> bool:
    return os.environ.get("NAVA_NO_TUI", "") not in ("", "0")


def _has_screen() -> bool:
    plain = _wants_plain() or os.environ.get("TERM") == "dumb"
    return terminal.interactive() and sys.stdout.isatty() and not plain


def _open(run: str | None, options: dict[str, Any]) -> int:
    from nava.tui import open_workbench

    parting, code = open_workbench(run, options)
    terminal.tell(parting, err=True)
    return code
