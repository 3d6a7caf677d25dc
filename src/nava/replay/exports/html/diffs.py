"""A run's net changes, as much of them as a browser shows with ease."""

import re
from collections import Counter
from typing import NamedTuple

from nava.domain import git
from nava.domain.files import Change, is_a, spans
from nava.replay.exports.evidence import Evidence
from nava.replay.exports.html.text import short

MAX_DIFFS = 500
MAX_NAMES = 20_000
MAX_FILE_LINES = 1_000
MAX_LINES = 20_000

_KINDS = {"+": "add", "-": "del", " ": "same"}


class Diff(NamedTuple):
    change: Change
    added: int
    removed: int
    lines: list[tuple[str, str]]  # Each with its kind.
    left_out: int


class Diffs(NamedTuple):
    shown: list[Diff]
    named: list[Change]
    unnamed: int
    files: Counter[str]  # By what happened to them.
    folders: int
    in_git: int


def diffs(evidence: Evidence) -> Diffs:
    patches = evidence.patches
    if patches is None:  # The events still name the paths.
        series = spans(evidence.state.own_changes()).items()
        patches = [(Change(path, each[0].before, each[-1].after), b"") for path, each in series]
    own = [(change, patch) for change, patch in patches if not git.repository_of(change.path)]
    files = Counter(change.verb for change, _ in own if not _is_folder(change))
    shown: list[Diff] = []
    named: list[Change] = []
    room = MAX_LINES
    for change, patch in own:
        if patch and room and len(shown) < MAX_DIFFS:
            shown.append(_diff(change, patch, min(room, MAX_FILE_LINES)))
            room -= len(shown[-1].lines)
        else:
            named.append(change._replace(path=change.path + "/" * _is_folder(change)))
    unnamed, folders = len(named[MAX_NAMES:]), len(own) - files.total()
    return Diffs(shown, named[:MAX_NAMES], unnamed, files, folders, len(patches) - len(own))


def _is_folder(change: Change) -> bool:
    return all(is_a("folder", entry) for entry in (change.before, change.after) if entry)


def _diff(change: Change, patch: bytes, most: int) -> Diff:
    lines, in_header = [], True
    for line in patch.decode(errors="surrogateescape").split("\n")[:-1]:
        # Inside a hunk, "--- x" is the removal of "-- x".
        in_header = line.startswith("diff ") or (in_header and not line.startswith("@@"))
        if hunk := re.match(r"@@ \S+ \+(\d+)", line):
            lines.append(("hunk", f"From line {max(int(hunk[1]), 1):,}"))
        elif not in_header:
            lines.append((_KINDS.get(line[:1], "hunk"), line))
        elif line.startswith("Binary "):
            lines.append(("hunk", "Its contents differ, and cannot be shown as text."))
        elif not line.startswith(("diff ", "--- ", "+++ ")) and "file mode 100644" not in line:
            lines.append(("hunk", line))
    kinds = Counter(kind for kind, _ in lines)
    kept = [(kind, short(line.removesuffix("\r"))) for kind, line in lines[:most]]
    return Diff(change, kinds["add"], kinds["del"], kept, len(lines) - len(kept))
