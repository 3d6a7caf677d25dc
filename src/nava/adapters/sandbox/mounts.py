"""The file system that a command sees, as bubblewrap's arguments.

It starts empty. The system and the user's toolchains are added read-only and the workspace
writable, and /tmp is a scratch folder that lasts for the run.
"""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nava.adapters.sandbox import git_view, host
from nava.domain.files import native, within
from nava.domain.sandbox import Confinement


class View(NamedTuple):
    """Where the workspace is, and where commands see it. These differ for a replay's copy."""

    real: Path
    seen: Path


class Mounts:
    def __init__(
        self, view: View, scratch: Path, protected: Sequence[str], readable: Sequence[str]
    ) -> None:
        root = view.real
        self._root, self._real_root = str(view.seen), str(root)
        self.tmp, self._shut = scratch / "tmp", scratch / "shut"
        self.tmp.mkdir()
        self._shut.mkdir(0o444)
        self._tracks = cache(lambda folder: git_view.tracks(root, folder))
        self._protected = [native(path) for path in protected]
        self._links = [path for path in host.SYSTEM if os.path.islink(path)]
        found = (*host.toolchains(root), *host.main_repository(root))
        home = os.path.realpath(Path.home())
        wanted = [os.path.normpath(p) for p in found if not within(home, os.path.realpath(p))]
        wanted += host.SYSTEM
        wanted += [os.path.normpath(os.path.expanduser(path)) for path in readable]
        self._readable = _topmost(
            spelling
            for path in wanted
            if os.path.isabs(path) and os.path.exists(path) and not within("/tmp", path)
            for spelling in (path, os.path.realpath(path))
            if not _under(spelling, [self._root, *self._links, *self._protected])
        )

    def arguments(self, confinement: Confinement) -> list[str]:
        hidden, read_only, writable = (
            [path for path in map(self._absolute, paths) if _is_real(self._source(path))]
            for paths in confinement[:3]
        )
        # A mount point cannot be renamed over, so make none where the path is writable anyway.
        writable = [p for p in writable if not within(p, self._root) or _under(p, read_only)]
        binds = dict.fromkeys(self._readable, "--ro-bind") | {self._root: "--bind"}
        binds |= dict.fromkeys(read_only, "--ro-bind") | dict.fromkeys(writable, "--bind")
        secret = [*map(self._source, hidden), *self._protected, *host.sockets()]
        masks = self._masks(secret, list(binds))
        # A write beside the workspace should fail, and not seem to work in the scratch /tmp.
        beside = {"/".join(path.split("/")[:3]) for path in binds if path.startswith("/tmp/")}
        for path in beside:
            if (planted := self.tmp / path.removeprefix("/tmp/")).is_symlink():
                planted.unlink()
        sealed = sorted(beside - binds.keys())
        tops = [path for path in binds if binds[path] == "--bind"]
        pins = {
            str(folder)
            for path in (*masks, *read_only)
            for folder in Path(path).parents
            if _under(str(folder), tops) and str(folder) not in tops
        }

        arguments = ["--proc", "/proc", "--dev", "/dev", "--dir", str(Path.home())]
        arguments += ["--bind", str(self.tmp), "/tmp", "--symlink", "/tmp", "/var/tmp"]
        for link in self._links:
            arguments += ["--symlink", os.readlink(link), link]
        for path in sealed:
            arguments += ["--tmpfs", path]
        # A folder above a guarded path must not be renamed, or the guard would miss next time.
        # Being a mount point prevents that, even under the mount that follows.
        if pins:
            for path in (*_topmost(tops), *sorted(pins)):
                arguments += ["--bind", self._source(path), path]
        for path in sorted(binds):
            arguments += [binds[path], self._source(path), path]
        for path in masks:
            arguments += self._mask(path)
        for path in ("/", *sealed):
            if not _under(path, binds):
                arguments += ["--remount-ro", path]
        return arguments

    def _mask(self, path: str) -> list[str]:
        source = self._source(path)
        if not os.path.isdir(source):
            return ["--ro-bind", os.devnull, path]
        if within(path, self._root) and self._tracks(source):
            return ["--ro-bind", str(self._shut), path]  # Git would take an empty one as deleted.
        return ["--tmpfs", path, "--remount-ro", path]

    def _source(self, path: str) -> str:
        return self._real_root + path[len(self._root) :] if within(path, self._root) else path

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._root, native(path)))

    def _masks(self, secret: Iterable[str], binds: Sequence[str]) -> list[str]:
        """Where each secret path would show, by whatever name its folder is mounted."""
        sources = {bind: os.path.realpath(self._source(bind)) for bind in binds}
        return _topmost(
            bind + real[len(source) :]
            for real in {os.path.realpath(path) for path in secret if os.path.exists(path)}
            for bind, source in sources.items()
            if within(real, source)
        )


def _is_real(path: str) -> bool:
    """A mount would follow a link, and so guard or open its target."""
    return os.path.exists(path) and not os.path.islink(path)


def _under(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


def _topmost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not kept or not within(path, kept[-1]):
            kept.append(path)
    return kept
