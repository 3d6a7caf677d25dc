"""Filling in a replacement. ast-grep's Python binding finds matches, and leaves this to us."""

import re
from collections import Counter
from collections.abc import Iterator

from ast_grep_py import SgNode

from nava.domain.errors import ToolError
from nava.tools.code.brackets import kept_whole
from nava.tools.code.files import SourceFile, any_of, span
from nava.tools.code.patterns import VARIABLE, Pattern

_IN_A_STRING = "\ud800"  # Stands for a line break that must not be indented. No text holds one.
_TOKEN = re.compile(r"""\w+|[^\w\s,;'"\\\ud800]""")
_CLAUSES = ("elif_clause", "else_clause", "except_clause", "finally_clause")
_HAS_OPERANDS = re.compile(r"\w+_(?:operator|expression)|attribute|subscript|call|await")
_INDENT = re.compile(r"[ \t]*")

Splice = tuple[int, int, str]


class Template:
    def __init__(self, pattern: Pattern, replacement: str) -> None:
        self.pattern, self.text = pattern, replacement.replace("\r\n", "\n").strip()
        variables = VARIABLE.findall(pattern.code)
        # One with no name, or a name that starts with _, is not captured.
        self.names = {name for _, name in variables if name[:1].isalpha()}
        self.drops = any(name not in self.names for _, name in variables)
        for found in VARIABLE.finditer(self.text):
            if found[2] not in self.names:
                raise ToolError(f"The replacement has {found[0]}, which the pattern does not name.")


class Rewrite:
    """Of one file."""

    def __init__(self, file: SourceFile, template: Template) -> None:
        self._file, self._template = file, template
        self.count = 0
        self.left: list[str] = []  # The matches that hold more than the pattern says.
        found = template.pattern.matches(file.root)
        self._code = self._with_strings_pinned() if found else ""
        self._matches = [(*self._span(node), node) for node in found if self._is_whole(node)]
        self.splices: list[Splice] = [
            (start, end, new.replace(_IN_A_STRING, "\n"))
            for start, end, new in self._splices(0, len(self._code), 0)
        ]

    def _with_strings_pinned(self) -> str:
        """With the offsets of the view, and bytes that are not UTF-8 still told apart."""
        code, pieces, done = self._file.text.real.replace("\r\n", "\n"), [], 0
        rule = any_of(self._file.language.strings)
        for start, end in map(span, self._file.root.find_all({"rule": rule | {"regex": r"\n"}})):
            if start >= done:
                pieces += [code[done:start], code[start:end].replace("\n", _IN_A_STRING)]
                done = end
        return "".join([*pieces, code[done:]])

    def _span(self, node: SgNode) -> tuple[int, int]:
        """A match takes in a semicolon that the pattern lacks. Then that stays."""
        (start, end), template = span(node), self._template
        unasked = node.text().endswith(";") and not template.pattern.code.endswith(";")
        return start, end - (unasked and bool(template.text) and template.text[-1] != ";")

    def _is_whole(self, node: SgNode) -> bool:
        """A pattern also matches code with more in it: `async`, an `else`, a comment."""

        def captured(variable: re.Match[str]) -> str:
            return f" {self._code[slice(*_capture(node, variable[2]))]} "

        if self._template.drops:
            return True
        named = VARIABLE.sub(captured, self._template.pattern.code)
        tokens = _TOKEN.findall(self._code[slice(*span(node))])
        if more := Counter(tokens) - Counter(_TOKEN.findall(named)):
            line, words = node.range().start.line + 1, " ".join(list(more)[:5])
            self.left.append(f"{self._file.path}:{line} ({words[:40]})")
        return not more

    def _splices(self, start: int, end: int, first: int) -> Iterator[Splice]:
        """For the outermost matches in a range, among those from `first` on."""
        for index in range(first, len(self._matches)):
            begins, ends, _ = self._matches[index]
            if begins >= end:
                return
            if start <= begins and ends <= end:
                self.count += 1
                yield begins, ends, self._filled(index)
                start = ends

    def _filled(self, index: int) -> str:
        start, end, node = self._matches[index]
        indent = _indent_at(self._code, start)
        text = indent + _shifted(self._template.text, "", indent)
        rewritten: dict[str, str] = {}

        def captured(variable: re.Match[str]) -> str:
            begins, ends = _capture(node, name := variable[2])
            if name not in rewritten:
                rewritten[name] = self._rewritten(begins, ends, index + 1)
            at, new = variable.start(), _indent_at(text, variable.start())
            brackets = text[at - 1 : at] + text[variable.end() :][:1]
            before, after = self._padding(begins, ends, brackets)
            # A list in mid-line keeps its place relative to the match. All else moves as a whole.
            in_place = before or (variable[1] == "$$$" and not text[:at].endswith(f"\n{new}"))
            old = indent if in_place else _indent_at(self._code, begins)
            piece = rewritten[name]
            if variable[1] != "$$$":
                left, right = (VARIABLE.sub("x", t) for t in (text[:at], text[variable.end() :]))
                piece = kept_whole(left.lstrip(), piece, right, self._file.language)
            return _shifted(before + piece + after, old, new)

        filled = VARIABLE.sub(captured, text).lstrip(" \t")
        if (parent := node.parent()) and _HAS_OPERANDS.fullmatch(parent.kind()):
            begins, ends = span(parent)
            around = self._code[begins:start], filled, self._code[end:ends]
            return kept_whole(*around, self._file.language)
        return filled

    def _padding(self, start: int, end: int, brackets: str) -> tuple[str, str]:
        """What fills a pair of brackets, and will again, keeps the line breaks inside them."""
        before, after = self._code[max(start - 200, 0) : start], self._code[end : end + 200]
        around = before.rstrip()[-1:] + after.lstrip()[:1]
        if around == brackets and around in ("()", "[]", "{}"):
            return before[len(before.rstrip()) :], after[: -len(after.lstrip())]
        return "", ""

    def _rewritten(self, start: int, end: int, first: int) -> str:
        pieces, done = [], start
        for begins, ends, new in self._splices(start, end, first):
            pieces += [self._code[done:begins], new]
            done = ends
        return "".join([*pieces, self._code[done:end]])


def _capture(match: SgNode, name: str) -> tuple[int, int]:
    one = match.get_match(name)
    nodes = [one] if one else match.get_multiple_matches(name)
    # In Python, $$$ in a body's place runs on over `else` and `except`.
    ends = (n for n, each in enumerate(nodes) if n and each.kind() in _CLAUSES)
    nodes = nodes[: next(ends, None)]
    return (span(nodes[0])[0], span(nodes[-1])[1]) if nodes else (0, 0)


def _indent_at(text: str, at: int) -> str:
    found = _INDENT.match(text, text.rfind("\n", 0, at) + 1)
    return found[0] if found else ""


def _shifted(text: str, old: str, new: str) -> str:
    """With another indentation for each line but the first, unless it is empty."""
    return re.sub(f"\n{old}(?!\n)", lambda _: f"\n{new}", text)
