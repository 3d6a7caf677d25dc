"""Comparing and merging text by lines."""

import re
from typing import NamedTuple

from nava.domain.files import Entry
from nava.domain.ports import ContentStore

MAX_TEXT_BYTES = 4 * 1024 * 1024
MAX_TABLE_BITS = 400_000_000
MAX_WORK = 20_000_000_000  # Lines times changed lines. Past it, all that differs is one hunk.


class Hunk(NamedTuple):
    """The old lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[bytes]


def read_text(entry: Entry, content: ContentStore) -> bytes | None:
    """None for a file that is binary or too large."""
    data = read_up_to(content, entry.content, MAX_TEXT_BYTES)
    return None if data is None or b"\0" in data else data


def read_up_to(content: ContentStore, name: str, limit: int) -> bytes | None:
    data = bytearray()
    for chunk in content.stream(name):
        data += chunk
        if len(data) > limit:
            return None
    return bytes(data)


def split(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def hunks(old: list[bytes], new: list[bytes]) -> list[Hunk]:
    from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix

    numbers: dict[bytes, int] = {}
    a, b = ([numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new))
    # It keeps the most lines in place, but its memory grows with the product of the lengths.
    if len(a) * len(b) <= MAX_TABLE_BITS:
        aligned = Indel.opcodes(a, b)
    else:
        most = MAX_WORK // max(len(a), len(b))
        if (edits := Levenshtein.distance(a, b, score_cutoff=most, score_hint=1)) > most:
            start = Prefix.similarity(a, b)
            same = Postfix.similarity(a[start:], b[start:])
            return [Hunk(start, len(a) - same, new[start : len(b) - same])]
        aligned = Levenshtein.opcodes(a, b, score_hint=edits)
    found: list[Hunk] = []
    for op in aligned:
        if op.tag == "equal":
            continue
        if not found or found[-1].end != op.src_start:
            found.append(Hunk(op.src_start, op.src_start, []))
        found[-1] = found[-1]._replace(end=op.src_end)
        found[-1].lines.extend(new[op.dest_start : op.dest_end])
    return found


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' edits to `base`. None if two differing edits overlap or touch."""
    lines = split(base)
    pieces: list[bytes] = []
    last = Hunk(-1, -1, [])
    for hunk in sorted(hunks(lines, split(ours)) + hunks(lines, split(theirs))):
        if hunk == last:
            continue
        if hunk.start <= last.end:
            return None
        pieces += lines[max(last.end, 0) : hunk.start] + hunk.lines
        last = hunk
    return b"".join(pieces + lines[max(last.end, 0) :])
