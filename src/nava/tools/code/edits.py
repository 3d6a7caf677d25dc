"""code_edit"""

from collections.abc import Sequence
from difflib import unified_diff
from pathlib import Path
from typing import NamedTuple

from nava.domain.errors import ToolError
from nava.domain.files import content_name, listed
from nava.domain.tool import Output, ToolContext
from nava.domain.words import counted
from nava.tools.code import Edit
from nava.tools.edit import MAX_COMPARED_LINES, MAX_LINE_CHARS, FileEdit, is_current
from nava.tools.text import Text, read_bytes, write_bytes

MAX_PATCH_LINES = 300


class Draft(NamedTuple):
    """A file's real bytes, and its text as a model sees it."""

    name: str
    before: bytes
    after: bytes
    old_view: str
    new_view: str


def apply(context: ToolContext, edits: Sequence[Edit]) -> Output:
    """If a write fails, the gateway takes the others back."""
    drafts = _drafts(context, edits)
    for draft in drafts:
        context.path(draft.name).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(context.path(draft.name), draft.after)
    wrote = {draft.name: content_name(draft.after) for draft in drafts}
    saw = {d.name: wrote[d.name] for d in drafts if not d.before or is_current(context, *d[:2])}
    return Output(f"Edited {counted(len(drafts), 'file')}.\n{patch(drafts)}", saw=saw, wrote=wrote)


def preview(context: ToolContext, edits: Sequence[Edit]) -> tuple[str, str]:
    drafts = _drafts(context, edits)
    # The headings differ, so that a diff shows them.
    before = "\n".join(f"[{draft.name} as it is]\n{draft.old_view}" for draft in drafts)
    return before, "\n".join(f"[{draft.name} as it would be]\n{draft.new_view}" for draft in drafts)


def _drafts(context: ToolContext, edits: Sequence[Edit]) -> list[Draft]:
    by_file: dict[Path, list[tuple[int, Edit]]] = {}
    for number, edit in enumerate(edits, 1):
        by_file.setdefault(context.path(edit.path), []).append((number, edit))
    return [_draft(context, numbered) for numbered in by_file.values()]


def _draft(context: ToolContext, edits: Sequence[tuple[int, Edit]]) -> Draft:
    first, name = edits[0][0], edits[0][1].path
    number = first
    try:
        is_new = not (edits[0][1].old or context.path(name).exists() or name.endswith("/"))
        before = b"" if is_new else read_bytes(context, name)
        masked, unmask = context.masked(before, name)
        data = masked
        for number, edit in edits:
            if edit.old:
                data = FileEdit(**dict(edit)).edited(Text(data))[0]
            elif number == first and not before:
                data = edit.new.encode()
            else:
                raise ToolError(f"{name} exists, so `old` cannot be empty.")
        return Draft(name, before, unmask(data), Text(masked).view, Text(data).view)
    except ToolError as error:
        raise ToolError(f"Edit {number} failed, so none was made. {error}") from None


def patch(drafts: Sequence[Draft]) -> str:
    lines: list[str] = []
    for count, draft in enumerate(drafts):
        if len(lines) >= MAX_PATCH_LINES:
            lines.append(f"[Also changed: {listed([each.name for each in drafts[count:]], 100)}]")
            break
        old, new = (view.removesuffix("\n").split("\n") for view in draft[3:])
        lines.append(f"--- {draft.name}" + f" is new, with {len(new)} lines" * (not draft.before))
        if draft.before and len(old) <= MAX_COMPARED_LINES:
            changed = list(unified_diff(old, new, n=0, lineterm=""))[2:]
            lines += [line[:MAX_LINE_CHARS] for line in changed[:MAX_PATCH_LINES]]
            if len(changed) > MAX_PATCH_LINES:
                lines.append("[And more.]")
    return "\n".join(lines)
