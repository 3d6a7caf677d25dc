"""Edits to JSON with comments that leave every other character as it is."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

MAX_DEPTH = 100
_GAP = re.compile(r"(?:[\s\ufeff]+|//[^\n]*|/\*.*?\*/)*", re.S)
_DECODER = json.JSONDecoder(parse_int=float)  # An int cannot be of any length.


@dataclass
class Node:
    start: int  # In an object, where its key starts.
    end: int = 0
    value: Any = None
    key: str = ""
    opening: int = 0  # Of its bracket.
    comma: int | None = None  # The one that follows it.
    items: list["Node"] = field(default_factory=list)

    def get(self, key: str) -> "Node | None":
        """Of two with the same key, the last counts."""
        return next((item for item in reversed(self.items) if item.key == key), None)


def parse(text: str) -> Node:
    """Raises JSONDecodeError, which has the line."""
    root = _node(text, _skip(text, 0), 0)
    if (end := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Expecting the end", text, end)
    return root


def is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def appended(text: str, holder: Node, value: object, key: str = "") -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    line = text[text.rfind("\n", 0, holder.start) + 1 :]
    outer = newline + line[: len(line) - len(line.lstrip(" \t"))]
    lines = f"\n{f'{json.dumps(key)}: ' * bool(key)}{json.dumps(value, indent=unit)}"
    entry = lines.replace("\n", outer + unit)
    at = len(text[: holder.end - 1].rstrip())
    head, tail = text[:at], text[at:]
    if not holder.items:
        return head + entry + outer * ("\n" not in tail) + tail
    if (last := holder.items[-1]).comma is not None:
        return f"{head}{entry},{tail}"
    return f"{head[: last.end]},{head[last.end :]}{entry}{tail}"


def removed(text: str, holder: Node, item: Node) -> str:
    start, index = item.start, holder.items.index(item)
    before = holder.items[index - 1].comma if index else None
    rest = text[item.end :]
    if item.comma is not None:
        rest = text[item.end : item.comma] + text[item.comma + 1 :]
    head = text[:start].rstrip()
    if "//" in head[before or holder.opening :] and not re.match(r"[ \t]*\r?\n", rest):
        head = text[:start]  # The line break may end a comment.
    if item.comma is None and before is not None:
        head = head[:before] + head[before + 1 :]
    emptied = len(head) == holder.opening + 1 and rest.lstrip()[0] in "]}"
    return head + (rest.lstrip() if emptied else rest)


def _skip(text: str, at: int) -> int:
    return found.end() if (found := _GAP.match(text, at)) else at


def _node(text: str, at: int, depth: int) -> Node:
    node, closing = Node(at, opening=at), {"{": "}", "[": "]"}.get(text[at : at + 1])
    if closing is None:
        node.value, node.end = _DECODER.raw_decode(text, at)
        return node
    if depth > MAX_DEPTH:
        raise json.JSONDecodeError(f"Nested more than {MAX_DEPTH} deep", text, at)
    at = _skip(text, at + 1)
    while not text.startswith(closing, at):
        if node.items and node.items[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closing}'", text, at)
        node.items.append(item := (_member if closing == "}" else _node)(text, at, depth + 1))
        if text.startswith(",", at := _skip(text, item.end)):
            item.comma, at = at, _skip(text, at + 1)
    node.end, values = at + 1, [item.value for item in node.items]
    node.value = {item.key: item.value for item in node.items} if closing == "}" else values
    return node


def _member(text: str, at: int, depth: int) -> Node:
    key = _node(text, at, depth)
    if not (isinstance(key.value, str) and text.startswith(":", colon := _skip(text, key.end))):
        raise json.JSONDecodeError("Expecting a key in quotes, and ':'", text, at)
    node = _node(text, _skip(text, colon + 1), depth)
    node.start, node.key = at, key.value
    return node
