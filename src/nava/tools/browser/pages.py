"""As much of a page as the model is shown at a time."""

from collections.abc import Iterable, Sequence

from nava.domain.browser import Line, View
from nava.domain.errors import ToolError
from nava.domain.tool import ToolContext

MAX_CHARS = 16_000  # Each action gives the page again, so it is less than other tools may give.
FOOTER_CHARS = 400


def shown(view: View, context: ToolContext, offset: int) -> str:
    head = "\n".join([f"{view.title} {view.url}".strip(), *(f"[{n}]" for n in view.notes), ""])
    room = min(MAX_CHARS, context.output_limit) - len(head) - FOOTER_CHARS
    lines = _masked(view.lines, context)
    if offset > max(len(lines), 1):
        raise ToolError(f"The page has only {len(lines)} lines.")
    if offset <= 1 and len(whole := _fitting(lines, room)) == len(lines):
        return "\n".join([head, *(whole or ["[The page shows no text.]"])])
    in_view = (n for n, line in enumerate(lines) if line.in_view and not line.pinned)
    first = offset - 1 if offset else next(in_view, 0)
    # A dialog or a menu that lies over the page is often at the far end of it.
    over = [] if offset else [(n, ln) for n, ln in enumerate(lines) if ln.in_view and ln.pinned]
    room -= min(room // 3, sum(len(line.text) + 1 for _, line in over))
    part = _fitting(lines[first:], room) or [lines[first].text]
    last = first + len(part)
    beside = _fitting((line for n, line in over if not first <= n < last), room // 2)
    more = f" Read on with browser_read(offset={last + 1})." * (last < len(lines))
    footer = f"[Lines {first + 1}-{last} of {len(lines)}.{more}]"
    also = ["[Also in view:]", *beside] if beside else []
    return "\n".join([head, *part, footer, *also])


def _masked(lines: Sequence[Line], context: ToolContext) -> Sequence[Line]:
    """Before it is cut, since half of a key that takes many lines would not be known for one."""
    text = "\n".join(line.text for line in lines).encode(errors="replace")
    masked = context.masked(text, "")[0]
    if masked == text:
        return lines
    known = {line.text: line for line in lines}
    return [known.get(each) or Line(each, False, False) for each in masked.decode().split("\n")]


def _fitting(lines: Iterable[Line], room: int) -> list[str]:
    taken = []
    for line in lines:
        if (room := room - len(line.text) - 1) < 0:
            break
        taken.append(line.text)
    return taken
