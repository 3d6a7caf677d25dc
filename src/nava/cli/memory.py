"""nava memory: a project's documents, notes and runs."""

from typing import Any, get_args

import click

from nava.app import Nava
from nava.cli.progress import at_work
from nava.cli.tables import Row, print_table
from nava.cli.terminal import (
    interactive,
    json_option,
    print_json,
    say,
    tell,
    warn,
    workspace_option,
)
from nava.domain.memory import Kind
from nava.domain.words import counted
from nava.wording import memory as words
from nava.wording.text import person

SHOWN_SKIPS = 10


@click.group()
def memory() -> None:
    """Search and tend what NAVA remembers of this project."""


@memory.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(resolve_path=True))
@click.option("--trusted/--untrusted", default=None, help="Whether its words are safe to act on.")
@workspace_option
@json_option
def add(paths: tuple[str, ...], trusted: bool | None, workspace: str, as_json: bool) -> int:
    """Index text files, or folders of them. Give it again to take in changes."""
    with at_work("Adding", workspace=workspace) as nava:
        results = [nava.add_to_memory(path, trusted=trusted) for path in paths]
    indexed, unchanged, dropped = ([n for each in results for n in each[at]] for at in range(3))
    skipped = {name: why for each in results for name, why in each.skipped.items()}
    if as_json:
        print_json(
            {"indexed": indexed, "unchanged": unchanged, "dropped": dropped, "skipped": skipped}
        )
    else:
        for name, why in list(skipped.items())[:SHOWN_SKIPS]:
            warn(f"Skipped {name}: {why}.", fg="yellow")
        others = {"unchanged": unchanged, "gone": dropped, "skipped": skipped}
        rest = "".join(f", {len(names):,} {how}" for how, names in others.items() if names)
        say(f"Indexed {counted(len(indexed), 'file')}{rest}.")
    return int(bool(skipped) and not (indexed or unchanged or dropped))


@memory.command()
@click.argument("text")
@workspace_option
@json_option
def note(text: str, workspace: str, as_json: bool) -> None:
    """Leave a note that later runs here are told."""
    with Nava(workspace) as nava:
        source = nava.leave_note(text)
    if as_json:
        print_json({"source": source})
    else:
        say(f"Kept as {source}.")


@memory.command()
@click.argument("query", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1, 1000), default=10, help="How many. [10]")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only these. An episode is a run.")
@click.option("--max-tokens", type=click.IntRange(1), help="Only as many as fit.")
@workspace_option
@json_option
def search(query: tuple[str, ...], workspace: str, as_json: bool, **how: Any) -> None:
    """Search documents, notes and earlier runs."""
    with at_work("Searching", workspace=workspace) as nava:
        hits = nava.search_memory(" ".join(query), **how)
    if as_json:
        names = (words.source_name(hit.source, nava.workspace) for hit in hits)
        print_json(
            [
                h._asdict() | {"source": n, "label": h.label._asdict()}
                for h, n in zip(hits, names, strict=True)
            ]
        )
        return
    tell(line for hit in hits for line in words.hit_lines(hit, nava.workspace))
    if not hits:
        warn("Nothing matches.")


@memory.command()
@click.argument("name")
@workspace_option
@json_option
def links(name: str, workspace: str, as_json: bool) -> None:
    """Show where a name is mentioned, and what is mentioned beside it."""
    with at_work("Searching", workspace=workspace) as nava:
        sources, beside = nava.memory_links(name)
    sources = {words.source_name(source, nava.workspace): n for source, n in sources.items()}
    if as_json:
        print_json({"sources": sources, "entities": beside})
        return
    for title, counts in (("Mentioned in", sources), ("Beside", beside)):
        say(f"{title}: {', '.join(f'{key} ({n})' for key, n in counts.items()) or 'nothing'}")


@memory.command("list")
@workspace_option
@json_option
def list_(workspace: str, as_json: bool) -> None:
    """List this project's documents, notes and runs, newest first."""
    with Nava(workspace) as nava:
        found = [(words.source_name(row.source, nava.workspace), row) for row in nava.memories()]
    if as_json:
        print_json([{"source": name, "position": r.position, "text": r.gist} for name, r in found])
    elif found:
        marked = ((name, r, words.marks(r.label, undone=r.undone)) for name, r in found)
        print_table(
            [Row((name, r.time[:10], "; ".join([*m, r.gist]))) for name, r, m in marked], cut=True
        )
    else:
        warn("There is nothing yet. Try: nava memory add FOLDER")


@memory.command()
@click.argument("source")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@workspace_option
@json_option
def forget(source: str, yes: bool, workspace: str, as_json: bool) -> None:
    """Erase a memory for good. SOURCE is a file, a folder, note:N, run:ID or fact:KEY."""
    with Nava(workspace) as nava:
        plan = nava.to_forget(source)
        tell(words.forgetting_lines(plan, nava.workspace), err=True)
        if not yes and interactive():
            click.confirm("Erase this for good?", abort=True, err=True)
        elif not yes and plan.runs:
            raise click.UsageError("That erases whole runs. With no terminal, pass --yes.")
        nava.forget(plan, person())
    if as_json:
        print_json(plan._asdict())
    else:
        say("Erased. Files, and runs' snapshots of them, stay.")


@memory.command()
@click.argument("run")
@click.argument("sql", default="")
@json_option
def tables(run: str, sql: str, as_json: bool) -> None:
    """Query the SQL tables that a run's agents kept, or show their schemas."""
    with Nava() as nava:
        columns, rows, more, _ = nava.query_tables(run, sql)
    cells = [[each.hex() if isinstance(each, bytes) else each for each in row] for row in rows]
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in cells])
    elif columns:
        print_table([Row(columns, "bold"), *(Row(list(map(str, row))) for row in cells)])
    if more:
        warn(f"Only the first {len(rows)} rows are shown.")
