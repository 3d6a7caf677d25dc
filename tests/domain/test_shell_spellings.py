"""The parser against real bash, whose `git` only notes how it was called, and against noise."""

import os
import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nava.domain.shell import parse

RULE = "git clean *"
FAKE_GIT = """#!/bin/sh
while :; do case $1 in -C|-c) shift 2;; -*) shift;; *) break;; esac; done
echo "$1" >> "$CALLS"
"""
RUNS = [
    *r"""git clean
true && git clean -fdx
false || git clean
git -C . clean
git -c a=b --no-pager clean
./bin/git clean
\git 'cl'"ean"
g\it $'cl\x65an'
git {clean,-f}
git >/dev/null clean
true | git 2>&1 clean
>out git clean
X=1 Y=$Z git clean
env -u X Y=1 nice -n 1 timeout -s KILL 5 nohup git clean
env -S 'git clean'
command git clean
exec git clean
time git clean
time (git clean)
time { git clean; }
! git clean
(git clean) & wait
echo "a $(git clean)"
echo `true` `git clean`
echo `echo \`git clean\``
echo ${x:-`git clean`}
x=a; echo ${x#$(git clean)}
echo $((1 + $(git clean; echo 1)))
export x=$(git clean)
x=(a $(git clean))
[[ -n $(git clean) ]]
cat <(git clean)
echo > "out$(git clean)"
for x in $(git clean); do :; done
case a in a) git clean;; esac
f() { git clean; }; f
trap 'git clean' EXIT
bash -euo pipefail -c 'git clean'
sh -c "sh -c 'git clean'"
eval git "clean -f"
bash <<< 'git clean'
echo git clean | sh
find . -maxdepth 0 -exec git clean {} \;
echo x | xargs -n 1 git clean
echo x | xargs -I {} sh -c 'git clean {}'""".splitlines(),
    "true\n\\git clean",
    "gi\\\nt cl\\\nean",
    "bash <<'E'\ngit clean\nE",
    "cat <<E | sh\ngit clean\nE",
    "cat <<E\n`git clean`\nE",
    "cat <<E\n  $(git clean)\nE",
    "cat <<E && git clean\nx\nE",
    "git <<E clean\nx\nE",
    'echo "a"\\ #; git clean',
]
DOES_NOT_RUN = [
    *r"""echo "git clean"
git commit -m "git clean"
git log clean
git --no-pager log clean
git -C clean status
git cleanup
git "clean -f"
echo '$(git clean)' "\$(git clean)"
echo a \; git clean
true # git clean
command -v git clean
bash -c 'echo git clean'
sh -c true git clean
find . -name git -o -name clean""".splitlines(),
    "cat <<'E'\n$(git clean)\nE",
    "cat <<\\E\n`git clean`\nE",
    "cat <<E\ngit clean\nE",
]


@pytest.mark.parametrize("command", RUNS + DOES_NOT_RUN)
def test_the_parser_agrees_with_bash(command, tmp_path):
    git, calls = tmp_path / "bin" / "git", tmp_path / "calls"
    git.parent.mkdir()
    git.write_text(FAKE_GIT)
    git.chmod(0o755)
    calls.touch()
    env = {"PATH": f"{git.parent}{os.pathsep}{os.defpath}", "CALLS": str(calls)}
    subprocess.run(["bash", "-c", command], cwd=tmp_path, env=env, input=b"", capture_output=True)
    ran = "clean" in calls.read_text().splitlines()
    assert ran == (command in RUNS)
    assert parse(command).touches(RULE) == ("yes" if ran else "no")


FRAMES = [
    *(
        frame.replace("@", "{}").format
        for frame in (
            "ls && @",
            "@\nls",
            "ls | ( @\n)",
            'echo "$( @\n)"',
            "x=$( @\n) ls",
            "cat <( @\n)",
            "if true; then @\nfi",
            "for a in b; do @\ndone > out",
            "f() {{ @\n}}",
        )
    ),
    lambda inner: f"sudo bash -c {shlex.quote(inner)}",
    lambda inner: f"eval {shlex.quote(inner)}",
    lambda inner: f"find . -exec sh -c {shlex.quote(inner)} \\;",
    lambda inner: f"sh <<'E{len(inner)}.'\n{inner}\nE{len(inner)}.",
]


@settings(max_examples=300)
@given(st.sampled_from(RUNS), st.lists(st.sampled_from(FRAMES), max_size=5))
def test_a_denied_command_is_found_wherever_it_is(command, frames):
    for frame in frames:
        command = frame(command)
    assert parse(command).touches(RULE) == "yes"


PIECES = [
    *"\"'`\\$(){}[]<>|&;#*~=,!- \n\0é\ud800",
    *"$( ${ $' $(( <<E <<< E git sh -c eval env xargs find -exec rm -rf cd curl if do".split(),
]


def ask_everything(text):
    script = parse(text)
    assert script.touches("git push --force * main") in ("yes", "maybe", "no")
    assert not (script.opaque and script.covered_by(["*"]))
    assert (pattern := script.narrow_pattern()) is None or script.covered_by([pattern])
    assert isinstance(script.publishes(), str)
    assert isinstance(script.wipes("/home/me", "/home/me"), bool)
    return script


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES + [" "] * 10), max_size=25).map("".join) | st.text())
def test_nothing_raises(text):
    ask_everything(text)


@pytest.mark.parametrize("piece", [")", "a=(", "${", "eval ", "env "])
@pytest.mark.long
def test_a_tangle_is_opaque_and_does_not_overflow(piece):
    assert ask_everything(piece * (30_000 // len(piece))).opaque


def test_deep_nesting_is_opaque_and_a_long_chain_is_not():
    assert parse("echo $(" * 5000 + "ls" + ")" * 5000).opaque == "it is nested too deeply"
    script = parse("git clean" + " && ls" * 5000)
    assert (script.opaque, script.touches(RULE)) == ("", "yes")
