"""The quotes, figures and links that a report holds."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from nava.tools.review.figures import FIGURE
from nava.tools.review.passages import URL, addresses, words_of

_QUOTED = re.compile(
    r"""(?x)
      (?<![\d"])" (?=\S) ([^"]+) "
    | \u201e ([^\u201e\u201c\u201d]+) [\u201c\u201d]
    | \u201c ([^\u201c\u201d]+) \u201d
    | \u00ab ([^\u00ab\u00bb]+) \u00bb
    | \u300c ([^\u300c\u300d]+) \u300d
    | (?<![^\s(]) ['\u2018] (?=[^\W\d]) ((?:[^'\u2018\u2019]|\b['\u2019]\b)++) ['\u2019]
    """
)
_ATTRIBUTION = re.compile(r"(?m)(?:^|(?<=[.!?]) )(?:[\u2013\u2014]|--).*\Z")
_CITATION = re.compile(r"\[\^?\d{1,3}(?:[,\u2013-] ?\d{1,3})*\]")
_NO_FIGURE = re.compile(r"\b[\w/.-]{1,200}\.[A-Za-z]{1,5}:\d+(?:-\d+)?")  # Such as main.py:12.
_SECTION_NUMBER = re.compile(r"^\d{1,2}(?:(?:\.\d{1,2})*[.)]|(?:\.\d{1,2})+(?= [A-Z]))\s")
_TAG = re.compile(r"</?[A-Za-z][^<>\n]*>")


class Claim(NamedTuple):
    line: int
    kind: Literal["quote", "figure", "link"]
    text: str


def claims_in(report: str) -> list[Claim]:
    """Code is left out, but for its links. So are the numbers of lists, sections and citations."""
    found = [
        Claim(number, "link", address)
        for number, line in enumerate(report.split("\n"), 1)
        for address in addresses(line)
    ]
    # A footnote would be taken for a reference, and its text never seen.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("reference")
    quoting, line, previous = 0, 1, ""
    for token in parser.parse(report):
        line = token.map[0] + 1 if token.map else line
        quoting += token.nesting * token.type.startswith("blockquote")
        if token.type == "inline":
            text = _CITATION.sub("", _TAG.sub("", URL.sub("", _plain(token))))
            text = _SECTION_NUMBER.sub("", text) if previous == "heading_open" else text
            found += _in_block(text, line, quoting=bool(quoting))
            found += (Claim(line, "link", path) for path in _files_linked(token))
        previous = token.type
    return sorted(dict.fromkeys(found), key=lambda claim: claim.line)


def _plain(inline: Token) -> str:
    pieces = []
    for each in inline.children or ():
        if each.type == "code_inline":  # It is a part of a quote, but holds no claim of its own.
            pieces.append(re.sub(r"[\"']|(?<![\w.,])(?=\d)", "_", each.content))
        elif each.type.endswith("break"):
            pieces.append("\n")
        elif each.tag != "img":
            pieces.append(each.content)
    return "".join(pieces)


def _files_linked(inline: Token) -> Iterator[str]:
    for each in inline.children or ():
        target = str(each.attrs.get("href", ""))
        if target and not re.match(r"#|[A-Za-z][\w+-]*:", target):
            yield target


def _in_block(text: str, line: int, *, quoting: bool) -> Iterator[Claim]:
    if quoting and not _QUOTED.match(text):
        quote = _ATTRIBUTION.sub("", text).strip()
        if words_of(quote):
            yield Claim(line, "quote", quote)
        return
    outside = _QUOTED.sub(lambda found: re.sub(".", " ", found[0]), text)
    outside = _NO_FIGURE.sub(lambda found: " " * len(found[0]), outside)
    done = 0
    for found in sorted([*_QUOTED.finditer(text), *FIGURE.finditer(outside)], key=re.Match.start):
        line, done = line + text.count("\n", done, found.start()), found.start()
        if found.re is FIGURE:
            yield Claim(line, "figure", found[0])
        elif words_of(quote := found[found.lastindex or 0]):
            yield Claim(line, "quote", quote)
