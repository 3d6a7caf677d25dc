"""Runs tree-sitter within a budget. It counts work, never time, so a replay gets the same tree."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_CHUNK = 128

# The grammar takes some escapes and control characters for spaces, where bash takes them for
# letters. It is shown letters, one a character, so that its offsets are offsets into the text.
_MISREAD = re.compile(r"(<<-?[ \t]*\\\w|\\['\n])|\\.|[^\t\n -~]")
# It also fails on `<<EOF 2>&1 | tail`, which is too common to give up on.
_AFTER_HEREDOC = re.compile(r"""((?<!<)<<-? ?['"]?\w+['"]? )2>&1(?= *(\||&&))""")


@cache
def _language() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def tree_of(text: str) -> "Node | None":
    """None if the budget runs out: recovering from errors can take quadratic time."""
    from tree_sitter import Parser

    shown = _MISREAD.sub(lambda found: found[1] or "_" * len(found[0]), text)
    source = _AFTER_HEREDOC.sub(r"\1    ", shown).encode("ascii", "replace") + b"\n"
    reads_left = 200 + len(source) // 8

    def read(offset: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return source[offset : offset + _CHUNK] if reads_left > 0 else b""

    tree = Parser(_language()).parse(read)
    return tree.root_node if reads_left > 0 else None


def nodes_by_start(root: "Node", types: frozenset[str]) -> "dict[int, Node]":
    found, waiting = {}, [root]
    while waiting:
        node = waiting.pop()
        if node.type in types:
            # Inside quotes, a node begins with the spaces before it.
            found[node.children[0].end_byte - len(node.children[0].type)] = node
        waiting += node.children
    return found
