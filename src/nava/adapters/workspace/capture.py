"""Reading one path into an entry, and its bytes into the content store."""

import os
import stat
import time
from collections.abc import Callable

from nava.adapters.workspace.access import opened_up
from nava.domain.files import Entry, content_name, portable
from nava.domain.ports import ContentStore

SMALL_BYTES = 1024 * 1024
UNSETTLED = 0  # A stamp that matches no file.

# Follow no link and wait on no pipe that has taken the file's place since it was listed.
_FLAGS = os.O_RDONLY | sum(
    getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY")
)


def stamp(info: os.stat_result) -> int:
    """Changes whenever the file does."""
    return hash((info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino))


def settled_stamp(info: os.stat_result) -> int:
    """Take this before reading the file.

    A file that was changed just now can change again within the same tick of the file system's
    clock, and keep its stamp. Such a file is read again next time.
    """
    tick_ns = 20_000_000 if info.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return stamp(info) if time.time_ns() - info.st_ctime_ns > tick_ns else UNSETTLED


def uncovered(info: os.stat_result) -> Entry:
    version = f"{info.st_size}:{info.st_mtime_ns}" if stat.S_ISREG(info.st_mode) else ""
    return Entry("uncovered", stat.S_IMODE(info.st_mode), version)


def read_entry(
    path: str,
    info: os.stat_result,
    store: ContentStore,
    fits: Callable[[int], bool],
    *,
    secret: bool,
) -> Entry:
    """For anything but a folder. Raises FileNotFoundError if the path has gone."""
    if stat.S_ISLNK(info.st_mode):
        return Entry("link", 0, portable(os.readlink(path)))
    keep = fits(info.st_size)
    if not stat.S_ISREG(info.st_mode) or not (keep or info.st_size <= SMALL_BYTES):
        return uncovered(info)
    try:
        descriptor = _open(path, info)
    except FileNotFoundError:
        raise
    except OSError:
        return uncovered(info)
    try:
        data = os.read(descriptor, info.st_size + 1) if info.st_size <= SMALL_BYTES else None
        if data is None or len(data) != info.st_size:  # It is large, or it is changing.
            if not keep:
                return uncovered(info)
            with open(descriptor, "rb", buffering=0, closefd=False) as file:
                file.seek(0)
                name = store.put(file.readall(), secret=True) if secret else store.put_file(file)
        elif keep:
            name = store.put(data, secret=secret)
        elif not store.has(name := content_name(data)):
            return uncovered(info)
    finally:
        os.close(descriptor)
    return Entry("file", stat.S_IMODE(info.st_mode), name)


def _open(path: str, info: os.stat_result) -> int:
    try:
        return os.open(path, _FLAGS)
    except PermissionError:
        with opened_up(path, info.st_mode):
            return os.open(path, _FLAGS)
