"""Copies that NAVA keeps outside the ledger. Any erasure discards them all."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nava.adapters.presence import Attendance
from nava.adapters.project_notes import from_the_top
from nava.domain.files import NOTES

APPROVED = "approved-skills"  # Each one's text, to show what has changed since.
_SCRATCH = "scratch"  # A link to each scratch folder, which a crash would leave behind.
_PREFIX = "nava-copy-"


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    """It is outside NAVA's home, which is closed to every tool."""
    presence = Attendance(home / "live")  # Of this machine, wherever the ledger is.
    for left in (home / _SCRATCH).glob(f"{_PREFIX}*"):
        if not presence.is_held(left.name):
            with presence.claim(left.name) as dead:
                if dead:
                    _remove(left)
    (link := home / _SCRATCH / f"{_PREFIX}{os.urandom(8).hex()}").parent.mkdir(exist_ok=True)
    with presence.claim(link.name):
        link.symlink_to(folder := Path(tempfile.gettempdir(), link.name).resolve())
        try:
            folder.mkdir(0o700)
            yield folder
        finally:
            _remove(link)


def place_for(root: Path, folder: Path) -> Path:
    """Where in `folder` a workspace's copy goes. It has the same notes above it."""
    top, *_ = folders = from_the_top(root)
    for above in folders[:-1]:
        (twin := folder / top.name / above.relative_to(top)).mkdir()
        if (notes := (above / NOTES).resolve()).is_file() and notes.is_relative_to(top):
            shutil.copy(notes, twin / NOTES)
        if above == top:
            (twin / ".git").mkdir()
    return folder / top.name / root.relative_to(top)


def fill(copy: Path, root: Path, wanted: Callable[[str, int], bool]) -> None:
    """`wanted` is given each relative path, a folder's with a trailing slash, and its size."""

    def left_out(folder: str, names: list[str]) -> Iterator[str]:
        above = f"{os.path.relpath(folder, root)}/".removeprefix("./")
        for name in names:
            mode, *_, size = os.lstat(path := os.path.join(folder, name))[:7]
            plain = (stat.S_ISDIR(mode) or stat.S_ISREG(mode)) and os.access(path, os.R_OK)
            relative = f"{above}{name}/" if stat.S_ISDIR(mode) else above + name
            if not ((plain or stat.S_ISLNK(mode)) and wanted(relative, size)):
                yield name

    shutil.copytree(root, copy, symlinks=True, ignore=lambda *given: set(left_out(*given)))


def discard_all(home: Path) -> None:
    """No other process may be at work."""
    for link in (home / _SCRATCH).glob(f"{_PREFIX}*"):
        _remove(link)
    with suppress(FileNotFoundError):
        shutil.rmtree(home / APPROVED)


def _remove(link: Path) -> None:
    with suppress(FileNotFoundError):
        if (folder := link.readlink()).name == link.name:
            for above, folders, _ in os.walk(folder):  # Some may be read-only.
                for path in (Path(above, name) for name in folders):
                    if not path.is_symlink():
                        path.chmod(0o700)
            shutil.rmtree(folder)
    link.unlink(missing_ok=True)
