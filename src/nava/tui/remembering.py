"""What /memory, /twin and /projects do."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from nava.domain.errors import UsageError
from nava.domain.memory import Hit
from nava.domain.words import counted
from nava.projections.memories import Row
from nava.tui.browser import Item
from nava.wording import memory
from nava.wording.text import Line, Tone, person

if TYPE_CHECKING:
    from nava.app import Nava
    from nava.tui.workbench import Workbench

MOST_MEMORIES, MOST_HITS = 5000, 50


def _require(words: tuple[str, ...], count: int, example: str) -> None:
    if len(words) < count:
        raise UsageError(f"Say more, as in: {example}")


async def browse(bench: "Workbench", query: str) -> None:
    def find(nava: "Nava") -> list[Item]:
        if query:
            return [_hit(hit, nava.workspace) for hit in nava.search_memory(query, MOST_HITS)]
        return [_memory(row, nava.workspace) for row in nava.memories()[:MOST_MEMORIES]]

    if not (items := await bench.session.ask(find, workspace=bench.session.folder)):
        nothing = "Nothing matches." if query else "There is nothing yet. Try: /memory add FOLDER"
        bench.report([Line(nothing, "dim")])
        return
    bench.frame.memory.fill(items)
    bench.action_view("memory")


def _hit(hit: Hit, folder: Path) -> Item:
    name, lines = memory.source_name(hit.source, folder), list(memory.hit_lines(hit, folder))
    return Item(name, Line(f"{name}  {hit.heading or hit.text}", _tone(hit)), lines)


def _memory(row: Row, folder: Path) -> Item:
    name, marks = memory.source_name(row.source, folder), memory.marks(row.label, undone=row.undone)
    about = ", ".join(filter(None, [row.time[:10], f"event {row.position}", row.state, *marks]))
    texts = ["A search shows its passages: /memory WORDS"]
    if row.kind != "document":
        texts = f"{row.key}\n\n{row.text}".strip().split("\n")
    lines = [Line(f"{name}  ({about})", _tone(row) or "bold"), *map(Line, texts)]
    return Item(name, Line(f"{name}  {row.gist}", _tone(row)), lines)


def _tone(found: Hit | Row) -> Tone:
    return "yellow" if found.label.untrusted else "dim" if found.undone else ""


async def tend_memory(bench: "Workbench", words: tuple[str, ...], yes: bool) -> None:
    session, folder, rest = bench.session, bench.session.folder, " ".join(words[1:])
    match words:
        case ["note", _, *_]:
            source = await session.ask(lambda nava: nava.leave_note(rest), workspace=folder)
            bench.report([Line(f"Kept as {source}.")])
        case ["add", _, *_]:
            path = Path(rest).expanduser()
            added = await session.do("Adding", lambda n: n.add_to_memory(path), workspace=folder)
            skipped = (Line(f"Skipped {n}: {why}.", "yellow") for n, why in added.skipped.items())
            summary = f"Indexed {counted(len(added.indexed), 'file')}."
            bench.report([*islice(skipped, 10), Line(summary)])
        case ["forget", _, *_]:
            await _forget(bench, rest, yes)
        case _:
            await browse(bench, rest if words[:1] == ("search",) else " ".join(words))


async def _forget(bench: "Workbench", source: str, yes: bool) -> None:
    session, folder = bench.session, bench.session.folder
    plan = await session.ask(lambda nava: nava.to_forget(source), workspace=folder)
    bench.action_view("chat")
    if yes and session.reviewed.pop(("forget", source), None) == plan:
        if session.run in plan.runs:
            await bench.open(None)
        await session.do("Erasing", lambda nava: nava.forget(plan, person()), workspace=folder)
        bench.report([Line("Erased.")])
        return
    session.reviewed["forget", source] = plan
    again = Line(f"To erase this for good: /memory forget {source} --yes", "yellow")
    bench.report([*memory.forgetting_lines(plan, folder), again])


async def twin(bench: "Workbench", action: str | None, words: tuple[str, ...]) -> None:
    def act(nava: "Nava") -> list[Line]:
        if action == "set":
            _require(words, 2, "/twin set units metric")
            nava.state_fact(words[0], " ".join(words[1:]), person())
        elif action == "reject":
            _require(words, 1, "/twin reject editor")
            nava.reject_proposals(" ".join(words), person())
        return [_slashed(line) for line in memory.twin_lines(nava.twin())]

    bench.report(await bench.session.ask(act), from_the_top=True)


def _slashed(line: Line) -> Line:
    hint = line.tone == "dim"
    return line._replace(text=line.text.replace("nava twin", "/twin")) if hint else line


async def projects(bench: "Workbench", action: str | None, words: tuple[str, ...]) -> None:
    def act(nava: "Nava") -> list[Line]:
        if action in ("name", "switch"):
            _require(words, 1, f"/projects {action} shop")
            (nava.name_project if action == "name" else nava.switch_project)(" ".join(words))
        own, *others = map(memory.project_line, nava.projects())
        return [Line(f"* {own}", "bold"), *(Line(f"  {line}") for line in others)]

    lines = await bench.session.ask(act, workspace=bench.session.folder)
    if action == "switch" and bench.session.run:
        lines.append(Line("A new run has its memory: /new", "dim"))
    bench.report(lines, from_the_top=True)
