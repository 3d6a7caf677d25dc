"""Undo inside .git: never delete an object, and move no ref once someone else has moved one."""

import re
import struct
from collections.abc import Callable

from nava.domain import git
from nava.domain.files import Change, Entry, Spans, Tree, differences, split
from nava.domain.ports import ContentStore, Workspace

# What says where the user's work is. A fetch moves only refs/remotes, and builds on nothing.
_POINTER = re.compile(r"/(HEAD|packed-refs|refs/(?!remotes/).*|reftable/.*)$")


class Repositories:
    def __init__(
        self, spans: Spans, workspace: Workspace, content: ContentStore, as_left: Callable[[], Tree]
    ) -> None:
        """`as_left` gives the files as they were after the last of these changes."""
        self._spans = spans
        self._content = content
        self.in_use: set[str] = set()  # Someone has built on what is to be reversed.
        touched = set()
        for path, series in spans.items():
            repository = git.repository_of(path)
            if repository is None or _is_index(path) or git.is_object(path):
                continue
            touched.add(repository)
            made = path == repository and self._made(repository)
            added_to = made and not all(below in spans for below in workspace.below(repository))
            moved = workspace.entry(path) not in (series[0].before, series[-1].after)
            if added_to or moved or len(series) > 1:
                self.in_use.add(repository)
        if touched - self.in_use:
            for path, then, now in differences(as_left(), workspace.tree()):
                is_file = any(entry and entry.kind == "file" for entry in (then, now))
                pointer = is_file and _POINTER.search(path) and "/logs/" not in path
                if pointer and path not in spans:
                    self.in_use |= touched & {git.repository_of(path)}

    def allow(self, back: Change, repository: str) -> bool:
        last = self._spans[back.path][-1]
        if git.is_object(back.path) and back.before is None:
            return True
        if repository in self.in_use:
            return False
        if self._made(repository):
            return True
        if _is_index(back.path) and (staged := self._staged(last.after)):
            return staged == self._staged(back.before)
        return back.before == last.after and not (git.is_object(back.path) and back.after is None)

    def keep_in_step(self, now: Callable[[str], Entry | None]) -> None:
        """A branch that moved without its index would make the next commit take it all back."""
        for path, series in self._spans.items():
            change, repository = Change(path, now(path), series[0].before), git.repository_of(path)
            wanted = _is_index(path) and change.before != change.after
            if repository and wanted and not self.allow(change, repository):
                self.in_use.add(repository)

    def _made(self, repository: str) -> bool:
        return repository in self._spans and self._spans[repository][0].before is None

    def _staged(self, index: Entry | None) -> list[bytes]:
        """An index less its cached times, which `git status` rewrites. Empty if unfamiliar."""
        data = self._content.get(index.content) if index and index.kind == "file" else b""
        if data[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3"):
            return []
        entries, at = [], 12
        try:
            for _ in range(struct.unpack_from(">I", data, 8)[0]):
                extended = struct.unpack_from(">H", data, at + 60)[0] & 0x4000
                end = data.index(b"\0", at + (64 if extended else 62))
                entries.append(data[at + 24 : at + 28] + data[at + 40 : end])  # Mode; id and name.
                at += (end - at + 8) // 8 * 8
        except (struct.error, ValueError):
            return []
        return entries


def _is_index(path: str) -> bool:
    return split(path)[1] == "index" and "/refs/" not in path
