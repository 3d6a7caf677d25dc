"""nava eval: runs as regression tests."""

from typing import Any

import click

from nava.app import Nava
from nava.cli.replay import print_replay, replay_json
from nava.cli.terminal import json_option, print_json, say, settings_options, workspace_option
from nava.domain.errors import UsageError


@click.group("eval")
def eval() -> None:
    """Keep a run as a test of your prompts, tools and policy."""


@eval.command()
@click.argument("run")
@click.argument("name")
@workspace_option
@json_option
def save(run: str, name: str, workspace: str, as_json: bool) -> None:
    """Write a run to nava-evals/NAME.jsonl, for you to commit."""
    with Nava(workspace) as nava:
        path = nava.save_eval(run, name)
    if as_json:
        print_json({"name": name, "path": str(path)})
    else:
        say(f"Wrote {path}. It holds all that the model saw, so read it before you share it.")


@eval.command()
@click.argument("name", required=False)
@workspace_option
@settings_options
@json_option
def check(name: str | None, as_json: bool, **chosen: Any) -> int:
    """Check one saved run, or all, against today's prompt, tools and policy. It is offline."""
    with Nava(**chosen) as nava:
        if not (names := nava.evals() if name is None else [name]):
            raise UsageError("There are no evals here. Make one: nava eval save RUN NAME")
        results = {each: nava.check_eval(each) for each in names}
    ok = all(result.identical for result in results.values())
    if as_json:
        print_json({"ok": ok, "evals": [{"name": n} | replay_json(r) for n, r in results.items()]})
    else:
        for each, result in results.items():
            say(f"{each}: ", bold=True, nl=False)
            print_replay(result)
    return 0 if ok else 1
