"""code_search"""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from ast_grep_py import SgNode

from nava.domain.errors import ToolError
from nava.domain.tool import ToolContext
from nava.tools.code.files import Scan, parse, syntax_errors
from nava.tools.code.languages import BY_SUFFIX
from nava.tools.search import MAX_MATCHES

if TYPE_CHECKING:
    from ast_grep_py import Config

VARIABLE = re.compile(r"(\$\$\$|\$\$?(?=[A-Z_]))([A-Z_][A-Z0-9_]*)?(?!\w)")
_IN_A_GO_FUNCTION = "func _() {{ {} }}"


class Pattern:
    def __init__(self, code: str, language: str) -> None:
        self.code = code.replace("\r\n", "\n").strip()
        self.words: list[str] = re.findall(r"\w+", VARIABLE.sub(" ", self.code))
        self._language = next(each for each in BY_SUFFIX.values() if each.name == language)
        self._plain = VARIABLE.sub("x", self.code)
        try:
            parse("", self._language).find(self._config)
        except RuntimeError as error:
            causes = re.findall(r"(?m)^ {4}\d: ([^.\n]+)", str(error))
            raise ToolError(
                f"The pattern must be one expression or statement. {causes[-1]}."
            ) from None

    @cached_property
    def _config(self) -> "Config":
        if self._language.name == "go":  # On its own, `fmt.Println(x)` is read as a conversion.
            body = parse(_IN_A_GO_FUNCTION.format(self._plain), self._language)
            if (call := body.find(kind="call_expression")) and call.text() == self._plain:
                context, kind = _IN_A_GO_FUNCTION.format(self.code), "call_expression"
                pattern = {"context": context, "selector": kind, "strictness": "smart"}
                return {"rule": {"pattern": pattern}}  # type: ignore[typeddict-item]
        return {"rule": {"pattern": self.code}}

    def matches(self, root: SgNode) -> list[SgNode]:
        """Each comes before those inside it."""
        return root.find_all(self._config)

    def nothing_found(self) -> str:
        whole = any(
            not syntax_errors(parse(self._plain + end, self._language)) for end in ("\n", ";")
        )
        doubt = f" The pattern does not parse as {self._language.name}, which may be why."
        return "No matches." if whole else f"No matches.{doubt}"


def search(context: ToolContext, top: str, code: str, language: str) -> str:
    pattern, found = Pattern(code, language), []
    scan = Scan(context, top, pattern.words, language)
    for file in scan.files(pattern.matches):
        for node in pattern.matches(file.root)[: MAX_MATCHES + 1]:
            first, last = node.range().start.line, node.range().end.line
            lines = f"{first + 1}" + f"-{last + 1}" * (last > first)
            found.append(f"{file.path}:{lines}:{file.line(first)}")
        if len(found) > MAX_MATCHES:
            found[MAX_MATCHES:] = [f"[Over {MAX_MATCHES} matches. Narrow the search.]"]
            break
    return "\n".join([*(found or [pattern.nothing_found()]), *scan.notes()])
