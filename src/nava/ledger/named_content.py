"""Whether the content that events name is in the store. It reads payloads without parsing them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from nava.domain import events as e
from nava.domain.errors import LedgerError
from nava.domain.reports import Fault
from nava.ledger.content import Content

# Inside a JSON string these quotes would be escaped, so no text can pass for a name.
_NAMED = re.compile(rb'(\["file",\d+,|\["folder",\d+,|"tree":|_output":)"([0-9a-f]{64})"')
NAMING = {
    event.kind[0]
    for event in (
        e.CallFinished,
        e.JobEnded,
        e.WorkspaceCaptured,
        e.WorkspaceChanged,
        e.UndoPlanned,
        e.SnapshotsFreed,
    )
}


class Mention(NamedTuple):
    position: int
    run: str
    names: list[tuple[bytes, bytes]]  # Each with its role. None at all: the run was freed.


def mention(position: int, run: str, kind: str, payload: bytes | None) -> Mention | None:
    names = _NAMED.findall(payload or b"")
    return Mention(position, run, names) if names or kind == e.SnapshotsFreed.kind[0] else None


class NamedContent:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._whole: set[str] = set()  # Folders with all that they hold.
        self._outputs: list[Fault] = []
        self._snapshots: dict[str, list[Fault]] = defaultdict(list)

    def check(self, mentioned: Mention) -> None:
        position, run, names = mentioned
        if not names:
            self._snapshots.pop(run, None)
        elif found := self._first_missing(names):
            faults = self._outputs if found[0] == b'_output":' else self._snapshots[run]
            faults.append(Fault(position, f"the content {found[1]} that it needs is missing"))

    def faults(self) -> Iterator[Fault]:
        yield from self._outputs
        for faults in self._snapshots.values():
            yield from faults

    def _first_missing(self, pending: list[tuple[bytes, bytes]]) -> tuple[bytes, str] | None:
        entered = set()
        for role, raw in pending:
            name = raw.decode()
            if not self._content.has(name):
                return role, name
            if role.startswith((b'["folder', b'"tree')) and name not in self._whole:
                entered.add(name)
                try:
                    pending += _NAMED.findall(self._content.get(name))
                except LedgerError:
                    continue  # The check of all stored content reports it.
        self._whole |= entered
        return None
