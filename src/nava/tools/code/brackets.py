"""An expression that is put beside a tighter operator needs brackets to keep its meaning."""

import re

from nava.tools.code.files import parse, span
from nava.tools.code.languages import Language

_ONE_WORD_OR_CALL = re.compile(r"[\w.]*(?:\([^()]*\))?")


def kept_whole(before: str, piece: str, after: str, language: Language) -> str:
    """The piece, in brackets if it would otherwise be parsed together with what is around it."""

    def kinds(text: str) -> set[str]:
        code = f"{before}{text}{after}".encode(errors="replace").decode()
        node, place = parse(code + ";" * (language.name == "rust"), language), len(before)
        found = set()
        while inner := [c for c in node.children() if span(c)[0] <= place < span(c)[1]]:
            if span(node := inner[0]) == (place, place + len(text)):
                found.add(node.kind())
        return found

    if _ONE_WORD_OR_CALL.fullmatch(piece) or not (before + after).strip() or kinds(piece):
        return piece
    return f"({piece})" if "parenthesized_expression" in kinds(f"({piece})") else piece
