"""The git commands that show a file's old text only in a patch, under the file's own name."""

import re
from itertools import pairwise

from nava.domain.shell.script import parse
from nava.domain.shell.words import Command

_QUIET = set(
    """status add branch switch checkout restore reset stash merge rm rev-parse describe
    ls-files""".split()
)
_SHOWING = ("diff", "log", "show")
_PLAIN_OPTION = re.compile(
    r"""(?x) -[psnw]? | -[nU]?\d+ | -- | --src-prefix=a/ | --dst-prefix=b/ | --submodule=short
    | --(?: patch | staged | cached | (?:num|short)?stat | name-only | name-status | oneline | all
          | decorate | no-(?:color|ext-diff|textconv|patch|merges) | reverse
          | (?:format|pretty|date|since|until|author|grep|max-count)=.* )"""
)
_TAKES_A_VALUE = re.compile(r"-[aqnsv]*[mF]|--(?:message|file|author|date|fixup|trailer)")
_NO_FILE_IS_WRITTEN = re.compile(r"""'[^']*'|"[^"]*"|2>&1|>\s*/dev/null""")


def names_what_it_shows(text: str) -> bool:
    script = parse(text)
    plain = script.plain and not script.opaque and ">" not in _NO_FILE_IS_WRITTEN.sub("", text)
    return plain and bool(script.commands) and all(map(_names_what_it_shows, script.commands))


def _names_what_it_shows(command: Command) -> bool:
    program, *words = (word.text for word in command.words)
    verb, *rest = words[words[:1] == ["--no-pager"] :] or [""]
    if program != "git" or not all(word.known for word in command.words):
        return program == "echo"
    if verb == "commit":  # Given paths, it would record a hidden folder's files as deleted.
        pairs = pairwise(["", *rest])
        return all(word[:1] == "-" or _TAKES_A_VALUE.fullmatch(before) for before, word in pairs)
    if verb not in _SHOWING and not (verb == "stash" and {"show", "list"} & set(rest)):
        return verb in _QUIET
    # `REVISION:PATH` gives a file bare, and so may an object's id.
    bare = r".*:.*|[0-9a-fA-F]{4,}(\^\{.*)?" if verb == "show" else r".*:.*"
    options = rest[: rest.index("--")] if "--" in rest else rest
    return all(
        _PLAIN_OPTION.fullmatch(word) if word.startswith("-") else not re.fullmatch(bare, word)
        for word in options
    )
