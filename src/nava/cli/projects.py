"""nava projects: which folders share a memory."""

import click

from nava.app import Nava
from nava.cli.terminal import (
    json_option,
    print_json,
    say,
    workspace_option,
)
from nava.wording import memory as words


@click.group(invoke_without_command=True)
@workspace_option
@json_option
@click.pass_context
def projects(context: click.Context, workspace: str, as_json: bool) -> None:
    """List the projects. Each has a memory of its own."""
    if not context.invoked_subcommand:
        context.invoke(list_projects, workspace=workspace, as_json=as_json)


@projects.command("list")
@workspace_option
@json_option
def list_projects(workspace: str, as_json: bool) -> None:
    """List the projects, with this folder's first."""
    with Nava(workspace) as nava:
        _show_projects(nava, as_json)


@projects.command("name")
@click.argument("name")
@workspace_option
@json_option
def name_project(name: str, workspace: str, as_json: bool) -> None:
    """Name this folder's project."""
    with Nava(workspace) as nava:
        nava.name_project(name)
        _show_projects(nava, as_json)


@projects.command()
@click.argument("project")
@workspace_option
@json_option
def switch(project: str, workspace: str, as_json: bool) -> None:
    """Give this folder another project's memory, by its name or folder. `.` is its own."""
    with Nava(workspace) as nava:
        nava.switch_project(project)
        _show_projects(nava, as_json)


def _show_projects(nava: Nava, as_json: bool) -> None:
    found = nava.projects()
    if as_json:
        print_json([each._asdict() | {"current": each is found[0]} for each in found])
        return
    for each in found:
        say(f"{'*' if each is found[0] else ' '} {words.project_line(each)}", bold=each is found[0])
