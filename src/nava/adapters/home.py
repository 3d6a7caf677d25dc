"""Where NAVA keeps its data, and which other places on this machine hold keys."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from nava.domain.files import portable

_CREDENTIALS_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass
    .password-store .vault-token .cargo/credentials .cargo/credentials.toml .config/gcloud
    .config/gh .config/git/credentials .config/rclone .local/share/keyrings
    .cache/huggingface/token Library/Keychains
""".split()
_SYSTEM_SECRETS = """
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /etc/environment
""".split()
CLAIM_WAIT_S = 0.05  # Another process may be holding the run for an instant, to see if it lives.


def nava_home() -> Path:
    if chosen := os.environ.get("NAVA_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("nava", appauthor=False).resolve()


def protected_paths(home: Path) -> list[str]:
    """What is never captured, mounted or opened to a tool, even inside a workspace."""
    paths = [home, *(Path.home() / name for name in _CREDENTIALS_IN_HOME)]
    paths += [Path(path) for path in _SYSTEM_SECRETS if os.access(path, os.R_OK)]
    return [portable(Path(os.path.realpath(path)).as_posix()) for path in paths]


class FilePresence:
    """A run is alive while a process holds its lock file. The system releases it on any exit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._gate = FileLock(folder / "gate")  # Held to take or remove a lock file.

    @contextmanager
    def claim(self, run: str) -> Iterator[bool]:
        lock, deadline = FileLock(self._folder / f"{run}.lock"), time.monotonic() + CLAIM_WAIT_S
        while not (held := self._take(lock)) and time.monotonic() < deadline:
            time.sleep(CLAIM_WAIT_S / 10)
        try:
            yield held
        finally:
            if held:
                self._drop(lock)

    @contextmanager
    def alone(self) -> Iterator[list[str]]:
        """Keep every other process from claiming a run. Gives the claims that are held already."""
        with self._gate:
            live = []
            for path in self._folder.glob("*.lock"):
                if self._take(lock := FileLock(path)):
                    self._drop(lock)
                else:
                    live.append(path.stem)
            yield live

    def _take(self, lock: BaseFileLock) -> bool:
        with self._gate, suppress(Timeout):
            lock.acquire(blocking=False)
        return lock.is_locked

    def _drop(self, lock: BaseFileLock) -> None:
        with self._gate:
            lock.release()
            with suppress(OSError):  # A file that is left holds nothing.
                Path(lock.lock_file).unlink()
