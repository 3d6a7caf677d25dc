"""What a person does with skills."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from nava.adapters.skill_files import LEVEL, UNTRUSTED
from nava.agents.learning import draft
from nava.app import copies
from nava.app.own_calls import OwnRun
from nava.app.skill_set import SkillSet
from nava.domain import events as e
from nava.domain.errors import UsageError
from nava.domain.files import SKILL, SKILL_FOLDERS, content_name
from nava.domain.labels import INTERNAL, Label
from nava.domain.secrets import mask_file
from nava.domain.skills import Difference, Review, Skill, Version, text_of
from nava.projections.episodes import label_of
from nava.projections.pins import approved_skill
from nava.tools.placing import FilePlace

if TYPE_CHECKING:
    from nava.app.facade import Nava

_FILES = TypeAdapter(dict[str, Version])


class SkillDesk:
    def __init__(self, nava: "Nava") -> None:
        self._nava = nava

    def all(self) -> list[Skill]:
        if (skills := self._set(self._nava.workspace)) is None:
            return []
        return [s if s.state == "shadowed" else skills.read(s)[0] for s in skills.found()]

    def review(self, name: str) -> Review:
        """How it differs from what was last approved. If that is not known, all of it is new."""
        nava, (skills, skill) = self._nava, self._named(name)
        skill, contents = skills.read(skill)
        if skill.problem:
            raise UsageError(skill.problem)
        masker, files = nava._masker(nava.workspace, nava._settings(nava.workspace)), {}
        for path, entry in sorted(contents.tree.items()):
            data = contents.data[path] if entry.kind == "file" else None
            text = None if data is None else text_of(mask_file(masker, data, path)[0])
            files[path] = Version(entry, text)
        old = files if skill.state == "approved" else self._last_approved(skill)
        pairs = (Difference(p, old.get(p), files.get(p)) for p in sorted(old | files))
        differences = [each for each in pairs if each.before != each.after]
        if skill.state != "approved":
            skill = skill._replace(label=skill.label.joined(self._taint(skill, differences)))
        return Review(skill, contents.digest, files, differences)

    def approve(self, review: Review, by: str, *, trusted: bool = False) -> Skill:
        """Only what the review holds. With `trusted`, the person also lifts its untrusted mark."""
        skill, nava = review.skill, self._nava
        # A pin outlasts any erasure, so it does not say what was read.
        source = f"the skill {skill.name}" if skill.label.untrusted and not trusted else ""
        label = Label(skill.label.level, source)
        with nava._reading_content():
            nava._record(
                e.SkillApproved(folder=skill.folder, digest=review.digest, label=label, by=by)
            )
            self._forget(skill)
            (copy := self._copy(skill, review.digest)).parent.mkdir(mode=0o700, exist_ok=True)
            copy.write_bytes(_FILES.dump_json(review.files))
        return self._named(skill.name)[0].read(skill._replace(state="new"))[0]

    def revoke(self, name: str, by: str) -> None:
        _, skill = self._named(name)
        if not approved_skill(self._nava._ledger.recorder, skill.folder):
            raise UsageError(f"The skill {name} has no approval.")
        self._nava._record(e.SkillApproved(folder=skill.folder, digest="", label=INTERNAL, by=by))
        self._forget(skill)

    def promote(self, run: str, name: str, by: str) -> Path:
        """Write a draft in the run's workspace. It is withheld, like any new skill."""
        nava, state = self._nava, self._nava.state(run)
        if len(name) > 64 or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
            raise UsageError("A skill's name has small letters, digits and -, as in release-notes.")
        if state.status != "done" or state.summary().undone:
            how = "was undone" if state.status == "done" else f"is not done, but {state.status}"
            raise UsageError(f"Run {state.id} {how}. Only one that went well can be promoted.")
        if not any(step.outcome == "done" for step in state.steps):
            raise UsageError(f"Run {state.id} took no step that a skill could describe.")
        root = nava._root_of(state)
        skills = self._set(root)
        if skills and (taken := skills.named(name)):
            raise UsageError(f"There is a skill {name} already, in {taken.folder}.")
        label, marks = label_of(state), {"nava-run": state.id}
        marks |= {UNTRUSTED: f"what run {state.id} read"} if label.untrusted else {}
        marks |= {LEVEL: label.level} if label.level != INTERNAL.level else {}
        with nava._reading_content():
            then, now = nava._masker_of(state), nava._masker(root, nava._settings(root))
        text = draft(state, name, marks, lambda words: now.mask(then.mask(words)))
        path = root / SKILL_FOLDERS[0] / name / SKILL
        if (real := path.resolve()).is_relative_to(root):  # The folder may link to .claude/skills.
            path = real
        files = FilePlace.of({path.relative_to(root).as_posix(): text.encode()}, {})
        OwnRun(nava, f"Draft the skill {name}", label, [state.id]).place(root, files, by)
        return path

    def _set(self, root: Path) -> SkillSet | None:
        self._nava._skill_sets.clear()
        return self._nava._skills(root)

    def _named(self, name: str) -> tuple[SkillSet, Skill]:
        skills = self._set(self._nava.workspace)
        if skills and (skill := skills.named(name)):
            return skills, skill
        raise UsageError(f"There is no skill {name!r}. `nava skills` lists them.")

    def _taint(self, skill: Skill, differences: list[Difference]) -> Label:
        """A run may have written part of it after reading untrusted content."""
        marks = self._nava._memory(self._nava._project).index.tainted()
        new = {f"{skill.folder}/{each.path}" for each in differences if each.after}
        found = (marks[path] for path in marks if path in new)
        return Label("public", next(found, ""))

    def _copy(self, skill: Skill, digest: str) -> Path:
        folder = content_name(skill.folder.encode())[:16]
        return self._nava.home / copies.APPROVED / f"{folder}-{digest[:32]}"

    def _forget(self, skill: Skill) -> None:
        start = self._copy(skill, "")
        for path in start.parent.glob(f"{start.name}*"):
            path.unlink(missing_ok=True)

    def _last_approved(self, skill: Skill) -> dict[str, Version]:
        if pin := approved_skill(self._nava._ledger.recorder, skill.folder):
            with suppress(OSError, ValueError):
                return _FILES.validate_json(self._copy(skill, pin[0]).read_bytes())
        return {}
