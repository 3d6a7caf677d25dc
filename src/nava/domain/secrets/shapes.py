"""Secrets that give themselves away by their form or by what stands before them.

Each pattern runs only after a cheap test for its fixed part, and none can backtrack far.
"""

import re
from collections.abc import Iterator

from nava.domain.secrets.judging import is_placeholder, looks_random
from nava.domain.secrets.spans import Span, compiled

_KEYS = (  # Name, prefix, and the rest.
    ("ANTHROPIC_KEY", "sk-ant-", r"[\w-]{20,}"),
    ("OPENAI_KEY", "sk-", r"(?:proj|svcacct|admin|None)-[\w-]{20,}|(?:or-v1-)?[^\W_]{32,}"),
    ("GOOGLE_KEY", "AIza", r"[\w-]{35,}"),
    ("GOOGLE_SECRET", "GOCSPX-", r"[\w-]{24,}"),
    ("GOOGLE_TOKEN", r"ya29\.", r"(?:\w\.)?[\w-]{30,}"),
    ("GITHUB_TOKEN", "gh[pousr]_", r"[^\W_]{36,}"),
    ("GITHUB_TOKEN", "github_pat_", r"[^\W_]{22}\w{14,}"),
    ("GITLAB_TOKEN", "gl(?:pat|dt|rt|ptt|cbt|oas)-", r"[\w-]{20,}(?:\.\w\w\.\w{9})?"),
    ("AWS_KEY_ID", "A[KS]IA", r"[A-Z0-9]{16}(?![^\W_])"),
    ("SLACK_TOKEN", "x(?:ox[abeprs]|app)-", r"\d[A-Za-z0-9-]{18,}"),
    ("STRIPE_KEY", "[sr]k_(?:live|test)_", r"[^\W_]{20,}"),
    ("STRIPE_SECRET", "whsec_", r"[^\W_]{24,}"),
    ("HUGGING_FACE_TOKEN", "hf_", r"[^\W_]{34,}"),
    ("NPM_TOKEN", "npm_", r"[^\W_]{36,}"),
    ("PYPI_TOKEN", "pypi-Ag", r"[\w-]{48,}"),
    ("GROQ_KEY", "gsk_", r"[^\W_]{40,}"),
    ("NAVA_TOKEN", "nava_t1_", r"[\w-]{60,}"),
    ("JWT", "eyJ", r"[\w-]{17,}+\.[\w-]{2,}+(?:\.[\w-]*+){1,3}(?<!\.)"),
)
_ANY_PREFIX = "|".join(prefix for _, prefix, _ in _KEYS)
# A key starts a word, or follows an escape such as \n or %3D, or a terminal's colour code.
_STARTS_WORD = r"(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\d\[][mK])"
_LONG_WORD = b"w" * 20  # Every key above holds one.
_WORDS = bytes(ord("w" if chr(code).isalnum() or chr(code) in "_-" else " ") for code in range(256))
BASE64 = bytes(ord("w" if chr(code).isalnum() or chr(code) in "+/" else " ") for code in range(256))
LONG_BASE64 = b"w" * 60

_URL_PASSWORD = r"""://[^\s/:"'<>\0]{0,128}+:(?!\d+[?#,])([^\s/"<>\0]{1,256})@(?=[\w\[$-])"""
_ASSIGNED = r"""[\\"'\]]{0,3}[ \t]{0,20}[:=,][ \t]{0,20}[\\"']{0,2}"""
_AUTHORIZATION = (
    rf"(?i)authorization{_ASSIGNED}(?:([a-z-]{{3,12}}) {{1,4}})?([\w.~+/-]{{8,}}+=*)"
    r"|(bearer) ([\w.~+/-]{20,}+=*)"
)
_AWS_SECRET = rf"(?i)secret_?access_?key{_ASSIGNED}([a-z0-9/+]{{40}})(?![\w/+])"
_SLACK_HOOK = r"hooks\.slack\.com/services/(T\w{8,12}/B\w{8,12}/\w{24})"
_PEM_START = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PEM_PIECE = r"-----(BEGIN|END)|\\[nr]|((?:[A-Za-z0-9+/]++|\\/)++=*)"
_PEM_LINE_END = r"""(?m)\\[nr]|["', +\r]{0,4}(?:$|-----END)"""
_PEM_LINE_CHARS = 40
_PEM_GAP_CHARS = 200  # Room for headers, quotes, and the names and numbers that grep adds.


