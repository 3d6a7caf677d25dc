"""review_grounding"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import unquote

from nava.domain.errors import ToolError
from nava.domain.files import split
from nava.domain.review import Source
from nava.domain.tool import ToolContext
from nava.domain.words import counted
from nava.tools.review import MAX_REPORT_CHARS
from nava.tools.review.claims import Claim, claims_in
from nava.tools.review.figures import FIGURE, Figures
from nava.tools.review.passages import URL, addresses, occurs, parts_of, same_address, words_of
from nava.tools.text import Text, is_binary, read_bytes

MAX_CLAIMS = 5000
MAX_SHOWN_CHARS = 160
# What these give is NAVA's own work.
_NO_SOURCES = ("review_", "code_", "file_list")
# These give nothing but the source. Any other tool might repeat what it was asked.
_VERBATIM = ("file_read", "file_search", "web_fetch")
_OUR_NOTE = re.compile(r"\[(Lines \d|This line goes on|Over \d|Stopped|Read .*instructions).*\]")
_MEANING = "[That something occurs in a source does not show that it is used rightly.]"


class Material:
    """A text in which claims are looked for."""

    def __init__(
        self, name: str, text: str, url: str = "", paths: Sequence[str] = (), asked: str = ""
    ) -> None:
        self.name, self.paths, self._text = name, paths, text
        self.address = url and same_address(url)
        self._asked = Material("", re.sub(r"\\[nt]", " ", asked)) if asked else None

    @cached_property
    def _prose(self) -> str:
        return URL.sub("", self._text)

    @cached_property
    def _words(self) -> str:
        """Also with no citation marks, and with words that a line's end has broken made whole."""
        mended = re.sub(r"(?<=[^\W\d])-\n(?=[^\W\d])|\[\d{1,3}\]", "", self._prose)
        return "".join(f" {words_of(each)} " for each in dict.fromkeys((self._prose, mended)))

    @cached_property
    def _figures(self) -> Figures:
        is_csv = any(path.lower().endswith(".csv") for path in self.paths) and not self._asked
        first = self._prose.partition("\n")[0]
        return Figures(self._prose, commas_divide=is_csv and first.count(",") >= first.count(";"))

    @cached_property
    def _links(self) -> set[str]:
        return set(map(same_address, addresses(self._text)))

    def has(self, claim: Claim) -> bool:
        if claim.kind == "link":
            found = same_address(claim.text) in self._links
        elif claim.kind == "quote":
            found = occurs(parts_of(claim.text) or [f" {words_of(claim.text)} "], self._words)
        else:
            found = any(map(self._figures.has, FIGURE.finditer(claim.text)))
        return found and not (self._asked and self._asked.has(claim))

    def rounded_to(self, claim: Claim) -> str:
        found = "".join(map(self._figures.rounded_to, FIGURE.finditer(claim.text)))
        echoed = found and self._asked and self._asked.has(claim._replace(text=found))
        return "" if echoed else found


def check(context: ToolContext, path: str | None, text: str) -> str:
    own_path = context.path(path).relative_to(context.root).as_posix() if path else ""
    claims = claims_in(_report(context, path) if path else text.replace("\r\n", "\n"))
    if not claims:
        return "The report has no quote, figure or link, so nothing was checked."
    if len(claims) > MAX_CLAIMS:
        raise ToolError(f"It has over {MAX_CLAIMS} quotes, figures and links. Check it in parts.")
    sources = context.hindsight().sources()
    materials = [each for source in sources for each in _materials(source, own_path)]
    found, missing = [], []
    for claim in claims:
        if context.time_left_s() <= 0:
            raise ToolError("The check ran out of time.")
        shown = f"line {claim.line}, {claim.kind}: {' '.join(claim.text.split())[:MAX_SHOWN_CHARS]}"
        if where := next(_places(claim, materials, split(own_path)[0]), ""):
            found.append(f"{shown} <- {where}")
        else:
            missing.append(shown)
    kinds = Counter(claim.kind for claim in claims)
    checked = ", ".join(counted(kinds[kind], kind) for kind in ("quote", "figure", "link"))
    verdict = f"NOT GROUNDED: {len(missing)} in no source" if missing else "GROUNDED: all found"
    lines = [f"{verdict}. Checked {checked} against {counted(len(materials), 'source')}."]
    for heading, part in (("In no source:", missing), ("Found:", found)):
        if part:
            lines += [heading, *part]
    return "\n".join([*lines, _MEANING])


def _report(context: ToolContext, path: str) -> str:
    data = read_bytes(context, path)
    if is_binary(data) or data.startswith(b"%PDF"):
        raise ToolError(f"{path} is binary or UTF-16. Give the Markdown that it was made from.")
    if len(data) > MAX_REPORT_CHARS:
        raise ToolError(f"{path} is over {MAX_REPORT_CHARS} bytes. Check it in parts.")
    return Text(context.masked(data, path)[0]).view


def _materials(source: Source, report: str) -> Iterator[Material]:
    """Neither the report nor what the run wrote vouches for anything. Nor do our numberings."""
    tool, own, paths = source.call.tool, {*source.own, report}, source.paths
    lines = [line for line in source.text.split("\n") if not _OUR_NOTE.fullmatch(line)]
    if tool == "file_search":
        hits = filter(None, (re.fullmatch(r"(.+?):\d+:(.*)", line) for line in lines))
        kept = [hit for hit in hits if hit[1] not in own]
        lines, paths = [hit[2] for hit in kept], tuple({hit[1] for hit in kept})
    elif source.own or report in paths or tool.startswith(_NO_SOURCES):
        return
    elif tool == "file_read":
        lines = [line.partition("\t")[2] for line in lines]
    elif tool.startswith("browser_"):
        lines = [re.sub(r"\[\d+\] ", "", line) for line in lines]
    elif tool == "web_crawl":
        _, *pages = re.split(r"(?m)^\[Page (\S+) \]$", "\n".join(lines))
        for url, text in zip(pages[::2], pages[1::2], strict=True):
            yield Material(f"step {source.step}, {url}", text, url)
        return
    name = f"step {source.step}, {source.url or ', '.join(source.paths) or tool}"
    asked = "" if tool in _VERBATIM else source.call.arguments
    yield Material(name, "\n".join(lines), source.url, paths, asked)


def _places(claim: Claim, materials: Sequence[Material], folder: str) -> Iterator[str]:
    """The best first."""
    if claim.kind != "link":
        yield from (each.name for each in materials if each.has(claim))
    elif URL.match(claim.text):
        address = same_address(claim.text)
        yield from (each.name for each in materials if each.address == address)
        yield from (
            f"{each.name} (named there, never opened)" for each in materials if each.has(claim)
        )
    else:
        file = re.split(r"#|:\d", unquote(claim.text))[0]
        spellings = {posixpath.normpath(posixpath.join(top, file)) for top in ("", folder)}
        yield from (each.name for each in materials if not spellings.isdisjoint(each.paths))
    for each in materials if claim.kind == "figure" else ():
        if exact := each.rounded_to(claim):
            yield f"{each.name} (rounded from {exact})"
