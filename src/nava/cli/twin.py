"""nava twin: what NAVA believes about its user."""

from typing import Any

import click

from nava.app import Nava
from nava.cli.terminal import (
    json_option,
    print_json,
    tell,
)
from nava.domain.memory import Claim
from nava.wording import memory as words
from nava.wording.text import person


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def twin(context: click.Context, as_json: bool) -> None:
    """Show what NAVA believes about you, and where each belief came from."""
    if not context.invoked_subcommand:
        _show_twin(as_json)


@twin.command("set")
@click.argument("key")
@click.argument("value")
@json_option
def set_(key: str, value: str, as_json: bool) -> None:
    """State a fact. That verifies it, and settles any conflict."""
    with Nava() as nava:
        nava.state_fact(key, value, person())
    _show_twin(as_json)


@twin.command()
@click.argument("key")
@json_option
def reject(key: str, as_json: bool) -> None:
    """Turn down all that agents have proposed for a key."""
    with Nava() as nava:
        nava.reject_proposals(key, person())
    _show_twin(as_json)


def _show_twin(as_json: bool) -> None:
    def claimed(claim: Claim) -> dict[str, Any]:
        run = None if claim.stated else claim.stream
        return {
            "value": claim.value,
            "position": claim.position,
            "run_id": run,
        } | claim.label._asdict()

    with Nava() as nava:
        facts = nava.twin()
    if as_json:
        print_json(
            [
                {
                    "key": f.key,
                    "trust": f.trust,
                    **claimed(f.held),
                    "against": list(map(claimed, f.against)),
                }
                for f in facts
            ]
        )
    else:
        tell(words.twin_lines(facts))
