"""PPTX at 16:9, with its titles and text in the layouts' own placeholders."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from io import BytesIO
from itertools import groupby
from typing import Any

import pptx
from pptx.dml.color import RGBColor
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.util import Pt

from nava.domain.errors import ToolError
from nava.tools.documents import blocks as b
from nava.tools.documents import paging
from nava.tools.documents.office import ACCENT, GREY, MONO, SHADE, describe, runs_leftwards
from nava.tools.documents.paging import GAP, HEIGHT, INDENT, WIDTH, Grid, Piece, Slide, Text
from nava.tools.documents.pictures import Bitmap

LEFT, TOP = 50, 108
TITLE_HEIGHT, COVER_HEIGHT, CAPTION_HEIGHT = 76, 150, 36
COVER, CONTENT = 0, 1  # Layouts.


def _colour(hexadecimal: str) -> Any:
    return RGBColor.from_string(hexadecimal)  # type: ignore[no-untyped-call]


def _place(shape: Any, *box: float) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Pt, box)


def deck(document: b.Document, pictures: Mapping[str, Bitmap]) -> tuple[bytes, int]:
    file = _widened()
    for each in (slides := paging.slides(document)):
        layout = file.slide_layouts[COVER if each.cover else CONTENT]
        slide = file.slides.add_slide(layout)
        _title(slide.shapes.title, each)
        _body(slide, each, pictures)
        for shape in list(slide.placeholders):
            if not shape.text_frame.text:
                shape.element.getparent().remove(shape.element)
        for shape in () if each.cover else layout.placeholders:
            if shape.placeholder_format.type == PP_PLACEHOLDER.SLIDE_NUMBER:
                number = deepcopy(shape.element)
                number.nvSpPr.cNvPr.id = 1 + max(each.shape_id for each in slide.shapes)
                slide.shapes.element.insert_element_before(number, "p:extLst")
    describe(file.core_properties, document.title)
    file.save(out := BytesIO())
    return out.getvalue(), len(slides)


def _widened() -> Any:
    """The library's template is 4:3, with black titles in the middle."""
    file: Any = pptx.Presentation()
    file.slide_width, file.slide_height = Pt(960), Pt(540)
    file.element.sldSz.attrib.pop("type", None)
    master = file.slide_master
    for holder in (master, *file.slide_layouts):
        for shape in holder.placeholders:
            if shape.element.spPr.xfrm is not None:
                shape.left, shape.width = shape.left * 4 // 3, shape.width * 4 // 3
    _place(master.placeholders[0], LEFT, 24, WIDTH, TITLE_HEIGHT)
    _place(master.placeholders[1], LEFT, TOP, WIDTH, HEIGHT)
    style = master.element.find(f".//{qn('p:titleStyle')}/{qn('a:lvl1pPr')}")
    style.set("algn", "l")
    font = style.find(qn("a:defRPr"))
    font.attrib.update({"sz": "3200", "b": "1"})
    fill = f'<a:solidFill {nsdecls("a")}><a:srgbClr val="{ACCENT}"/></a:solidFill>'
    font.replace(font.find(qn("a:solidFill")), parse_xml(fill))
    cover = file.slide_layouts[COVER]
    cover.background.fill.solid()
    cover.background.fill.fore_color.rgb = _colour(ACCENT)
    _place(cover.placeholders[0], LEFT, 130, WIDTH, COVER_HEIGHT)
    _place(cover.placeholders[1], LEFT, 290, WIDTH, 140)
    return file


def _title(shape: Any, slide: Slide) -> None:
    largest, room = (44, COVER_HEIGHT) if slide.cover else (32, TITLE_HEIGHT)
    text = b.plain(slide.title)
    for size in range(largest, 13, -2):
        if 1.2 * size * paging.lines_of(text, size, WIDTH - 16, 0.55) <= room - 7:
            break
    else:
        raise ToolError(f"The heading {text[:40]!r} is too long for a slide.")
    if slide.cover:
        shape.text_frame.vertical_anchor = MSO_ANCHOR.BOTTOM
    _write(shape.text_frame.paragraphs[0], slide.title, size, "FFFFFF" if slide.cover else "")


def _body(page: Any, slide: Slide, pictures: Mapping[str, Bitmap]) -> None:
    shapes, scale, top = page.shapes, slide.scale, float(TOP)
    holder, pieces = page.placeholders[1], slide.pieces
    drawn = [each for each in pieces if isinstance(each, b.Picture)]
    if slide.cover:
        _texts(holder, pieces, scale, "DCE3EC")
        return
    if slide.beside:
        _place(holder, LEFT, top, 0.4 * WIDTH, HEIGHT)
        _texts(holder, pieces, scale)
        _picture(shapes, drawn[0], pictures, LEFT + 0.42 * WIDTH, top, 0.58 * WIDTH, HEIGHT)
        return
    spare = HEIGHT - paging.padding(pieces) - sum(paging.height(each, scale) for each in pieces)
    for kind, group in groupby(pieces, _kind):
        if kind in ("text", "code"):
            texts = list(group)
            tall = sum(paging.height(each, scale) for each in texts)
            if kind == "code":
                box = shapes.add_textbox(0, 0, 0, 0)
                box.fill.solid()
                box.fill.fore_color.rgb = _colour(SHADE)
                box.text_frame.vertical_anchor = MSO_ANCHOR.MIDDLE
                _place(box, LEFT, top + GAP / 2, WIDTH, tall + 2 * GAP)
                tall += 3 * GAP
            else:
                box, holder = holder or shapes.add_textbox(0, 0, 0, 0), None
                _place(box, LEFT, top, WIDTH, HEIGHT if len(texts) == len(pieces) else tall)
            _texts(box, texts, scale)
            top += tall
            continue
        for piece in group:
            tall = paging.height(piece, scale)
            if isinstance(piece, Grid):
                _table(shapes, piece, scale, top + GAP)
            elif isinstance(piece, b.Picture):
                tall += spare / len(drawn)
                _picture(shapes, piece, pictures, LEFT, top, WIDTH, tall)
            top += tall


