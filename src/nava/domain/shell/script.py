"""The questions that policy asks of a shell command."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from nava.domain.shell import wiping
from nava.domain.shell.patterns import MAYBE, NO, YES, as_written, in_any_spelling, words_of
from nava.domain.shell.publishing import PUBLISHERS, published_by
from nava.domain.shell.reader import Reading
from nava.domain.shell.words import Command, Scope, program

# Programs whose first argument says what they will do. In `touch x`, it does not.
_WITH_SUBCOMMANDS = set(
    """git hg pip pipx uv poetry pdm hatch conda mamba micromamba npm pnpm yarn bun cargo rustup go
    gem bundle composer dotnet mvn gradle make just apt apt-get dnf apk brew docker podman gh glab
    kubectl helm terraform ruff playwright pre-commit""".split()
)
# Subcommands that leave the matter to the next word, and those that run or set up anything at all.
_GROUPS = set(
    """pip tool mod pr mr issue release repo gist workflow compose image container volume network
    system submodule remote lfs""".split()
)
_OPEN_ENDED = set("run exec x dlx eval shell env config api foreach bisect alias auth".split())
_BARE = re.compile(r"[a-z][a-z0-9-]*")


@dataclass(frozen=True)
class Script:
    commands: tuple[Command, ...]
    opaque: str  # Why some command in it cannot be known, or "".
    plain: bool

    def touches(self, pattern: str) -> Literal["yes", "maybe", "no"]:
        """For deny and ask rules: whether any command matches, in any ordinary spelling."""
        words = words_of(pattern)
        best = max((in_any_spelling(command, words) for command in self.commands), default=NO)
        return "yes" if best == YES else "maybe" if best == MAYBE or self.opaque else "no"

    def covered_by(self, patterns: Sequence[str]) -> bool:
        """For allow rules: whether every command matches one of them, as it is written."""
        if self.opaque or not self.plain or not self.commands:
            return False
        rules = [words_of(pattern) for pattern in patterns]
        matched: dict[Command | None, list[tuple[str, ...]]] = {None: []}
        for command in self.commands:
            # "sudo apt *" speaks for the apt that it names. "sudo *" and "find *" name nothing.
            outer, first = matched[command.wrapper], command.words[0].text
            matched[command] = [rule for rule in outer if command.respelled or first in rule[1:]]
            matched[command] += [rule for rule in rules if as_written(command, rule)]
            if not matched[command]:
                return False
        return True

    def narrow_pattern(self) -> str | None:
        """A rule to offer for "always allow". It covers this script."""
        written = [command for command in self.commands if not command.respelled]
        if len(written) != 1 or self.publishes():
            return None
        words = [word.text for word in written[0].words]
        start = 2 if program(words[0]) == "python" and words[1:3] == ["-m", "pip"] else 0
        name, rest = program(words[start]), words[start + 1 :]
        runs_script = name in ("npm", "pnpm", "yarn") and rest[:1] == ["run"]
        count = 2 if runs_script or _GROUPS.intersection(rest[:1]) else 1
        chosen = rest[:count]
        if (
            name not in _WITH_SUBCOMMANDS
            or "/" in words[0]
            or len(chosen) < count
            or not all(map(_BARE.fullmatch, chosen))
            or (_OPEN_ENDED.intersection(chosen) and not runs_script)
            or any(list(each[1 : count + 1]) == chosen for each in PUBLISHERS.get(name, ()))
        ):
            return None
        pattern = " ".join([*words[: start + 1], *chosen, "*"])
        return pattern if self.covered_by([pattern]) else None

    def publishes(self) -> str:
        """The short name of a command in it that sends what cannot be taken back, or ""."""
        return next(filter(None, map(published_by, self.commands)), "")

    def wipes(self, home: str, cwd: str) -> bool:
        """Whether it removes the home folder, all that is in it, or a folder above it."""
        return wiping.wipes(self.commands, home, cwd)


@lru_cache(maxsize=8)
def parse(text: str) -> Script:
    reading = Reading()
    reading.add_script(text, Scope())
    return Script(tuple(reading.commands), reading.opaque, reading.plain)
