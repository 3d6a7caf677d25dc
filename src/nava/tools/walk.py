"""Walking the workspace as git would see it."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from nava.domain.errors import ToolError
from nava.domain.files import ROOT, ancestors, join
from nava.domain.globs import MAX_CHARS, tame
from nava.domain.interrupt import POLL_S
from nava.domain.tool import ToolContext

ALWAYS_SKIPPED = {".git", ".hg", ".svn", "node_modules", "__pycache__"}
MAX_IGNORE_BYTES = 1024 * 1024

Ignores = tuple[tuple[int, Callable[[str], bool | None]], ...]
"""Each .gitignore in force, nearest first, with the length of its folder's path."""


def walk(root: Path, may_read: Callable[[str], bool], top: str = ROOT) -> Iterator[str]:
    """Files and links in name order. A folder that is asked for is entered, even if ignored."""
    ignores: Ignores = ()
    for folder in () if top == ROOT else (ROOT, *reversed(list(ancestors(top)))):
        ignores = _with_own(ignores, root, folder)
    stack = [(top, () if _ignored(ignores, f"{top}/") else ignores)]
    while stack:
        folder, ignores = stack.pop()
        try:
            entries = sorted(os.scandir(root / folder), key=lambda entry: entry.name)
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if folder != top and "pyvenv.cfg" in names:
            continue
        if ".gitignore" in names and (folder != top or "pyvenv.cfg" not in names):
            ignores = _with_own(ignores, root, folder)
        below = []
        for entry in entries:
            path, is_folder = join(folder, entry.name), entry.is_dir(follow_symlinks=False)
            spelled = f"{path}/" if is_folder else path
            if entry.name in ALWAYS_SKIPPED or _ignored(ignores, spelled):
                continue
            if not may_read(spelled):
                continue
            if is_folder:
                below.append((path, ignores))
            else:
                yield path
        stack += reversed(below)


def files_at(context: ToolContext, declared: str) -> Iterator[str]:
    """The file that a call names, or those in the folder."""
    top = context.path(declared)
    if not top.exists():
        raise ToolError(f"{declared} does not exist.")
    path = top.relative_to(context.root).as_posix()
    return walk(context.root, context.may_read, path) if top.is_dir() else iter([path])


def in_time(context: ToolContext, paths: Iterable[str], most_s: float = inf) -> Iterator[str]:
    """Raises once the time is up. To ask for every path would cost as much as to read it."""
    ask_at = time.monotonic()
    deadline = ask_at + most_s
    for path in paths:
        if (now := time.monotonic()) >= ask_at:
            if now > deadline or context.time_left_s() <= 0:
                raise ToolError("It ran out of time, and changed nothing. Give a smaller path.")
            ask_at = now + POLL_S
        yield path


def _ignored(ignores: Ignores, path: str) -> bool:
    for start, ruling in ignores:
        if (ignored := ruling(path[start:])) is not None:
            return ignored
    return False


def _with_own(ignores: Ignores, root: Path, folder: str) -> Ignores:
    from pathspec import GitIgnoreSpec

    file = root / folder / ".gitignore"
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_IGNORE_BYTES:
        return ignores
    patterns: list[Any] = []
    for line in file.read_text("utf-8-sig", errors="surrogateescape").splitlines():
        with suppress(ValueError, re.error):  # Git also passes over a line that it cannot use.
            patterns += GitIgnoreSpec.from_lines([line] * (len(line) <= MAX_CHARS)).patterns
    tame(patterns)
    spec = GitIgnoreSpec(patterns)
    start = 0 if folder == ROOT else len(folder) + 1
    return ((start, lambda path: spec.check_file(path).include), *ignores)
