"""Turns the body of a response into text."""

import codecs
import re

from nava.domain.errors import ToolError

_TEXT = re.compile(r"|text/.*|.*[/+-](json|ndjson|jsonl|xml|yaml|toml|javascript|sh|sql)")
_XML_CHARSET = re.compile(rb"""<\?xml[^>]{0,80}encoding=["']([\w.-]+)""")
# Python has these among its codecs, but they are not character sets, and some are very slow.
_NOT_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")


def kind_of(media_type: str) -> str:
    """Either "html" or "text", or "" for what cannot be read."""
    if media_type in ("text/html", "application/xhtml+xml"):
        return "html"
    return "text" if _TEXT.fullmatch(media_type) else ""


def text_of(body: bytes, charset: str) -> str:
    declared = _XML_CHARSET.match(body)
    charset = charset or (declared[1].decode() if declared else "utf-8")
    try:
        if codecs.lookup(charset).name in _NOT_CHARSETS:
            raise LookupError(charset)
        text = body.decode(charset, "replace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise ToolError(f"The page is in {charset[:40]!r}, an unknown character set.") from None
    if "\0" in text:
        raise ToolError("That is binary data. Only HTML, text, JSON and XML can be read.")
    return text.encode(errors="replace").decode()  # UTF-7 can give half of a character.
