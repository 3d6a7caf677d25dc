"""Memories, the twin and projects. Each says where it came from."""

import os
from collections.abc import Iterator
from pathlib import Path

from nava.domain.files import within
from nava.domain.labels import Label, rank
from nava.domain.memory import Claim, Fact, Forgetting, Hit, Project
from nava.domain.words import counted
from nava.wording.text import Line, Tone

_TONES: dict[str, Tone] = {"verified": "green", "inferred": "", "conflict": "yellow"}


def source_name(source: str, workspace: Path) -> str:
    return os.path.relpath(source, workspace) if within(source, str(workspace)) else source


def marks(label: Label, *, undone: bool = False) -> list[str]:
    found: list[str] = [label.level] if rank(label.level) > rank("internal") else []
    if undone:
        found.append("undone")
    if label.untrusted:
        found.append(f"untrusted, from {label.untrusted}")
    return found


def hit_lines(hit: Hit, workspace: Path) -> Iterator[Line]:
    place = source_name(hit.source, workspace) + f":{hit.line}" * (hit.kind == "document")
    about = [hit.time[:10], f"event {hit.position}", *marks(hit.label, undone=hit.undone)]
    yield Line(f"{place}  ({', '.join(about)})", "yellow" if hit.label.untrusted else "bold")
    yield from (Line(f"  {line}") for line in hit.text.split("\n") if line.strip())


def origin(claim: Claim) -> str:
    by = "you" if claim.stated else f"run {claim.stream}"
    return ", ".join([f"from {by}", f"event {claim.position}", *marks(claim.label)])


def twin_lines(facts: list[Fact]) -> Iterator[Line]:
    for fact in facts:
        yield Line(
            f"{fact.key}: {fact.held.value}  ({fact.trust}; {origin(fact.held)})",
            _TONES[fact.trust],
        )
        yield from (
            Line(f"  or: {each.value}  ({origin(each)})", "yellow") for each in fact.against
        )
    if not facts:
        yield Line("Nothing is known yet. To state a fact: nava twin set KEY VALUE", "dim")
    elif any(fact.trust != "verified" for fact in facts):
        yield Line("To decide: nava twin set KEY VALUE, or nava twin reject KEY", "dim")


def project_line(project: Project) -> str:
    counts = zip(project[2:], ("run", "document", "note"), strict=True)
    held = ", ".join(counted(int(number), noun) for number, noun in counts)
    return f"{project.name or Path(project.id).name}  {project.id}  ({held})"


def forgetting_lines(plan: Forgetting, workspace: Path) -> Iterator[Line]:
    yield from (Line(f"  {source_name(each, workspace)}") for each in plan.what)
    if plan.runs:
        why = (
            "It is part of the record of these runs, so all of that goes, and they cannot be undone"
        )
        yield Line(f"{why}: {', '.join(plan.runs)}", "yellow")
    if plan.recalled_by:
        why = "These runs have recalled it, and keep their copy until `nava audit erase`"
        yield Line(f"{why}: {', '.join(plan.recalled_by)}", "yellow")
