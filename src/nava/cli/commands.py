"""The command tree. A command's return value is the exit code."""

from importlib import import_module
from typing import TYPE_CHECKING

import click

from nava import __version__
from nava.cli.help import SECTIONS, top_epilog, with_examples

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each module of this package with its commands. help.py has their places and examples.
MODULES = {
    "workbench": ("chat", "watch"),
    "run": ("run", "resume", "fork"),
    "history": ("runs", "show", "rebuild"),
    "diff": ("diff",),
    "replay": ("replay",),
    "undo": ("undo", "redo", "gc"),
    "approvals": ("approvals", "approve", "deny", "kill"),
    "policy": ("policy", "tools", "roles", "config", "trust"),
    "setup": ("init", "doctor", "secret"),
    "completion": ("completion",),
    "memory": ("memory",),
    "twin": ("twin",),
    "projects": ("projects",),
    "skills": ("skills",),
    "patches": ("reflect", "patch"),
    "mcp": ("mcp",),
    "serve": ("serve",),
    "tokens": ("token",),
    "audit": ("audit",),
    "hook": ("hook",),
    "evals": ("eval",),
    "cluster": ("ledger", "worker", "apply", "cancel", "schedules"),
    "demo": ("demo",),
    "acp": ("acp",),
}
# What people who know other programs type.
MEANT = {
    "history": "runs",
    "list": "runs",
    "ls": "runs",
    "status": "runs",
    "log": "show",
    "revert": "undo",
    "rollback": "undo",
    "continue": "resume",
    "stop": "kill",
    "reject": "deny",
    "verify": "audit verify",
    "export": "audit export",
    "explain": "policy explain",
    "settings": "config show",
    "version": "--version",
}


class Commands(click.Group):
    """Imports only the command that is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in MODULES.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in MODULES.items():
            if cmd_name in names:
                command: click.Command = getattr(import_module(f"nava.cli.{module}"), cmd_name)
                if ctx.resilient_parsing:
                    from nava.cli.completion import make_completable

                    make_completable(command)
                return with_examples(command, f"nava {cmd_name}")
        return None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`nava --model NAME` is `nava chat --model NAME`."""
        flag = args[0].partition("=")[0] if args else ""
        chat = self.get_command(ctx, "chat") if flag.startswith("--") else None
        if chat and any(flag in each.opts for each in chat.params):
            ctx.meta["alone"], args = True, ["chat", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, names = args[0], self.list_commands(ctx)
        if name in names or name.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if name == "help":
            if len(args) > 1:
                return self.resolve_command(ctx, [*args[1:], "--help"])
            click.echo(ctx.get_help())
            ctx.exit()
        raise click.UsageError(f"There is no command {name!r}.{_hint(args, names)}", ctx)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        rows = (row for section in self._sections(ctx).values() for row in section)
        found = [CompletionItem(n, help=about) for n, about in rows if n.startswith(incomplete)]
        return found + click.Command.shell_complete(self, ctx, incomplete)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, rows in self._sections(ctx).items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), about) for name, about in rows])
        click.Command.format_options(self, ctx, formatter)

    def _sections(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        left = self.list_commands(ctx)
        found = {
            title: [r for r in rows.items() if r[0] in left] for title, rows in SECTIONS.items()
        }
        others = (name for name in left if not any(name in rows for rows in SECTIONS.values()))
        more = ((name, self.get_command(ctx, name)) for name in others)
        found["More"] = [(name, each.get_short_help_str(62)) for name, each in more if each]
        return {title: rows for title, rows in found.items() if rows}


def _hint(args: list[str], names: list[str]) -> str:
    from difflib import get_close_matches

    known = {name: name for name in names} | MEANT
    if " " not in (typed := args[0].lower()):
        close = [typed] if typed in known else get_close_matches(typed, known, 2, 0.7)
        if meant := dict.fromkeys(f"`nava {known[each]}`" for each in close):
            return f" Did you mean {' or '.join(meant)}?"
    return ' To give the agent a task: nava run "..."' if " " in " ".join(args) else ""


@click.group(
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=top_epilog(),
)
@click.version_option(__version__, message="nava %(version)s")
@click.pass_context
def nava(ctx: click.Context) -> None:
    """An agent you can leave alone with your files.

    Alone, or with the options of `nava chat`, it opens the workbench.
    RUN is a run's id, a unique prefix of one, or `latest`.
    """
    if ctx.invoked_subcommand is None:
        ctx.meta["alone"] = True
        ctx.exit(ctx.invoke(import_module("nava.cli.workbench").chat))
