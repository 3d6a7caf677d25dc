"""Whether commands remove a whole home folder. Paths are read as text: links are not followed."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from nava.domain.files import MAX_PATH_CHARS
from nava.domain.shell.options import flags_of, operands_of, sort
from nava.domain.shell.words import CWD, HOME, UNKNOWN, Command, Scope, Word, program
from nava.domain.shell.wrappers import FIND_ACTIONS

_NOWHERE = f"/{UNKNOWN}"
# With these alone, find still reaches every file.
_NO_FILTER = set("-delete -depth -xdev -mindepth -maxdepth -print -print0 -type f d".split())


def wipes(commands: Iterable[Command], home: str, cwd: str) -> bool:
    home = posixpath.normpath(home)
    folders: dict[Scope | None, tuple[str, str]] = {None: (cwd, _NOWHERE)}  # Now, and before.
    for command in commands:
        scope: Scope | None = command.scope
        while scope and scope not in folders:
            scope = scope.parent
        here, before = folders[scope]
        if command.name in ("cd", "pushd", "popd"):
            target = [*operands_of(list(sort("cd", command.args))), Word(HOME)][0].text
            back = target == "-" or command.name == "popd"
            folders[command.scope] = (before if back else _path(target, home, here), here)
        elif any(_holds(word, home, here) for word in _removed(command)):
            return True
    return False


def _removed(command: Command) -> Sequence[Word]:
    if command.name == "rm":
        arguments = list(sort("rm", command.args))
        recursive = any(flag == "-r" or flag.startswith("--r") for flag in flags_of(arguments))
        return operands_of(arguments) if recursive else ()
    if command.name != "find":
        return ()
    args = [word for word in command.args if word.text not in ("-H", "-L", "-P")]
    starts = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), args))
    rest = [word.text for word in args[len(starts) :]]
    tests = list(takewhile(lambda text: text not in FIND_ACTIONS, rest))
    removes = "-delete" in tests or "rm" in map(program, rest[len(tests) :][:3])
    filtered = any(text not in _NO_FILTER and not text.isdigit() for text in tests)
    shallow = "-maxdepth" in tests and "-delete" in tests
    return starts or [Word(".")] if removes and not filtered and not shallow else ()


def _path(text: str, home: str, here: str) -> str:
    if not text or len(text) > MAX_PATH_CHARS or UNKNOWN in text:
        return _NOWHERE
    text = re.sub(rf"^~{re.escape(posixpath.basename(home))}(?=/|$)", HOME, text)
    path = posixpath.join(here, text.replace(HOME, home).replace(CWD, here))
    if len(path) > MAX_PATH_CHARS or UNKNOWN in path:
        return _NOWHERE
    return "/" + posixpath.normpath(path).lstrip("/")


def _holds(word: Word, home: str, here: str) -> bool:
    parts = [part for part in _path(word.text, home, here).split("/") if part]
    wanted = [part for part in home.split("/") if part]
    same = all(
        part == name or (word.globs and len(part) < 100 and fnmatchcase(name, part))
        for part, name in zip(parts, wanted, strict=False)
    )
    inside = parts[len(wanted) :]
    return same and (not inside or (word.globs and inside in (["*"], ["**"])))
