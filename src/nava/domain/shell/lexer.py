"""Reads the words of one simple command.

The grammar finds where commands and substitutions begin and end. It often splits words wrongly and
overlooks substitutions, so those are read here, and a disagreement makes the script opaque.
"""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from nava.domain.shell.grammar import nodes_by_start
from nava.domain.shell.words import CWD, HOME, UNKNOWN, Word

if TYPE_CHECKING:
    from tree_sitter import Node

MISREAD = "syntax that cannot be read with certainty"
MAX_BRACE_WORDS = 32
MAX_BRACE_CHARS = 500

_RUNS = frozenset({"command_substitution", "process_substitution", "subshell"})
_HOLDS = frozenset({"expansion", "arithmetic_expansion", "array"})
_SPACE = re.compile(r"(?:[ \t]|\\\n)*")
_REDIRECT = re.compile(r"\d*(?:<<<|<<-?|<[&>]|>[>&|]|[<>](?!\())|&>>?")
_BARE = re.compile(r"[^ \t\n'\"\\$`;&|<>()]+")
_QUOTED = re.compile(r'[^"\\$`]+')
_TILDE = re.compile(r"~([\w+-]*)(?![^/\s;&|)])")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?$!-])|\$\{(\w+)(?::?\?[\w ]*)?\}", re.ASCII)
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_ANSI_ESCAPE = re.compile(r"\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|[0-3]?[0-7]{1,2}|[abfnrtv\\'\"]|)")
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)
_EASY_SUBSTITUTION = re.compile(r"\$\(([^()'\"`\\#]*)\)")
_EASY_EXPANSION = re.compile(r"\$\{[^{}$`'\"\\()@]*\}|\$\(\([^()$`'\"\\]*\)\)")
_MAY_RUN = re.compile(r"\\.|\$\((?!\()|[<>]\(|`|@P\}|\$\\\n", re.DOTALL)
_LIST = re.compile(r"\$\{?(\w+\[)?@")
_GLOB = re.compile(r"[*?\]]")
# Braces and commas expand only where they are unquoted, so those are marked until the word ends.
_MARK, _UNMARK = str.maketrans("{,}", "\3\4\5"), str.maketrans("\3\4\5", "{,}")
_BRACES = re.compile("\3([^\3\5]*)\5")


