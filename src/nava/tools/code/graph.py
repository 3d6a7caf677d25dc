"""code_outline and code_symbol"""

from collections.abc import Iterator

from nava.domain.files import listed
from nava.domain.tool import ToolContext
from nava.domain.words import counted
from nava.tools.code.files import MAX_LINE_CHARS, Scan, SourceFile, syntax_errors
from nava.tools.code.symbols import Definition, Symbols
from nava.tools.text import numbered

MAX_OUTLINED_FILES = 200
MAX_NAMES = 40
MAX_DEFINITIONS = 5
MAX_DEFINITION_LINES = 150
MAX_USES = 100

_HEADINGS = {"call": "Callers", "import": "Imports", "other": "Other uses"}
_BY_NAME = (
    "[By name only: a use may be of something else called {}, and uses under another name or in a "
    "string are missed.]"
)


def outline(context: ToolContext, top: str) -> str:
    scan, lines = Scan(context, top), []
    for count, file in enumerate(scan.files()):
        if count == MAX_OUTLINED_FILES:
            lines.append(f"[Only the first {count} files. Give a smaller path.]")
            break
        lines += _in_full(file) if scan.single else _in_brief(file)
    return "\n".join([*lines, *scan.notes()])


def _in_full(file: SourceFile) -> Iterator[str]:
    symbols = Symbols(file)
    yield f"{file.path} ({counted(len(file.text.lines()), 'line')})"
    yield from symbols.imports()
    if loose := symbols.link_calls():
        yield f"The top level calls {listed(loose, MAX_NAMES)}"
    for each in symbols.definitions:
        first, last = each.lines
        calls = f"  -> {listed(list(each.calls), MAX_NAMES)}" * bool(each.calls)
        yield f"{'  ' * each.depth}{first}-{last} {each.signature}{calls}"
    if errors := syntax_errors(file.root):
        yield f"[Line {errors[0]} could not be parsed, so this may be incomplete.]"


def _in_brief(file: SourceFile) -> Iterator[str]:
    symbols = Symbols(file)
    names = dict.fromkeys(each.full_name for each in symbols.definitions if not each.parent)
    yield file.path
    for verb, found in (("imports", symbols.modules()), ("defines", list(names))):
        if found:
            yield f"  {verb} {listed(found, MAX_NAMES)}"


def about_symbol(context: ToolContext, top: str, symbol: str) -> str:
    wanted = "." + symbol.replace("::", ".")
    name = wanted.rpartition(".")[2]
    scan = Scan(context, top, [name])
    shown: list[str] = []
    places: list[str] = []
    namesakes: list[str] = []
    uses: dict[str, list[str]] = {kind: [] for kind in _HEADINGS}
    for file in scan.files():
        symbols = Symbols(file)
        module = file.path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
        for each in (each for each in symbols.definitions if each.name == name):
            place = f"{each.full_name} at {file.path}:{each.lines[0]}"
            if not f".{module}.{each.full_name}".endswith(wanted):
                namesakes.append(place)
            elif len(shown) < MAX_DEFINITIONS:
                symbols.link_calls()
                shown.append(_source(file, each))
            else:
                places.append(place)
        for kind, line, within in dict.fromkeys(symbols.uses(name)):
            where = f"{file.path}:{line}" + f" in {within}" * bool(within)
            uses[kind].append(f"{where}: {file.line(line - 1)}")
    parts = shown or [f"No definition of {symbol} was found."]
    if places:
        parts.append(f"More definitions: {listed(places, MAX_NAMES)}")
    if namesakes:
        parts.append(f"Others of that name: {listed(namesakes, MAX_NAMES)}")
    for kind, found in uses.items():
        if found or kind == "call":
            cut = f", the first {MAX_USES}" * (len(found) > MAX_USES)
            parts.append("\n".join([f"{_HEADINGS[kind]} ({len(found)}{cut}):", *found[:MAX_USES]]))
    return "\n\n".join([*parts, "\n".join([_BY_NAME.format(name), *scan.notes()])])


def _source(file: SourceFile, definition: Definition) -> str:
    first, last = definition.lines
    lines = file.lines[first - 1 : last]
    cut = [line[: 2 * MAX_LINE_CHARS] for line in lines[:MAX_DEFINITION_LINES]]
    parts = [f"{definition.full_name} at {file.path}:{first}-{last}", numbered(cut, first)]
    if len(lines) > len(cut):
        parts.append(f"[Read on with file_read, at offset={first + len(cut)}.]")
    if definition.calls:
        parts.append(f"It calls {listed(list(definition.calls), MAX_NAMES)}.")
    return "\n".join(parts)
