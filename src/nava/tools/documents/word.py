"""DOCX, with Word's own styles and numbering, so that people can go on editing it."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import docx
from docx.enum.section import WD_ORIENTATION
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Pt, RGBColor
from docx.table import _Cell

from nava.tools.documents import blocks as b
from nava.tools.documents.office import (
    ACCENT,
    FAINT,
    GREY,
    LINK,
    MONO,
    SHADE,
    describe,
    runs_leftwards,
)
from nava.tools.documents.pictures import Bitmap

PAPER = {"a4": (595.3, 841.9), "letter": (612, 792)}
MARGIN, INDENT = 65, 20


def _xml(tag: str, rest: str = "", inside: str = "") -> Any:
    return parse_xml(f"<w:{tag} {nsdecls('w', 'r')} {rest}>{inside}</w:{tag}>")


def _edge(side: str, size: int, colour: str, space: int = 0) -> str:
    return f'<w:{side} w:val="single" w:sz="{size}" w:space="{space}" w:color="{colour}"/>'


def _shading() -> Any:
    return _xml("shd", f'w:val="clear" w:color="auto" w:fill="{SHADE}"')


def word(document: b.Document, pictures: Mapping[str, Bitmap], paper: str) -> bytes:
    wide = any(isinstance(each, b.Table) and len(each.aligns) > 9 for each in document.blocks)
    writer = _Writer(pictures, *sorted(PAPER[paper], reverse=wide))
    writer.add(document.blocks)
    describe(writer.file.core_properties, document.title)
    writer.file.save(out := BytesIO())
    return out.getvalue()


class _Writer:
    def __init__(self, pictures: Mapping[str, Bitmap], width: float, height: float) -> None:
        self.file: Any = docx.Document()
        self._pictures, self._width = pictures, width - 2 * MARGIN
        page = self.file.sections[0]
        page.page_width, page.page_height = Pt(width), Pt(height)
        page.orientation = WD_ORIENTATION.LANDSCAPE if width > height else WD_ORIENTATION.PORTRAIT
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(MARGIN)
        footer = page.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
        footer._p.append(_xml("fldSimple", 'w:instr="PAGE"', "<w:r><w:t>1</w:t></w:r>"))
        for setting in self.file.settings.element.iter(qn("w:compatSetting")):
            if setting.get(qn("w:name")) == "compatibilityMode":
                setting.set(qn("w:val"), "15")
        self._style()
        self._ids = {style.name: style.style_id for style in self.file.styles}
        # Adding before a paragraph takes constant time, where adding at the end searches the body.
        self._end = self.file.add_paragraph()
        self._lists = 100

    def _style(self) -> None:
        styles = self.file.styles
        styles["Normal"].font.name = "Calibri"
        styles["Normal"].paragraph_format.space_after = Pt(8)
        styles["Normal"].paragraph_format.line_spacing = 1.1
        for name in ("Title", *(f"Heading {level}" for level in range(1, 7))):
            styles[name].font.color.rgb = RGBColor.from_string(ACCENT)
            styles[name].paragraph_format.space_before = Pt(0 if name == "Title" else 14)
            styles[name].paragraph_format.space_after = Pt(12 if name == "Title" else 5)
        styles["Caption"].font.bold = False
        for name in ("Caption", "Quote"):
            styles[name].font.color.rgb = RGBColor.from_string(GREY)
        styles["Quote"].element.get_or_add_pPr().insert(
            0, _xml("pBdr", "", _edge("left", 18, FAINT, 8))
        )
        code, cell = (styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH) for name in ("Code", "Cell"))
        code.base_style = cell.base_style = styles["Normal"]
        code.element.get_or_add_pPr().append(_shading())
        code.paragraph_format.keep_together = True
        code.font.name, code.font.size, cell.font.size = MONO, Pt(9), Pt(10)
        cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(3)

    def _paragraph(self, style: str, depth: int = 0) -> Any:
        paragraph = self._end.insert_paragraph_before()
        paragraph._p.style = self._ids[style]
        if depth:
            paragraph.paragraph_format.left_indent = Pt(INDENT * depth)
        return paragraph

    def add(self, blocks: list[b.Block]) -> None:
        self._add(blocks, 0, "Normal")
        if not isinstance(blocks[-1], b.Table):
            self._end._p.getparent().remove(self._end._p)

    def _add(self, blocks: list[b.Block], depth: int, style: str) -> None:
        for block, before in zip(blocks, [None, *blocks], strict=False):
            if isinstance(before, b.Table) and not isinstance(block, b.Heading):
                self._paragraph("Cell").paragraph_format.line_spacing = Pt(4)
            match block:
                case b.Heading(level, spans):
                    self._write(self._paragraph(f"Heading {level}" if level else "Title"), spans)
                case b.Paragraph(spans):
                    self._write(self._paragraph(style, depth), spans)
                case b.Code(text):
                    self._paragraph("Code", depth).add_run(text)
                case b.Quote(inside):
                    self._add(inside, depth + 1, "Quote")
                case b.Items():
                    self._list(block, depth)
                case b.Table():
                    self._table(block)
                case b.Picture():
                    self._picture(block)
                case b.Rule():
                    rule = _xml("pBdr", "", _edge("bottom", 4, FAINT))
                    self._paragraph("Normal")._p.get_or_add_pPr().append(rule)

    def _write(self, paragraph: Any, spans: b.Line, *, bold: bool = False) -> None:
        if leftwards := runs_leftwards(spans):
            later = ("w:spacing", "w:ind", "w:jc")
            paragraph._p.get_or_add_pPr().insert_element_before(_xml("bidi"), *later)
        for span in spans:
            run = paragraph.add_run(span.text)
            wanted = {"bold": span.bold or bold, "italic": span.italic, "strike": span.struck}
            wanted |= {"underline": bool(span.link), "rtl": leftwards and runs_leftwards([span])}
            for name in filter(wanted.get, wanted):
                setattr(run.font, name, True)
            if span.code:
                run.font.name = MONO
            if span.link:
                run.font.color.rgb = RGBColor.from_string(LINK)
                key = self.file.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, True)
                run._r.addprevious(link := _xml("hyperlink", f'r:id="{key}"'))
                link.append(run._r)

    def _list(self, block: b.Items, depth: int) -> None:
        """Each list has a numbering of its own, or it would go on from the one before."""
        self._lists = number = self._lists + 1
        form, mark = (
            ("bullet", "•\u2013"[depth % 2]) if block.start is None else ("decimal", "%{}.")
        )
        levels = "".join(
            f'<w:lvl w:ilvl="{level}"><w:start w:val="{block.start or 0}"/>'
            f'<w:numFmt w:val="{form}"/><w:lvlText w:val="{mark.format(level + 1)}"/><w:pPr>'
            f'<w:ind w:left="{20 * INDENT * (level + 1)}" w:hanging="{18 * INDENT}"/>'
            "</w:pPr></w:lvl>"
            for level in range(depth + 1)
        )
        numbering = self.file.part.numbering_part.element
        numbering.insert(0, _xml("abstractNum", f'w:abstractNumId="{number}"', levels))
        numbering.append(_xml("num", f'w:numId="{number}"', f'<w:abstractNumId w:val="{number}"/>'))
        for item in block.items:
            paragraph = self._paragraph("List Paragraph")
            properties = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            properties.get_or_add_ilvl().val, properties.get_or_add_numId().val = depth, number
            if item and isinstance(first := item[0], b.Paragraph):
                self._write(paragraph, first.spans)
                item = item[1:]
            self._add(item, depth + 1, "Normal")

    def _table(self, block: b.Table) -> None:
        table = self.file.add_table(len(block.rows), len(block.aligns))
        self._end._p.addprevious(table._tbl)
        table.autofit = False
        edges = _xml("tblBorders", "", _edge("bottom", 4, FAINT) + _edge("insideH", 4, FAINT))
        table._tbl.tblPr.insert_element_before(edges, "w:tblLayout", "w:tblLook")
        widths = [Pt(self._width * share) for share in block.shares()]
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for at, (row, lines) in enumerate(zip(table._tbl.tr_lst, block.rows, strict=True)):
            row.get_or_add_trPr().append(_xml("cantSplit" if at else "tblHeader"))
            for tc, spans, width, align in zip(
                row.tc_lst, lines, widths, block.aligns, strict=True
            ):
                cell = _Cell(tc, table)
                cell.width, paragraph = width, cell.paragraphs[0]
                paragraph._p.style = self._ids["Cell"]
                if align != "left":
                    paragraph.alignment = getattr(WD_ALIGN_PARAGRAPH, align.upper())
                self._write(paragraph, spans, bold=not at)
                for run in paragraph.runs if len(widths) > 6 else ():
                    run.font.size = Pt(8.5)
                if not at:
                    tc.get_or_add_tcPr().append(_shading())
                    paragraph.paragraph_format.keep_with_next = True

    def _picture(self, block: b.Picture) -> None:
        picture, paragraph = self._pictures[block.path], self._paragraph("Normal")
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        size = map(Pt, picture.within(self._width, 420))
        shape = paragraph.add_run().add_picture(BytesIO(picture.data), *size)
        shape._inline.attrib.update({f"dist{side}": "0" for side in "TBLR"})
        shape._inline.docPr.set("descr", block.caption)
        if block.caption:
            paragraph.paragraph_format.keep_with_next = True
            caption = self._paragraph("Caption")
            caption.alignment = WD_ALIGN_PARAGRAPH.CENTER
            caption.add_run(block.caption)
