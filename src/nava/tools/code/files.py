"""The source files below a path, parsed as a model may see them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ast_grep_py import SgNode, SgRoot

from nava.domain.errors import ToolError
from nava.domain.files import listed
from nava.domain.tool import ToolContext
from nava.tools.code.languages import Language, language_of
from nava.tools.text import Text, read_found
from nava.tools.walk import files_at, in_time

if TYPE_CHECKING:
    from ast_grep_py import Rule

MAX_SOURCE_BYTES = 1024 * 1024  # A parse cannot be cut short.
MAX_LINE_CHARS = 200
SCAN_S = 180


class SourceFile:
    """Only the masked text can match, or a search could spell out a secret by guesses."""

    def __init__(
        self, context: ToolContext, path: str, language: Language, data: bytes, root: SgNode
    ) -> None:
        """`root` is the tree of the real text."""
        self.path, self.language, self.data = path, language, data
        masked, self.unmask = context.masked(data, path)
        self.text = Text(masked)
        self.root = root if masked == data else parse(self.text.view, language)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.view.split("\n")

    def line(self, number: int) -> str:
        return self.lines[number].strip()[:MAX_LINE_CHARS]


def parse(code: str, language: Language) -> SgNode:
    return SgRoot(code, language.grammar).root()


def any_of(kinds: Sequence[str]) -> "Rule":
    return {"any": [{"kind": kind} for kind in kinds]}


def span(node: SgNode) -> tuple[int, int]:
    """In characters."""
    where = node.range()
    return where.start.index, where.end.index


def syntax_errors(root: SgNode) -> list[int]:
    """Their lines, from 1. The parser makes up an empty token where one is missing."""
    found = root.find_all({"rule": {"any": [{"kind": "ERROR"}, {"regex": "^$"}]}})
    return [
        node.range().start.line + 1
        for node in found
        if not node.is_named() or node.kind().endswith(("ERROR", "identifier", "block"))
    ]


class Scan:
    """`words` must all be in a file for it to be parsed, which spares nearly every parse."""

    def __init__(
        self, context: ToolContext, top: str, words: Sequence[str] = (), language: str = ""
    ) -> None:
        self._context, self._top, self._language = context, top, language
        self._words = [word.encode() for word in sorted(set(words), key=len, reverse=True)]
        self._passed_over: list[str] = []
        self.single = context.path(top).is_file()

    def files(self, wanted: Callable[[SgNode], object] = bool) -> Iterator[SourceFile]:
        context, any_seen = self._context, False
        for path in in_time(context, files_at(context, self._top), SCAN_S):
            language = language_of(path)
            if language is None or self._language not in ("", language.name):
                continue
            any_seen = True
            data = read_found(context.root, path, MAX_SOURCE_BYTES)
            if data is None:
                self._passed_over.append(path)
            elif all(word in data for word in self._words):
                root = parse(Text(data).view, language)
                if wanted(root):
                    yield SourceFile(context, path, language, data, root)
        if not any_seen:
            kind = self._language or "Python, JavaScript, TypeScript, Go or Rust"
            raise ToolError(f"There is no {kind} file at {self._top}. Use file_search for others.")

    def notes(self) -> list[str]:
        """What the result leaves out."""
        unread = f"[Not read, being over 1 MB, binary or unreadable: {listed(self._passed_over)}.]"
        return [unread] if self._passed_over else []
