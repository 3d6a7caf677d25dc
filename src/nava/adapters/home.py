"""Where NAVA keeps its data, and the kill switch that lies there."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nava.domain.interrupt import Interrupt

KILL_POLL_S = 0.1


def nava_home() -> Path:
    if chosen := os.environ.get("NAVA_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("nava", appauthor=False).resolve()


class FileKillSwitch:
    """A file, so that it works while the ledger is busy or broken."""

    def __init__(self, home: Path) -> None:
        self._path = home / "kill"
        self._name = str(self._path)

    def engaged(self) -> bool:
        return os.access(self._name, os.F_OK)

    def engage(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.touch()

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)

    @contextmanager
    def watched(self, interrupt: Interrupt) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(KILL_POLL_S):
                if self.engaged():
                    interrupt.request(killed=True)
                    return

        (thread := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
