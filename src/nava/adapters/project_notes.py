"""The AGENTS.md files that apply to a workspace."""

import codecs
from collections.abc import Callable
from pathlib import Path

from nava.domain.errors import UsageError
from nava.domain.files import NOTES, portable

MAX_BYTES = 32 * 1024


def read_notes(root: Path, may_read: Callable[[str], bool], window: int) -> dict[str, str]:
    """From the top of the repository that holds the workspace, down to the workspace.

    Each takes at most an eighth of the model's window, and the rest is read on demand.
    """
    notes, folders = {}, from_the_top(root)
    for folder in folders:
        path = (folder / NOTES).resolve()
        # A cloned repository could link the name to any file of the user's.
        if path.is_file() and path.is_relative_to(folders[0]) and may_read(str(path)):
            with path.open("rb") as file:
                data = file.read(_most(window) + 1)
            if not _is_text(data):
                raise UsageError(f"{path} is binary, UTF-16 or in a code page. Save it as UTF-8.")
            notes[portable(str(folder / NOTES))] = as_told(data, window)
    return notes


def _is_text(start: bytes) -> bool:
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return False


def from_the_top(root: Path) -> list[Path]:
    folders = [root, *root.parents]
    top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[top::-1]


def as_told(data: bytes, window: int) -> str:
    most = _most(window)
    text = data[:most].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    cut = f"\n[Cut at {most} bytes. Read the file for the rest.]"
    return text.strip() + (cut if len(data) > most else "")


def _most(window: int) -> int:
    return min(MAX_BYTES, max(window // 2, 1024))
