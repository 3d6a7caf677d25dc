"""Sorts a command's arguments into flags, their values and operands."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from nava.domain.shell.words import Word

_NPM = "-C -w --prefix --workspace --registry --loglevel --tag --access --filter --dir --cwd"
_DOCKER = "-H -c -l --host --context --config --log-level --file --project-name"
# Options that take a value. What follows any other option may be its value or an operand.
_VALUED = {
    name: frozenset(options.split())
    for names, options in {
        "git": "-C -c -m --git-dir --work-tree --namespace --config-env --attr-source --message",
        "npm pnpm yarn bun npx": f"{_NPM} --package",
        "docker podman": _DOCKER,
        "kubectl helm": "-n -s --namespace --context --kube-context --kubeconfig --server",
        "cargo": "-C -Z --color --config --manifest-path",
        "pip": "--python --proxy --log --cache-dir --timeout",
        "uv uvx poetry pipx": "-C -p --directory --project --python --with --from --group --extra",
        "gh glab": "-R -X -f -F -H --repo --method --field --raw-field --header --input",
        "aws": "--profile --region --endpoint-url --output",
        "make": "-C -f",
        "curl": """-X -d -F -T -H -o -u -A -b -c -e -m -w -x -K -D --request --data --data-raw
            --data-binary --data-urlencode --json --form --upload-file --header --output --user
            --user-agent --cookie --max-time --connect-timeout --retry --write-out""",
        "wget": "-O -o -P -T -t -U --method --header --post-data --post-file --body-data",
        "scp": "-P -i -o -F -J -c -l",
        "rsync": "-e --rsh --exclude --include --chown",
        "sudo doas": "-u -g -h -p -C -D -R -T -U -r -t --user --group --chdir",
        "env": "-u -C -S --unset --chdir --split-string",
        "exec": "-a",
        "time": "-f -o --format --output",
        "timeout": "-k -s --kill-after --signal",
        "nice": "-n --adjustment",
        "ionice": "-c -n --class --classdata",
        "stdbuf": "-i -o -e",
        "strace ltrace": "-e -o -s -p",
        "flock": "-w -E --timeout",
        "watch": "-n --interval",
        "xargs": "-I -n -P -L -d -a -E -s --max-args --max-procs --delimiter --arg-file",
        "python": "-m -c -W -X",
        "bash sh zsh dash ksh ash": "-o -O --rcfile --init-file",
        "su runuser script": "-c --command",
    }.items()
    for name in names.split()
}
_ONE_DASH_NAMES = {"find", "go", "java", "gcc", "clang", "terraform", "openssl", "ffmpeg"}
_SAME = {"--force": "-f", "--recursive": "-r"}
_SAME_IN = {
    "rm": {"-R": "-r"},
    "cp": {"-R": "-r"},
    "chmod": {"-R": "-r"},
    "chown": {"-R": "-r"},
    "curl": {"--request": "-X", "--data": "-d", "--form": "-F", "--upload-file": "-T"},
    "gh": {"--method": "-X"},
}


class Argument(NamedTuple):
    kind: Literal["flag", "value", "operand"]
    word: Word
    at: int  # Its place among the arguments.
    option: str = ""  # The option that a value belongs to, or that an operand may belong to.


def sort(name: str, args: Sequence[Word]) -> Iterator[Argument]:
    valued, same = _VALUED.get(name, frozenset()), _SAME | _SAME_IN.get(name, {})
    option, wants_value, ended = "", False, False
    for at, word in enumerate(args):
        text = word.text
        if wants_value or ended or len(text) < 2 or text[0] != "-":
            yield Argument("value" if wants_value else "operand", word, at, option)
            option, wants_value = "", False
            continue
        if text[1] == "-" or name in _ONE_DASH_NAMES:
            flag, _, value = text.partition("=")
            flags, ended, complete = [flag], text == "--", "=" in text
        else:
            end = next((i for i, c in enumerate(text) if f"-{c}" in valued), len(text)) + 1
            flags, value = [f"-{letter}" for letter in text[1:end]], text[end:]
            complete = bool(value)
        for flag in flags:
            option = same.get(flag, flag)
            yield Argument("flag", word._replace(text=option), at)
        if complete:
            yield Argument("value", word._replace(text=value), at, option)
        wants_value = not complete and flags[-1] in valued
        # Git's own options are all listed above.
        if complete or ended or (name == "git" and not wants_value):
            option = ""


def flags_of(arguments: Sequence[Argument]) -> set[str]:
    return {each.word.text for each in arguments if each.kind == "flag"}


def operands_of(arguments: Sequence[Argument]) -> list[Word]:
    return [each.word for each in arguments if each.kind == "operand"]


def values_of(arguments: Sequence[Argument], *options: str) -> list[str]:
    return [each.word.text for each in arguments if each.kind == "value" and each.option in options]


def leading(name: str, args: Sequence[Word]) -> tuple[list[Argument], tuple[Word, ...]]:
    """The options before the first operand, and all the words from there on."""
    options: list[Argument] = []
    for each in sort(name, args):
        if each.kind == "operand":
            return options, tuple(args[each.at :])
        options.append(each)
    return options, ()
