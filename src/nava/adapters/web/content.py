"""Turns the body of a response into text."""

import codecs
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from nava.adapters.web.errand import Errand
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


def text_of(body: bytes, kind: str, charset: str, url: str, errand: Errand) -> str:
    if kind == "html":
        return _markdown(body, charset, url, errand)
    declared = _XML_CHARSET.match(body)
    charset = charset or (declared[1].decode() if declared else "utf-8")
    try:
        if codecs.lookup(charset).name in _NOT_CHARSETS:
            raise LookupError(charset)
        text = body.decode(charset, "replace").removeprefix("\ufeff")
    except LookupError:
        raise ToolError(f"The page is in {charset[:40]!r}, an unknown character set.") from None
    if "\0" in text:
        raise ToolError("That is binary data. Only HTML, text, JSON and XML can be read.")
    return text


def _markdown(body: bytes, charset: str, url: str, errand: Errand) -> str:
    """In a process that can be limited and killed: a small page can make an enormous tree."""
    if not (library := find_spec("turbohtml")) or not library.origin:
        raise ToolError("HTML cannot be read without turbohtml: `pip install turbohtml`.")
    # Isolated, so that no file in the workspace can be imported in place of a module.
    program = [sys.executable, "-I", "-S", str(Path(__file__).with_name("markdown.py"))]
    with subprocess.Popen(
        [*program, str(Path(library.origin).parents[1]), url, charset],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        errand.at_end(process.kill)
        output, _ = process.communicate(body)
    if process.returncode:
        raise ToolError("The page's HTML is too large or too tangled to turn into text.")
    return output.decode()
