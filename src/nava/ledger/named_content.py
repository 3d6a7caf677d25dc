"""Whether the content that events name is in the store. It reads payloads without parsing them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from nava.domain import events as e
from nava.domain.errors import LedgerError
from nava.domain.reports import Fault
from nava.ledger.content import Content

# Inside a JSON string these quotes would be escaped, so no text can pass for a name.
_NAMED = re.compile(rb'(\["file",\d+,|\["folder",\d+,|"tree":|_output":)"([0-9a-f]{64})"')
_NAMING = {
    event.kind[0]
    for event in (
        e.CallFinished,
        e.JobEnded,
        e.WorkspaceCaptured,
        e.WorkspaceChanged,
        e.UndoPlanned,
    )
}


class NamedContent:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._whole: set[str] = set()  # Folders with all that they hold.
        self._outputs: list[Fault] = []
        self._snapshots: dict[str, list[Fault]] = defaultdict(list)

    def check(self, position: int, run: str, kind: str, payload: bytes) -> None:
        if kind == e.SnapshotsFreed.kind[0]:
            self._snapshots.pop(run, None)
        elif kind in _NAMING and (found := self._first_missing(payload)):
            faults = self._outputs if found[0] == b'_output":' else self._snapshots[run]
            faults.append(Fault(position, f"the content {found[1]} that it needs is missing"))

    def faults(self) -> Iterator[Fault]:
        yield from self._outputs
        for faults in self._snapshots.values():
            yield from faults

    def _first_missing(self, payload: bytes) -> tuple[bytes, str] | None:
        pending, entered = _NAMED.findall(payload), set()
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
