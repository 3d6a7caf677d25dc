"""Path patterns, written as in .gitignore."""

from collections.abc import Callable
from functools import cache


@cache
def matcher(*patterns: str) -> Callable[[str], bool]:
    """A test for workspace-relative paths. Give a folder's path a trailing slash."""
    if not patterns:
        return lambda _: False
    from pathspec import PathSpec  # Most runs have no patterns.

    spec = PathSpec.from_lines("gitignore", [_anchored(pattern) for pattern in patterns])
    return spec.match_file


def _anchored(pattern: str) -> str:
    return pattern[1:] if pattern.startswith("./") else pattern
