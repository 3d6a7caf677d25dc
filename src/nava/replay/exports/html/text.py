"""Text from a run, made fit to read: nothing in it is hidden, and nothing goes on for ever."""

from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from nava.domain.files import native
from nava.domain.words import counted

if TYPE_CHECKING:
    import regex

LINE_CHARS = 600


class Excerpt(NamedTuple):
    """A text's start and end. The page marks the gap, in a way that no text can imitate."""

    head: str
    left_out: int = 0
    tail: str = ""


def excerpt(text: str, most: int) -> Excerpt:
    if len(text) <= most:
        return Excerpt(text)
    tail = most // 3  # A command says at its end how it went.
    return Excerpt(text[: most - tail], len(text) - most, text[-tail:])


def short(text: str, most: int = LINE_CHARS) -> str:
    if len(text) <= most:
        return text
    return f"{text[:most]}… [{counted(len(text) - most, 'more character')}]"


def visible(text: str) -> str:
    """With escapes for controls, and for characters that show nothing or reorder others."""
    if text.isascii() and text.isprintable():
        return text
    return _hidden().sub(
        lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"),
        native(text).replace("\r\n", "\n"),
    )


@cache
def _hidden() -> "regex.Pattern[str]":
    import regex

    hidden = r"\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cs}\p{Zl}\p{Zp}\ufff9-\ufffb"
    # Emoji, Persian and the Indic scripts are spelled with a joiner or a selector.
    sign = rf"[^\x00-\x7f{hidden}]"
    needed = rf"[\t\n]|(?<={sign})[\ufe0e\ufe0f]|(?<={sign}\ufe0f?)[\u200c\u200d]"
    return regex.compile(rf"[{hidden}](?<!{needed})")


def moment(time: str, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromisoformat(time).astimezone(UTC).strftime(form)


def span(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {int(seconds) % 60} s"
