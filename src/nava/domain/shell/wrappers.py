"""The commands that a command runs in its turn."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from nava.domain.shell.options import flags_of, leading, sort, values_of
from nava.domain.shell.words import ANYTHING, ASSIGNMENT, UNKNOWN, Command, Word

SHELLS = {"bash", "sh", "zsh", "dash", "ksh", "ash"}
FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
# Each with the number of operands that come before the command.
_WRAPPERS = dict.fromkeys(("timeout", "flock", "chroot", "taskset", "chrt"), 1) | dict.fromkeys(
    """env sudo doas command builtin exec nohup time nice ionice stdbuf setsid busybox strace ltrace
    unbuffer fakeroot caffeinate xvfb-run chronic""".split(),
    0,
)
_RUNNERS = dict.fromkeys(("uv", "poetry", "pipx", "pdm", "hatch", "pipenv"), "run")
_RUNNERS |= dict.fromkeys(("npm", "pnpm", "yarn", "bundle"), "exec")
# As the name of a command, one of these shows that the grammar lost its way.
_KEYWORDS = set("! { } if then elif else fi do done while until for case esac coproc".split())
_STDIN = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")


class Opaque(NamedTuple):
    reason: str


Inner = Command | str | Opaque  # Text is a script.


def run_by(command: Command) -> Iterator[Inner]:
    name, first, args = command.name, command.words[0], command.args
    if ASSIGNMENT.match(first.text):
        yield from _run(command, dropwhile(lambda word: ASSIGNMENT.match(word.text), args))
        return
    if not first.known:
        yield Opaque("the name of a command is only known when it runs")
    if name in _KEYWORDS:
        yield Opaque(f"`{name}` is in an unusual place")
        yield from _run(command, args)
    elif name in _WRAPPERS:
        yield from _wrapped(command)
    elif name in SHELLS or name in ("source", "."):
        yield from _shell(command)
    elif name in ("eval", "watch"):
        yield _joined(leading(name, args)[1])
    elif name == "trap":
        yield _joined(leading(name, args)[1][:-1])
    elif name in ("su", "runuser", "script", "fish", "csh", "tcsh", "parallel"):
        yield Opaque(f"{name} runs commands in a way of its own")
        yield from values_of(list(sort("su", args)), "-c", "--command")
    elif name == "alias" and any("=" in word.text for word in args):
        yield Opaque("it defines an alias")
        yield from (word.text.partition("=")[2] for word in args)
    elif name == "xargs":
        yield from _xargs(command)
    elif name == "find":
        yield from _find(command)
    elif name == "git":
        yield from _git(command)
    else:
        yield from _run(command, _other_spelling(name, args), respelled=True)


def _run(outer: Command, words: Iterable[Word], *, respelled: bool = False) -> Iterator[Command]:
    if inner := tuple(words):
        yield Command(inner, outer.scope, outer.stdin, outer, respelled)


def _joined(words: Sequence[Word]) -> str:
    return " ".join(word.text + UNKNOWN * word.globs for word in words)


def _wrapped(command: Command) -> Iterator[Inner]:
    name = command.name
    options, rest = leading(name, command.args)
    flags, skipped = flags_of(options), _WRAPPERS[name]
    if name == "command" and flags & {"-v", "-V"}:
        return
    if any(word.splits for word in (*(each.word for each in options), *rest[:skipped])):
        yield Opaque(f"the options of {name} are only known when it runs")
    rest = rest[skipped:]
    if rest and rest[0].text in ("-", "--"):
        rest = rest[1:]
    if split := values_of(options, "-S", "--split-string"):
        yield f"env {split[0]} {_joined(rest)}"
    elif name == "flock" and rest and rest[0].text in ("-c", "--command"):
        yield _joined(rest[1:])
    elif name in ("sudo", "doas") and not rest and flags & {"-s", "-i", "--shell", "--login"}:
        yield command.stdin or UNKNOWN
    else:
        yield from _run(command, rest)


def _shell(command: Command) -> Iterator[Inner]:
    args = [Word("-" + w.text[1:]) if w.text.startswith("+") else w for w in command.args]
    options, rest = leading(command.name, args)
    flags = flags_of(options)
    if flags & {"--version", "--help"}:
        return
    if "-c" in flags:
        yield _joined(rest[1:2] if rest and rest[0].text == "-" else rest[:1])
    elif not rest or "-s" in flags or rest[0].text in _STDIN:
        yield UNKNOWN if command.stdin is None else command.stdin
    elif rest[0].text.endswith(UNKNOWN) or rest[0].text.startswith("/dev/"):
        yield UNKNOWN
    elif "-n" not in flags:
        # What a file holds is out of sight, as it is for any other program.
        script = Word(rest[0].text.rpartition("/")[2])
        yield from _run(command, (script, *rest[1:]), respelled=True)


def _filled(words: Iterable[Word], placeholder: str, text: str) -> list[Word]:
    return [word._replace(text=word.text.replace(placeholder, text)) for word in words]


def _xargs(command: Command) -> Iterator[Inner]:
    options, rest = leading("xargs", command.args)
    placeholders = values_of(options, "-I", "--replace")
    if placeholders or flags_of(options) & {"-i", "--replace"}:
        yield from _run(command, _filled(rest, "".join(placeholders[-1:]) or "{}", UNKNOWN))
    elif rest:
        yield from _run(command, (*rest, ANYTHING))


def _find(command: Command) -> Iterator[Inner]:
    words = iter(command.args)
    for word in words:
        if word.text in FIND_ACTIONS:
            action: list[Word] = []
            for each in takewhile(lambda each: each.text != ";", words):
                if each.text == "+" and action and action[-1].text == "{}":
                    break
                action.append(each)
            yield from _run(command, _filled(action, "{}", f"./{UNKNOWN}"))


def _git(command: Command) -> Iterator[Inner]:
    options, rest = leading("git", command.args)
    if any(value.lower().startswith("alias.") for value in values_of(options, "-c")):
        yield Opaque("it defines a git alias")
    texts = [word.text for word in rest]
    if texts[:1] == ["submodule"] and "foreach" in texts:
        yield _joined(leading("", rest[texts.index("foreach") + 1 :])[1])
    elif texts[:2] == ["bisect", "run"]:
        yield from _run(command, rest[2:])
    elif texts[:1] == ["rebase"]:
        yield from (texts[at + 1] for at, each in enumerate(texts[:-1]) if each in ("-x", "--exec"))
        yield from values_of(list(sort("git", rest)), "--exec")


def _other_spelling(name: str, args: Sequence[Word]) -> Sequence[Word]:
    if name.startswith("git-"):
        return (Word("git"), Word(name.removeprefix("git-")), *args)
    if name == "python":
        for each in takewhile(lambda each: each.kind != "operand", sort(name, args)):
            if each.option == "-m":
                return (each.word, *args[each.at + 1 :]) if each.word.known else ()
    elif name in ("npx", "uvx", "bunx"):
        return leading(name, args)[1]
    elif name in _RUNNERS:
        rest = leading(name, args)[1]
        if rest and rest[0].text == _RUNNERS[name]:
            return leading(name, rest[1:])[1]
        if name == "uv" and rest and rest[0].text == "pip":
            return rest
    return ()
