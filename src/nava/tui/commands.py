"""The slash commands. To add one, write a function and put `@slash` above it."""

from collections.abc import Callable, Coroutine
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from pydantic import ValidationError

from nava.domain.errors import UsageError
from nava.domain.reports import Plan
from nava.domain.settings import Budget
from nava.tui import learning, remembering
from nava.tui.looks import THEMES
from nava.wording.runs import not_copied
from nava.wording.slash import parsed
from nava.wording.text import Line, person, safe
from nava.wording.undo import plan_lines

if TYPE_CHECKING:
    from nava.app import Nava
    from nava.tui.workbench import Workbench

COMMANDS: dict[str, click.Command] = {}
KEYS = (
    ("enter", "send; ^j, or \\ and enter, makes a new line"),
    ("↑ ↓ tab", "earlier messages; choose and take a completion"),
    ("esc, ^c", "interrupt; ^c also copies a selection, or clears the prompt"),
    ("^o, a click", "unfold all tool calls, or one"),
    ("^t ^g ^s ^r", "timeline, agents, spending, runs; shift+tab goes round"),
    ("^q", "leave"),
)

_run = click.argument("run", required=False)
_to = click.option("--to", type=int, help="End with the steps up to this one in place.")
_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would change.")
_force = click.option("--force", is_flag=True, help="Overwrite work that is in the way.")


def slash(function: Callable[..., Coroutine[Any, Any, None]]) -> None:
    """Its name, docstring and click parameters give the help and the completions."""
    name = function.__name__.rstrip("_")
    COMMANDS[name] = click.command(name, add_help_option=False)(function)


async def obey(bench: "Workbench", line: str) -> None:
    act, given = parsed(line, COMMANDS, "/help lists them.")
    await act(bench, **given)


def _shown(bench: "Workbench") -> str:
    if not bench.session.run:
        raise UsageError("No run is open. /runs lists them.")
    return bench.session.run


@slash
@_run
@_to
@_dry_run
@_force
async def undo(bench: "Workbench", run: str | None, to: int | None, **how: bool) -> None:
    """Take back the last turn's changes to files"""
    await _travel(bench, "undo", run, to=0 if run and to is None else to, **how)


@slash
@_run
@_to
@_dry_run
@_force
async def redo(bench: "Workbench", run: str | None, **how: Any) -> None:
    """Take back the last undo"""
    await _travel(bench, "redo", run, **how)


async def _travel(bench: "Workbench", verb: str, run: str | None, **how: Any) -> None:
    def act(nava: "Nava") -> tuple[str, Plan]:
        found = run or bench.session.run or nava.last_to_change_files(undone=verb == "redo")
        if verb == "undo" and how["to"] is None:
            how["to"] = nava.state(found).before_last_change()
        return nava.resolve(found), (nava.redo if verb == "redo" else nava.undo)(found, **how)

    run, done = await bench.session.do(f"{verb.title()}ing", act)
    lines = list(plan_lines(run, done, verb, dry_run=how["dry_run"], prefix="/"))
    if done.conflicts:
        to = "" if how["to"] is None else f" --to {how['to']}"
        lines.append(Line(f"That would be: /{verb} {run}{to} --force", "dim"))
    bench.report(lines)


@slash
@click.option("--at", "step", type=int, help="After this step. The last, unless you say.")
@click.option("--into", help="A new folder. One beside the workspace, unless you say.")
async def fork(bench: "Workbench", step: int | None, into: str | None) -> None:
    """Go on from a step, in a copy of the files"""
    session, run = bench.session, _shown(bench)
    at = len(session.story.steps) if step is None else step
    beside = (Path(f"{session.folder}-fork-{number}") for number in count(1))
    folder = Path(into).expanduser() if into else next(p for p in beside if not p.exists())
    made = await session.do("Forking", lambda nava: nava.fork(run, at, folder))
    await bench.open(made.run.run_id)
    lines = [Line(f"You are now in the fork, at {made.run.workspace}.", "green")]
    if made.missing:
        lines.append(Line(not_copied(made.missing), "yellow"))
    bench.report(lines)


@slash
async def runs(bench: "Workbench") -> None:
    """List past runs"""
    bench.action_view("runs")


@slash
@click.argument("run")
async def open_(bench: "Workbench", run: str) -> None:
    """Show a run, or watch one that another process is driving"""
    await bench.open(run)


@slash
@_run
async def resume(bench: "Workbench", run: str | None) -> None:
    """Carry on after an interrupt, a crash or a pause"""
    if run:
        await bench.open(run)
    if _shown(bench) and bench.session.story.status == "done":
        bench.report([Line("The run is done. Type to add a turn to it.", "dim")])
    else:
        await bench.drive(None)


@slash
async def new(bench: "Workbench") -> None:
    """Start afresh, with a new run"""
    await bench.open(None)


@slash
@click.argument("task")
async def plan(bench: "Workbench", task: str) -> None:
    """Start a new run, in stages, with agents that work at once"""
    await bench.open(None)
    await bench.drive(task, plan=True)


@slash
async def diff(bench: "Workbench") -> None:
    """Show all that the run has changed"""
    bench.action_view("timeline")
    bench.frame.timeline.main.choose(0)


@slash
async def timeline(bench: "Workbench") -> None:
    """Move through the steps, and undo or fork at one"""
    bench.action_view("timeline")


