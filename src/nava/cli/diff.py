"""nava diff: a run's changes, as a patch."""

import sys

import click

from nava.app import Nava
from nava.cli.progress import Progress
from nava.cli.terminal import json_option, print_json, run_argument, tell, warn
from nava.domain import git
from nava.domain.files import Change, listed
from nava.domain.words import counted
from nava.wording.calls import diff_line
from nava.wording.text import one_line


@click.command()
@run_argument
@json_option
def diff(run: str, as_json: bool) -> None:
    """Print a run's net changes to files, as a patch."""
    with Nava(observer=Progress()) as nava:
        if as_json:
            print_json([_change_json(change, patch) for change, patch in nava.diff(run)])
        else:
            print_diff(nava, run)


def _change_json(change: Change, patch: bytes) -> dict[str, str]:
    return {"path": change.path, "change": change.verb, "patch": patch.decode(errors="replace")}


def print_diff(nava: Nava, run: str) -> None:
    shown, in_git, folders = 0, 0, []
    for change, patch in nava.diff(run):
        if git.repository_of(change.path):
            in_git += 1
            continue
        shown += 1
        if not patch:
            folders.append(f"{change.path} ({change.verb})")
        elif sys.stdout.isatty():
            for line in patch.decode(errors="surrogateescape").split("\n")[:-1]:
                tell([diff_line(line)])
        else:
            click.echo(patch, nl=False)
    if folders:
        warn(f"Folders: {one_line(listed(folders), 400)}", dim=True)
    if in_git:
        warn(f"Not shown: {counted(in_git, 'change')} inside .git.", dim=True)
    elif not shown:
        warn("No step changed a file. `nava undo --dry-run` also covers background jobs.")
