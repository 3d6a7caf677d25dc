"""Walks the syntax tree and lists every command, in the order in which they are written."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from nava.domain.shell.grammar import tree_of
from nava.domain.shell.lexer import MISREAD, Lexer
from nava.domain.shell.words import CWD, HOME, UNKNOWN, Command, Scope, Word
from nava.domain.shell.wrappers import Opaque, run_by

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CHARS = 128 * 1024
MAX_DEPTH = 24
MAX_WORK = 4 * MAX_CHARS  # Characters and words read, with those of scripts inside the script.

_SIMPLE = {"command", "declaration_command", "unset_command"}
_SIMPLE |= {"variable_assignment", "variable_assignments"}
_CHAINS = {"list", "pipeline", "negated_command"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_DEFINING = {"function_definition", "for_statement", "c_style_for_statement"}
_BLOCKS = set(
    """program compound_statement do_group if_statement elif_clause else_clause while_statement
    case_statement case_item ERROR""".split()
)
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_VALUES = set(
    """word number string raw_string ansi_c_string translated_string concatenation variable_name
    simple_expansion expansion arithmetic_expansion brace_expression extglob_pattern
    binary_expression unary_expression postfix_expression parenthesized_expression""".split()
)
_GAP = re.compile(r"(?:[ \t\n]|\\\n)*")
_PIPE = re.compile(r"[ \t]*\|\s*")
_PLAIN_TARGET = re.compile(r"-|/dev/(null|stdout|stderr)|(\./)?\w[\w.-]*(/\w[\w.-]*)*")
_AS_SOURCE = str.maketrans({UNKNOWN: "${_}", HOME: "${HOME}", CWD: "${PWD}"})


@dataclass
class Reading:
    commands: list[Command] = field(default_factory=list)
    opaque: str = ""
    plain: bool = True  # No substitution or definition, and no redirection that reaches far.
    work: int = 0

    def doubt(self, reason: str) -> None:
        self.opaque = self.opaque or reason

    def affords(self, work: int, scope: Scope) -> bool:
        self.work += work
        if scope.depth > MAX_DEPTH:
            self.doubt("it is nested too deeply")
        elif self.work > MAX_WORK:
            self.doubt("it is too long")
        return scope.depth <= MAX_DEPTH and self.work <= MAX_WORK

    def add_script(self, text: str, scope: Scope) -> None:
        if not self.affords(len(text) + 20, scope):
            return
        if len(text) > MAX_CHARS or not (root := tree_of(text)):
            self.doubt("it is too long or too tangled")
            return
        if root.has_error:
            self.doubt("it has a syntax error")
        if UNKNOWN in text:
            self.doubt("it holds a null character")
        _Walk(self, text, root).run(scope)

    def add_command(self, command: Command, layers: int = 0) -> None:
        if layers > MAX_DEPTH:
            self.doubt("it is nested too deeply")
        elif self.affords(len(command.words), command.scope):
            self.commands.append(command)
            for inner in run_by(command):
                if isinstance(inner, Opaque):
                    self.doubt(inner.reason)
                elif isinstance(inner, Command):
                    self.add_command(inner, layers + 1)
                else:
                    if UNKNOWN in inner:
                        self.doubt(f"{command.name} runs text that is not known")
                    self._add_nested(inner.translate(_AS_SOURCE), command.scope, layers)

    def _add_nested(self, text: str, scope: Scope, layers: int) -> None:
        # Wrappers count towards the depth, so that it bounds Python's stack too.
        self.add_script(text, Scope(scope, scope.depth + layers + 1))


class _Tail(NamedTuple):
    """Redirections. The grammar hangs them on a whole chain, with any words that follow them."""

    start: int
    end: int
    heredoc: str | None


class _Step(NamedTuple):
    node: "Node | str"
    scope: Scope
    tail: _Tail | None = None


class _Walk:
    def __init__(self, reading: Reading, text: str, root: "Node") -> None:
        self._reading, self._text, self._root = reading, text, root
        self._lexer = Lexer(text, root, reading.doubt)
        self._printed: tuple[int, str | None] = (0, None)  # The last command's end and output.

    def run(self, scope: Scope) -> None:
        self._check_gaps(0, [self._root], len(self._text))
        waiting = [_Step(self._root, scope)]  # A stack, since a long chain is a deep tree.
        while waiting:
            node, scope, tail = waiting.pop()
            if isinstance(node, str):
                self._reading.add_script(node, scope.inner())
            elif self._reading.affords(0, scope):
                waiting += reversed(self._visit(node, scope, tail))
                waiting += [_Step(inner, scope) for inner in reversed(self._lexer.inner)]
                self._lexer.inner.clear()
        self._reading.plain &= not self._lexer.computes

    def _visit(self, node: "Node", scope: Scope, tail: _Tail | None) -> list[_Step]:
        kind, start, end, children = node.type, node.start_byte, node.end_byte, node.children
        opener = children[0].type if children else ""
        if kind == "redirected_statement" or kind in _REDIRECTS:
            return self._redirected([node] if kind in _REDIRECTS else children, scope, tail)
        if kind in _SIMPLE or (kind == "test_command" and opener == "["):
            self._simple(start, tail.end if tail else end, scope, tail and tail.heredoc)
            return []
        if tail and kind not in _CHAINS:
            self._simple(tail.start, tail.end, scope, None)
        if kind in _VALUES:
            self._lexer.scan(start, end)
        elif opener in ("[[", "(("):
            self._reading.add_command(Command((Word(opener),), scope))
            self._lexer.scan(start, end)
        elif kind == "comment":
            if self._text[max(start - 200, 0) : start].replace("\\\n", "")[-1:] not in " \t\n;&|(":
                self._reading.doubt(MISREAD)
        elif any(kind in known for known in (_CHAINS, _BLOCKS, _SUBSHELLS, _DEFINING)):
            self._reading.plain &= kind not in _DEFINING
            self._check_gaps(start, children, end)
            scope = scope.inner() if kind in _SUBSHELLS else scope
            steps = [_Step(child, scope) for child in children if child.is_named]
            if steps and kind in _CHAINS:
                steps[-1] = steps[-1]._replace(tail=tail)
            return steps
        else:
            self._reading.doubt(f"it uses unfamiliar syntax ({kind})")
        return []

    def _check_gaps(self, start: int, nodes: "list[Node]", end: int) -> None:
        """The grammar may skip nothing but spaces."""
        starts = [start, *(node.end_byte for node in nodes)]
        ends = [*(node.start_byte for node in nodes), end]
        for begin, stop in zip(starts, ends, strict=True):
            if begin < stop and not _GAP.fullmatch(self._text, begin, stop):
                self._reading.doubt(MISREAD)

    def _redirected(self, parts: "list[Node]", scope: Scope, outer: _Tail | None) -> list[_Step]:
        body = None if parts[0].type in _REDIRECTS else parts[0]
        start, end = (body.end_byte if body else parts[0].start_byte), parts[-1].end_byte
        heredoc = None
        after: list[Node] = []
        if parts[-1].type == "heredoc_redirect":
            end, heredoc, after = self._heredoc(parts[-1])
        if outer and heredoc is not None:
            self._reading.doubt(MISREAD)
        tail = _Tail(start, outer.end, outer.heredoc) if outer else _Tail(start, end, heredoc)
        if not body:
            self._simple(start, tail.end, scope, heredoc)
        steps = [_Step(node, scope) for node in after]
        return [_Step(body, scope, tail), *steps] if body else steps

    def _heredoc(self, node: "Node") -> "tuple[int, str, list[Node]]":
        """Where its command ends, its text, and the commands that share its first line."""
        text, parts = self._text, {child.type: child for child in node.children}
        line = [each for each in node.children if each.type not in ("heredoc_body", "heredoc_end")]
        joins = ("pipeline", "&&", "||", "comment")
        own = next((at for at, each in enumerate(line) if each.type in joins), len(line))
        after = [each for each in line[own:] if each.is_named]
        opener, closer = parts.get("heredoc_start"), parts.get("heredoc_end")
        if not (opener and closer):
            self._reading.doubt(MISREAD)
            return node.end_byte, UNKNOWN, after
        written = text[opener.start_byte : opener.end_byte]
        marker = re.sub(r"""['"\\]""", "", written)
        start = text.find("\n", line[-1].end_byte) + 1
        end = max(start, text.rfind("\n", 0, closer.start_byte) + 1)
        indent = "\t" if "<<-" in parts else ""
        body = text[start : closer.end_byte]
        joined = body.replace("\\\n", "") if written == marker else body
        lines = [each.lstrip(indent) for each in joined.split("\n")]
        # The grammar also ends it at a line that only begins with the marker, or is indented.
        if (
            lines[-1] != marker
            or marker in lines[:-1]
            or text[closer.end_byte : closer.end_byte + 1] not in "\n)"
            or not _GAP.fullmatch(text, line[-1].end_byte, start)
            or re.search(r"[;&|<>()]", written)
        ):
            self._reading.doubt(MISREAD)
        content = self._lexer.heredoc(start, end) if written == marker else text[start:end]
        return line[own - 1].end_byte, content, after

    def _simple(self, start: int, end: int, scope: Scope, heredoc: str | None) -> None:
        words, redirects = self._lexer.command(start, end)
        last_end, printed = self._printed
        stdin = printed if printed and _PIPE.fullmatch(self._text, last_end, start) else None
        for operator, target in redirects:
            inline = "<<" in operator
            if operator.lstrip("0").startswith("<"):
                stdin = target.text if "<<<" in operator else heredoc if inline else None
            self._reading.plain &= inline or bool(_PLAIN_TARGET.fullmatch(target.text))
        if words:
            command = Command(tuple(words), scope, stdin)
            self._printed = (end, _output(command))
            self._reading.add_command(command)


def _output(command: Command) -> str | None:
    """What it prints, in the few cases where that is plain to see."""
    if command.name == "cat" and not command.args:
        return command.stdin
    if command.name not in ("echo", "printf") or any(word.globs for word in command.args):
        return None
    text = " ".join(word.text for word in command.args)
    if command.name == "printf":
        text = text.replace("\\n", "\n") if len(command.args) == 1 and "%" not in text else "-"
    return None if text.startswith("-") or "\\" in text else text
