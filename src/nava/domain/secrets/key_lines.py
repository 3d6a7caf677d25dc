"""A private key's lines as a hunk, a search or `tail` shows them: with no BEGIN to tell by."""

import re
from collections.abc import Iterator

from nava.domain.secrets.judging import looks_random
from nava.domain.secrets.shapes import LONG_BASE64
from nava.domain.secrets.spans import Span, blanked, compiled

NAME = "PRIVATE_KEY_LINE"
_LINE = r"""(?x)
    (?: @@+[^@\n]*+@@+[ ]                              # A hunk's heading
      | [^\s:]++:(?:\d++:)? | (?:\S+?-)?\d++-          # grep
      | [ \d]*+\t | \^?\w++[ ].*?\d\)[ ]               # cat -n, and git blame
    )??
    [ +-]?[ \t"']*+ ([A-Za-z0-9+/]++=*) (?:\\n)?[ "',+\r]*+
"""
_PUBLIC = r"(?s)-----BEGIN (?![A-Z0-9 ]{0,20}PRIVATE)(?:(?!-----(?:END|BEGIN)|\n@@).)*+"
_END = r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY"
_HEADING = r"\n@@+[^@\n]*+@@+ ([A-Za-z0-9+/]++=*)(?=\r?\n)"
_WIDTHS = (64, 70)  # PEM's and OpenSSH's. The program `base64` writes 76.
_WIDTHS_IN_A_PATCH = range(60, 77)
_MAX_LINE_CHARS = 500


def stray_key_lines(text: str, words: bytes) -> Iterator[Span]:
    """`words` is the text, translated by BASE64."""
    widths, lasts, end = _WIDTHS_IN_A_PATCH if "\n@@" in text else _WIDTHS, [], 0
    text = blanked(text, ((*each.span(), "") for each in compiled(_PUBLIC).finditer(text)))
    while (start := words.find(LONG_BASE64, end)) >= 0:
        end = text.find("\n", start) % (len(text) + 1)
        line = _line_up_to(text, end)
        if line and len(line[1]) in widths and _is_noise(line[1]):
            yield *line.span(1), NAME
            lasts.append(text.find("\n", end + 1) % (len(text) + 1))
    # The last line is shorter. It follows another, comes before the END, or heads a hunk.
    for found in compiled(_END).finditer(text):
        lasts.append(text.rfind("\n", max(found.start() - _MAX_LINE_CHARS, 0), found.start()))
    lasts += [found.end() for found in compiled(_HEADING).finditer(text) if looks_random(found[1])]
    for line in filter(None, (_line_up_to(text, end) for end in lasts if end > 0)):
        if len(line[1]) % 4 == 0 and (_of_both_cases(line[1]) or "=" in line[1]):
            yield *line.span(1), NAME


def _line_up_to(text: str, end: int) -> re.Match[str] | None:
    start = text.rfind("\n", max(end - _MAX_LINE_CHARS, 0), end) + 1
    return compiled(_LINE).fullmatch(text, start, end) if end - start < _MAX_LINE_CHARS else None


def _is_noise(word: str) -> bool:
    """In a long name or path, most letters are in words. In a key, about a third are."""
    in_words = sum(map(len, compiled("[A-Z]?[a-z]{2,}").findall(word)))
    return _of_both_cases(word) and looks_random(word) and in_words < len(word) * 0.75


def _of_both_cases(word: str) -> bool:
    """Unlike a digest in hex."""
    return word.lower() != word != word.upper()
