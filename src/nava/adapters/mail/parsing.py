"""Messages as they really arrive. The old policy reads them, since it raises on no header."""

import re
from collections.abc import Iterator
from email import message_from_bytes
from email.message import Message
from email.parser import BytesHeaderParser
from email.policy import Compat32, default
from email.utils import getaddresses

import turbohtml.detect  # It adds the codecs that browsers and mail programs use.

from nava.domain.errors import ToolError
from nava.domain.mail import Attachment

THREADING = ("References", "In-Reply-To", "Message-ID")
PEOPLE = ("From", "Reply-To", "To", "Cc", "Bcc")
HEADERS = (*PEOPLE, "Date", "Subject", *THREADING)
MAX_HEADER_CHARS = 10_000
MAX_TEXTS = 20

_ID = re.compile(r"<[!-;=?-~]{1,250}>")


class _AsWritten(Compat32):
    """Headers may hold UTF-8 as it is (RFC 6532)."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value.encode(errors="surrogateescape").decode(errors="replace")


def head(raw: bytes) -> tuple[dict[str, str], str, list[str]]:
    """Its headers to show, its Message-ID, and all the ids that it names."""
    message, shown = BytesHeaderParser(policy=_AsWritten()).parsebytes(raw), {}
    for name in (*PEOPLE, "Date", "Subject"):
        if value := ", ".join(message.get_all(name, []))[:MAX_HEADER_CHARS]:
            shown[name] = _people(value) if name in PEOPLE else _decoded(value)
    named = [_ID.findall(message.get(name, "")) for name in THREADING]
    chain = list(dict.fromkeys(each for ids in named for each in ids))
    return shown, next(iter(named[-1]), ""), chain


def _decoded(value: str) -> str:
    value = re.sub(r"=\?([\w-]+)\?[bBqQ]\?", _as_browsers_read, " ".join(value.split()))
    return " ".join(str(default.header_factory("Subject", value)).split())


def _as_browsers_read(word: re.Match[str]) -> str:
    return word[0].replace(word[1], _codec(word[1]), 1)


def _people(value: str) -> str:
    """Names are decoded last and quoted, so that one cannot pass for the address."""
    try:
        people = getaddresses([" ".join(value.split())])
    except RecursionError:
        people = []
    shown = [
        '"{}" <{}>'.format(_decoded(name).replace('"', "'"), address) if name else address
        for name, address in people
        if address
    ]
    return ", ".join(shown) or f"[no valid address] {_decoded(value)}"


def _codec(label: str) -> str:
    """Mail that says ASCII, or nothing that is known, is mostly in UTF-8."""
    try:
        codec = f"whatwg-{turbohtml.parse(b'', encoding=label).encoding}"
    except (LookupError, ValueError):
        return "utf-7" if label.lower().endswith("utf-7") else "utf-8"
    return "utf-8" if label.lower().endswith("ascii") else codec


def contents(raw: bytes) -> tuple[list[tuple[str, bool]], list[Attachment]]:
    """Its texts, each with whether it is HTML, and its attachments."""
    texts, attachments = list[tuple[str, bool]](), []
    try:
        for part in _shown(message_from_bytes(raw, policy=_AsWritten())):
            kind, name = part.get_content_type(), _decoded((part.get_filename() or "")[:1000])
            apart = name or part.get_content_disposition() == "attachment"
            if kind in ("text/plain", "text/html") and not apart and len(texts) < MAX_TEXTS:
                text = _bytes(part).decode(_codec(part.get_content_charset("utf-8")), "replace")
                texts.append((text.encode(errors="replace").decode(), kind == "text/html"))
            else:
                attachments.append(Attachment(name, " ".join(kind.split())[:100], _bytes(part)))
    except (RecursionError, ValueError, LookupError, TypeError):
        raise ToolError("The message is too tangled or too broken to read.") from None
    return texts, attachments


def _shown(part: Message) -> Iterator[Message]:
    """Of alternatives, the one that a person is shown. The others may say something else."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    parts = _within(part)
    if part.get_content_subtype() == "alternative":
        readable = [each for each in parts if _is_readable(each)]
        parts = readable[-1:] + [each for each in parts if not _is_readable(each)]
    for each in parts:
        yield from _shown(each)


def _within(part: Message) -> list[Message]:
    return [each for each in part.get_payload() if isinstance(each, Message)]


def _is_readable(part: Message) -> bool:
    return part.get_content_type().startswith(("text/plain", "text/html", "multipart/"))


def _bytes(part: Message) -> bytes:
    if part.is_multipart():  # A message within a message.
        return b"".join(each.as_bytes() for each in _within(part))
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""
