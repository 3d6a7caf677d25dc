"""Replaces secrets with masks."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from threading import Lock
from typing import Any

from nava.domain.files import content_name
from nava.domain.secrets.file_names import is_secret_file
from nava.domain.secrets.file_values import secret_values, url_passwords
from nava.domain.secrets.judging import is_distinctive, is_placeholder, is_secret, looks_random
from nava.domain.secrets.known import Known
from nava.domain.secrets.masks import Masked, has_mask, mask_of, masks_in
from nava.domain.secrets.personal import personal_data
from nava.domain.secrets.shapes import BASE64, LONG_BASE64, key_shapes
from nava.domain.secrets.spans import BLANK, Span, blanked, by_line, compiled, merged, replaced

MIN_SECRET_CHARS = 4
# These bound the time and memory that a text full of keys can cost. What lies past them is still
# masked where it stands, but is not recognised elsewhere.
MAX_LEARNED_PER_FILE = 500
MAX_SEEN = 500
MAX_LEARNED_CHARS = 64 * 1024
MAX_PASSES = 4

_WIDE = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
_JSON_NUMBER = r'(?:(?<=[^\\]":)|(?<=[^\\]": ))\d++[,}\r\n]'  # Its mask needs quotes.


class Masker:
    """Safe to use from several threads."""

    def __init__(
        self, salt: bytes, filters: Sequence[str] = (), patterns: Mapping[str, str] = {}
    ) -> None:
        self._salt = salt
        self._filters = tuple(filters)
        self._patterns = {name: re.compile(each) for name, each in patterns.items()}
        self._known = Known()
        self._seen = (Known(), Known())  # Found by shape: the latest, and those before them.
        self._seen_lock = Lock()
        self._learned: dict[str, str] = {}  # Each value with its name.
        self._sought: list[tuple[str, str, int, str]] = []

    def learn(self, name: str, value: str) -> None:
        """Mask this value from now on, in its usual encodings too."""
        value = value.strip()
        if len(value) >= MIN_SECRET_CHARS and not has_mask(value):
            self._known.add(name, value)
            self._learned[value] = name
            if "\n" in value:  # grep shows one line at a time.
                for word in filter(looks_random, compiled(r"[\w+/=-]+").findall(value)):
                    self._known.add(name, word)

    def recollection(self) -> dict[str, Any]:
        """Enough to know these values again in a text, and too little to give them back."""
        return {
            "values": list(dict.fromkeys([*self._sought, *map(self._mark, list(self._learned))])),
            "patterns": {name: each.pattern for name, each in self._patterns.items()},
        }

    def recollect(self, recollection: Mapping[str, Any]) -> None:
        """Mask what another masker did, although its secrets may have been changed since."""
        known = {*self._sought, *map(self._mark, list(self._learned))}
        self._sought += [each for each in map(tuple, recollection["values"]) if each not in known]
        earlier = {name: re.compile(each) for name, each in recollection["patterns"].items()}
        self._patterns = earlier | self._patterns

    def _mark(self, value: str) -> tuple[str, str, int, str]:
        start = value[: min(3, len(value) // 2)].encode(errors="replace").decode()
        return self._learned[value], start, len(value), self._fingerprint(value)

    def _fingerprint(self, value: str) -> str:
        return content_name(self._salt + value.encode(errors="replace"))[:32]

    def _seek(self, text: str) -> None:
        for name, start, length, fingerprint in self._sought:
            at = text.find(start)
            while at >= 0 and self._fingerprint(value := text[at : at + length]) != fingerprint:
                at = text.find(start, at + 1)
            if at >= 0 and value not in self._learned:
                self.learn(name, value)

    def learn_environment(self, env: Mapping[str, str]) -> None:
        for name, value in sorted(env.items()):
            if is_secret(name, value):
                self._consider(name, f"{name}=", value)
            for start, end, _ in url_passwords(value):
                self._consider(f"{name}_PASSWORD", "", value[start:end])

    def mask(self, text: str) -> str:
        return self.masked(text).text

    def masked(self, text: str, path: str = "") -> Masked:
        self._seek(text)
        old_masks = masks_in(text)
        view = blanked(text, old_masks) if old_masks else text
        in_place = self.learn_file(path, text) if path and is_secret_file(path) else []
        spans: list[Span] = []
        # Masking one thing can reveal another: a key seen just now may be there in base64 too.
        for _ in range(MAX_PASSES):
            if not (found := in_place + self._find(view)):
                break
            if not (found := list(by_line(view, merged(found)))):
                break
            spans, view, in_place = spans + found, blanked(view, found), []
        return self._cover(text, sorted(spans), old_masks) if spans else Masked(text, {})

    def _find(self, text: str) -> list[Span]:
        data = text.encode("ascii", "replace")
        spans = self._known.find(text, data)
        if shapes := list(key_shapes(text, data)):
            self._remember(text, shapes)
        for seen in self._seen:
            spans += seen.find(text, data)
        spans += shapes
        words = data.translate(BASE64)
        if LONG_BASE64 in words or "\n@@" in text or "PRIVATE KEY" in text:
            from nava.domain.secrets.key_lines import stray_key_lines

            spans += stray_key_lines(text, words)
        for kind in self._filters:
            spans += personal_data(kind, text)
        for name, pattern in self._patterns.items():
            spans += [(*found.span(), name) for found in pattern.finditer(text)]
        return spans

    def _cover(self, text: str, spans: list[Span], old_masks: list[Span]) -> Masked:
        literal = {mask for _, _, mask in old_masks}
        values: dict[str, str] = {}
        edits, quoted = [], set()
        for start, end, name in spans:
            value = text[start:end]
            is_number = value.isdigit() and bool(
                compiled(_JSON_NUMBER).fullmatch(text, start, end + 1)
            )
            name = f"number {name}" if is_number else name
            for attempt in count():  # Suffixes are short, and no mask may mean two things.
                mask = mask_of(self._salt, name, value, attempt)
                if mask not in literal and values.setdefault(mask, value) == value:
                    break
            if is_number:
                quoted.add(mask)
            edits.append((start, end, f'"{mask}"' if is_number else mask))
        return Masked(replaced(text, edits), values, quoted)

    def _remember(self, text: str, shapes: Iterable[Span]) -> None:
        with self._seen_lock:
            for start, end, name in islice(shapes, MAX_SEEN):
                value = text[start:end]
                if len(value) > MAX_LEARNED_CHARS or not is_distinctive(value):
                    continue
                if value not in self._known and not any(value in seen for seen in self._seen):
                    if len(self._seen[0]) >= MAX_SEEN:
                        self._seen = (Known(), self._seen[0])
                    self._seen[0].add(name, value)

    def learn_file(self, path: str, text: str) -> list[Span]:
        found = list(secret_values(path, text))
        for (start, end, name), lead in found[:MAX_LEARNED_PER_FILE]:
            self._consider(name, lead, text[start:end])
        # A key that its shape gave away is learned for good, unlike those in other text.
        shapes = key_shapes(text, text.encode("ascii", "replace"))
        for start, end, name in islice(shapes, MAX_LEARNED_PER_FILE):
            self._consider(name, "", text[start:end])
        return [span for span, _ in found]

    def _consider(self, name: str, lead: str, value: str) -> None:
        """Learn a value that only seems to be secret, as far as ordinary text can bear."""
        if len(value) > MAX_LEARNED_CHARS or BLANK in value or has_mask(value):
            return
        if is_distinctive(value):
            for reading in filter(is_distinctive, _readings(value)):
                self.learn(name, reading)
        elif lead and value and (name.isupper() or not is_placeholder(value)):
            # Not `password=password`, which is ordinary code.
            self._known.add_after(name, lead, value)


def mask_file(masker: Masker, data: bytes, path: str) -> tuple[bytes, Callable[[bytes], bytes]]:
    """A file's bytes with masks, and the way to put the real values back in an edited version."""
    if not (codec := _WIDE.get(data[:2])):
        return _mask_as("utf-8", masker, data, path)
    # PowerShell writes UTF-16, and another program may have added plain lines to it.
    wide, restore_wide = _mask_as(codec, masker, data, path)
    both, restore = _mask_as("utf-8", masker, wide, path)
    return both, lambda edited: restore_wide(restore(edited))


def _mask_as(
    codec: str, masker: Masker, data: bytes, path: str
) -> tuple[bytes, Callable[[bytes], bytes]]:
    errors, unit = ("surrogateescape", 1) if codec == "utf-8" else ("surrogatepass", 2)

    def parts(raw: bytes) -> tuple[str, bytes]:
        end = len(raw) - len(raw) % unit
        return raw[:end].decode(codec, errors), raw[end:]

    def restore(edited: bytes) -> bytes:
        text, rest = parts(edited)
        return masked.restore(text).encode(codec, errors) + rest

    text, rest = parts(data)
    masked = masker.masked(text, path)
    return masked.text.encode(codec, errors) + rest, restore


def _readings(value: str) -> list[str]:
    """As written, and as a program has it once the escapes are undone."""
    readings = [value, value.replace("'\\''", "'").replace("''", "'")]
    if "%" in value:
        from urllib.parse import unquote

        readings.append(unquote(value))
    if "\\" in value:
        import json

        readings.append(compiled(r"\\(\W)").sub(r"\1", value))
        with suppress(ValueError):
            readings.append(json.loads(f'"{value}"', strict=False))
    return readings
