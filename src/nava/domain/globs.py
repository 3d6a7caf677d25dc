"""Path patterns, written as in .gitignore, with {a,b} for alternatives."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache

MAX_ALTERNATIVES = 256


@cache
def matcher(*patterns: str) -> Callable[[str], bool]:
    """A test for workspace-relative paths. Give a folder's path a trailing slash."""
    if not patterns:
        return lambda _: False
    from pathspec import PathSpec  # Most runs have no patterns.

    spec = PathSpec.from_lines(
        "gitignore", [_anchored(p) for each in patterns for p in _expanded(each)]
    )
    return spec.match_file


def reaches_into(pattern: str, folder: str) -> bool:
    """Whether an absolute pattern can match something in an absolute folder."""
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
    patterns = [pattern]
    while braces := re.search(r"{([^{}]*,[^{}]*)}", patterns[0]):
        before, after = patterns[0][: braces.start()], patterns.pop(0)[braces.end() :]
        patterns += [before + choice + after for choice in braces[1].split(",")]
        if len(patterns) > MAX_ALTERNATIVES:
            raise ValueError(f"the pattern has over {MAX_ALTERNATIVES} alternatives")
    return patterns
