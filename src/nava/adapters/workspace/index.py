"""What the workspace held when it was last looked at, kept up to date by comparing stamps."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from nava.adapters.workspace import capture
from nava.adapters.workspace.access import opened_up
from nava.domain.files import ROOT, Change, Entry, ancestors, is_a, join, native, portable, split
from nava.domain.ports import ContentStore
from nava.domain.secrets import is_secret_file

MAX_FOLDER_PATH_BYTES = 3800  # With a longest name, this is all that a system call takes.

Node = tuple[Entry, int]  # With the stamp that the path had when it was read.
Folders = dict[str, dict[str, Node]]


class Index:
    """Never follows a link. A path that it cannot read is `uncovered`, and never absent."""

    def __init__(self, root: str, store: ContentStore, skipped: set[str]) -> None:
        self.folders: Folders = {ROOT: {}}
        self.root_entry = Entry("folder", stat.S_IMODE(os.stat(root).st_mode))
        self.uncovered: set[str] = set()
        self.hard_links: dict[str, tuple[int, int]] = {}  # Each with its inode and link count.
        self.hints: Folders = {}  # What an earlier run saw.
        self.paths_read = self.files_read = 0  # Only the second leaves out what hints gave.
        self.fits: Callable[[int], bool] = lambda _: True
        self.is_secret: Callable[[str], bool] = is_secret_file
        self.entering: Callable[[str, str], None] = lambda _folder, _location: None
        self._root = root
        self._store = store
        self._skipped = skipped
        self._changes: list[Change] = []
        self._opened = ExitStack()

    def entry(self, path: str) -> Entry | None:
        if path == ROOT:
            return self.root_entry
        folder, name = split(path)
        node = self.folders.get(folder, {}).get(name)
        return node[0] if node else None

    def location(self, path: str) -> str:
        return self._root if path == ROOT else f"{self._root}/{native(path)}"

    def topmost(self, matches: Callable[[str], bool]) -> set[str]:
        found, folders = set(), [ROOT]
        for folder in folders:
            for name, (entry, _) in self.folders[folder].items():
                if matched(matches, path := join(folder, name), entry):
                    found.add(path)
                elif entry.kind == "folder":
                    folders.append(path)
        return found

    def refresh(self, paths: Iterable[str], shallow: Iterable[str] = ()) -> list[Change]:
        """Look at `paths` and all below them, and at what is directly in `shallow` folders."""
        self._changes = []
        with self._opened:
            self._visit_root()
            reached: dict[str, bool] = {ROOT: True}
            scanned: set[str] = set()
            for path in paths:
                if scanned.isdisjoint(ancestors(path)) and self._reach(path, reached):
                    self._scan(path, deep=True)
                    scanned.add(path)
            for folder in shallow:
                if self._reach(folder, reached):
                    self._scan(folder, deep=False)
        changes, self._changes = self._changes, []
        return changes

    def _visit_root(self) -> None:
        info = os.stat(self._root)
        self._enter(self._root, info)
        entry = Entry("folder", stat.S_IMODE(info.st_mode))
        if entry != self.root_entry:
            self._changes.append(Change(ROOT, self.root_entry, entry))
            self.root_entry = entry

    def _reach(self, path: str, reached: dict[str, bool]) -> bool:
        """Visit each folder on the way to a path. True if it is a known folder, still to scan."""
        folder = ROOT
        for name in () if path == ROOT else path.split("/"):
            here = join(folder, name)
            if here not in reached:
                was_folder = here in self.folders
                is_folder = self._visit(folder, name, _stat(self.location(here)))
                if is_folder and not was_folder:
                    self._scan(here, deep=True)
                reached[here] = is_folder and was_folder
            if not reached[here]:
                return False
            folder = here
        return True

    def _scan(self, top: str, *, deep: bool) -> None:
        stack = [top]
        while stack:
            folder = stack.pop()
            nodes, location = self.folders[folder], self.location(folder)
            self.entering(folder, location)
            gone = set(nodes)
            for name, info in _listing(location):
                gone.discard(name)
                node = nodes.get(name)
                if node and node[1] == capture.stamp(info):
                    continue
                known = join(folder, name) in self.folders
                if self._visit(folder, name, info) and (deep or not known):
                    stack.append(join(folder, name))
            for name in gone:
                self._visit(folder, name, None)

    def _visit(self, folder: str, name: str, info: os.stat_result | None) -> bool:
        """Bring one path up to date, but not what is below it. True if it is a folder."""
        path, nodes = join(folder, name), self.folders[folder]
        old = nodes.get(name)
        if path in self._skipped or (old and info and old[1] == capture.stamp(info)):
            return False
        new = self._read(folder, name, info) if info else None
        before, after = old and old[0], new and new[0]
        if old:
            self._forget(path, keep_children=is_a("folder", after))
        if info and new:
            nodes[name] = new
            if new[0].kind == "folder":
                self.folders.setdefault(path, {})
            elif new[0].kind == "uncovered":
                self.uncovered.add(path)
            if info.st_nlink > 1 and stat.S_ISREG(info.st_mode):
                self.hard_links[path] = (info.st_ino, info.st_nlink)
        elif old:
            del nodes[name]
        if before != after:
            self._changes.append(Change(path, before, after))
        return is_a("folder", after)

    def _read(self, folder: str, name: str, info: os.stat_result) -> Node | None:
        self.paths_read += 1
        hint = self.hints.get(folder, {}).get(name)
        if hint and hint[1] == capture.stamp(info):
            return hint
        location = self.location(path := join(folder, name))
        if stat.S_ISDIR(info.st_mode):
            entry = Entry("folder", stat.S_IMODE(info.st_mode))
            can_enter = self._enter(location, info)
            return entry if can_enter else capture.uncovered(info), capture.UNSETTLED
        stamp = capture.settled_stamp(info)
        try:
            secret = self.is_secret(path)
            entry = capture.read_entry(location, info, self._store, self.fits, secret=secret)
        except FileNotFoundError:
            return None
        self.files_read += 1
        return entry, capture.UNSETTLED if entry.kind == "uncovered" else stamp

    def _enter(self, location: str, info: os.stat_result) -> bool:
        if len(os.fsencode(location)) > MAX_FOLDER_PATH_BYTES:
            return False
        try:
            if not os.access(location, os.R_OK | os.X_OK):
                self._opened.enter_context(opened_up(location, info.st_mode))
        except OSError:
            return False
        return True

    def _forget(self, path: str, *, keep_children: bool) -> None:
        stack = [path]
        while stack:
            gone = stack.pop()
            self.uncovered.discard(gone)
            self.hard_links.pop(gone, None)
            if not keep_children:
                for name, (entry, _) in self.folders.pop(gone, {}).items():
                    stack.append(join(gone, name))
                    self._changes.append(Change(stack[-1], entry, None))


def matched(matches: Callable[[str], bool], path: str, entry: Entry) -> bool:
    """A link may stand for a file or for a folder."""
    if entry.kind == "folder":
        return matches(f"{path}/")
    return matches(path) or (entry.kind == "link" and matches(f"{path}/"))


def _stat(location: str) -> os.stat_result | None:
    try:
        return os.lstat(location)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return None
        raise


def _listing(location: str) -> Iterator[tuple[str, os.stat_result]]:
    try:
        with os.scandir(location) as entries:
            listed = list(entries)
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in listed:
        try:
            yield portable(entry.name), entry.stat(follow_symlinks=False)
        except FileNotFoundError:
            continue
