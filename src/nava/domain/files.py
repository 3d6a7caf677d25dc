"""The state of a path, and changes to it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from blake3 import blake3

MAX_PATH_CHARS, MAX_PATH_LEVELS = 4096, 256
ROOT = "."
NOTES = "AGENTS.md"
EVALS = "nava-evals"
SKILL = "SKILL.md"
SKILL_FOLDERS = (".agents/skills", ".claude/skills")  # The first is also read in the home folder.


class Entry(NamedTuple):
    """What is at a path.

    `content` names a file's bytes in the content store, or is a link's target. An `uncovered`
    entry exists but has no snapshot; its `content` tells one version of it from another.
    """

    kind: Literal["file", "folder", "link", "uncovered"]
    mode: int = 0
    content: str = ""


class Change(NamedTuple):
    """A workspace-relative path before and after. None means that nothing was there."""

    path: str
    before: Entry | None
    after: Entry | None

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before)

    @property
    def verb(self) -> str:
        return "added" if self.before is None else "removed" if self.after is None else "changed"


NEW_FOLDER = Entry("folder", 0o755)

Spans = dict[str, list[Change]]
Tree = dict[str, Entry]
"""Every path below a root."""


def is_a(kind: str, entry: Entry | None) -> bool:
    return entry is not None and entry.kind == kind


def net(changes: Iterable[Change]) -> list[Change]:
    """Collapse a series of changes to one for each path that ends up different."""
    spans: dict[str, Change] = {}
    for change in changes:
        spans[change.path] = spans.get(change.path, change)._replace(after=change.after)
    return [span for _, span in sorted(spans.items()) if span.before != span.after]


def spans(changes: Iterable[Change]) -> Spans:
    """Each path's changes, joined wherever nobody else came in between."""
    found: Spans = defaultdict(list)
    for change in changes:
        series = found[change.path]
        if series and series[-1].after == change.before:
            change = series.pop()._replace(after=change.after)
        if change.before != change.after:
            series.append(change)
    return {path: series for path, series in sorted(found.items()) if series}


def copyable(tree: Tree) -> tuple[Tree, list[str]]:
    """What a copy can have, and the paths that it lacks, since they have no snapshot."""
    files = {path: entry for path, entry in tree.items() if entry.kind != "uncovered"}
    return files, sorted(tree.keys() - files.keys())


def differences(old: Tree, new: Tree) -> list[Change]:
    paths = {path for path, _ in old.items() ^ new.items()}
    return [Change(path, old.get(path), new.get(path)) for path in sorted(paths)]


def advance(tree: Tree, changes: Iterable[Change]) -> None:
    for path, _, after in changes:
        if after:
            tree[path] = after
        else:
            tree.pop(path, None)


def listed(paths: Sequence[str], most: int = 10) -> str:
    return ", ".join(paths[:most]) + f" and {len(paths) - most} more" * (len(paths) > most)


def content_name(data: bytes) -> str:
    return blake3(data).hexdigest()


def join(folder: str, name: str) -> str:
    return name if folder == ROOT else f"{folder}/{name}"


def split(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder or ROOT, name


def ancestors(path: str) -> Iterator[str]:
    """The folders above a relative path, nearest first, without the root."""
    while (path := split(path)[0]) != ROOT:
        yield path


def check_length(path: str) -> None:
    """Each level of a path is looked at by itself, so a vast one would take minutes."""
    if len(path) > MAX_PATH_CHARS or path.count("/") > MAX_PATH_LEVELS:
        limits = f"{MAX_PATH_CHARS:,} characters or {MAX_PATH_LEVELS} levels"
        raise ValueError(f"a path is past the limit of {limits}")


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. Both are relative, or both absolute."""
    return folder in (path, ROOT) or path.startswith(folder.rstrip("/") + "/")


def under(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


def overlap(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


# A file name can hold any byte but NUL, and JSON only Unicode. So a byte that is not UTF-8 is
# recorded as NUL and two hex digits, which no real name can be mistaken for.


def portable(name: str) -> str:
    if name.isascii():
        return name
    return re.sub("[\udc80-\udcff]", lambda byte: f"\0{ord(byte[0]) - 0xDC00:02x}", name)


def native(name: str) -> str:
    if "\0" not in name:
        return name
    return re.sub("\0([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), name)
