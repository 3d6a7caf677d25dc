import json
import os
import pty

import pytest

from tests.adapters.sandbox.bench import with_landlock
from tests.rig import call, read, sandboxed, write

ASK = {"policy": {"ask": [{"tool": "file_write"}]}}


@pytest.mark.long
def test_the_shapes_that_scripts_rely_on(rig):
    result = rig.json("run", "First", "--model", rig.script(write("a", "1"), read("../x")))
    assert {key: result[key] for key in ("status", "answer", "steps")} == {
        "status": "done",
        "answer": "Done.",
        "steps": 2,
    }
    assert result["usage"]["output_tokens"] == 0
    later = rig.json("run", "Second", "--model", rig.script())
    assert rig.json("runs") == [later, result]
    shown = rig.json("show", result["run_id"][:8])
    calls = shown.pop("calls")
    assert [agent["agent"] for agent in shown.pop("agents")] == ["main"]
    assert shown == result | {"deliverables": ["a"]}
    keys = ("step", "agent", "tool", "arguments", "decision", "outcome", "changed")
    assert [[each[key] for key in keys] for each in calls] == [
        [1, "main", "file_write", {"path": "a", "content": "1"}, "allow", "done", ["a"]],
        [2, "main", "file_read", {"path": "../x"}, "deny", "denied", []],
    ]
    assert "[scripted] First" in rig.cli("runs").stdout
    assert rig.json("diff", result["run_id"])[0]["change"] == "added"


def test_events_are_json_lines_that_match_the_log(rig):
    lines = rig.cli("run", "x", "--model", rig.script(write("a", "1")), "--events").stdout
    assert list(map(json.loads, lines.splitlines())) == rig.json("audit", "log", "--run", "latest")


@pytest.mark.parametrize(
    ("flags", "settings", "code", "status"),
    [
        ([], ASK, 3, "waiting"),
        (["--on-ask", "pause"], ASK, 3, "waiting"),
        (["--on-ask", "deny"], ASK, 0, "done"),
        ([], {"budget": {"max_steps": 1}}, 4, "stopped"),
    ],
)
def test_exit_codes(rig, flags, settings, code, status):
    script = rig.script(read("a"), write("a", "1"))
    result = rig.json(
        "run", "x", "--model", script, "--config", rig.yaml(settings), *flags, code=code
    )
    assert (result["status"], rig.exists("a")) == (status, False)


def test_a_script_that_runs_out_fails_the_run(rig):
    script = rig.yaml([call("file_list")])
    assert "ran out" in rig.cli("run", "x", "--model", f"script:{script}", code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "x"], "--model compat:NAME --base-url"),
        (["run", " ", "--model", "script:x"], "Say what the agent should do"),
        (["run", "x", "--model", "gpt"], "should be anthropic:NAME"),
        (["run", "x", "--model", "compat:m"], "needs its server's address"),
        (["run", "x", "--model", "compat:m", "--base-url", "nope"], "--base-url: expected"),
        (["run", "x", "--model", "script:none.yaml"], "Cannot read"),
        (["run", "x", "--config", "none.yaml"], "Cannot read none.yaml"),
        (["run", "x", "--workspace", "none"], "is not a folder"),
        (["show", "latest"], "no runs yet"),
        (["replay", "abc"], "no run 'abc'"),
        (["undo", "%"], "no run '%'"),
        (["audit", "verify", "--checkpoint", "none"], "Cannot read none"),
    ],
)
def test_bad_usage_is_explained(rig, arguments, message):
    assert message in rig.cli(*arguments, code=2).stderr


@pytest.mark.parametrize(("answer", "written"), [(b"y\n", True), (b"\n", False)])
def test_a_person_at_a_terminal_is_asked(rig, answer, written):
    ours, theirs = pty.openpty()
    flags = "--model", rig.script(write("a", "text")), "--config", rig.yaml(ASK)
    with rig.start("run", "x", *flags, stdin=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"[N]o" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, answer)
        assert process.wait(20) == 0
    os.close(ours)
    assert b"+text" in shown and b"can take it back" in shown
    assert rig.exists("a") == written
    assert "terminal" in rig.json("show")["calls"][0]["answered_by"]


@pytest.mark.long
def test_text_from_models_and_files_cannot_drive_the_terminal(rig):
    evil = "\x1b]0;title\x07\x9b2J\u202e"
    replies = [{"text": evil, "calls": [write(evil, evil), call(evil), read(evil + "x")]}, evil]
    script = rig.yaml(json.dumps(replies))
    commands = [["show"], ["runs"], ["diff"], ["audit", "log"], ["undo"]]
    for command in (["run", evil, "--model", f"script:{script}"], *commands):
        done = rig.cli(*command)
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x9b\u202e")


def test_a_plain_run_imports_nothing_heavy(rig):
    imported = rig.imports("run", "x", "--model", rig.script())
    assert "nava.app" in imported
    for heavy in ("sqlalchemy", "tree_sitter", "keyring", "docker.api", "rapidfuzz"):
        assert heavy not in imported


def check_demo(rig):
    shown = rig.cli("demo").stdout
    for part in (
        "scripted",
        "1 test passed",
        "Refused",
        "is back",
        "Identical",
        "Verified",
        "position",
    ):
        assert part in shown
    assert not rig.home.exists()
    return shown


@sandboxed
def test_the_demo(rig):
    assert "approv" not in check_demo(rig)


@with_landlock
def test_the_demo_without_bubblewrap(rig, bubblewrap_refused):
    assert "approv" not in check_demo(rig)
