"""Words and commands, once their quotes are gone."""

import re
from dataclasses import dataclass
from typing import NamedTuple

# These stand in a word for text that is only known when the command runs.
UNKNOWN, HOME, CWD = "\0", "\1", "\2"

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[[^]]*\])?\+?=")
_VERSIONED = re.compile(r"(python|pip)[\d.]*")


class Word(NamedTuple):
    text: str
    globs: bool = False  # It holds an unquoted `*`, `?` or `[...]`.
    splits: bool = False  # It may turn into any number of words.

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text and not self.globs


ANYTHING = Word(UNKNOWN, splits=True)


@dataclass(frozen=True, eq=False)
class Scope:
    """A shell or subshell: how far a `cd` reaches."""

    parent: "Scope | None" = None
    depth: int = 0

    def inner(self) -> "Scope":
        return Scope(self, self.depth + 1)


@dataclass(frozen=True, eq=False)
class Command:
    words: tuple[Word, ...]
    scope: Scope
    stdin: str | None = None  # Where the script itself gives it.
    wrapper: "Command | None" = None
    respelled: bool = False  # Another name for its wrapper, as `pip` is for `python -m pip`.

    @property
    def name(self) -> str:
        first = self.words[0].text
        return "" if ASSIGNMENT.match(first) else program(first)

    @property
    def args(self) -> tuple[Word, ...]:
        return self.words[1:]


def program(path: str) -> str:
    name = path.rpartition("/")[2]
    return found[1] if (found := _VERSIONED.fullmatch(name)) else name
