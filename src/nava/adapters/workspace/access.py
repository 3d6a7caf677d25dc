"""Getting at paths whose owner has taken their own permissions away."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def opened_up(path: str, mode: int) -> Iterator[None]:
    """Give the owner full access for a while. Raises PermissionError for anyone else's path."""
    os.chmod(path, mode | (stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR))
    try:
        yield
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_IFMT(os.lstat(path).st_mode) == stat.S_IFMT(mode):
                os.chmod(path, stat.S_IMODE(mode))
