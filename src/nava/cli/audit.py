"""nava audit: the ledger itself."""

import sys

import click

from nava.app import Nava
from nava.cli.progress import event_json
from nava.cli.terminal import counted, json_option, one_line, print_json, say
from nava.domain.reports import Verification


@click.group()
def audit() -> None:
    """Check and read the signed ledger."""


@audit.command()
@click.option("--checkpoint", metavar="FILE", help="A checkpoint that was kept elsewhere.")
@json_option
def verify(checkpoint: str | None, as_json: bool) -> int:
    """Check every event, the tree, the signature and the stored content."""
    with Nava() as nava:
        result = nava.verify(checkpoint)
    if as_json:
        faults = [fault._asdict() for fault in result.faults]
        print_json({"ok": result.ok, **result._asdict(), "faults": faults})
    else:
        print_verification(result)
    return 0 if result.ok else 1


def print_verification(result: Verification) -> None:
    if result.ok and not result.events:
        say(
            "There is no ledger here yet, so nothing was verified. Is NAVA_HOME right?", fg="yellow"
        )
        return
    if result.ok:
        say(f"Verified {counted(result.events, 'event')}. Root: {result.root}", fg="green")
        return
    say(f"The ledger fails verification, with {counted(len(result.faults), 'fault')}:", fg="red")
    for position, reason in result.faults:
        say(f"  {reason}" if position is None else f"  position {position}: {reason}")


@audit.command()
@click.option("--run", metavar="RUN", help="Only this run's events.")
@click.option("--raw", is_flag=True, help="Print each envelope's exact leaf bytes, one a line.")
@json_option
def log(run: str | None, raw: bool, as_json: bool) -> None:
    """Print the events, oldest first."""
    with Nava() as nava:
        entries = nava.log(run)
        if raw:
            sys.stdout.buffer.writelines(line + b"\n" for _, line in entries)
        elif as_json:
            print_json([event_json(record) for record, _ in entries])
        else:
            for (position, owner, _, time, event), _ in entries:
                gist = one_line(event.model_dump_json(exclude_defaults=True), 110)
                say(f"{position:>6}  {time}  {owner or '-':<12}  {event.kind[0]:<18}  {gist}")


@audit.command()
@json_option
def checkpoint(as_json: bool) -> None:
    """Print the latest signed checkpoint. Keep it elsewhere, and no rewrite can pass."""
    with Nava() as nava:
        note = nava.checkpoint()
    if as_json:
        print_json({"checkpoint": note})
    else:
        click.echo(note.encode(), nl=False)


@audit.command()
@json_option
def key(as_json: bool) -> None:
    """Print the public key that checks this ledger's checkpoints."""
    with Nava() as nava:
        verifier = nava.verifier_key()
    if as_json:
        print_json({"key": verifier})
    else:
        say(verifier)


@audit.command("accept-restore")
@json_option
def accept_restore(as_json: bool) -> None:
    """Go on from a restored backup, and record that events were lost."""
    with Nava() as nava:
        gap = nava.accept_restore()
    if as_json:
        print_json({"gap": gap})
    elif gap:
        say(f"Recorded the gap in the ledger: {gap}. It can be written again.")
    else:
        say("The ledger has lost nothing, so there is nothing to accept.")