def has_key_shape(text: str) -> bool:
    return next(key_shapes(text, text.encode("ascii", "replace")), None) is not None


def key_shapes(text: str, data: bytes) -> Iterator[Span]:
    """`data` is the text with one byte for each character."""
    if _may_hold_key(text, data):
        yield from _keys(text)
    if "@" in text and "://" in text:
        for found in compiled(_URL_PASSWORD).finditer(text):
            if not is_placeholder(found[1]):
                yield *found.span(1), "URL_PASSWORD"
    lower = data.lower()
    if b"authorization" in lower or b"bearer " in lower:
        yield from filter(None, map(_credential, compiled(_AUTHORIZATION).finditer(text)))
    if b"secret_access_key" in lower or b"secretaccesskey" in lower:
        yield from ((*each.span(1), "AWS_SECRET") for each in compiled(_AWS_SECRET).finditer(text))
    if "hooks.slack.com/" in text:
        yield from ((*each.span(1), "SLACK_HOOK") for each in compiled(_SLACK_HOOK).finditer(text))
    if "PRIVATE KEY" in text:
        for found in compiled(_PEM_START).finditer(text):
            yield from _pem_lines(text, found.end())


def _may_hold_key(text: str, data: bytes) -> bool:
    words, end = data.translate(_WORDS) + b" ", 0
    while (start := words.find(_LONG_WORD, end)) >= 0:
        end = words.find(b" ", start)
        if compiled(_ANY_PREFIX).search(text, start - len("ya29.c."), end):
            return True
    return False


def _keys(text: str) -> Iterator[Span]:
    for name, prefix, rest in _KEYS:
        at, search = 0, compiled(prefix).search
        while start := search(text, at):
            at = start.end()
            if not compiled(_STARTS_WORD).match(text, start.start()):
                continue
            # A word that fails is passed over whole, which keeps the time linear.
            if body := compiled(rf"({rest})|[\w-]*").match(text, at):
                at = body.end()
                if body[1]:
                    yield start.start(), at, name


def _credential(found: re.Match[str]) -> Span | None:
    """Tells a header's value from the code and prose that speak of one."""
    group = 2 if found[2] else 4
    scheme, value = (found[group - 1] or "").lower(), found[group]
    if scheme == "basic":
        real = len(value) % 4 == 0 and not (value[1:].islower() or value.isupper())
    else:
        real = scheme in ("bearer", "token") and any(map(str.isdigit, value))
    if looks_random(value) or (real and not is_placeholder(value)):
        return *found.span(group), "AUTHORIZATION"
    return None


def _pem_lines(text: str, at: int) -> Iterator[Span]:
    """The key's lines, however they are quoted or numbered, even if its end was cut off."""
    started, last = False, None
    for piece in compiled(_PEM_PIECE).finditer(text, at):
        if piece[1] or piece.start() - at > _PEM_GAP_CHARS:
            break
        if not piece[2]:
            continue
        if len(piece[2]) >= _PEM_LINE_CHARS and (started or not piece[2].islower()):
            started, last, at = True, None, piece.end()
            yield *piece.span(), "PRIVATE_KEY"
        elif started and not last and compiled(_PEM_LINE_END).match(text, piece.end()):
            last = piece
    else:
        return
    if last and piece[1] == "END":
        yield *last.span(), "PRIVATE_KEY"
