"""The skills that a workspace has, and which of them are as they were approved."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from nava.adapters import skill_files
from nava.domain.errors import ToolError, UsageError
from nava.domain.files import SKILL, listed, native, overlap, portable
from nava.domain.labels import INTERNAL, rank
from nava.domain.rules import Rules
from nava.domain.secrets import is_secret_file
from nava.domain.skills import Contents, Skill, State
from nava.ledger.ledger import Ledger
from nava.projections.pins import approved_skill

NAME = re.compile(r"\w[\w.-]{0,63}")
LISTED_CHARS = 16_000  # Of descriptions, and at most a sixteenth of the model's window.


class SkillSet:
    def __init__(
        self,
        root: Path,
        places: Sequence[Path],
        protected: Sequence[str],
        ledger: Ledger,
        seen_as: Path | None = None,
    ) -> None:
        """In a copy, skills have the names and approvals that they have at `seen_as`."""
        self._seen_as = seen_as or root
        self._root, self._places, self._protected, self._ledger = root, places, protected, ledger
        self._files: dict[str, list[str]] = {}  # By folder.

    def found(self) -> Iterator[Skill]:
        """Not yet read. Of several with one name, the first shadows the rest."""
        names, folders = set[str](), set[Path]()
        for path in (path for place in self._places for path in skill_files.folders_in(place)):
            if (real := Path(os.path.realpath(path))) not in folders:
                place = real.relative_to(self._root) if real.is_relative_to(self._root) else real
                name, where = portable(path.name), portable((self._seen_as / place).as_posix())
                state: State = "shadowed" if name in names else "new"
                yield Skill(name, where, portable(place.as_posix()), state)
                names.add(name)
                folders.add(real)

    def named(self, name: str) -> Skill | None:
        return next((skill for skill in self.found() if skill.name == name), None)

    def read(self, skill: Skill) -> tuple[Skill, Contents]:
        """With the label that was approved if it is unchanged, and else the one that it claims."""
        folder = self._root / native(skill.place)
        try:
            if not NAME.fullmatch(skill.name):
                raise UsageError("A skill's folder is named with up to 64 letters, digits and ._-.")
            if any(overlap(skill.folder, p) for p in self._protected):
                raise UsageError(f"{folder} holds keys or NAVA's own data.")
            contents = skill_files.read_folder(folder)
            description, label = skill_files.about(folder, contents)
        except UsageError as error:
            return skill._replace(state="broken", problem=str(error)), Contents({}, {})
        skill = skill._replace(description=description, label=label)
        if pin := approved_skill(self._ledger.recorder, skill.folder):
            same = pin[0] == contents.digest
            skill = skill._replace(
                state="approved" if same else "changed",
                label=pin[1] if same else label.joined(pin[1]),
            )
        return skill, contents

    @cached_property
    def _at_the_start(self) -> list[Skill]:
        """One that was never approved is not even read."""
        skills = []
        for skill in (each for each in self.found() if each.state != "shadowed"):
            if approved_skill(self._ledger.recorder, skill.folder):
                skill, contents = self.read(skill)
                self._files[skill.folder] = list(contents.data)
            skills.append(skill)
        return skills

    def withheld(self) -> list[str]:
        return [skill.name for skill in self._at_the_start if skill.state != "approved"]

    def _open_to(self, rules: Rules) -> list[Skill]:
        return [
            skill
            for skill in self._at_the_start
            if skill.state == "approved" and not rules.closed(f"{skill.place}/{SKILL}")
            if rank(skill.label_under(rules, SKILL).level) <= rank(rules.clearance)
        ]

    def listing(self, rules: Rules) -> dict[str, str]:
        """A system prompt has no tags or labels, so it gets only the name of a marked skill."""
        skills = self._open_to(rules)
        room = min(LISTED_CHARS, rules.settings.model.context_window // 4)
        fits = sum(len(skill.description) for skill in skills) <= room
        most = None if fits else room // len(skills)
        plain = {skill.name for skill in skills if skill.label_under(rules, SKILL) == INTERNAL}
        return {each.name: each.description[:most] if each.name in plain else "" for each in skills}

    def outside(self, rules: Rules) -> tuple[list[str], list[str]]:
        """The folders that commands may read besides the workspace, and what stays shut there."""
        usable = rules.scope.has_tool("skill_load") and not rules.suite_closed("skills")
        skills = [s for s in self._open_to(rules) if s.place == s.folder] if usable else []
        shut = [
            path
            for skill in skills
            for file in self._files[skill.folder]
            if is_secret_file(path := f"{skill.folder}/{file}")
            or rules.closed(path)
            or skill.label_under(rules, file) != INTERNAL  # A command's output would not carry it.
        ]
        return [native(skill.folder) for skill in skills], shut

    def open(self, name: str) -> tuple[Skill, Contents]:
        if (skill := self.named(name)) is None:
            known = [each.name for each in self._at_the_start if each.state == "approved"]
            raise ToolError(f"There is no skill {name!r}. There are: {listed(known) or 'none'}.")
        skill, contents = self.read(skill)
        if skill.state != "approved":
            raise ToolError(
                f"The skill {name} is withheld, since it is not as the user approved it. Go on "
                f"without it. They can run: nava skills approve {name}"
            )
        return skill, contents
