import random
from base64 import b64encode
from textwrap import wrap

import pytest

from tests.rig import call, no, outcomes, outputs, sandboxed, shell, with_git, write, yes

pytestmark = [sandboxed, with_git]

MESSAGE = '--amend it\'s "é" $(touch x) `touch y`; \\n\n\n# A body && touch z'


def git(verb, **arguments):
    return call(f"git_{verb}", **arguments)


def test_a_change_goes_from_status_to_a_commit_on_a_branch_and_is_undone(rig):
    rig.repository({"a": "one\n", "é b": "one\n"})
    head = rig.sh("git rev-parse HEAD")
    state = rig.run(
        [
            git("branch", branch="work/é", create=True),
            write("a", "two\n"),
            write("é b", "two\n"),
            git("stage", paths=["."]),
            git("stage", paths=["é b"], unstage=True),
            git("status"),
            git("diff"),
            git("diff", staged=True, summary=True),
            git("commit", message=MESSAGE),
            git("log"),
            git("log", revision="main..HEAD", patch=True),
            git("branch"),
            git("diff", revision="main...HEAD", paths=["a"]),
        ]
    )
    assert set(outcomes(state)) == {"done"}
    status, diff, summary, _, log, patch, branches, since = outputs(state)[5:]
    assert status == '## work/é\nM  a\n M "é b"' and summary == "1\t1\ta"
    assert 'b/é b"' in diff and diff.endswith("-one\n+two") and since.endswith("-one\n+two")
    assert "(HEAD -> work/é): --amend" in log and log.endswith("Tester (main): first")
    assert "# A body" in patch and "first" not in patch and "* work/é" in branches
    assert rig.sh("git log -1 --format=%B").strip() == MESSAGE
    assert sorted(rig.tree([".git"])) == ["a", "é b"]
    rig.undo()
    assert rig.sh("git status --short; git branch; git rev-parse HEAD") == f"* main\n{head}"


def test_arguments_stay_text(rig):
    rig.repository({"a": "one\n"})
    odd = ["--all", "*", ":!a", "$(touch x)", "app/[id]"]
    rig.put(dict.fromkeys([*odd, "app/i", "other"], "new\n"))
    state = rig.run(
        [
            git("stage", paths=odd),
            git("diff", revision="--output=x"),
            git("log", revision="HEAD --output=x"),
            git("branch", branch="-D"),
            git("branch", branch="b", create=True, start="--force"),
            git("branch", create=True),
            git("diff", revision="HEAD:a"),
            git("stage", paths=["x" * 200] * 1000),
            git("stage", paths=[]),
            git("log", revision="$(touch${IFS}x)"),
            git("branch", branch="a"),
        ]
    )
    assert outcomes(state) == ["done", *["denied"] * 8, "failed", "failed"]
    assert sorted(rig.sh("git diff --staged --name-only").splitlines()) == sorted(odd)
    assert not rig.exists("x")


def test_shell_rules_cover_the_tools_and_no_others(rig):
    rig.repository({"a": "one\n"})
    rig.put({"a": "two\n"})
    deny = [{"shell": each} for each in ("git commit *", "git branch *", "git push *", "rm -rf *")]
    state = rig.run(
        [
            git("commit", message=MESSAGE),
            git("branch", branch="b", create=True),
            git("stage", paths=["a"]),
            git("status"),
            git("log", revision="HEAD@{0}"),
            git("diff", paths=["push", "[a]"]),
        ],
        settings={"policy": {"deny": deny, "ask": [{"shell": "git add *"}]}},
        approver=no,
    )
    assert [step.decision for step in state.steps] == ["deny", "deny", "ask", *["allow"] * 3]
    others = {"policy": {"deny": [*deny[1:], {"shell": "git commit --amend *"}]}}
    state = rig.run(git("commit", message=MESSAGE), settings=others)
    assert state.steps[0].decision == "allow" and "no changes added" in outputs(state)[0]


def test_history_shows_no_closed_or_secret_file(rig):
    files = {'shut/é "x': "private", "shut/b c": "private", ".env": "TOKEN=private1\n", "a": "open"}
    files["b"] = "Permission denied"
    rig.repository(files)
    rig.sh("git rm -qr shut .env && git commit -qm second")
    state = rig.run(
        [git("log", patch=True), git("diff", revision="HEAD~1")],
        settings={"policy": {"deny": [{"read": "shut/**"}]}},
    )
    log, diff = outputs(state)
    assert "private" not in log + diff and "+open" in log and "    first" in log
    assert diff.count("[Not shown") == 3 and "The sandbox may be" not in log


