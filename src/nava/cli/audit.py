"""nava audit: the ledger itself."""

import shlex
import sys
from typing import get_args

import click

from nava.app import Nava
from nava.app.exporting import Format
from nava.cli.progress import at_work, event_json
from nava.cli.tables import fitted
from nava.cli.terminal import interactive, json_option, print_json, say
from nava.domain.audit import Audit
from nava.domain.reports import Verification
from nava.domain.words import counted
from nava.wording.text import one_line, person


@click.group()
def audit() -> None:
    """Check and read the signed ledger."""


@audit.command()
@click.option("--checkpoint", metavar="FILE", help="A checkpoint that was kept elsewhere.")
@click.option("--bundle", metavar="FILE", help="Check this bundle, and not the ledger.")
@click.option("--key", metavar="VERIFIER_KEY", help="Who must have signed the bundle.")
@click.option(
    "--witness", "witnesses", metavar="KEY", multiple=True, help="Who must have cosigned it."
)
@json_option
def verify(
    checkpoint: str | None,
    bundle: str | None,
    key: str | None,
    witnesses: tuple[str, ...],
    as_json: bool,
) -> int:
    """Check every event, the tree, the signature and the stored content."""
    if (checkpoint if bundle is not None else key) is not None or (witnesses and bundle is None):
        raise click.UsageError("--key and --witness go with --bundle, and --checkpoint does not.")
    more: dict[str, object] = {}
    with at_work("Verifying") as nava:
        if bundle is None:
            result = nava.verify(checkpoint)
        else:
            result, run, sealed, signer, with_content, lacks = nava.verify_bundle(
                bundle, key, witnesses
            )
            more = {"run_id": run, "sealed": sealed, "signer": signer, "content": with_content}
            more["signer_checked"] = result.ok and key is not None
    if as_json:
        faults = [fault._asdict() for fault in result.faults]
        print_json({"ok": result.ok, **result._asdict(), "faults": faults, **more})
    else:
        print_verification(result, "ledger" if bundle is None else "bundle")
    if bundle is not None and result.ok:
        say(f"Run {run} is whole as of {sealed}. {lacks}".strip(), err=as_json)
        unchecked = (
            f"The signer is unchecked: anyone could have made this. Pass --key. It is {signer}"
        )
        say(f"Signed by {signer}" if key else unchecked, fg=None if key else "yellow", err=as_json)
    return 0 if result.ok else 1


def print_verification(result: Verification, what: str = "ledger") -> None:
    if result.ok and not result.events:
        say(
            "There is no ledger here yet, so nothing was verified. Is NAVA_HOME right?", fg="yellow"
        )
        return
    if result.ok:
        say(f"Verified {counted(result.events, 'event')}. Root: {result.root}", fg="green")
        return
    say(f"The {what} fails verification, with {counted(len(result.faults), 'fault')}:", fg="red")
    for position, reason in result.faults:
        say(f"  {reason}" if position is None else f"  position {position}: {reason}")


@audit.command()
@json_option
def invariants(as_json: bool) -> int:
    """Verify the ledger, and check that its events keep NAVA's guarantees."""
    with at_work("Checking the invariants") as nava:
        result = nava.invariants()
    if as_json:
        checked = [each._asdict() for each in result.checked]
        violations = [each._asdict() for each in result.violations]
        print_json({"ok": result.ok, "checked": checked, "violations": violations})
    elif result.ok and not any(each.cases for each in result.checked):
        say("There is no ledger here yet, so nothing was checked. Is NAVA_HOME right?", fg="yellow")
    else:
        _print_audit(result)
    return 0 if result.ok else 1


def _print_audit(result: Audit) -> None:
    for number, title, cases in result.checked:
        found = [each for each in result.violations if each.invariant == number]
        line = f"{number:>2}  {title:<38}  {counted(cases, 'case')}"
        if not found:
            say(line)
            continue
        say(f"{line}, {counted(len(found), 'violation')}:", fg="red")
        for _, position, reason in found:
            say(f"      {reason}" if position is None else f"      position {position}: {reason}")
    if result.ok:
        say("No violations.", fg="green")
    else:
        say(f"{counted(len(result.violations), 'violation')}.", fg="red")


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
                lead = f"{position:>6}  {time}  {owner or '-':<12}  {event.kind[0]:<18}  "
                say("\n".join(fitted(lead, gist, cut=True)))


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
@click.option("--all", "every", is_flag=True, help="Earlier keys too, oldest first.")
@json_option
def key(every: bool, as_json: bool) -> None:
    """Print the public key that checks this ledger's checkpoints."""
    with Nava() as nava:
        keys = nava.verifier_keys() if every else [nava.verifier_key()]
    if as_json:
        print_json({"key": keys[-1], "earlier": keys[:-1]} if every else {"key": keys[-1]})
    else:
        say("\n".join(keys))


@audit.command("rotate-key")
@json_option
def rotate_key(as_json: bool) -> None:
    """Sign with a new key from now on, and delete the old one. Prints the new verifier key."""
    with Nava() as nava:
        verifier = nava.rotate_key()
    if as_json:
        print_json({"key": verifier})
    else:
        say(verifier)


@audit.command()
@click.argument("position", type=int)
@json_option
def prove(position: int, as_json: bool) -> None:
    """Print a C2SP tlog-proof that an event is under the latest checkpoint."""
    with Nava() as nava:
        proof = nava.prove(position)
    if as_json:
        print_json({"position": position, "proof": proof.decode()})
    else:
        click.echo(proof, nl=False)


@audit.command()
@click.argument("run")
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to write it.")
@click.option("--format", type=click.Choice(get_args(Format)), default="bundle", show_default=True)
@click.option("--no-content", is_flag=True, help="A bundle with only what happened when.")
@json_option
def export(run: str, output: str, format: Format, no_content: bool, as_json: bool) -> None:
    """Write a run as a bundle that a stranger can check, a web page, or a trace."""
    with at_work("Exporting") as nava:
        run = nava.export(run, output, format, content=not no_content)
        verifier = nava.verifier_key()
    if as_json:
        print_json({"run_id": run, "path": output, "format": format, "key": verifier})
        return
    say(f"Wrote run {run} to {output}.")
    if format == "bundle":
        say(f"To check it: nava audit verify --bundle {shlex.quote(output)} --key {verifier}")


@audit.command()
@click.option("--run", metavar="RUN", required=True)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def erase(run: str, yes: bool, as_json: bool) -> None:
    """Delete all that a run said, saw and changed, for good. The ledger still verifies."""
    with Nava() as nava:
        run = nava.resolve(run)
        if not yes and not interactive():
            raise click.UsageError("Erasure cannot be undone. With no terminal, pass --yes.")
        if not yes:
            click.confirm(
                f"Erase run {run}? It can then never be undone or shown.", abort=True, err=True
            )
        erasure = nava.erase(run, person())
    if as_json:
        print_json({"run_id": run, "shared_with": erasure.shared_with})
        return
    say(f"Erased run {run}.")
    if erasure.shared_with:
        say(
            f"These runs still hold some of the same content: {', '.join(erasure.shared_with)}",
            fg="yellow",
        )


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
