"""Blocks dealt onto slides, so that none overflows. Sizes are in points."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import ceil

from nava.domain.errors import ToolError
from nava.tools.documents import blocks as b

WIDTH, HEIGHT = 860, 385  # Of a slide's body.
INDENT, GAP, CELL_MARGIN = 26, 10, 6
SCALES = (1, 0.9, 0.8)
MIN_PICTURE = 230
MAX_SLIDES = 500


def lines_of(text: str, size: float, room: float, letter: float = 0.52) -> int:
    """Only the viewer knows its fonts, so this errs towards more."""
    fit, count = max(room / (size * letter), 1), 0
    for line in text.split("\n"):
        used, count = 0.0, count + 1
        for word in line.split(" "):
            wide: float = b.width(word)
            if not (word.isascii() and word.islower()):
                wide += 0.3 * sum(c.isupper() or c > "\u036f" for c in word)
            if used and used + wide > fit:
                used, count = 0, count + 1
            count += max(ceil(wide / fit) - 1, 0)
            used += (wide % fit or (wide and fit)) + 1
    return count


@dataclass
class Text:
    spans: b.Line
    depth: int = 0
    mark: int | str = ""  # A number, a bullet, or nothing.
    kind: str = "text"  # Or heading, quote or code.

    def size(self, scale: float) -> int:
        return round(scale * (15 if self.kind == "code" else 22 if self.depth < 2 else 19))

    def before(self, scale: float) -> float:
        return 0 if self.kind == "code" else 9 * scale

    def height(self, scale: float, room: float = WIDTH) -> float:
        size, mono = self.size(scale), any(span.code for span in self.spans)
        lines = lines_of(
            b.plain(self.spans), size, room - INDENT * self.depth - 16, 0.62 if mono else 0.52
        )
        return 1.22 * size * lines + self.before(scale)


@dataclass
class Grid:
    rows: list[list[b.Line]]
    aligns: list[str]
    shares: list[float]

    def size(self, scale: float) -> int:
        return round(scale * (17 if len(self.aligns) < 7 else 13 if len(self.aligns) < 11 else 10))

    def row_height(self, row: list[b.Line], scale: float) -> float:
        size = self.size(scale)
        rooms = (WIDTH * share - 2 * CELL_MARGIN for share in self.shares)
        lines = (lines_of(b.plain(c), size, room, 0.55) for c, room in zip(row, rooms, strict=True))
        return 1.22 * size * max(lines) + 9

    def height(self, scale: float) -> float:
        return sum(self.row_height(row, scale) for row in self.rows) + 2 * GAP


Piece = Text | Grid | b.Picture


@dataclass
class Slide:
    title: b.Line
    pieces: list[Piece] = field(default_factory=list)
    scale: float = 1
    cover: bool = False
    beside: bool = False  # Its one picture stands to the right of its text.


def height(piece: Piece, scale: float) -> float:
    if isinstance(piece, b.Picture):
        return MIN_PICTURE
    return piece.height(scale)


def slides(document: b.Document) -> list[Slide]:
    """A rule starts a slide, and so does a heading of the top level under the title, or of ##."""
    levels = [each.level for each in document.blocks if isinstance(each, b.Heading)]
    top = max(min(filter(None, levels), default=1), 1 if 0 in levels else 2)
    drafts = [Slide([])]
    for block in document.blocks:
        if isinstance(block, b.Heading) and block.level <= top:
            drafts.append(Slide(block.spans, cover=block is document.blocks[0] and block.level < 2))
        elif isinstance(block, b.Rule):
            drafts.append(Slide([]))
        else:
            drafts[-1].pieces += _pieces(block, 0, "text")
    made = [slide for each in drafts if each.title or each.pieces for slide in _fitted(each)]
    if len(made) > MAX_SLIDES:
        raise ToolError(f"That makes {len(made)} slides, and the limit is {MAX_SLIDES}.")
    return made