def _kind(piece: Piece) -> str:
    return ("code" if piece.kind == "code" else "text") if isinstance(piece, Text) else "other"


def _texts(shape: Any, pieces: Sequence[Piece], scale: float, colour: str = "") -> None:
    frame = shape.text_frame
    frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
    starts: dict[int, tuple[int, int]] = {}  # For each depth, a list's first and latest numbers.
    for at, text in enumerate(each for each in pieces if isinstance(each, Text)):
        paragraph = frame.add_paragraph() if at else frame.paragraphs[0]
        paragraph.level, paragraph.alignment = max(text.depth - 1, 0), PP_ALIGN.LEFT
        paragraph.space_before = Pt(text.before(scale))
        mark = f'buChar char="{text.mark}"' if text.mark else "buNone"
        starts = {d: n for d, n in starts.items() if d < text.depth + isinstance(text.mark, int)}
        if isinstance(text.mark, int):
            first, latest = starts.get(text.depth, (text.mark, text.mark - 1))
            first = first if text.mark == latest + 1 else text.mark
            starts[text.depth] = first, text.mark
            mark = f'buAutoNum type="arabicPeriod" startAt="{min(max(first, 1), 32767)}"'
        properties = paragraph._p.get_or_add_pPr()
        for_number = 8 if isinstance(text.mark, int) else 0
        hanging = 0 if text.mark == "" else INDENT + for_number
        properties.set("marL", str(Pt(INDENT * text.depth + for_number)))
        properties.set("indent", str(-Pt(hanging)))
        properties.append(parse_xml(f"<a:{mark} {nsdecls('a')}/>"))
        shade = colour or {"heading": ACCENT, "quote": GREY}.get(text.kind, "")
        _write(paragraph, text.spans, text.size(scale), shade)


def _write(paragraph: Any, spans: b.Line, size: int, colour: str = "") -> None:
    if runs_leftwards(spans):
        paragraph._p.get_or_add_pPr().attrib.update({"rtl": "1", "algn": "r"})
    for span in spans:
        for at, line in enumerate(span.text.split("\n")):
            if at:
                paragraph.add_line_break()
            run = paragraph.add_run()
            run.text, font = line, run.font
            font.size, font.bold, font.italic = Pt(size), span.bold or None, span.italic or None
            if colour:
                font.color.rgb = _colour(colour)
            if span.code:
                font.name = MONO
            if span.struck:
                font._element.set("strike", "sngStrike")
            if span.link:
                run.hyperlink.address = span.link
    paragraph._p.get_or_add_endParaRPr().set("sz", str(100 * size))  # An empty line's height.


def _table(shapes: Any, grid: Grid, scale: float, top: float) -> None:
    box = map(Pt, (LEFT, top, WIDTH, grid.height(scale) - 2 * GAP))
    table = shapes.add_table(len(grid.rows), len(grid.aligns), *box).table
    for column, share in zip(table.columns, grid.shares, strict=True):
        column.width = Pt(WIDTH * share)
    for at, (row, lines) in enumerate(zip(table.rows, grid.rows, strict=True)):
        row.height = Pt(grid.row_height(lines, scale))
        for cell, spans, align in zip(row.cells, lines, grid.aligns, strict=True):
            cell.margin_left = cell.margin_right = Pt(paging.CELL_MARGIN)
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE
            cell.fill.solid()
            cell.fill.fore_color.rgb = _colour(("FFFFFF", SHADE)[at % 2] if at else ACCENT)
            cell.text_frame.paragraphs[0].alignment = getattr(PP_ALIGN, align.upper())
            _write(cell.text_frame.paragraphs[0], spans, grid.size(scale))


def _picture(shapes: Any, block: b.Picture, pictures: Mapping[str, Bitmap], *box: float) -> None:
    left, top, room, tall = box
    picture, below = pictures[block.path], CAPTION_HEIGHT if block.caption else 0
    width, height = picture.within(room, tall - below - GAP, most=2)
    top += (tall - below - height) / 2
    where = map(Pt, (left + (room - width) / 2, top, width, height))
    shapes.add_picture(BytesIO(picture.data), *where).element.nvPicPr.cNvPr.set(
        "descr", block.caption
    )
    if block.caption:
        frame = shapes.add_textbox(*map(Pt, (left, top + height, room, below))).text_frame
        frame.word_wrap, frame.paragraphs[0].alignment = True, PP_ALIGN.CENTER
        size = 14 if paging.lines_of(block.caption, 14, room - 16) == 1 else 11
        _write(frame.paragraphs[0], [b.Span(block.caption)], size, GREY)
