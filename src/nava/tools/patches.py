"""Patches in a command's output, as a model is shown them.

The sandbox hides and masks files, but git's objects still hold their earlier versions.
"""

import codecs
import os
import re

from nava.domain.secrets import is_secret_file
from nava.domain.tool import ToolContext

MAX_CHARS = 1_000_000  # The sandbox keeps this much whole, so no hunk has lost its file's name.

# A hunk's lines start with a space, + or -, and a message's are indented.
_PART = re.compile(r"(?m)^(?=diff --|commit [0-9a-f]{40})")
_NAME = re.compile(r"(?m)^(?:---|\+\+\+) (\"?)[ab]/(.*?)\1\t?$")
_ESCAPED_BYTES = re.compile(r"(?<!\\)(?:\\[23][0-7]{2})+")
_HUNKS = re.compile(r"\A.*(?:\n(?:[ +\\@-].*|(?=\n)))*+\n?")
_OBJECT = re.compile(r"[0-9a-fA-F]{4,64}(\^\{.*)?")


def shown(output: str, context: ToolContext) -> str:
    parts = _PART.split(output[:MAX_CHARS])
    cut = f"\n[Only the first {MAX_CHARS} characters. Name some paths.]" * (len(output) > MAX_CHARS)
    return "".join(_screened(part, context) for part in parts) + cut


def with_plain_names(output: str) -> str:
    parts = (part.partition("\n@@") for part in _PART.split(output))
    return "".join(
        _ESCAPED_BYTES.sub(lambda found: _unescaped(found[0]), head) + first_hunk + hunks
        for head, first_hunk, hunks in parts
    )


def _screened(part: str, context: ToolContext) -> str:
    head, _, hunks = part.partition("\n@@")
    names = [_unescaped(name) if quote else name for quote, name in _NAME.findall(head)]
    nameless = len(set(names)) > 1 and any(map(_OBJECT.fullmatch, names))  # Compared by its id.
    if nameless or any(is_secret_file(name) or not context.may_read(name) for name in names):
        note = "\n[Not shown: it holds secrets, or is closed to you.]\n"
        return head.partition("\n")[0] + note + _HUNKS.sub("", hunks)
    return part


def _unescaped(name: str) -> str:
    """Git writes an unusual name as C would."""
    return os.fsdecode(codecs.decode(name.encode(), "unicode_escape").encode("latin-1"))
