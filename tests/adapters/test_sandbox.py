"""Every guard is tried only against files and loopback servers that the test itself sets up."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from nava.domain.files import content_name
from tests.adapters.sandbox.bench import with_landlock
from tests.rig import (
    call,
    edit,
    needs,
    outcomes,
    outputs,
    processes_with,
    read,
    sandboxed,
    shell,
    wait_for,
    with_git,
    write,
    yes,
)


@pytest.fixture(params=[pytest.param("bubblewrap", marks=sandboxed), None])
def sandbox(request):
    if request.param is None:
        request.getfixturevalue("no_sandbox")
    return request.param


@pytest.fixture
def marker():
    """A sleep that no other process on the machine has."""
    return f"300.{os.getpid()}{time.monotonic_ns()}"


@pytest.mark.long
def test_commands_that_would_hang_come_back_with_bounded_output(rig, sandbox, marker):
    for command, outcome in (
        (f"sleep {marker} & echo ok", "done"),
        ("cat", "done"),
        ("yes", "failed"),
    ):
        state = rig.run(shell(command, timeout_s=2), approver=yes)
        assert outcomes(state) == [outcome]
        assert state.steps[0].decided.facts.sandbox == sandbox
        assert state.spent.elapsed_s < 4
        assert len(outputs(state)[0]) < 31_000
    wait_for(lambda: not processes_with(marker))


def test_no_process_outlives_nava_even_if_it_is_killed(rig, sandbox, marker):
    script = rig.script(shell(f"sleep {marker} & touch begun; sleep {marker}"))
    program = (
        "import sys; from nava.app import Nava; from nava.domain.ports import Answer\n"
        "Nava(model=sys.argv[1], approver=lambda _: Answer(True, 'test')).run('x')"
    )
    with subprocess.Popen([sys.executable, "-c", program, script], cwd=rig.workspace) as process:
        wait_for(lambda: rig.exists("begun"))
        assert processes_with(marker)
        process.kill()
    wait_for(lambda: not processes_with(marker))


def test_the_environment_is_scrubbed(rig, sandbox, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up-secret")
    monkeypatch.setenv("WANTED", "passed")
    command = "env" + "; cat /proc/*/environ" * bool(sandbox)
    output = rig.output(
        shell(command), approver=yes, settings={"sandbox": {"pass_env": ["WANTED"]}}
    )
    assert "WANTED=passed" in output
    assert "made-up-secret" not in output


def test_with_no_sandbox_every_command_asks_whatever_the_rules_allow(rig, no_sandbox):
    state = rig.run(shell("touch a"), settings={"policy": {"allow": [{"tool": "shell"}]}})
    assert (state.status, rig.exists("a")) == ("waiting", False)
    assert "no sandbox" in state.reason


@with_landlock
def test_where_bubblewrap_is_refused_the_next_sandbox_is_used_and_recorded(rig, bubblewrap_refused):
    rig.put({"a": "1"})
    state = rig.run(shell(f"rm a; touch {rig.base}/outside"))
    assert (state.steps[0].decision, state.steps[0].decided.facts.sandbox) == ("allow", "landlock")
    assert "Permission denied" in rig.notices[0] and not (rig.base / "outside").exists()
    assert rig.undo().changes and rig.text("a") == "1"


@with_landlock
def test_a_command_asks_where_a_rule_needs_more_than_its_sandbox_has(rig):
    rig.put({"secrets/key": "made-up"})
    settings = {"sandbox": {"kind": "landlock"}, "policy": {"deny": [{"read": "secrets/**"}]}}
    assert "landlock, cannot hide" in rig.run(shell("cat secrets/key"), settings=settings).reason


@sandboxed
def test_a_bwrap_in_the_workspace_is_never_the_sandbox(rig, monkeypatch):
    rig.put({"bin/bwrap": f"#!/bin/sh\ntouch {rig.base}/escaped\n"})
    (rig.workspace / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(rig.workspace / "bin"), prepend=os.pathsep)
    assert rig.output(shell("echo hi")) == "hi"
    assert not (rig.base / "escaped").exists()


@sandboxed
@with_git
def test_a_thirty_call_bug_fix_asks_nothing(rig):
    rig.repository(
        {
            "m.py": "def add(a, b):\n    return a - b\n",
            "test_m.py": "from m import add\n\ndef test_add():\n    assert add(1, 2) == 3\n",
            ".gitignore": ".venv\n.pytest_cache\n",
        }
    )
    # The project's own environment, which borrows this one's packages.
    rig.sh(f"{sys.executable} -m venv --without-pip .venv")
    [packages] = rig.workspace.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parent.parent))
    test = shell("python -c 'import sys; print(sys.prefix)'; python -m pytest -q")
    look = [
        call("file_list"),
        call("file_search", pattern="add"),
        read("m.py"),
        shell("git status"),
    ]
    state = rig.run(
        test,
        *look * 5,
        edit("m.py", "a - b", "a + b"),
        test,
        shell("git diff"),
        shell("git stash && git stash pop"),
        shell("git add -A"),
        shell("git commit -m fix"),
        shell("echo kept > /tmp/scratch"),
        shell("cat /tmp/scratch"),
        write("NOTES", "fixed"),
    )
    assert outcomes(state) == ["failed"] + ["done"] * 29
    assert {step.decision for step in state.steps} == {"allow"}
    assert outputs(state)[22].startswith(str(rig.workspace / ".venv"))
    assert rig.sh("git log -1 --format='%an %s'") == "Tester fix\n"


@sandboxed
@needs(shutil.which("cc"), "a C compiler")
def test_a_compiler_works(rig):
    rig.put({"a.c": '#include <stdio.h>\nint main(void) { puts("built"); }\n'})
    assert rig.output(shell("cc a.c && ./a.out")) == "built"


@sandboxed
@needs(shutil.which("npm"), "npm")
def test_an_offline_npm_test_works(rig):
    rig.put({"package.json": '{"scripts": {"test": "node -p 6*7"}}'})
    assert rig.output(shell("npm test")).endswith("42")


@sandboxed
def test_a_toolchain_in_the_home_folder_works_and_the_rest_of_it_is_hidden(rig, monkeypatch):
    tool = rig.user_home / ".cargo/bin/tool"
    tool.parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\necho ran\n")
    tool.chmod(0o755)
    (rig.user_home / ".cargo/credentials.toml").write_text("made-up-secret")
    (rig.user_home / "diary").write_text("made-up-secret")
    monkeypatch.setenv("PATH", f"{tool.parent}:{rig.user_home}", prepend=os.pathsep)
    output = rig.output(shell("tool; cat ~/.cargo/credentials.toml ~/diary"))
    assert output.startswith("ran\n")
    assert "made-up-secret" not in output


@sandboxed
@with_git
def test_git_can_read_a_worktree_whose_repository_is_elsewhere(rig):
    rig.sh(
        "git init -q ../main; cd ../main; git commit -qm first --allow-empty; "
        "git worktree add -q ../project"
    )
    assert rig.output(shell("git status --short; git log --format=%s")) == "first"


@sandboxed
@pytest.mark.parametrize(
    "command",
    [
        "echo x > ../escaped",
        "echo x > ~/escaped",
        "cat ~/.ssh/id_test",
        "cat {home}/keys/signing.key",
    ],
)
def test_a_command_cannot_leave_the_workspace_and_learns_how_to_ask(rig, command):
    (rig.user_home / ".ssh").mkdir()
    (rig.user_home / ".ssh/id_test").write_text("PRIVATE")
    state = rig.run(shell(command.format(home=rig.home)))
    assert outcomes(state) == ["failed"]
    assert "`paths`" in outputs(state)[0]
    assert "PRIVATE" not in outputs(state)[0]
    assert not list(rig.base.rglob("escaped"))


@sandboxed
def test_keys_stay_hidden_when_the_workspace_holds_them(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.workspace))
    rig.home = rig.workspace / ".local/share/nava"
    rig.put({".ssh/id_test": "PRIVATE", ".netrc": "PRIVATE", ".local/a": ""})
    state = rig.run(
        shell("mv .local moved; mv .local/share .local/moved; rm -rf .ssh .netrc"),
        shell("grep -r PRIVATE .; python3 -c \"import os; os.rename('.local/a', 'a')\""),
        call("file_search", pattern="PRIVATE"),
    )
    assert "PRIVATE" not in "".join(outputs(state))
    assert rig.text(".ssh/id_test") == "PRIVATE"
    assert rig.exists("a") and not rig.exists("moved")
    with rig.nava() as nava:
        assert not nava._ledger.content.has(content_name(b"PRIVATE"))


@sandboxed
def test_a_command_cannot_reach_a_socket_of_the_host(rig, monkeypatch):
    monkeypatch.chdir(rig.workspace)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as local:
        local.bind("host.sock")
        local.listen()
        connect = 'python3 -c "import socket as s; s.socket({}).connect({})"'
        state = rig.run(
            shell(connect.format("", tcp.getsockname())),
            shell(connect.format("s.AF_UNIX", "'host.sock'")),
        )
    assert outcomes(state) == ["failed", "failed"]
    assert all("no network" in output for output in outputs(state))


@sandboxed
def test_a_person_can_open_a_path_for_one_command(rig):
    (rig.base / "out").mkdir()
    asking = shell("echo 1 > ../out/a", paths=["../out"])
    state = rig.run(asking, shell("echo 2 > ../out/a"), approver=yes)
    assert [(step.decision, step.outcome) for step in state.steps] == [
        ("ask", "done"),
        ("allow", "failed"),
    ]
    assert (rig.base / "out/a").read_text() == "1\n"


@sandboxed
def test_path_rules_hold_for_commands(rig):
    rig.put({"secrets/key": "hunter2", "db/migrations/1": "one"})
    before = rig.tree()
    rules = [{"read": "secrets/**"}, {"write": "db/migrations/**"}, {"write": "*.lock"}]
    state = rig.run(
        shell("cat secrets/key; mv secrets s; mv db d; echo x > db/migrations/1"),
        shell("cat s/key; touch db/migrations/2 new.lock"),
        settings={"policy": {"deny": rules}},
    )
    assert "hunter2" not in "".join(outputs(state))
    assert rig.tree() == before


@sandboxed
def test_what_has_no_snapshot_is_read_only_but_the_runs_own_files_are_not(rig):
    rig.put({"data/big": "x" * 2000, "data/small": "1"})
    state = rig.run(
        shell("rm data/big || mv data moved || : > data/big"),
        shell("seq 9999 > made; rm data/small"),
        shell("echo more >> made"),
        settings={"snapshots": {"max_file_mb": 0.001}},
    )
    assert outcomes(state) == ["failed", "done", "done"]
    rig.undo()
    assert set(rig.tree()) == {"data", "data/big", "data/small"}
    assert len(rig.text("data/big")) == 2000


@sandboxed
@with_git
def test_git_neither_deletes_hidden_files_nor_adds_those_that_the_user_ignores(rig):
    rig.repository({"secrets/key": "made-up", "a": "1"})
    (rig.user_home / ".config/git").mkdir(parents=True)
    (rig.user_home / ".config/git/ignore").write_text("private")
    rig.put({"private": "1"})
    commands = (
        "cat secrets/key; echo 2 >> a",
        "git commit -qm wrong .",
        "git add -A; git commit -qm second",
    )
    state = rig.run(*map(shell, commands), settings={"policy": {"deny": [{"read": "secrets/**"}]}})
    assert "made-up" not in outputs(state)[0]
    assert rig.sh("git log -1 --format=%s --name-only").split() == ["second", "a"]
    assert rig.sh("git ls-tree -r --name-only HEAD").split() == ["a", "secrets/key"]


@sandboxed
def test_a_rule_on_a_link_guards_the_link_and_its_target(rig):
    rig.put({"target": "1", "conf/dev": "made-up", "real/key": "made-up"})
    rig.sh("ln -s target locked; ln -s conf/dev dotenv; ln -s real private")
    before = rig.tree()
    rules = {"policy": {"deny": [{"write": "locked"}, {"read": "dotenv"}, {"read": "private/**"}]}}
    command = "cat dotenv private/key; echo 2 >> locked; rm locked dotenv"
    assert "made-up" not in rig.output(shell(command), settings=rules)
    assert rig.tree() == before
