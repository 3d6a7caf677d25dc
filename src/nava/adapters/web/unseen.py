"""The text that HTML mail hides from its reader. Mail brings all of its style along."""

import re
from collections.abc import Iterator
from contextlib import suppress

from PIL.ImageColor import getrgb
from turbohtml import Document, Element, Node, Text
from turbohtml.cssom import ComputedStyle, computed_style

_PIXELS = {"em": 16, "rem": 16, "%": 0.16, "pt": 1.33}
_WHITE = (255, 255, 255)


def remove_hidden(page: Document) -> bool:
    """Whether any of it was words."""
    for font in page.select("font[color]"):
        font.attrs["style"] = f"color:{font.attr('color')};{font.attr('style') or ''}"
    for element in page.select("[style]"):
        element.attrs["style"] = _longhand(element.attr("style") or "")
    for sheet in page.select("style"):
        sheet.text = _longhand(sheet.text)
    hidden = [node for body in page.select("body") for node in _hidden(body, _WHITE)]
    for node in hidden:
        node.extract()
    return any(re.search(r"\w", node.text) for node in hidden)


def _longhand(css: str) -> str:
    """The library passes over these two shorthands."""
    css = re.sub(
        r"(?i)(?<![\w-])background\s*:(?=[^;}]{0,500}(url|gradient)\()", "background-image:", css
    )
    css = re.sub(r"(?i)(?<![\w-])background\s*:(?!\s*none)", "background-color:", css)
    return re.sub(
        r"(?i)(?<![\w-])font\s*:[^;}]{0,200}?([\d.]{1,20}(?:p[xt]|r?em|%))[^;}]*",
        r"font-size:\1",
        css,
    )


def _hidden(element: Element, ground: tuple[int, ...] | None) -> Iterator[Node]:
    """`ground` is the colour behind it, if that is known."""
    style = computed_style(element)
    if _takes_no_room(style):
        yield element
        return
    if style["background-image"] != "none" or element.attr("background"):
        ground = None
    for colour in (element.attr("bgcolor") or "", style["background-color"]):
        ground = _colour(colour) if colour and not _clear(colour) else ground
    ink = _colour(style["color"])
    faint = ink and ground and max(abs(a - b) for a, b in zip(ink, ground, strict=True)) < 16
    unseen = style["visibility"].lower() in ("hidden", "collapse") or _clear(style["color"])
    for child in element.children:
        if isinstance(child, Element):
            if child.tag not in ("style", "script"):
                yield from _hidden(child, ground)
        # Children can undo these, and templates do set the font size of a wrapper to 0.
        elif isinstance(child, Text) and (faint or unseen or _pixels(style["font-size"]) < 4):
            yield child


def _takes_no_room(style: ComputedStyle) -> bool:
    sizes = (_pixels(style[name]) for name in ("height", "max-height", "width", "max-width"))
    shifts = ("left", "right", "top", "margin-left", "margin-top", "text-indent")
    return (
        style["display"].lower() == "none"
        or _pixels(style["opacity"]) < 0.1
        or (style["overflow-y"].lower() in ("hidden", "clip") and min(sizes) < 2)
        or min(_pixels(style[name]) for name in shifts) < -500
    )


def _pixels(length: str) -> float:
    found = re.fullmatch(r"([+-]?\d*\.?\d+)([a-z%]*)", length.lower())
    return float(found[1]) * _PIXELS.get(found[2], 1) if found else float("inf")


def _clear(colour: str) -> bool:
    clear = r"transparent|#\w{3}0|#\w{6}00|(rgb|hsl)a?\(((.*,){3}|.*/) *0*\.?0\d*%? *\)"
    return bool(re.fullmatch(clear, colour.lower()[:60]))


def _colour(colour: str) -> tuple[int, ...] | None:
    colour = re.sub(r"^rgba?\((\d+)[ ,]+(\d+)[ ,]+(\d+)\b.*", r"rgb(\1,\2,\3)", colour.lower())
    with suppress(ValueError):
        return getrgb("black" if colour == "canvastext" else colour)[:3]
    return None
