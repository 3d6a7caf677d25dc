"""Path patterns, written as in .gitignore, with {a,b} for alternatives."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

MAX_CHARS = 1000
MAX_ALTERNATIVES = 256
FEW_STARS = 3


@cache
def matcher(*patterns: str) -> Callable[[str], bool]:
    """A test for workspace-relative paths. Give a folder's path a trailing slash.

    Raises ValueError for a pattern that cannot be used.
    """
    if not patterns:
        return lambda _: False
    from pathspec import PathSpec  # Most runs have no patterns.

    lines = [_anchored(line) for each in patterns for line in _expanded(each)]
    try:
        spec = PathSpec.from_lines("gitignore", lines)
    except re.error as error:
        raise ValueError(f"the pattern has a {error.msg}") from error
    tame(spec.patterns)
    return lambda path: spec.match_file(_composed(path))


def tame(patterns: Iterable[Any]) -> None:
    """With many stars, `re` can take years over one name. `regex` knows where it has been."""
    for each in patterns:
        if each.regex and len(re.findall(r"\*+", each.pattern)) > FEW_STARS:
            import regex

            each.regex = regex.compile(each.regex.pattern)


def _composed(text: str) -> str:
    """An accent may be a character of its own, in a rule or in a file's name."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)


def reaches_into(pattern: str, folder: str) -> bool:
    """Whether an absolute pattern can match something in an absolute folder."""
    folder = _composed(folder)
    for each in _expanded(pattern):
        for part, name in zip(each.split("/"), folder.rstrip("/").split("/"), strict=False):
            if part == "**":
                return True
            if not fnmatchcase(name, part):
                break
        else:
            return True
    return False


def _anchored(pattern: str) -> str:
    return pattern[1:] if pattern.startswith("./") else pattern


def _expanded(pattern: str) -> list[str]:
    if len(pattern) > MAX_CHARS:
        raise ValueError(f"the pattern has over {MAX_CHARS:,} characters")
    patterns = [_composed(pattern)]
    while braces := re.search(r"{([^{},]*,[^{}]*)}", patterns[0]):
        before, after = patterns[0][: braces.start()], patterns.pop(0)[braces.end() :]
        patterns += [before + choice + after for choice in braces[1].split(",")]
        if len(patterns) > MAX_ALTERNATIVES:
            raise ValueError(f"the pattern has over {MAX_ALTERNATIVES} alternatives")
    return patterns
