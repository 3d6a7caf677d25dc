"""Matches a rule's pattern with a command: generously to forbid it, and strictly to allow it."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from nava.domain.shell.options import Argument, flags_of, sort
from nava.domain.shell.words import ASSIGNMENT, CWD, HOME, UNKNOWN, Command, Word, program

NO, MAYBE, YES = range(3)

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_OPERATOR = re.compile(r"&&|\|\||\$\(|[;&|<>()`\n]")
_HOME = re.compile(r"^~(?=/|$)|\$HOME\b|\$\{HOME\}")
_OPEN = re.compile(f"[{UNKNOWN}{HOME}{CWD}*?[]")
# These take a list of files, in any order.
_LISTS = {"rm", "rmdir", "cat", "shred", "touch", "head", "tail", "less", "tee", "chmod", "chown"}


def check_pattern(pattern: str) -> None:
    """Raises ValueError, with advice, for a pattern that no command could match."""
    try:
        words = shlex.split(pattern)
    except ValueError:
        raise ValueError("a quote is never closed, or a backslash escapes nothing") from None
    if not words or not words[0]:
        raise ValueError('expected a command, such as "git push *"')
    if found := _OPERATOR.search(_QUOTED.sub("", pattern.strip())):
        raise ValueError(
            f"a rule matches the words of one command, so it cannot hold {found[0]!r}. Write one "
            "rule for each command, and use read or write rules for files"
        )
    if re.fullmatch(r"(git \w+|\w+):\*", pattern.strip()):
        raise ValueError(f'for any arguments, write "{pattern.strip()[:-2]} *"')
    if words[0].startswith("-"):
        raise ValueError(f'a rule begins with a program. For any program, write "* {pattern}"')


@lru_cache(maxsize=1024)
def words_of(pattern: str) -> tuple[str, ...]:
    try:
        return tuple(_HOME.sub(HOME, word) for word in shlex.split(pattern))
    except ValueError:
        return ()


def _fits(text: str, pattern: str) -> bool:
    if "*" not in pattern:
        return text == pattern
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def as_written(command: Command, pattern: Sequence[str]) -> bool:
    """Word for word. Only a lone `*` takes a word that is not known."""
    places = _past_stars({0: YES}, pattern)
    for word in command.words:
        reached = {}
        for at in places.keys() - {len(pattern)}:
            if pattern[at] == "*":
                reached[at] = YES
            elif UNKNOWN not in word.text and _fits(word.text, pattern[at]):
                reached[at + 1] = YES
        if not (places := _past_stars(reached, pattern)):
            return False
    return len(pattern) in places


def _past_stars(places: dict[int, int], pattern: Sequence[str]) -> dict[int, int]:
    for at, part in enumerate(pattern):
        if part == "*" and at in places:
            places[at + 1] = max(places[at], places.get(at + 1, NO))
    return places


def in_any_spelling(command: Command, pattern: Sequence[str]) -> int:
    if not pattern:
        return NO
    if pattern[0].startswith("*") or ASSIGNMENT.match(pattern[0]):
        whole = " ".join(word.text for word in command.words)
        if as_written(command, pattern) or _fits(whole, " ".join(pattern)):
            return YES
    name = command.name
    if not name or not _fits(name, program(pattern[0])):
        return NO
    if as_written(command, ("*",) if pattern[1:] == ("*",) else pattern):
        return YES
    found = list(sort(name, command.args))
    wanted = list(sort(name, [Word(part) for part in pattern[1:]]))
    return min(_has_flags(found, flags_of(wanted)), _has_operands(name, found, wanted))


def _has_flags(found: Sequence[Argument], wanted: set[str]) -> int:
    flags = flags_of(found)
    if all(any(_fits(flag, each) for flag in flags) for each in wanted):
        return YES
    for kind, word, _, _ in found:
        if kind == "flag" and word.text == "--":
            break
        if word.text.startswith(UNKNOWN) and (kind == "operand" or word.splits):
            return MAYBE
        # Most programs also take the start of a long option.
        cut_short = len(word.text) > 2 and any(
            each.startswith(word.text) for each in wanted - flags
        )
        if kind == "flag" and (UNKNOWN in word.text or cut_short):
            return MAYBE
    return NO


def _has_operands(name: str, found: Sequence[Argument], wanted: Sequence[Argument]) -> int:
    """Follows every way through the pattern at once, each with how certain it is."""
    pattern: list[str] = []
    loose = set()  # Places for an option's value, which can be anywhere in the command.
    for each in wanted:
        if each.kind != "flag":
            if each.option or name in _LISTS:
                loose.add(len(pattern) + 1)
                pattern.append("*")
            pattern.append(_tidy(each.word.text))
    if name in _LISTS and pattern:
        pattern.append("*")
    places = _past_stars({0: YES}, pattern)
    for kind, word, _, option in found:
        if kind == "flag":
            continue
        reached = dict.fromkeys(range(len(pattern) + 1), NO)
        for at, sure in places.items():
            part = pattern[at] if at < len(pattern) else None
            if part == "*" or kind == "value":
                reached[at] = max(reached[at], sure)
            elif option or word.text.startswith((UNKNOWN, "+")):
                reached[at] = max(reached[at], MAYBE)
            if part and (kind == "operand" or at in loose or word.splits):
                fit = min(sure, _could_be(word, part))
                for later in range(at + 1, len(pattern) + 1 if word.splits else at + 2):
                    reached[later] = max(reached[later], fit)
        places = _past_stars({at: sure for at, sure in reached.items() if sure}, pattern)
    return places.get(len(pattern), NO)


def _tidy(path: str) -> str:
    return path.removeprefix("./").rstrip("/") or path


def _could_be(word: Word, part: str) -> int:
    text = _tidy(word.text)
    if _fits(text, part) or _fits(word.text, part):
        return MAYBE if word.splits and part == "*" else YES
    if word.known:
        return NO
    pieces, wanted = _OPEN.split(text), part.partition("*")[0]
    starts = wanted.startswith(pieces[0]) or ("*" in part and pieces[0].startswith(wanted))
    ends = word.splits or "*" in part or "]" in pieces[-1] or part.endswith(pieces[-1])
    return MAYBE if starts and ends else NO
