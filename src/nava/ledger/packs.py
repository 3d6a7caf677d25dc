"""Where bulk content lies. A pack is written once, from its start to its end."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from nava.ledger.disk import sync_folder

CHUNK_BYTES = 1024 * 1024


def new_pack_name() -> str:
    return f"{os.urandom(8).hex()}.pack"


class Packs(Protocol):
    def create(self, name: str) -> BinaryIO: ...

    def sync(self, pack: BinaryIO) -> None:
        """Make durable all that has been written to it."""

    def open(self, name: str, start: int, length: int) -> BinaryIO:
        """At `start`. What lies past `length` bytes may not be there."""

    def sizes(self) -> dict[str, int]: ...

    def remove(self, name: str) -> None: ...

    def room(self) -> float:
        """How many more bytes are known to fit."""


class PackFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create(self, name: str) -> BinaryIO:
        self._folder.mkdir(exist_ok=True)
        pack = (self._folder / name).open("xb", buffering=CHUNK_BYTES)
        sync_folder(self._folder)
        sync_folder(self._folder.parent)
        return pack

    def sync(self, pack: BinaryIO) -> None:
        pack.flush()
        os.fsync(pack.fileno())

    def open(self, name: str, start: int, length: int) -> BinaryIO:
        (pack := (self._folder / name).open("rb")).seek(start)
        return pack

    def sizes(self) -> dict[str, int]:
        found = {}
        for pack in self._folder.glob("*.pack"):
            with suppress(FileNotFoundError):
                found[pack.name] = pack.stat().st_size
        return found

    def remove(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)

    def room(self) -> float:
        return shutil.disk_usage(self._folder.parent).free