def test_a_hook_runs_in_the_sandbox_and_can_refuse(rig):
    rig.repository({"a": "one\n"})
    rig.put({".git/hooks/pre-commit": f"#!/bin/sh\ntouch {rig.user_home}/x\necho No.; exit 1\n"})
    rig.sh("chmod +x .git/hooks/pre-commit; echo two > a; git add a")
    state = rig.run(git("commit", message="Two"))
    assert outcomes(state) == ["failed"] and "No." in outputs(state)[0]
    assert not (rig.user_home / "x").exists()


def test_with_no_repository_it_says_so(rig):
    for said in outputs(rig.run([git("status"), git("diff")])):
        assert "not the top of a git repository" in said


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"role": "reviewer"}, "done"),
        ({"settings": {"security_switches": {"enable_code_mutation": False}}}, "done"),
        ({"settings": {"security_switches": {"enable_terminal_execution": False}}}, "denied"),
        ({"settings": {"suites": {"git": {"enabled": False}}}}, "denied"),
    ],
)
def test_roles_switches_and_suites_close_it(rig, options, status):
    rig.repository({"a": "one\n"})
    steps = [git("stage", paths=["a"]), git("commit", message="x")]
    state = rig.run([git("status"), *steps, git("branch", branch="b", create=True)], **options)
    assert outcomes(state)[:3] == [status, "denied", "denied"]
    assert rig.sh("git branch") == "* main\n"


def test_a_hunk_that_begins_inside_a_private_key_does_not_show_it(rig):
    body = wrap(b64encode(random.Random(1).randbytes(500)).decode(), 64)
    key = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----"])
    rig.repository({"k.py": f'KEY = """\n{key}\n"""\nsize = 1\n'})
    rig.put({"k.py": rig.text("k.py").replace("size = 1", "size = 2").replace(body[6], body[0])})
    commands = (
        "git diff",
        "git diff -U0",
        "tail -n 8 k.py",
        "grep -rn -B4 END .",
        "cat -n k.py | tail",
    )
    shown = outputs(rig.run(git("diff"), *map(shell, (*commands, "git blame -L 4,9 k.py"))))
    assert "-size = 1\n+size = 2" in shown[0] and "-size = 1\n+size = 2" in shown[1]
    assert all("NAVA_MASKED" in each for each in shown)
    assert [line for line in body if line in "".join(shown)] == []


def test_no_command_gets_a_closed_file_out_of_the_history(rig):
    rig.repository({"shut/a": "private one\n", "shut/gone": "private two\n", "a": "open\n"})
    rig.sh("git rm -q shut/gone && git commit -qm second && git gc -q")
    blob, other = rig.sh("git rev-parse HEAD:shut/a HEAD:a").split()
    patches = ["git log -p", "git show HEAD~1", "git diff HEAD~1", f"git diff {blob} {other}"]
    bare = [
        "git show HEAD:shut/a",
        f"git show {blob}",
        "git log -p | grep priv",
        "git log -p --no-prefix",
        "git log -p > all; git status",
        "git clone -q . /tmp/c; cat /tmp/c/shut/a",
    ]
    work = "echo more >> a", "git add -A && git commit -qm 'a -> b' && git status -s && git show"
    state = rig.run(
        *map(shell, (*patches, *bare, *work)),
        shell("git grep -h one HEAD", paths=[".git"]),
        settings={"policy": {"deny": [{"read": "shut/**"}]}},
        approver=yes,
    )
    *shown, approved = outputs(state)
    assert "private" not in "".join(shown) + rig.text("all")
    assert "+open" in shown[0] and all("[Not shown" in each for each in shown[:4])
    assert all("only plain git commands" in each for each in shown[4:9])
    assert "+more" in shown[-1] and rig.sh("git show HEAD:shut/a") == "private one\n"
    assert "private one" in approved and [s.number for s in state.steps if s.approved] == [13]


def test_a_history_is_closed_only_once_it_holds_a_closed_file(rig):
    rig.repository({"a": "open\n"})
    rig.put({"shut/a": "private\n"})
    show = shell("git show HEAD:a HEAD:shut/a | cat; git show HEAD:a | cat")
    state = rig.run(
        show,
        lambda: rig.sh("git add shut && git commit -qm second"),
        show,
        settings={"policy": {"deny": [{"read": "shut/**"}]}},
    )
    before, after = outputs(state)
    assert "open\n" in f"{before}\n" and "only plain git" in after and "private" not in after


def test_an_old_version_of_a_secret_file_is_masked_for_commands(rig):
    rig.repository({".env": "DB_PASSWORD=made-up-7Qx91LmZ\n"})
    rig.sh("git rm -q .env && git commit -qm second")
    log, show = outputs(rig.run(shell("git log -p; echo after"), shell("git show HEAD~1:.env")))
    assert "7Qx91" not in log + show and log.endswith("after") and "DB_PASSWORD=NAVA_MASKED" in show