class Lexer:
    def __init__(self, text: str, root: "Node", doubt: Callable[[str], None]) -> None:
        self.text = text
        self.inner: list[Node | str] = []  # Substitutions that the caller has yet to read.
        self.computes = False  # Whether anything more than a plain variable was expanded.
        self._nodes = nodes_by_start(root, _RUNS | _HOLDS)
        self._doubt = doubt
        self._at = self._end = 0

    def command(self, start: int, end: int) -> tuple[list[Word], list[tuple[str, Word]]]:
        """Its words, and its redirections as pairs of operator and target."""
        self._at, self._end = start, min(end, len(self.text))
        words, redirects = [], []
        while self._take(_SPACE) and self._at < self._end:
            if operator := self._take(_REDIRECT):
                self._take(_SPACE)
                redirects.append((operator[0], self._word()[0]))
            else:
                words += self._word()
        return words, redirects

    def heredoc(self, start: int, end: int) -> str:
        self._at, self._end = start, end
        return self._quoted(closer="")

    def scan(self, start: int, end: int) -> None:
        """Finds the substitutions in a stretch whose value does not matter."""
        outer_end, self._at, self._end = self._end, start, end
        while found := _MAY_RUN.search(self.text, self._at, end):
            self._at = found.end()
            if not found[0].startswith("\\"):
                self._at = found.start()
                self._expansion()
        self._at, self._end = end, outer_end

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self._at, self._end):
            self._at = found.end()
        return found

    def _word(self) -> list[Word]:
        parts, globs, splits, start = [], False, False, self._at
        if tilde := self._take(_TILDE):
            parts.append({"": HOME, "+": CWD}.get(tilde[1], tilde[0]))
        while self._at < self._end:
            pair = self.text[self._at : self._at + 2]
            if bare := self._take(_BARE):
                parts.append(bare[0].translate(_MARK))
                globs |= bool(_GLOB.search(bare[0]))
            elif pair[0] == "\\":
                parts.append(pair[1:].strip("\n"))
                self._at += 2
            elif pair[0] == "'" and (close := self.text.find("'", self._at + 1, self._end)) > 0:
                parts.append(self.text[self._at + 1 : close])
                self._at = close + 1
            elif pair[0] == '"' or pair == '$"':
                self._at += pair.index('"') + 1
                splits |= bool(_LIST.match(self.text, self._at))
                parts.append(self._quoted(closer='"'))
            elif ansi := self._take(_ANSI):
                parts.append(_ANSI_ESCAPE.sub(_unescape, ansi[1]))
            elif pair[0] in " \t<>&" and pair not in ("<(", ">(") and self._at > start:
                break
            else:
                parts.append(self._expansion())
                splits |= parts[-1] == UNKNOWN
        return _expand_braces(Word("".join(parts), globs, splits))

    def _quoted(self, closer: str) -> str:
        parts = []
        while self._at < self._end:
            pair = self.text[self._at : self._at + 2]
            if plain := self._take(_QUOTED):
                parts.append(plain[0])
            elif pair[0] == closer:
                self._at += 1
                return "".join(parts)
            elif pair[0] == "\\" and pair[1:] in ("$", "`", "\\", "\n", closer):
                parts.append(pair[1:].strip("\n"))
                self._at += 2
            elif pair[0] in '\\"':
                parts.append(pair[0])
                self._at += 1
            else:
                parts.append(self._expansion(closer))
        if closer:
            self._doubt(MISREAD)
        return "".join(parts)

    def _expansion(self, quote: str = "") -> str:
        """Moves on by at least one character."""
        if variable := self._take(_VARIABLE):
            return {"HOME": HOME, "PWD": CWD}.get(variable[1] or variable[2], UNKNOWN)
        start, node = self._at, self._nodes.get(self._at)
        if self.text[start] == "$" and not self.text.startswith(("(", "{", "[", "\\\n"), start + 1):
            self._at += 1
            return "$"
        self.computes = True
        if ticks := self._take(_BACKTICKS):
            self.inner.append(re.sub(rf"\\([$`\\{quote}])", r"\1", ticks[1]))
        elif self._take(_EASY_EXPANSION):
            pass
        elif node and node.type in _RUNS and start < node.end_byte <= self._end:
            self.inner.append(node)
            self._at = node.end_byte
        elif easy := self._take(_EASY_SUBSTITUTION):
            self.inner.append(easy[1])
        elif node and start < node.end_byte <= self._end:
            self.scan(start + 1, node.end_byte)
        else:
            self._doubt(MISREAD)
            self._at += 1
        return CWD if self.text.startswith(("$(pwd)", "`pwd`"), start) else UNKNOWN


def _unescape(escape: re.Match[str]) -> str:
    if len(escape[0]) > 1:
        with suppress(UnicodeError):
            return codecs.decode(escape[0], "unicode_escape")
    return UNKNOWN


def _expand_braces(word: Word) -> list[Word]:
    if "\3" not in word.text:
        return [word._replace(text=word.text.translate(_UNMARK))]
    done: list[str] = []
    waiting = [word.text]
    for _ in range(2 * MAX_BRACE_WORDS if len(word.text) <= MAX_BRACE_CHARS else 0):
        text = waiting.pop()
        if not (found := _BRACES.search(text)):
            done.append(text.translate(_UNMARK))
        elif "\4" in found[1] or ".." not in found[1]:
            choices = found[1].split("\4") if "\4" in found[1] else [f"{{{found[1]}}}"]
            before, after = text[: found.start()], text[found.end() :]
            waiting += [before + choice + after for choice in reversed(choices)]
        else:
            break
        if not waiting:
            return [word._replace(text=each) for each in done if each] or [Word("")]
    return [Word(word.text.partition("\3")[0].translate(_UNMARK) + UNKNOWN, splits=True)]
