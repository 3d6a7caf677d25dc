"""What merged patches changed in the prompts. It is kept with the evals, which excuse just that."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from nava.adapters import skill_files
from nava.adapters.project_notes import as_told
from nava.agents.prompt import NOTES_FROM
from nava.domain.errors import UsageError
from nava.domain.files import EVALS, NOTES, Change, Entry, split
from nava.domain.patches import Patch, skill_at
from nava.domain.value import Value

FOLDER = f"{EVALS}/reworded"
MAX_BYTES = 64 * 1024 * 1024


class Rewording(Value):
    notes: bool  # Or else a role's prompt.
    before: str | None
    after: str

    def told(self, window: int) -> tuple[str, str]:
        """As a part of the system prompt, before and after."""
        if not self.notes:
            return f"\n{self.before or ''}", f"\n{self.after}"
        then, now = (
            "" if text is None else f"\n\n{NOTES_FROM}{NOTES}\n{as_told(text.encode(), window)}"
            for text in (self.before, self.after)
        )
        return then, now


def made_by(
    changes: Sequence[Change],
    notes: str,
    read: Callable[[Entry], bytes],
    mask: Callable[[str], str] = str,
) -> Iterator[Rewording]:
    for path, before, after in changes:
        if not after or skill_at(path):
            continue
        versions = read(before) if before else b"", read(after)
        if path == notes:
            old, new = (mask(data.decode(errors="replace")) for data in versions)
            yield Rewording(notes=True, before=old if before else None, after=new)
        elif split(path)[1] != NOTES:
            old, new = (mask(skill_files.parts(Path(path), data)[1].strip()) for data in versions)
            if new:
                yield Rewording(notes=False, before=old, after=new)


def as_file(patch: Patch, found: list[Rewording]) -> dict[str, bytes]:
    """One for each patch, so that its undo takes back only its own. The names sort by time."""
    name = f"{FOLDER}/{re.sub(r'[^0-9]', '', patch.time)}-{patch.id}.json"
    return {name: TypeAdapter(list[Rewording]).dump_json(found, indent=1) + b"\n"} if found else {}


def kept(root: Path) -> Iterator[list[Rewording]]:
    """Each patch's, the latest first."""
    for path in sorted(filter(Path.is_file, (root / FOLDER).glob("*.json")), reverse=True):
        try:
            with path.open(encoding="utf-8-sig") as file:
                yield TypeAdapter(list[Rewording]).validate_json(file.read(MAX_BYTES))
        except (ValidationError, UnicodeDecodeError) as error:
            raise UsageError(f"{path} is not as `nava patch merge` wrote it.") from error
