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
from nava.adapters.sandbox.disguises import Disguise, Disguises
from nava.adapters.sandbox.paths import is_real, topmost
from nava.domain.files import native, under, within
from nava.domain.sandbox import Confinement


class View(NamedTuple):
    """Where the workspace is, and where commands see it. These differ for a replay's copy."""

    real: Path
    seen: Path

    def absolute(self, path: str) -> str:
        """A recorded path, as commands see it."""
        return os.path.normpath(os.path.join(self.seen, native(path)))

    def source(self, path: str) -> str:
        """Where a path that commands see really is."""
        seen = str(self.seen)
        return str(self.real) + path[len(seen) :] if within(path, seen) else path


class Mounts:
    def __init__(
        self, view: View, scratch: Path, protected: Sequence[str], readable: Sequence[str]
    ) -> None:
        root = view.real
        self._root = str(view.seen)
        self._absolute, self._source = view.absolute, view.source
        self.tmp, self._shut = scratch / "tmp", scratch / "shut"
        self.tmp.mkdir()
        self._shut.mkdir(0o444)
        self._tracks = cache(lambda folder: git_view.tracks(root, folder))
        self._protected = [native(path) for path in protected]
        self._links = [path for path in host.SYSTEM if os.path.islink(path)]
        self._readable = self._mountable(host.readable(root, readable))
        self._disguises = Disguises(root, scratch, self._root)

    def _mountable(self, paths: Iterable[str]) -> list[str]:
        taken = [self._root, *self._links, *self._protected]
        return topmost(path for path in paths if not under(path, taken))

    def arguments(self, confinement: Confinement) -> tuple[list[str], Disguise]:
        hidden, read_only, writable = (
            [path for path in map(self._absolute, paths) if is_real(self._source(path))]
            for paths in confinement[:3]
        )
        # A mount point cannot be renamed over, so make none where the path is writable anyway.
        writable = [p for p in writable if not within(p, self._root) or under(p, read_only)]
        binds = dict.fromkeys(self._shown(confinement, hidden), "--ro-bind")
        binds[self._root] = "--bind"
        binds |= dict.fromkeys(read_only, "--ro-bind") | dict.fromkeys(writable, "--bind")
        narrowed = confinement.only is not None
        if narrowed:
            binds = self._narrowed(binds, confinement.only or (), read_only)
            hidden = [p for p in hidden if not within(p, self._root) or under(p, list(binds))]
            read_only = [path for path in read_only if path in binds]
        secret = [*map(self._source, hidden), *self._protected, *host.sockets()]
        masks = self._masks(secret, list(binds))
        stand_ins = {
            place: content
            for path, content in confinement.stand_ins.items()
            for place in self._masks([self._source(self._absolute(path))], list(binds))
            if os.path.isfile(self._source(place)) and not under(place, masks)
        }
        disguise = self._disguises.of(masks, stand_ins)
        masks += stand_ins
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
            if under(str(folder), tops) and str(folder) not in tops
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
            for path in (*topmost(tops), *sorted(pins)):
                arguments += ["--bind", self._source(path), path]
        for path in sorted({*binds, self._root}):
            bind = [binds[path], self._source(path)] if path in binds else ["--tmpfs"]
            arguments += [*bind, path]
        for path in masks:
            shown = disguise.files.get(path)
            arguments += ["--ro-bind", shown, path] if shown else self._mask(path)
        arguments += disguise.arguments
        for path in ("/", *sealed):
            if not under(path, binds):
                arguments += ["--remount-ro", path]
        if narrowed:
            arguments += ["--remount-ro", self._root]
        return arguments, disguise

    def _narrowed(
        self, binds: dict[str, str], only: Sequence[str], read_only: Sequence[str]
    ) -> dict[str, str]:
        """With those parts of the workspace in its place."""
        tops = [path for path in map(self._absolute, only) if is_real(self._source(path))]
        kept = {p: how for p, how in binds.items() if not within(p, self._root) or under(p, tops)}
        return {top: "--ro-bind" if under(top, read_only) else "--bind" for top in tops} | kept

    def _shown(self, confinement: Confinement, hidden: Sequence[str]) -> list[str]:
        paths = self._readable
        if confinement.hosts:
            paths = self._mountable([*paths, *host.certificates()])
        if outside := [os.path.realpath(p) for p in hidden if not within(p, self._root)]:
            paths = [path for path in paths if not under(os.path.realpath(path), outside)]
        return paths

    def _mask(self, path: str) -> list[str]:
        source = self._source(path)
        if not os.path.isdir(source):
            return ["--ro-bind", os.devnull, path]
        if within(path, self._root) and self._tracks(source):
            return ["--ro-bind", str(self._shut), path]  # Git would take an empty one as deleted.
        return ["--tmpfs", path, "--remount-ro", path]

    def _masks(self, secret: Iterable[str], binds: Sequence[str]) -> list[str]:
        """Where each secret path would show, by whatever name its folder is mounted."""
        sources = {bind: os.path.realpath(self._source(bind)) for bind in binds}
        return topmost(
            bind + real[len(source) :]
            for real in {os.path.realpath(path) for path in secret if os.path.exists(path)}
            for bind, source in sources.items()
            if within(real, source)
        )
