"""What a container sees of this machine's files, as the engine's mounts.

The engine is root, follows links, and makes any mount point that is missing. So only real paths
that exist are mounted, and the mount points in our own scratch folder are made here first.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nava.adapters.sandbox import git_view, host
from nava.adapters.sandbox.disguises import Disguise, Disguises
from nava.adapters.sandbox.mounts import View
from nava.adapters.sandbox.paths import is_real
from nava.domain.errors import ToolError
from nava.domain.files import native, within
from nava.domain.sandbox import Confinement

PINS = "/.nava-pins"


class Bind(NamedTuple):
    source: str
    writable: bool = False


Binds = dict[str, Bind]  # By the path in the container.


class DockerMounts:
    def __init__(self, view: View, protected: Sequence[str], readable: Sequence[str]) -> None:
        self._root, self._real_root = str(view.seen), os.path.realpath(view.real)
        resolved = View(Path(self._real_root), view.seen)
        self._absolute, self._source = resolved.absolute, resolved.source
        self._folder = tempfile.TemporaryDirectory(prefix="nava-", ignore_cleanup_errors=True)
        self._scratch = Path(self._folder.name).resolve()
        self._protected = [*map(native, protected), str(self._scratch)]
        self._readable = [os.path.normpath(os.path.expanduser(path)) for path in readable]
        for name, mode in (("tmp", 0o700), ("empty", 0o555), ("shut", 0o444)):
            (self._scratch / name).mkdir(mode)
        (self._scratch / "closed").touch(0)
        git_view.write_settings(view.real, self._scratch / "tmp")
        self._disguises = Disguises(Path(self._real_root), self._scratch, self._root)

    def close(self) -> None:
        self._folder.cleanup()

    def binds(self, confinement: Confinement) -> tuple[Binds, Disguise]:
        own = Path(tempfile.mkdtemp(dir=self._scratch))
        opened = self._opened(confinement)
        covers, disguise = self._covers(confinement, opened)
        everything = opened | covers
        binds = {path: everything[path] for path in everything if not _below(path, covers)}
        binds |= self._tmp(binds, own) | _pins(binds, own)
        for path, bind in binds.items():
            try:
                (path + bind.source).encode()
            except UnicodeEncodeError:
                raise ToolError(f"Docker cannot mount {path!a}: its name is not UTF-8.") from None
        return binds, disguise

    def _opened(self, confinement: Confinement) -> Binds:
        binds = {
            path: Bind(os.path.realpath(path))
            for path in (*self._readable, *map(self._absolute, confinement.read_only))
            if os.path.exists(path) and not within(path, self._root) and not within("/tmp", path)
        }
        granted = {
            path: Bind(source, True)
            for path in map(self._absolute, confinement.writable)
            if os.path.exists(source := self._source(path)) and os.path.realpath(source) == source
        }
        binds |= {path: bind for path, bind in granted.items() if not within(path, self._root)}
        protected = [os.path.realpath(path) for path in self._protected]
        binds = {path: bind for path, bind in binds.items() if not _under(bind.source, protected)}
        binds[self._root] = Bind(self._real_root, True)
        guarded = {
            path: Bind(real) for path, real in _shown(self._real(confinement.read_only), binds)
        }
        # A mount point cannot be renamed over, so make none where the path is writable anyway.
        return binds | guarded | {p: bind for p, bind in granted.items() if _under(p, guarded)}

    def _masks(self, confinement: Confinement, opened: Binds) -> Binds:
        always = [os.path.realpath(path) for path in (*self._protected, *host.sockets())]
        secret = [*self._real(confinement.hidden), *filter(os.path.exists, always)]
        return {path: self._mask(real) for path, real in _shown(secret, opened)}

    def _mask(self, real: str) -> Bind:
        if not os.path.isdir(real):
            return Bind(str(self._scratch / "closed"))
        # Git would take the files of an empty folder as deleted.
        tracked = within(real, self._real_root) and git_view.tracks(Path(self._real_root), real)
        return Bind(str(self._scratch / ("shut" if tracked else "empty")))

    def _covers(self, confinement: Confinement, opened: Binds) -> tuple[Binds, Disguise]:
        masks = self._masks(confinement, opened)
        stand_ins = {
            path: content
            for name, content in confinement.stand_ins.items()
            for path, _ in _shown(filter(os.path.isfile, self._real([name])), opened)
            if not _under(path, masks)
        }
        disguise = self._disguises.of([p for p in masks if not _below(p, masks)], stand_ins)
        covers = masks | dict.fromkeys(stand_ins, Bind(str(self._scratch / "closed")))
        covers |= {path: Bind(copy) for path, copy in disguise.files.items()}
        if disguise.arguments:
            _, folder, path = disguise.arguments
            covers[path] = Bind(folder)
        return covers, disguise

    def _tmp(self, binds: Binds, own: Path) -> Binds:
        if "/tmp" in binds:
            return {}
        added = {"/tmp": Bind(str(self._scratch / "tmp"), True)}
        for path, bind in binds.items():
            if not path.startswith("/tmp/") or _below(path, binds):
                continue
            top = "/".join(path.split("/")[:3])
            # A write beside the workspace should fail, and not seem to work in the scratch /tmp.
            if top != path:
                _make_point(own / path[1:], os.path.isdir(bind.source))
                added[top] = Bind(str(own / top[1:]))
            _make_point(self._scratch / top[1:], top != path or os.path.isdir(bind.source))
        return added

    def _real(self, paths: Iterable[str]) -> list[str]:
        """Those that exist and are not links, since a mount would act on a link's target."""
        sources = (self._source(self._absolute(path)) for path in paths)
        return [os.path.realpath(path) for path in sources if is_real(path)]


def _pins(binds: Binds, own: Path) -> Binds:
    """A folder above a guarded path must not be renamed, or the guard would miss next time.

    Being a mount point prevents that. But no file can be renamed into another mount, so these are
    made in a second view of the files, behind a folder that nobody in the container can enter.
    """
    pins: Binds = {}
    for number, (top, (source, writable)) in enumerate(binds.items()):
        above = {str(folder) for path in binds for folder in Path(path).parents} if writable else ()
        if inside := [folder[len(top) :] for folder in above if _below(folder, [top])]:
            (own / "pins" / str(number)).mkdir(parents=True)
            pins |= {f"{PINS}/{number}{rest}": Bind(source + rest) for rest in ("", *inside)}
    if pins:
        (own / "pins").chmod(0)
        pins[PINS] = Bind(str(own / "pins"))
    return pins


def _shown(reals: Iterable[str], binds: Binds) -> Iterator[tuple[str, str]]:
    """Where each real path would show, by whatever name its folder is mounted."""
    for real in set(reals):
        for path, bind in binds.items():
            if within(real, bind.source):
                yield path + real[len(bind.source) :], real


def _make_point(path: Path, folder: bool) -> None:
    if path.is_symlink():  # Left by an earlier command.
        path.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        if folder:
            path.mkdir()
        else:
            path.touch(exist_ok=False)


def _under(path: str, folders: Collection[str]) -> bool:
    return path in folders or _below(path, folders)


def _below(path: str, folders: Collection[str]) -> bool:
    return any(str(parent) in folders for parent in Path(path).parents)