@slash
async def agents(bench: "Workbench") -> None:
    """Show the agent tree, and where time and tokens went"""
    bench.action_view("agents")


@slash
@click.argument("limit", required=False, type=click.Choice(list(Budget.model_fields)))
@click.argument("amount", required=False, type=float)
async def budget(bench: "Workbench", limit: str | None, amount: float | None) -> None:
    """Show the budget and the cost, or change a limit"""
    if limit is None:
        bench.action_view("budget")
        return
    bench.session.require_idle()
    try:
        if amount is None:
            raise UsageError(f"Say how much, as in: /budget {limit} 100")
        value = int(amount) if amount.is_integer() else amount
        Budget.model_validate({limit: value})
    except ValidationError as error:
        raise UsageError(f"{limit}: {error.errors()[0]['msg']}.") from None
    options = bench.session.options
    options["budget"] = options.get("budget", {}) | {limit: value}
    bench.report([Line(f"From now on, {limit} is {value:,}.")])


@slash
@click.argument("name", required=False)
@click.option("--base-url", help="The server of a compat: model.")
async def model(bench: "Workbench", name: str | None, base_url: str | None) -> None:
    """Choose another model"""
    from nava.tui.choosing import choose_model, use_model

    bench.session.require_idle()
    await (use_model(bench.session, name, base_url) if name else choose_model(bench, bench.session))


@slash
@click.argument("action", required=False, type=click.Choice(["list", "approve"]))
@click.argument("server", required=False)
@click.argument("tool", required=False)
@click.option("--yes", is_flag=True, help="Approve what was last shown.")
async def mcp(bench: "Workbench", action: str | None, **which: Any) -> None:
    """List the MCP servers and their tools, or approve one"""
    from nava.tui import mcp

    work = (
        mcp.approve(bench.session, **which) if action == "approve" else mcp.listing(bench.session)
    )
    bench.report(await work, from_the_top=True)


@slash
@click.argument("words", nargs=-1)
@click.option("--yes", is_flag=True, help="Forget what was last shown.")
async def memory(bench: "Workbench", words: tuple[str, ...], yes: bool) -> None:
    """Browse or search memory; or add, note or forget"""
    await remembering.tend_memory(bench, words, yes)


@slash
@click.argument("action", required=False, type=click.Choice(["set", "reject"]))
@click.argument("words", nargs=-1)
async def twin(bench: "Workbench", action: str | None, words: tuple[str, ...]) -> None:
    """See and correct what NAVA believes about you"""
    await remembering.twin(bench, action, words)


@slash
@click.argument("action", required=False, type=click.Choice(["list", "name", "switch"]))
@click.argument("words", nargs=-1)
async def projects(bench: "Workbench", action: str | None, words: tuple[str, ...]) -> None:
    """List the projects, name this one, or switch"""
    await remembering.projects(bench, action, words)


@slash
@click.argument(
    "action", required=False, type=click.Choice(["list", "approve", "revoke", "promote"])
)
@click.argument("name", required=False)
@click.option("--yes", is_flag=True, help="Approve what was last shown.")
@click.option("--trusted", is_flag=True, help="Also lift its untrusted mark.")
async def skills(bench: "Workbench", action: str | None, name: str | None, **how: bool) -> None:
    """List or approve skills, or draft one from this run"""
    bench.report(await learning.tend_skills(bench, action, name, **how), from_the_top=True)


@slash
@_run
async def reflect(bench: "Workbench", run: str | None) -> None:
    """Have an agent propose what to learn from this run"""
    await learning.reflect(bench, run or _shown(bench))


@slash
@click.argument("action", required=False, type=click.Choice(["list", "show", "merge", "reject"]))
@click.argument("name", required=False)
async def patch(bench: "Workbench", action: str | None, name: str | None) -> None:
    """Review what reflection has proposed"""
    await learning.tend_patches(bench, action, name)


@slash
@click.option("--clear", is_flag=True, help="Turn it off again.")
async def kill(bench: "Workbench", clear: bool) -> None:
    """Stop every run now, and let none start"""
    await bench.session.ask(lambda nava: nava.kill(person(), clear=clear))
    said = "off. /resume carries on" if clear else "on. /kill --clear turns it off"
    bench.report([Line(f"The kill switch is {said}.", "green" if clear else "red")])


@slash
async def copy(bench: "Workbench") -> None:
    """Copy the last answer"""
    if not (state := bench.session.story.state) or not state.answer:
        raise UsageError("There is no answer to copy.")
    bench.copy_to_clipboard(safe(state.answer))
    bench.report([Line("Sent to the terminal's clipboard.", "dim")])


@slash
@click.argument("name", type=click.Choice(list(THEMES)))
async def theme(bench: "Workbench", name: str) -> None:
    """Use the terminal's own colours, or dark or light ones"""
    if bench.no_color:
        raise UsageError("NO_COLOR is set, so there are no colours to choose.")
    bench.theme = name


@slash
async def help_(bench: "Workbench") -> None:
    """List the commands and the keys"""
    lines = [Line(f"/{name:<12} {command.help}") for name, command in COMMANDS.items()]
    lines += [Line(""), *(Line(f"{key:<13} {does}") for key, does in KEYS)]
    bench.report(lines, from_the_top=True)


@slash
async def quit_(bench: "Workbench") -> None:
    """Leave. A run in hand is interrupted, and can be resumed"""
    await bench.action_quit()
