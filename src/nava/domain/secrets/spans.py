"""Named ranges of a text."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

Span = tuple[int, int, str]  # Start, end, and the name that its mask will show.

BLANK = "\0"  # Stands in for what is already masked, so that offsets hold.


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first use: most runs need few of this package's patterns."""
    return re.compile(pattern, re.ASCII)


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with overlaps joined. Of two equal ranges, the first given keeps its name."""
    result: list[Span] = []
    for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not result or start >= result[-1][1]:
            result.append((start, end, name))
        elif end > result[-1][1]:
            result[-1] = (result[-1][0], end, result[-1][2])
    return result


def by_line(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """Cut at line ends and blanks, so that masking keeps line numbers and indentation."""
    for start, end, name in spans:
        if compiled(r"[\n\0]").search(text, start, end):
            for line in compiled(r"[^\s\0][^\r\n\0]*").finditer(text, start, end):
                yield *line.span(), name
        elif start < end:
            yield start, end, name


def replaced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    pieces, done = [], 0
    for start, end, new in edits:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def blanked(text: str, spans: Iterable[Span]) -> str:
    return replaced(text, ((start, end, BLANK * (end - start)) for start, end, _ in spans))
