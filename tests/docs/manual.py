"""The README and the pages under docs/, as the tests read them."""

import re
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(p.relative_to(ROOT)) for p in ROOT.glob("docs/**/*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def inline(page, kind):
    return [each for token in tokens(page) for each in token.children or () if each.type == kind]


def spans(page):
    """What is in code type."""
    return [each.content for each in inline(page, "code_inline")]


def blocks(page, *languages):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info in languages]


def anchors(page):
    found = tokens(page)
    titles = (found[n + 1].content for n, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def rows(page, *header):
    """Of the tables whose columns begin with these. A cell is the list of its code spans."""
    table = []
    for token in tokens(page):
        if token.type == "table_open":
            table = []
        elif token.type == "tr_open":
            table.append([])
        elif token.type == "inline" and token.level == 4 and table:
            table[-1].append(token)
        elif token.type == "table_close":
            titles, *body = table
            if tuple(cell.content.split(",")[0] for cell in titles[: len(header)]) == header:
                for row in body:
                    yield [[c.content for c in x.children if c.type == "code_inline"] for x in row]
            table = []
