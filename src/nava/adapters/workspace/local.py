"""The workspace port, over a folder on this machine."""

import os
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.workspace import capture, restore, trees
from nava.adapters.workspace.index import Index, matched
from nava.adapters.workspace.places import Places
from nava.adapters.workspace.zones import Zones
from nava.domain import git
from nava.domain.effects import Place, Zone
from nava.domain.events import WorkspaceCaptured
from nava.domain.files import (
    ROOT,
    Change,
    Entry,
    Tree,
    ancestors,
    is_a,
    join,
    net,
    overlap,
    portable,
    split,
)
from nava.domain.ports import ContentStore
from nava.domain.progress import Report, unwatched
from nava.domain.secrets import is_secret_file
from nava.domain.settings import Snapshots

if TYPE_CHECKING:
    from nava.adapters.workspace.histories import Histories
    from nava.adapters.workspace.watcher import Watcher

MB = 1024 * 1024
WATCH_FROM_PATHS = 500  # A smaller tree is scanned faster than a journal is set up.
MOUNTS_PER_FOLDER = 16  # With more read-only paths than this, a folder is read-only as a whole.
MAX_MOUNTS = 500
FIRST_CAPTURE_SHARE = 0.9  # Of the store's cap. The rest is room for what the run changes.
MAX_KEPT_MB = 5120  # Of one file that an undo removes, or a queued run makes.
FINISH_WAIT_S = 2
PROGRESS_EVERY_S = 0.1
CAPTURING = "Taking a snapshot of the workspace"


class _Cancelled(Exception):
    pass


