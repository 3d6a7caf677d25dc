"""Commands about skills."""

from typing import Any

import click

from nava.app import Nava
from nava.cli.progress import Progress
from nava.cli.terminal import interactive, json_option, print_json, say, tell, workspace_option
from nava.domain.skills import Skill
from nava.wording import skills as words
from nava.wording.text import person


@click.group(invoke_without_command=True)
@workspace_option
@json_option
@click.pass_context
def skills(context: click.Context, workspace: str, as_json: bool) -> None:
    """List, approve and draft skills: folders with a SKILL.md, which agents load on demand."""
    if not context.invoked_subcommand:
        context.invoke(list_, workspace=workspace, as_json=as_json)


@skills.command("list")
@workspace_option
@json_option
def list_(workspace: str, as_json: bool) -> None:
    """List the skills, and whether each is as you approved it."""
    with Nava(workspace) as nava:
        found = nava.skills().all()
    if as_json:
        print_json(list(map(_as_json, found)))
    else:
        tell(words.skill_lines(found))


@skills.command()
@click.argument("name")
@click.option("--dry-run", is_flag=True, help="Only show what would be approved.")
@click.option("--yes", is_flag=True, help="Do not ask first at a terminal.")
@click.option("--trusted", is_flag=True, help="Also lift its untrusted mark.")
@workspace_option
@json_option
def approve(
    name: str, dry_run: bool, yes: bool, trusted: bool, workspace: str, as_json: bool
) -> int:
    """Show how a skill differs from its last approval, and accept just that."""
    with Nava(workspace, observer=Progress()) as nava:
        review = nava.skills().review(name)
        tell(words.review_lines(review), err=as_json)
        skill = review.skill
        wanted = not dry_run and (skill.state != "approved" or trusted)
        if wanted and interactive() and not yes:
            click.confirm("Approve?", abort=True, err=True)
        if wanted:
            skill = nava.skills().approve(review, person(), trusted=trusted)
    if as_json:
        print_json(_as_json(skill) | {"changed": [each.path for each in review.differences]})
    elif wanted:
        tell(words.skill_lines([skill]))
    return int(wanted and skill.state != "approved")


@skills.command()
@click.argument("name")
@workspace_option
@json_option
def revoke(name: str, workspace: str, as_json: bool) -> None:
    """Withdraw a skill's approval."""
    with Nava(workspace) as nava:
        nava.skills().revoke(name, person())
    if as_json:
        print_json({"name": name})
    else:
        say(f"The skill {name} is withheld.")


@skills.command()
@click.argument("run")
@click.argument("name")
@json_option
def promote(run: str, name: str, as_json: bool) -> None:
    """Draft a skill from the steps of a run that went well. No model is called."""
    with Nava() as nava:
        path = nava.skills().promote(run, name, person())
    if as_json:
        print_json({"name": name, "path": str(path)})
    else:
        tell([words.drafted(path, name)])


def _as_json(skill: Skill) -> dict[str, Any]:
    fields = {key: value for key, value in skill._asdict().items() if key != "place"}
    return fields | {"label": skill.label._asdict()}
