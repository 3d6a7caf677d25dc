"""Commands about reflection, and the patches that it proposes."""

from typing import Any

import click

from nava.app import Nava
from nava.cli import terminal
from nava.cli.approvals import approver
from nava.cli.progress import Progress
from nava.cli.run import EXIT_CODES
from nava.cli.terminal import json_option, print_json, say, tell, warn, workspace_option
from nava.domain.patches import Patch
from nava.wording import skills as words
from nava.wording.runs import closing_line
from nava.wording.text import person

one_patch = terminal.together(
    click.argument("name", metavar="[PATCH]", default="latest"), workspace_option, json_option
)


@click.command()
@terminal.run_argument
@terminal.model_options
@terminal.config_option
@terminal.profile_option
@json_option
def reflect(run: str, as_json: bool, **flags: Any) -> int:
    """Have an agent propose a patch to skills, role prompts and AGENTS.md, from how a run went.

    It works in a copy of the workspace, with the run's model unless you give another. The saved
    evals and the setting reflection.tests must pass on the patch, and then it waits for you.
    """
    ask = approver(None if terminal.interactive() else "deny")  # The copy cannot outlast a pause.
    with (
        Nava(approver=ask, observer=Progress(), **flags) as nava,
        terminal.signals_to(nava.interrupt),
    ):
        summary, made = nava.reflect(run)
        warn(closing_line(summary), dim=True)
        if as_json:
            print_json({"run": summary.model_dump(), "patch": made and _as_json(nava, made)})
        elif made:
            tell(
                [
                    *words.patch_lines(made, nava.patches().differences(made)),
                    *words.next_steps(made),
                ]
            )
        else:
            say(words.NOTHING_PROPOSED if summary.status == "done" else words.UNFINISHED)
    return int(made.state == "failed") if made else EXIT_CODES[summary.status]


@click.group()
def patch() -> None:
    """Review and merge what `nava reflect` has proposed.

    PATCH is its id or a unique prefix of that. Without it, this folder's latest is meant.
    """


@patch.command("list")
@workspace_option
@json_option
def list_(workspace: str, as_json: bool) -> None:
    """List this folder's patches, the latest first."""
    with Nava(workspace) as nava:
        found = nava.patches().all()
    if as_json:
        print_json(list(map(_fields, found)))
    elif found:
        tell(map(words.patch_line, found))
    else:
        warn(words.no_patches())


@patch.command()
@one_patch
def show(name: str, workspace: str, as_json: bool) -> None:
    """Show a patch: its checks, its reasons and its diff."""
    with Nava(workspace) as nava:
        found = (desk := nava.patches()).get(name)
        if as_json:
            print_json(_as_json(nava, found))
        else:
            tell([*words.patch_lines(found, desk.differences(found)), *words.next_steps(found)])


@patch.command()
@one_patch
@click.option("--yes", is_flag=True, help="Do not ask first at a terminal.")
def merge(name: str, yes: bool, workspace: str, as_json: bool) -> None:
    """Show a patch, and write it into the workspace. `nava undo` takes it back."""
    with Nava(workspace) as nava:
        found = (desk := nava.patches()).get(name)
        if found.state == "ready":
            tell(words.patch_lines(found, desk.differences(found)), err=as_json)
            if terminal.interactive() and not yes:
                click.confirm("Merge?", abort=True, err=True)
        with terminal.signals_to(nava.interrupt):
            merged = desk.merge(found.id, person())
    if as_json:
        print_json(_fields(merged))
    else:
        tell(words.next_steps(merged))


@patch.command()
@one_patch
def reject(name: str, workspace: str, as_json: bool) -> None:
    """Turn a patch down."""
    with Nava(workspace) as nava:
        found = nava.patches().reject(name, person())
    if as_json:
        print_json(_fields(found))
    else:
        tell([words.patch_line(found)])


def _fields(found: Patch) -> dict[str, Any]:
    proposed = found.proposed
    return {key: value for key, value in found._asdict().items() if key != "proposed"} | {
        "about": proposed.about,
        "paths": found.paths,
        "label": proposed.label._asdict(),
        "checks": [check._asdict() for check in proposed.checks],
    }


def _as_json(nava: Nava, found: Patch) -> dict[str, Any]:
    lines = words.difference_lines(nava.patches().differences(found))
    return _fields(found) | {"diff": "\n".join(line.text for line in lines)}