def _pieces(block: b.Block, depth: int, kind: str) -> Iterator[Piece]:
    match block:
        case b.Heading(_, spans):
            yield Text([replace(span, bold=True) for span in spans], depth, kind="heading")
        case b.Paragraph(spans):
            yield Text(spans, depth, kind=kind)
        case b.Code(text):
            yield from (Text([b.Span(line, code=True)], kind="code") for line in text.split("\n"))
        case b.Quote(inside):
            yield from (piece for each in inside for piece in _pieces(each, depth + 1, "quote"))
        case b.Items(start, items):
            for at, item in enumerate(items):
                pieces = [piece for each in item for piece in _pieces(each, depth + 1, kind)]
                if not (item and isinstance(item[0], b.Paragraph)):
                    pieces.insert(0, Text([], depth + 1))
                assert isinstance(pieces[0], Text)
                pieces[0].mark = "•\u2013"[depth % 2] if start is None else start + at
                yield from pieces
        case b.Table(rows, aligns):
            yield Grid(rows, aligns, block.shares())
        case b.Picture():
            yield block


def _fitted(draft: Slide) -> Iterator[Slide]:
    pieces = draft.pieces
    texts = [each for each in pieces if isinstance(each, Text) and each.kind != "code"]
    brief = len(texts) == len(pieces) and sum(each.height(1) for each in texts) < 120
    if not pieces or (draft.cover and brief and not any(each.mark for each in texts)):
        yield replace(draft, cover=True)
        return
    draft.cover = False
    one_picture = len(texts) + 1 == len(pieces) and any(isinstance(p, b.Picture) for p in pieces)
    for scale in SCALES:
        if one_picture and len(texts) > 1 and _sum(texts, scale, 0.4 * WIDTH) <= HEIGHT:
            yield replace(draft, scale=scale, beside=True)
            return
        if sum(height(each, scale) for each in pieces) + padding(pieces) <= HEIGHT:
            yield replace(draft, scale=scale)
            return
    scale, pages, used = SCALES[1], [list[Piece]()], 0.0
    for piece in (part for each in pieces for part in _cut(each, scale)):
        page, more = pages[-1], height(piece, scale)
        follows = 60 if isinstance(piece, Text) and piece.kind == "heading" else 0
        if page and used + more + follows + padding([*page, piece]) > HEIGHT:
            pages.append([])
            used = 0
        pages[-1].append(piece)
        used += more
    for number, page in enumerate(pages, 1):
        part = [b.Span(f" ({number}/{len(pages)})")] if draft.title and len(pages) > 1 else []
        yield Slide(draft.title + part, page, scale)


def _sum(texts: list[Text], scale: float, room: float) -> float:
    return sum(each.height(scale, room) for each in texts)


def padding(pieces: list[Piece]) -> float:
    """Around each stretch of code."""
    is_code = [isinstance(each, Text) and each.kind == "code" for each in pieces]
    return (
        3
        * GAP
        * sum(now and not then for then, now in zip([False, *is_code], is_code, strict=False))
    )


def _cut(piece: Piece, scale: float) -> Iterator[Piece]:
    """Into parts that each fit on a slide."""
    room = HEIGHT - 3 * GAP
    if height(piece, scale) <= room or isinstance(piece, b.Picture):
        yield piece
    elif isinstance(piece, Grid):
        header, *rows = piece.rows
        part = replace(piece, rows=[header])
        for row in rows:
            if len(part.rows) > 1 and part.height(scale) + part.row_height(row, scale) > HEIGHT:
                yield part
                part = replace(piece, rows=[header])
            part.rows.append(row)
            if part.height(scale) > HEIGHT:
                raise ToolError(
                    f"The table's row {b.plain(row[0])[:40]!r} is too much for a slide."
                )
        yield part
    else:
        text = replace(piece, spans=[])
        for span in piece.spans:
            for words in re.findall(r"(?s)[^\n]{1,80}(?:\s|$)|.{1,80}?(?:\n|$)|.{1,80}", span.text):
                text.spans.append(replace(span, text=words))
                if len(text.spans) > 1 and text.height(scale) > room:
                    last = text.spans.pop()
                    yield text
                    text = replace(piece, spans=[last], mark="")
        yield text
