"""Known values, and a search for them whose cost hardly grows with their number.

Long and encoded forms are looked for with all white space left out, so that wrapping hides
nothing. Any stretch of 15 bytes covers one whole aligned 8-byte word, so the text's words are
looked up in an index of the forms' pieces, and only the forms that this turns up are searched for.
"""

import sys
from collections.abc import Iterator
from threading import Lock

from nava.domain.secrets.spans import Span, compiled

MIN_PART_CHARS = 8  # A shorter value counts only as a whole word.
_WORD_BYTES = 8
_INDEXED_BYTES = 2 * _WORD_BYTES - 1
_SPACE = b" \t\r\n"


class Known:
    def __init__(self) -> None:
        self._lock = Lock()
        self._values: set[str] = set()
        self._exact: dict[str, tuple[str, int]] = {}  # With its name, and where the value starts.
        self._short: dict[bytes, str] = {}
        self._long: dict[bytes, str] = {}
        self._index: dict[int, list[bytes]] = {}

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, value: str) -> bool:
        return value in self._values

    def add(self, name: str, value: str) -> None:
        with self._lock:
            if value in self._values:
                return
            for form in _spellings(value):
                squeezed = form.encode("ascii", "replace").translate(None, _SPACE)
                if form.isascii() and len(squeezed) >= _INDEXED_BYTES:
                    self._add_squeezed(name, squeezed)
                else:
                    self._exact.setdefault(form, (name, 0))
            for encoded in _encodings(_bytes_of(value)):
                if len(encoded) >= MIN_PART_CHARS:
                    self._add_squeezed(name, encoded)
            self._values.add(value)

    def add_after(self, name: str, lead: str, value: str) -> None:
        """A value that is too plain to be masked anywhere but after `lead`."""
        with self._lock:
            self._exact.setdefault(lead + value, (name, len(lead)))

    def _add_squeezed(self, name: str, form: bytes) -> None:
        if len(form) < _INDEXED_BYTES:
            self._short.setdefault(form, name)
        elif form not in self._long:
            self._long[form] = name
            middle = (len(form) - _INDEXED_BYTES) // 2  # Keys of one kind start and end alike.
            for at in range(middle, middle + _WORD_BYTES):
                word = int.from_bytes(form[at : at + _WORD_BYTES], sys.byteorder)
                self._index.setdefault(word, []).append(form)

    def find(self, text: str, data: bytes) -> list[Span]:
        """`data` is the text with one byte for each character."""
        if not self._values and not self._exact:
            return []
        squeezed = data.translate(None, _SPACE)
        words = memoryview(squeezed)[: len(squeezed) // _WORD_BYTES * _WORD_BYTES].cast("Q")
        with self._lock:
            exact = [item for item in self._exact.items() if item[0] in text]
            forms = {form: name for form, name in self._short.items() if form in squeezed}
            for word in self._index.keys() & words:
                forms.update((form, self._long[form]) for form in self._index[word])
        spans = [span for form, (name, lead) in exact for span in _places(text, form, name, lead)]
        return spans + _unsqueezed(text, data, squeezed, forms) if forms else spans


def _bytes_of(value: str) -> bytes:
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return value.encode(errors="surrogatepass")


def _spellings(value: str) -> set[str]:
    """As written in text, a URL, JSON or a Python string."""
    if value.isascii() and value.isalnum():
        return {value}
    import json
    from urllib.parse import quote, quote_plus

    raw, escaped = _bytes_of(value), json.dumps(value)[1:-1]
    urls = {quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)}
    urls |= {compiled("%..").sub(lambda found: found[0].lower(), url) for url in urls}
    for_html = escaped.replace("&", r"\u0026").replace("<", r"\u003c").replace(">", r"\u003e")
    strings = {escaped, for_html, json.dumps(value, ensure_ascii=False)[1:-1]}
    strings |= {each.replace("/", r"\/") for each in strings}
    return {value, repr(value)[1:-1], *strings, *urls}


def _encodings(raw: bytes) -> Iterator[bytes]:
    from binascii import b2a_base64, hexlify

    yield from (hexlify(raw), hexlify(raw).upper())
    forms = [b2a_base64(raw, newline=False)]
    if len(raw) < MIN_PART_CHARS:
        forms.append(b2a_base64(raw + b"\n", newline=False))
    for before in range(3):  # Only the characters that depend on no neighbouring byte.
        whole = b2a_base64(bytes(before) + raw)
        forms.append(whole[-(-before * 8 // 6) : (before + len(raw)) * 8 // 6])
    for form in forms:
        yield from (form, form.replace(b"+", b"-").replace(b"/", b"_"))


def _places(text: str, form: str, name: str, lead: int) -> Iterator[Span]:
    anywhere, end = not lead and len(form) >= MIN_PART_CHARS, 0
    while (start := text.find(form, end)) >= 0:
        end = start + len(form)
        if anywhere or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            yield start + lead, end, name


def _unsqueezed(text: str, data: bytes, squeezed: bytes, forms: dict[bytes, str]) -> list[Span]:
    """Where the forms are in the text, white space included."""
    hits = []
    for form, name in forms.items():
        end = 0
        while (start := squeezed.find(form, end)) >= 0:
            end = start + len(form)
            hits.append((start + 1, end, name))
    after, at, passed = {}, 0, 0  # The offset in the text after so many squeezed bytes.
    for count in sorted({count for hit in hits for count in hit[:2]}):
        while passed < count and (solid := compiled(r"[^ \t\r\n]").search(text, at)):
            at = solid.start() + count - passed
            passed += len(data[solid.start() : at].translate(None, _SPACE))
        after[count] = at
    return [(after[first] - 1, after[last], name) for first, last, name in hits]
