"""The slash commands. Each one's docstring and click parameters are what the editor offers."""

from collections.abc import Iterable
from typing import Any

import click
from acp import schema

from nava.app import Nava
from nava.domain import git
from nava.domain.errors import UsageError
from nava.domain.reports import Plan
from nava.serve.acp.session import Session
from nava.serve.acp.updates import Update, fenced, note, said
from nava.wording import servers
from nava.wording.runs import closing_line
from nava.wording.slash import is_command, parsed
from nava.wording.text import Line, command_in
from nava.wording.undo import plan_lines

MAX_PATCH_BYTES = 200_000

slash = click.Group()
_to = click.option("--to", metavar="STEP", type=int)
_dry_run = click.option("--dry-run", is_flag=True)
_force = click.option("--force", is_flag=True)


def offered() -> Update:
    def described(name: str, command: click.Command) -> schema.AvailableCommand:
        usages = (
            [*(each.opts if isinstance(each, click.Option) else ()), each.metavar or ""]
            for each in command.params
        )
        hint = " ".join(f"[{' '.join(words).strip()}]" for words in usages)
        taken = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint))
        return schema.AvailableCommand(
            name=name, description=command.help or "", input=taken if hint else None
        )

    return schema.AvailableCommandsUpdate(
        available_commands=[described(*each) for each in slash.commands.items()]
    )


def is_order(words: str) -> bool:
    return is_command(words.lstrip(), slash.commands)


async def obey(session: Session, words: str) -> None:
    name, known = command_in(words := words.lstrip()), ", /".join(slash.commands)
    act, given = parsed(words, slash.commands, f"NAVA has /{known}.")
    if name not in ("kill", "mcp") and not await session.do(lambda nava: nava.has_run(session.id)):
        raise UsageError(f"/{name} needs a run, and this session has not been given a task yet.")
    await act(session, **given)


def _report(session: Session, lines: Iterable[Line]) -> None:
    session.post(said(fenced("\n".join(line.text for line in lines))))


def _report_plan(session: Session, plan: Plan, verb: str, *, dry_run: bool) -> None:
    """The dim lines are about other runs, which a session does not reach."""
    lines = plan_lines(session.id, plan, verb, dry_run=dry_run, prefix="/")
    _report(session, (line for line in lines if line.tone != "dim"))


@slash.command()
@_to
@_dry_run
@_force
async def undo(session: Session, to: int | None, **how: Any) -> None:
    """Take back the last turn's changes to files"""

    def act(nava: Nava) -> Plan:
        keep = nava.state(session.id).before_last_change() if to is None else to
        return nava.undo(session.id, to=keep, **how)

    _report_plan(session, await session.do(act), "undo", dry_run=how["dry_run"])


@slash.command()
@_to
@_dry_run
@_force
async def redo(session: Session, **how: Any) -> None:
    """Take back the last undo"""
    plan = await session.do(lambda nava: nava.redo(session.id, **how))
    _report_plan(session, plan, "redo", dry_run=how["dry_run"])


@slash.command()
async def diff(session: Session) -> None:
    """Show the run's net changes to files"""
    patches = await session.do(lambda nava: list(nava.diff(session.id)))
    patch = b"".join(text for change, text in patches if not git.repository_of(change.path))
    if patch:
        session.post(said(fenced(patch[:MAX_PATCH_BYTES].decode(errors="replace"), "diff")))
    if len(patch) > MAX_PATCH_BYTES:
        session.post(note(f"That is its start. For all of it: nava diff {session.id}"))
    elif not patch:
        session.post(note("No step changed a file."))


@slash.command()
async def resume(session: Session) -> None:
    """Carry on after an interrupt, an outage or a pause"""
    if await session.do(lambda nava: nava.state(session.id).status) == "done":
        session.post(note("The run is done. Type to add a turn to it."))
    else:
        await session.turn(None)


@slash.command()
async def status(session: Session) -> None:
    """Show the run's id, steps, tokens and cost"""
    session.post(
        note(closing_line(await session.do(lambda nava: nava.state(session.id).summary())))
    )


@slash.command()
@click.argument("action", required=False, metavar="import", type=click.Choice(["import"]))
async def mcp(session: Session, action: str | None) -> None:
    """List the MCP servers, or copy the editor's into NAVA's settings"""

    def act(nava: Nava) -> list[Line]:
        if not action:
            return [line for report in nava.mcp_servers() for line in servers.listing(report)]
        results = nava.adopt_mcp(nava.lacking_mcp(session.servers), "the editor")
        return [line for result in results for line in servers.imported(result)]

    if lines := await session.do(act):
        _report(session, lines)
    else:
        session.post(note("The editor has none that NAVA lacks." if action else "There are none."))


@slash.command()
@click.option("--clear", is_flag=True)
async def kill(session: Session, clear: bool) -> None:
    """Stop every run now, and let none start"""

    def act(nava: Nava) -> None:
        nava.kill(session.person, clear=clear)

    await session.do(act)
    if clear:
        session.post(note("The kill switch is off. /resume carries on."))