class LocalWorkspace:
    """Starts its first capture at once, on a thread, so that it overlaps the first model call."""

    def __init__(
        self,
        root: Path,
        store: ContentStore,
        limits: Snapshots,
        zones: Zones,
        notice: Callable[[str], None],
        made: Iterable[Change] = (),
        sensitive: Callable[[str], bool] | None = None,
        report: Report = unwatched,
        seen_as: Path | None = None,
    ) -> None:
        """`made` holds the run's earlier changes, since its own files stay writable."""
        self._made = [change for change in net(made) if _outgrew_snapshots(change)]
        self.root = root
        self._name = portable(root.as_posix())
        self._store = store
        self._limits = limits
        self._places = Places(root, zones, seen_as)
        self._lasting = seen_as is None  # A worker's copy is thrown away.
        self._finds: dict[Callable[[str], bool], set[str]] = {}
        self._notice, self._report = notice, report
        self._index = Index(str(root), store, self._places.protected)
        self._index.entering = self._entering
        if sensitive:
            self._index.is_secret = lambda path: is_secret_file(path) or sensitive(path)
        self._watcher: Watcher | None = None
        self._watchable = sys.platform == "linux"
        self._unwatched: set[str] = set()
        self._own: set[str] = set()
        self._unrestorable: list[str] | None = None
        self._cancelled = self._full = False
        self._result: WorkspaceCaptured | BaseException | None = None
        self._done = threading.Event()
        threading.Thread(target=self._capture, daemon=True).start()

    # The first capture

    def _capture(self) -> None:
        index = self._index
        try:
            index.hints = trees.load_hints(self._name, self._store)
            # Small files first: if the store fills up, a few large ones go uncovered.
            index.fits = lambda size: (
                size <= capture.SMALL_BYTES and self._fits(size, FIRST_CAPTURE_SHARE)
            )
            index.refresh([ROOT])
            index.fits = lambda size: self._fits(size, FIRST_CAPTURE_SHARE)
            index.refresh(sorted(index.uncovered, key=self._size))
            index.fits = lambda size: self._fits(size, 1)
            index.hints = {}
            self._own = {path for path, _, after in self._made if self.holds(path, after)}
            files = sum(map(len, index.folders.values())) - len(index.folders) + 1
            tree = trees.store_tree(index.folders, self._store)
            self._result = WorkspaceCaptured(tree=tree, files=files)
        except BaseException as error:
            self._result = error
        finally:
            self._done.set()

    def _size(self, path: str) -> int:
        entry = self._index.entry(path)
        return int(entry.content.partition(":")[0] or 0) if entry else 0

    def _fits(self, size: int, share: float) -> bool:
        if self._cancelled:
            raise _Cancelled
        if not self._lasting:  # So what is not stored is lost.
            return size <= MAX_KEPT_MB * MB
        room = self._limits.max_store_mb * MB * share - self._store.size()
        allowed = size <= self._limits.max_file_mb * MB
        self._full |= allowed and size > room
        return allowed and size <= room

    def _entering(self, folder: str, location: str) -> None:
        """Watch a folder before it is listed, so that no change falls in between."""
        if self._cancelled:
            raise _Cancelled
        if self._watchable and self._index.paths_read >= WATCH_FROM_PATHS:
            self._watchable = False
            from nava.adapters.workspace.watcher import Watcher

            with suppress(OSError):
                self._watcher = Watcher()
        if self._watcher and self._watcher.watch(folder, location):
            self._unwatched.discard(folder)
        else:
            self._unwatched.add(folder)

    def captured(self) -> WorkspaceCaptured:
        if not self._done.is_set():
            try:
                while not self._done.wait(PROGRESS_EVERY_S):
                    self._report(CAPTURING, self._index.paths_read, None)
            finally:
                self._report(CAPTURING, self._index.paths_read, self._index.paths_read)
        if isinstance(self._result, WorkspaceCaptured):
            if self._full and self._index.uncovered:
                self._full = False
                self._notice(
                    "The snapshot store is full, so some files are read-only. Run `nava gc` "
                    "(perhaps with --keep-mb), or raise snapshots.max_store_mb."
                )
            return self._result
        raise self._result or _Cancelled

    def finish(self, *, at_once: bool = False) -> WorkspaceCaptured | None:
        self._done.wait(0 if at_once else FINISH_WAIT_S)
        self.close()
        if self._index.files_read and self._lasting:
            trees.save_hints(self._name, self._index.hints | self._index.folders, self._store)
        return self._result if isinstance(self._result, WorkspaceCaptured) else None

    def cancel_capture(self) -> None:
        self._cancelled = True

    def close(self) -> None:
        self.cancel_capture()
        self._done.wait()
        if self._watcher:
            self._watcher.close()

    # Paths

    def own_code(self) -> Sequence[str]:
        return self._places.own_code

    def runs_later(self, path: str) -> bool:
        return self._places.obeyed(path, link=is_a("link", self.entry(path)))

    def protects(self, path: str) -> bool:
        return path.rstrip("/") in self._places.protected

    def locate(self, path: str, *, writing: bool) -> Place:
        return self._places.locate(path, lambda inside: self._zone(inside, writing))

    def _zone(self, path: str, writing: bool) -> Zone:
        if writing and (git.is_control(path, self.entry) or self.runs_later(path)):
            return "runs_later"
        if writing and any(overlap(path, p) for p in self.unrestorable()):
            return "uncovered"
        return "workspace"

    def entry(self, path: str) -> Entry | None:
        return self._index.entry(path)

    def holds(self, path: str, entry: Entry | None) -> bool:
        now = self.entry(path)
        if is_a("uncovered", entry) and is_a("file", now):
            with suppress(OSError):
                return capture.uncovered(os.lstat(self._index.location(path))) == entry
        return now == entry

    def tree(self) -> Tree:
        return {
            join(folder, name): entry
            for folder, nodes in self._index.folders.items()
            for name, (entry, _) in nodes.items()
        }

    def names(self, folder: str) -> list[str]:
        return list(self._index.folders.get(folder, ()))

    def below(self, folder: str) -> list[str]:
        found = [folder]
        for parent in found:
            found += [join(parent, name) for name in self.names(parent)]
        return found[1:]

    def find(self, matches: Callable[[str], bool]) -> list[str]:
        if matches not in self._finds:
            self._finds[matches] = self._index.topmost(matches)
        return sorted(self._finds[matches])

    def histories(self, matches: Callable[[str], bool]) -> list[str]:
        found = self.find(git.is_repository)
        rest = (p for p in found if not (is_a("folder", self.entry(p)) and matches(f"{p}/")))
        return list(filter(None, (self._histories.holding(each, matches) for each in rest)))

    @cached_property
    def _histories(self) -> "Histories":
        from nava.adapters.workspace.histories import Histories

        return Histories(self.root)

    def _update_finds(self, changes: Sequence[Change]) -> None:
        for matches, found in self._finds.items():
            for path, _, after in changes:
                found.discard(path)
                if after and matched(matches, path, after) and found.isdisjoint(ancestors(path)):
                    found.add(path)

    def unrestorable(self) -> Sequence[str]:
        if self._unrestorable is None:
            paths = (self._index.uncovered | self._linked_outside()) - self._own
            self._unrestorable = _by_folders(paths)
        return self._unrestorable

    def channels(self) -> list[str]:
        uncovered = self._index.uncovered - self._own
        return [path for path in uncovered if (entry := self.entry(path)) and not entry.content]

    def _linked_outside(self) -> set[str]:
        """A write to one of these would also change a file that no snapshot covers.

        Git links the objects of local clones, never rewrites one, and must be able to add more.
        """
        links = self._index.hard_links
        inside = Counter(inode for inode, _ in links.values())
        return {
            path
            for path, (inode, count) in links.items()
            if inside[inode] < count and not git.is_object(path)
        }

    # Changes

    def look(
        self, paths: Iterable[str] | None = None, *, own: bool = False, thorough: bool = False
    ) -> list[Change]:
        index, links = self._index, dict(self._index.hard_links)
        if paths is not None:
            changes = index.refresh(sorted(paths))
        elif thorough or not self._watcher or (touched := self._watcher.drain()) is None:
            changes = index.refresh([ROOT])
        else:
            changes = index.refresh(sorted(touched), sorted(self._unwatched & index.folders.keys()))
        changes = net(changes + index.refresh(self._twins(changes, links)))
        self._update_finds(changes)
        for change in changes:
            path, before, after = change
            if own and _outgrew_snapshots(change):
                self._own.add(path)
            elif not own:
                self._own.discard(path)
            if is_a("uncovered", before) or is_a("uncovered", after):
                self._unrestorable = None
        if links != index.hard_links:
            self._unrestorable = None
        return changes

    def keep(self, paths: Iterable[str]) -> None:
        def fits(size: int) -> bool:
            return size <= min(MAX_KEPT_MB * MB, self._store.room() // 2)

        self._index.fits = fits
        self._index.refresh(sorted(self._index.uncovered.intersection(paths)))
        if self._store.size() > self._limits.max_store_mb * MB and not self._full:
            self._full = True
            self._notice("What is overwritten is kept past the store's cap, until `nava gc`.")

    def _twins(self, changes: list[Change], links: dict[str, tuple[int, int]]) -> list[str]:
        """The other names of changed files. The journal reports only the name that was used."""
        now = self._index.hard_links
        if any(change.path in now and change.path not in links for change in changes):
            return [ROOT]
        inodes = {links[change.path][0] for change in changes if change.path in links}
        return [path for path, (inode, _) in now.items() if inode in inodes] if inodes else []

    def apply(self, changes: Sequence[Change], *, durably: bool = False) -> None:
        restore.apply(changes, self._index.location, self._store, self._report)
        if durably:
            restore.sync(changes, self._index.location)


def _outgrew_snapshots(change: Change) -> bool:
    return is_a("uncovered", change.after) and not is_a("uncovered", change.before)


def _by_folders(paths: set[str]) -> list[str]:
    """Each path costs a mount, so give a folder in place of many paths in it, deepest first."""
    levels: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        levels[path.count("/")][split(path)[0]].append(path)
    for depth in range(max(levels, default=0), 0, -1):
        for folder, held in levels[depth].items():
            levels[depth - 1][split(folder)[0]] += (
                [folder] if len(held) > MOUNTS_PER_FOLDER else held
            )
    found = levels[0][ROOT]
    return sorted(found) if len(found) <= MAX_MOUNTS else [ROOT]
