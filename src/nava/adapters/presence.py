"""Which process is at work on what, and how one asks another to let go."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from nava.domain.ports import Claims

CLAIM_WAIT_S = 0.05  # Another process may be holding the run for an instant, to see if it lives.
HANDOVER_S = 15


class ClaimFiles:
    """A claim is a lock file. The system releases it on any exit, and never before."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._gate = FileLock(folder / "gate")  # Held to take or remove a lock file.
        self._held: dict[str, BaseFileLock] = {}

    def take(self, name: str) -> bool:
        lock = FileLock(self._folder / f"{name}.lock", thread_local=False)
        with self._gate, suppress(Timeout):
            lock.acquire(blocking=False)
            self._held[name] = lock
        return lock.is_locked

    def drop(self, name: str) -> None:
        with self._gate:
            (lock := self._held.pop(name)).release()
            with suppress(OSError):  # A file that is left holds nothing.
                Path(lock.lock_file).unlink()

    def is_held(self, name: str) -> bool:
        with self._gate:
            if not (self._folder / f"{name}.lock").exists():
                return False
            if free := self.take(name):
                self._held.pop(name).release()  # Its file stays, for `sort_out` to find.
        return not free

    def sort_out(self) -> tuple[list[str], list[str]]:
        live, dead = [], []
        with self._gate:
            for path in self._folder.glob("*.lock"):
                if self.take(path.stem):
                    self.drop(path.stem)
                    dead.append(path.stem)
                else:
                    live.append(path.stem)
        return live, dead

    def gate(self) -> AbstractContextManager[object]:
        return self._gate

    def confirm(self) -> None:
        pass


class Attendance:
    """A run is alive while a process holds its claim. Requests to let go are files in `folder`."""

    def __init__(self, folder: Path, claims: Claims | None = None) -> None:
        self._folder, self._claims = folder, claims or ClaimFiles(folder)

    @contextmanager
    def claim(self, run: str, *, ask: bool = False) -> Iterator[bool]:
        """With `ask`, a holder that has offered to let go of the run is asked to."""
        deadline = time.monotonic() + CLAIM_WAIT_S
        while not (held := self._claims.take(run)):
            with suppress(FileNotFoundError):
                if ask:
                    (self._folder / f"{run}.offered").unlink()
                    deadline += HANDOVER_S
            if time.monotonic() > deadline:
                break
            time.sleep(CLAIM_WAIT_S / 5)
        try:
            yield held
        finally:
            if held:
                self._claims.drop(run)

    def is_held(self, run: str) -> bool:
        return self._claims.is_held(run)

    def confirm(self) -> None:
        self._claims.confirm()

    @contextmanager
    def offered(self, run: str, *, if_idle: bool = False) -> Iterator[Callable[[], bool]]:
        """For the holder of a claim. Gives a test of whether another process wants the run."""
        (path := self._folder / f"{run}.{'idle' if if_idle else 'offered'}").touch()
        try:
            yield lambda: not path.exists()
        finally:
            path.unlink(missing_ok=True)

    def ask_idle(self, run: str = "*") -> None:
        """Have holders let go where that cuts nothing short, and give them a while to do so."""
        asked, deadline = list(self._folder.glob(f"{run}.idle")), time.monotonic() + HANDOVER_S
        for path in asked:
            path.unlink(missing_ok=True)
        while time.monotonic() < deadline and any(
            not path.exists() and self.is_held(path.stem) for path in asked
        ):
            time.sleep(CLAIM_WAIT_S)

    @contextmanager
    def alone(self) -> Iterator[list[str]]:
        """Keep every other process from claiming a run. Gives the claims that are held already."""
        with self._claims.gate():
            yield self._sort_out()[0]

    def abandoned(self) -> list[str]:
        """What dead processes had claimed. Each is given once."""
        return self._sort_out()[1]

    def _sort_out(self) -> tuple[list[str], list[str]]:
        live, dead = self._claims.sort_out()
        for name in dead:
            for offer in ("offered", "idle"):
                (self._folder / f"{name}.{offer}").unlink(missing_ok=True)
        return live, dead
