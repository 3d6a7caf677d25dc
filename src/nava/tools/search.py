"""file_list and file_search"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.files import ROOT
from nava.domain.globs import matcher
from nava.domain.tool import Output, SystemText, Tool, ToolContext
from nava.tools.text import Text, is_binary, read_bytes, read_found
from nava.tools.walk import in_time, walk

if TYPE_CHECKING:
    from regex import Pattern

MAX_LISTED = 500
MAX_MATCHES = 200
MAX_LINE_CHARS = 300
MAX_REPEATS = 200_000
SEARCH_S = 20
UNCUT_S = 0.25  # A match that takes longer moves to a process that can be ended.


class FileList(Tool):
    """List the workspace's files, less those that git ignores, unless you name their folder."""

    name = "file_list"
    suite = "files"

    pattern: str = Field("", description='A folder, or a glob such as "*.py" or "src/**/test_*".')

    def _split(self) -> tuple[str, str]:
        """The folder that the pattern starts with, and the rest."""
        literal = re.split(r"[*?\[{\0]", self.pattern)[0]
        if literal == self.pattern:
            return literal or ROOT, ""
        folder = literal[: literal.rfind("/") + 1]
        return folder or ROOT, "/" * bool(folder) + self.pattern[len(folder) :]

    def effects(self) -> Effects:
        return Effects(reads=(self._split()[0],))

    def run(self, context: ToolContext) -> Output:
        folder, glob = self._split()
        top = context.path(folder)
        if glob and (named := top / glob.lstrip("/")).is_dir() and named.resolve() == named:
            top, glob = named, ""  # A folder such as app/[id].
        elif not glob and "/" in folder and top.is_file():
            return Output(top.relative_to(context.root).as_posix())
        elif not glob and not top.is_dir():  # A file's name, which may be anywhere.
            top, glob = context.root, self.pattern
        paths = list(_files(context, top, glob))
        if not paths:
            return Output("No files match.")
        if len(paths) <= MAX_LISTED:
            return Output("\n".join(paths))
        nearest = sorted(sorted(paths, key=lambda path: path.count("/"))[:MAX_LISTED])
        folders = Counter(path.partition("/")[0] + "/" for path in paths if "/" in path)
        counts = ", ".join(f"{name} {count}" for name, count in folders.most_common(20))
        more = f"[{MAX_LISTED} of {len(paths)} files, the least deep. Narrow the pattern. {counts}]"
        return Output("\n".join([*nearest, more]))


class FileSearch(Tool):
    """Find lines that match a regular expression, as path:line:text. Start it with (?i) to ignore
    case. Binary files are left out, and so are those that git ignores unless `path` names them.
    """

    name = "file_search"
    suite = "files"

    pattern: str = Field(min_length=1, max_length=2000)
    path: SystemText = Field(ROOT, description="A file or folder to search.")
    glob: str = Field("", description='Only files like this, such as "*.py".')

    def effects(self) -> Effects:
        return Effects(reads=(self.path,))

    def run(self, context: ToolContext) -> Output:
        import regex  # Unlike `re`, it can be given a time limit.

        if _repeats(self.pattern) > MAX_REPEATS:
            raise ToolError(
                f"The pattern's counts multiply to over {MAX_REPEATS:,}. Use * instead."
            )
        try:
            pattern = regex.compile(self.pattern, regex.MULTILINE)
        except (regex.error, ValueError, LookupError, OverflowError, RecursionError) as error:
            raise ToolError(f"The pattern is not a valid regular expression: {error}.") from error
        top = context.path(self.path)
        if not top.exists():
            raise ToolError(f"{self.path} does not exist.")
        if top.is_file() and is_binary(read_bytes(context, self.path)):
            raise ToolError(f"{self.path} is binary or UTF-16. Use shell.")
        single = [top.relative_to(context.root).as_posix()]
        paths = _files(context, top, self.glob) if top.is_dir() else iter(single)
        deadline, found = time.monotonic() + SEARCH_S, []
        try:
            for path in paths:
                lines = _matches(pattern, context, path, deadline)
                found += [f"{path}:{line}" for line in islice(lines, MAX_MATCHES + 1)]
                if len(found) > MAX_MATCHES:
                    found[MAX_MATCHES:] = [f"[Over {MAX_MATCHES} matches. Narrow the search.]"]
                    break
        except TimeoutError:
            found.append(f"[Stopped after {SEARCH_S} s. Use a simpler pattern or a smaller path.]")
        return Output("\n".join(found) or "No matches.")


def _repeats(pattern: str) -> int:
    """At most how often a part is written out when it is compiled, which takes memory."""
    counts = re.findall(r"(\)?)(?:\{0*(\d{1,9})|\+)", pattern)
    single = max((int(count or 1) for group, count in counts if not group), default=1)
    return (single + 1) * prod(int(count or 1) + 1 for group, count in counts if group)


def _files(context: ToolContext, top: Path, glob: str) -> Iterator[str]:
    folder = top.relative_to(context.root).as_posix()
    start, matches = 0 if folder == ROOT else len(folder) + 1, _glob(glob)
    found = in_time(context, walk(context.root, context.may_read, folder))
    return (path for path in found if matches(path[start:]) or matches(path))


def _glob(pattern: str) -> Callable[[str], bool]:
    if not pattern:
        return lambda _: True
    try:
        return matcher(*(["*", pattern] if pattern.startswith("!") else [pattern]))
    except ValueError as error:
        raise ToolError(f"{pattern[:200]!r} is not a valid glob: {error}.") from error


def _matches(
    pattern: "Pattern[str]", context: ToolContext, path: str, deadline: float
) -> Iterator[str]:
    search = partial(_search, pattern, context, deadline)
    data = read_found(context.root, path)
    if data is None or not search(Text(data).view):
        return
    # Only the masked text can match, or a search could spell out a secret by guesses.
    view, number, at = Text(context.masked(data, path)[0]).view, 1, 0
    while at < len(view):
        hit = search(view, at)
        if not hit:
            return
        start = view.rfind("\n", 0, hit[0]) + 1
        end = view.find("\n", hit[0]) % (len(view) + 1)
        number += view.count("\n", at, start)
        if hit[1] > end:  # It runs over the line's end, so see if the line matches alone.
            hit = search(view, start, end)
        if not hit:
            number, at = number + 1, end + 1
            continue
        start = max(start, hit[0] - MAX_LINE_CHARS // 2) if end - start > MAX_LINE_CHARS else start
        yield f"{number}:{view[start : min(end, start + MAX_LINE_CHARS)]}"
        number, at = number + 1, end + 1


def _search(
    pattern: "Pattern[str]",
    context: ToolContext,
    deadline: float,
    text: str,
    start: int = 0,
    end: int | None = None,
) -> tuple[int, ...]:
    """Where the first match starts and ends, if there is one."""
    find = partial(_span, pattern, text, start, end)
    if (span := find(UNCUT_S)) is None:
        from nava.tools.heavy import apart

        span = apart(context, find, max(deadline - time.monotonic(), 1e-6))
    if span is None or time.monotonic() > deadline:
        raise TimeoutError
    if span and context.time_left_s() <= 0:
        raise ToolError("[Stopped before it had finished.]")
    return span


def _span(
    pattern: "Pattern[str]", text: str, start: int, end: int | None, most_s: float
) -> tuple[int, ...] | None:
    """None if the time ran out."""
    try:
        return found.span() if (found := pattern.search(text, start, end, timeout=most_s)) else ()
    except TimeoutError:
        return None
