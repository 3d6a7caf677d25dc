"""Skills and patches, and the differences that a person is asked to accept."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import unified_diff

from nava.domain.files import SKILL, SKILL_FOLDERS, listed
from nava.domain.patches import Patch
from nava.domain.skills import Difference, Review, Skill, Version
from nava.domain.untrusted import visible
from nava.wording.memory import marks
from nava.wording.text import Line, Tone, one_line

NO_SKILLS = f"There are none. A skill is a folder with {SKILL}, in {' or '.join(SKILL_FOLDERS)}."
NOTHING_PROPOSED = "The agent proposed no change."
UNFINISHED = "The reflection did not finish, so there is no patch. Its copy is gone: reflect again."
_TONES: dict[str, Tone] = {
    "approved": "green",
    "broken": "red",
    "shadowed": "dim",
    "on probation": "green",
    "merged": "green",
    "failed": "red",
    "rolled back": "red",
    "rejected": "dim",
}
_SIGNS: dict[str, Tone] = {"+": "green", "-": "red", "@": "cyan"}


def skill_lines(skills: Sequence[Skill], prefix: str = "nava ") -> Iterator[Line]:
    for skill in skills:
        state = f"withheld: {skill.state}" if skill.state in ("new", "changed") else skill.state
        about = "; ".join([state, *marks(skill.label)])
        yield Line(f"{skill.name}  ({about})  {skill.place}", _TONES.get(skill.state, "yellow"))
        if skill.description:
            yield Line(f"  {one_line(skill.description, 200)}")
        if skill.problem:
            yield Line(f"  {skill.problem}", "red")
    if not skills:
        yield Line(NO_SKILLS)
    elif waiting := [skill.name for skill in skills if skill.state in ("new", "changed")]:
        name = waiting[0] if len(waiting) == 1 else "NAME"
        yield Line(f"To look at it and approve: {prefix}skills approve {name}", "dim")


def review_lines(review: Review) -> Iterator[Line]:
    skill = review.skill
    yield Line(f"{skill.name}, in {skill.folder}", "bold")
    yield from difference_lines(review.differences)
    if skill.state == "approved":
        yield Line("It is as it was approved.")
    if skill.label.untrusted:
        yield Line(
            f"It is untrusted, from {skill.label.untrusted}, and so is a run that loads it. "
            "--trusted lifts that mark.",
            "yellow",
        )


def drafted(path: object, name: str, prefix: str = "nava ") -> Line:
    return Line(f"Wrote the draft {path}. Edit it, and then: {prefix}skills approve {name}")


def difference_lines(differences: Iterable[Difference]) -> Iterator[Line]:
    """All of it, with what does not show spelled out, since a model reads that too."""
    for path, before, after in differences:
        kinds = dict.fromkeys(_kind(each) for each in (before, after) if each)
        verb = "added" if not before else "removed" if not after else "changed"
        yield Line(_spelled(f"{path}: {verb} ({', then '.join(kinds)})"), "bold")
        old, new = (
            each.text.splitlines(True) if each and each.text else [] for each in (before, after)
        )
        lines = list(unified_diff(old, new))[2:]
        shown = lines if before else lines[1:]  # A new file needs no line numbers.
        for line in shown if after else ():
            yield Line(_spelled(line.removesuffix("\n")), _SIGNS.get(line[0], "dim"))
        unseen = before and after and not lines and before.entry.content != after.entry.content
        if unseen and after and after.text is not None:
            yield Line(
                "Only its line endings, its byte order mark or a masked value differ.", "dim"
            )


def _kind(version: Version) -> str:
    entry = version.entry
    if entry.kind != "file":
        return f"a link to {entry.content}" if entry.kind == "link" else "a folder"
    return f"mode {entry.mode:o}" + f", not text, {entry.content[:12]}" * (version.text is None)


def _spelled(line: str) -> str:
    if "\n" not in line and visible(line) == line:
        return line
    return "".join(c if c != "\n" and visible(c) else ascii(c)[1:-1] for c in line)


def no_patches(prefix: str = "nava ") -> str:
    return f"There are no patches here. To get one: {prefix}reflect RUN"


def patch_line(patch: Patch) -> Line:
    about = f"{patch.state}; untrusted" if patch.proposed.label.untrusted else patch.state
    text = f"{patch.id}  {patch.time[:10]}  ({about})  {listed(patch.paths, 3)}"
    return Line(text, _TONES.get(patch.state, "yellow"))


def patch_lines(patch: Patch, differences: Iterable[Difference]) -> Iterator[Line]:
    proposed = patch.proposed
    yield Line(f"Patch {patch.id}, from run {proposed.about}: {patch.state}", "bold")
    if found := marks(proposed.label):
        yield Line(
            f"It is {'; '.join(found)}. Once merged, notes and prompts lose that mark.", "yellow"
        )
    for name, passed, detail in proposed.checks:
        first, *rest = detail.split("\n")
        text = f"{'✓' if passed else '✗'} {name}" + f": {first}" * bool(first)
        yield Line(text, "green" if passed else "red")
        yield from (Line(f"    {line}") for line in rest)
    if patch.reason:
        yield Line(f"✗ The probe: {patch.reason}", "red")
    yield from (Line(f"> {line}", "dim") for line in patch.why.splitlines())
    yield from difference_lines(differences)


def next_steps(patch: Patch, prefix: str = "nava ") -> Iterator[Line]:
    if patch.state == "ready":
        yield Line(f"To decide: {prefix}patch merge {patch.id}, or reject", "dim")
    elif patch.state == "on probation":
        yield Line(f"Merged {listed(patch.paths)}. To take it back: {prefix}undo {patch.merge}")
        for name in patch.skills:
            yield Line(f"The skill is withheld until: {prefix}skills approve {name}", "yellow")
