"""Landlock's rules. They can only grant, and a grant on a folder holds for all that is below it."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from nava.adapters.sandbox.landlock.kernel import system_call
from nava.domain.files import under, within

# The version of Landlock that brought each. Before the first, any file could be truncated.
TRUNCATE_ABI, TCP_ABI, SCOPE_ABI, UNIX_ABI = 3, 4, 6, 9

_CREATE_RULESET, _ADD_RULE = 444, 445
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE, _RESOLVE_UNIX = 1 << 6 | 1 << 11, 1 << 14, 1 << 16
_ALL = (1 << 15) - 1
_BIND_AND_CONNECT = _ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


def kernel_abi() -> int:
    """0 if the kernel has no Landlock, or has it turned off."""
    with suppress(OSError):
        return system_call(_CREATE_RULESET, 0, 0, 1)
    return 0


def around(paths: Iterable[str], closed: Sequence[str]) -> Iterator[str]:
    """The largest files and folders that make up `paths` without anything that is closed."""
    for path in paths:
        if under(path, closed):
            continue
        if not any(within(each, path) for each in closed):
            yield path
            continue
        with suppress(OSError), os.scandir(path) as entries:
            yield from around([e.path for e in entries if not e.is_symlink()], closed)


def ruleset(
    abi: int, readable: Sequence[str], writable: Iterable[str], closed: Sequence[str]
) -> int:
    """Gives a descriptor. No socket outside and no TCP port is ever granted."""
    files = _ALL | _RESOLVE_UNIX if abi >= UNIX_ABI else _ALL
    network = _BIND_AND_CONNECT if abi >= TCP_ABI else 0
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SCOPE_ABI else 0
    handled = struct.pack("QQQ", files, network, scopes)
    rules = system_call(_CREATE_RULESET, ctypes.c_char_p(handled), len(handled), 0)
    # Listing these shows the name of a closed file, but must not show what a closed folder holds.
    listable = around(readable, [path for path in closed if os.path.isdir(path)])
    try:
        for paths, rights in (
            (["/proc", *around(readable, closed)], _READ),
            (listable, _READ_DIR),
            (writable, _ALL & ~_MAKE_DEVICES),
            (_DEVICES, _READ_FILE | _WRITE_FILE),
        ):
            for path in paths:
                _grant(rules, path, rights)
    except BaseException:
        os.close(rules)
        raise
    return rules


def _grant(rules: int, path: str, rights: int) -> None:
    try:
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        # A job may have put a link on the way since the path was resolved.
        moved = os.readlink(f"/proc/self/fd/{handle}") != path
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            rights &= _OF_FILES
        if rights and not moved:
            system_call(_ADD_RULE, rules, 1, ctypes.c_char_p(struct.pack("=Qi", rights, handle)), 0)
    finally:
        os.close(handle)
