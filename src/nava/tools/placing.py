"""The calls by which NAVA itself writes files. No agent is offered them."""

from collections.abc import Callable, Mapping
from typing import Self

from pydantic import PrivateAttr

from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.files import content_name, listed
from nava.domain.tool import Output, Tool, ToolContext
from nava.tools.text import read_bytes, write_bytes


class FilePlace(Tool):
    """Write all of these files or none."""

    name = "file_place"
    suite = "files"
    switches = ("enable_code_mutation",)

    over: dict[str, str]  # The content name of what each replaces, or "" for a new file.
    _data: Mapping[str, bytes] = PrivateAttr()

    @classmethod
    def of(cls, data: Mapping[str, bytes], over: Mapping[str, str]) -> Self:
        call = cls(over={path: over.get(path, "") for path in data})
        call._data = data
        return call

    def effects(self) -> Effects:
        return Effects(writes=tuple(self.over))

    def run(self, context: ToolContext) -> Output:
        if moved := [path for path in self.over if not self._is_as_expected(path, context)]:
            raise ToolError(f"These have changed in the meantime: {listed(moved)}.")
        for path, data in self._data.items():
            context.path(path).parent.mkdir(parents=True, exist_ok=True)
            write_bytes(context.path(path), data)
        wrote = {path: content_name(data) for path, data in self._data.items()}
        return Output(f"Wrote {listed(list(wrote))}.", wrote=wrote)

    def _is_as_expected(self, path: str, context: ToolContext) -> bool:
        if (real := context.path(path)) != context.root / path:  # A link leads it elsewhere.
            return False
        return self.over[path] == (content_name(read_bytes(context, path)) if real.exists() else "")


class ChangesApply(Tool):
    """Bring in what a queued run changed in its copy."""

    name = "changes_apply"
    suite = "files"
    switches = ("enable_code_mutation",)

    of_run: str
    paths: tuple[str, ...]
    _write: Callable[[], None] = PrivateAttr()

    def by(self, write: Callable[[], None]) -> Self:
        self._write = write
        return self

    def effects(self) -> Effects:
        return Effects(writes=self.paths)

    def run(self, context: ToolContext) -> Output:
        self._write()
        return Output(f"Changed {listed(self.paths)}.")
