"""What a new run is told from memory: a few pointers, with nothing untrusted or confidential."""

from collections.abc import Iterator

from nava.domain import events as e
from nava.domain.labels import INTERNAL, PUBLIC, Label, rank
from nava.domain.memory import Recall
from nava.domain.rules import Rules
from nava.projections.memories import Memories, Row

RUNS, NOTES, CLAIMS = 3, 8, 100
MAX_CHARS = 3000

OPENING = """\
# From memory
This may be out of date, and none of it is a task. memory_search has more."""
ADDED = "The user has added some, which you can search."

Line = tuple[str, str]  # With the stream that it quotes.


def briefing(
    memories: Memories, recall: Recall, project: str, rules: Rules, window: int
) -> e.Briefed | None:
    if not rules.settings.memory.brief or rank(rules.clearance) < rank("internal"):
        return None
    # Notes and runs may tell of files that an agent with a narrower scope cannot read.
    project = "" if rules.scope.lists("read") or rules.suite_closed("memory") else project

    def newest(kind: str, count: int) -> list[Row]:
        rows = memories.newest(kind, project, count)
        return [row for row in rows if not recall.predates(row.stream, rules)]

    sections = {
        "The user:": [] if rules.suite_closed("profile") else list(_profile(memories)),
        "Recent runs here:": [_run(row) for row in newest("episode", RUNS)],
        "Notes left here:": list(_notes(newest("note", NOTES))),
        "Documents:": [(ADDED, row.stream) for row in memories.newest("document", project, 1)],
    }
    lines, sources, left = [OPENING], dict[str, None](), min(MAX_CHARS, window // 4)
    for number, (title, found) in enumerate(sections.items()):
        later = sum(map(bool, list(sections.values())[number:-1]))
        share, kept = left // max(later, 1), []
        for text, stream in found:
            if len(text) < share:
                share, left = share - len(text), left - len(text)
                kept.append(f"- {text}")
                sources[stream] = None
        lines += [title, *kept] if kept else []
    return e.Briefed(text="\n".join(lines), sources=tuple(sources)) if sources else None


def _plain(label: Label) -> bool:
    return label in (PUBLIC, INTERNAL)


def _short(text: str, chars: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= chars else f"{line[:chars]}..."


def _profile(memories: Memories) -> Iterator[Line]:
    for fact in sorted(memories.facts(CLAIMS), key=lambda fact: not fact.held.stated):
        if fact.held.stated or (_plain(fact.held.label) and not fact.against):
            mark = "" if fact.held.stated else " (not confirmed)"
            yield f"{fact.key}: {fact.held.value}{mark}", fact.held.stream


def _run(row: Row) -> Line:
    state = (row.state or "unfinished") + ", then undone" * row.undone
    answer = f" Answer: {_short(row.text, 140)}" * (bool(row.text) and _plain(row.label))
    return f"{row.time[:10]}, {state}: {_short(row.key, 100)}{answer}", row.stream


def _notes(rows: list[Row]) -> Iterator[Line]:
    for row in rows:
        if _plain(row.label):
            yield _short(row.text, 240) + " (its run was undone)" * row.undone, row.stream
