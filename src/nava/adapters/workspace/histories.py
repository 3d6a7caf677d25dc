"""Which repositories hold a version of certain files. Hiding a file does not hide those."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nava.adapters.sandbox.host import find_program
from nava.domain.files import join, native, portable, split

READ_S = 30  # A history that takes longer is taken to hold anything.
_EVER = "rev-list --objects --all --reflog --missing=allow-any"

PathTest = Callable[[str], bool]


class Histories:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, Path | None] = {}
        self._known: dict[tuple[str, PathTest], tuple[int, bool]] = {}

    def holding(self, repository: str, matches: PathTest) -> str | None:
        """Given a `.git` folder or pointer, the folder of its objects, if they hold such a file."""
        top = split(repository)[0]
        if top not in self._folders:
            said = self._git(top, "rev-parse --git-common-dir")
            found = self._root / native(top) / (said.rstrip("\n") if said else ".git")
            self._folders[top] = found.resolve() if (found / "objects").is_dir() else None
        if (folder := self._folders[top]) is None:
            return None
        stamp, (then, holds) = 0, self._known.get((top, matches), (None, False))
        with suppress(OSError):
            stamp = (folder / "index").stat().st_mtime_ns
        if not holds and stamp != then:  # What is committed later passes through the index.
            ever = self._git(top, _EVER) if then is None else ""
            staged = self._git(top, "ls-files -z")
            names = {line.partition(" ")[2] for line in (ever or "").split("\n")}
            names.update((staged or "").split("\0"))
            paths = (join(top, portable(name)) for name in names if name)
            holds = ever is None or staged is None or any(map(matches, paths))
            self._known[top, matches] = stamp, holds
        shown = folder.relative_to(self._root) if folder.is_relative_to(self._root) else folder
        return portable(shown.as_posix()) if holds else None

    def _git(self, top: str, arguments: str) -> str | None:
        if git := find_program("git", self._root):
            folder = self._root / native(top)
            argv = [git, "-C", str(folder), "--git-dir=.git", "-c", "core.fsmonitor="]
            with suppress(subprocess.SubprocessError):
                done = subprocess.run(
                    [*argv, *arguments.split()], capture_output=True, check=True, timeout=READ_S
                )
                return os.fsdecode(done.stdout)
        return None
