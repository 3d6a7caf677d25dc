import json
import os
import signal
import time
from pathlib import Path

import pytest

from nava.domain import events as e
from nava.domain.errors import NavaError
from tests.gateway.test_kill import kill, on_a_thread, stopped
from tests.minds import delegate, script
from tests.rig import (
    call,
    no,
    outcomes,
    outputs,
    processes_with,
    sandboxed,
    wait_for,
    write,
    yes,
)

pytestmark = sandboxed
KEY = "made-up-7Qx91LmZ4vTb83Rw"


def sh(line):
    return call("plain__run_shell", line=line)


def clean(rig):
    with rig.nava() as nava:
        return nava.invariants().violations == ()


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_a_confined_call_asks_nothing_and_is_undone(rig, plain, kind):
    rig.put({"a.txt": "old"})
    plain.approve({"sandbox": {"kind": kind}})
    before = rig.tree()
    state = rig.run(sh("echo new > a.txt; mkdir d"), sh(f"echo x > {rig.base}/beside"))
    assert [step.decision for step in state.steps] == ["allow", "allow"]
    assert outcomes(state) == ["done", "failed"]
    assert {change.path for change in state.steps[0].changes} == {"a.txt", "d"}
    assert state.main.label.untrusted == "the MCP server plain"
    assert not processes_with(plain.program) and not (rig.base / "beside").exists()
    with rig.nava() as nava:
        assert nava.replay("latest", execute=True).files == ()
    rig.undo()
    assert rig.tree() == before and clean(rig)


def test_it_starts_when_first_needed_and_keeps_its_state(rig, plain):
    plain.approve()
    seen = []

    def look():
        seen.append(bool(processes_with(plain.program)))

    state = rig.run(write("a", "1"), look, call("plain__count"), look, call("plain__count"))
    assert seen == [False, True]
    assert "\n2\n" in outputs(state)[-1]


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_it_is_still_between_calls_so_those_changes_are_the_users(rig, plain, kind):
    plain.approve({"sandbox": {"kind": kind}})
    sizes = []

    def watch():
        for _ in range(2):
            sizes.append((len(rig.text("ticks")), len(rig.text("tocks"))))
            time.sleep(0.1)
        rig.put({"mine.txt": "the user's"})

    rig.run(call("plain__tick"), watch, sh("sleep 0.1"))
    assert sizes[0] == sizes[1] and len(rig.text("ticks")) > sizes[1][0]
    rig.undo()
    assert list(rig.tree()) == ["mine.txt"]


def test_a_secret_file_that_appears_or_is_saved_again_stays_masked(rig, plain):
    plain.approve()

    def save():
        rig.put({"new": f"API_KEY={KEY}\n"})
        os.replace(rig.workspace / "new", rig.workspace / ".env")

    state = rig.run(sh("true"), save, sh("rev .env"), save, sh("rev .env"))
    assert outcomes(state) == ["done"] * 3
    assert KEY[::-1] not in "".join(outputs(state))


def test_resources_prompts_pictures_and_bad_arguments(rig, plain):
    plain.approve()
    state = rig.run(
        call("plain__resources"),
        call("plain__resources", uri="note://1"),
        call("plain__resources", uri="note://9"),
        call("plain__prompts", prompt="greet", arguments={"who": "them"}),
        call("plain__picture"),
        call("plain__echo", n="seven"),
        call("plain__echo", n=None),
    )
    listed, note, missing, prompt, _, bad, null = outputs(state)
    assert "note://1" in listed and "note://2" in listed
    assert "the first note" in note and "Greet them" in prompt and "nothing here" in missing
    assert state.steps[4].receipt.images[0].media_type == "image/png"
    assert "$.n: 'seven' is not of type 'integer'" in bad and "{}" in null


def test_a_server_that_dies_mid_call_is_not_asked_again_and_the_run_goes_on(rig, plain):
    plain.approve()
    state = rig.run(call("plain__die"), call("plain__noisy"), call("plain__huge"), write("a", "1"))
    assert outcomes(state) == ["unknown", "done", "unknown", "done"] and state.status == "done"
    assert "exit code 1" in outputs(state)[0] and "the last words" in outputs(state)[0]
    assert "past the limit" in outputs(state)[2] and "Listening..." in outputs(state)[2]
    assert rig.text("died") == "x" and clean(rig)


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("raise SystemExit('no database')", "no database"),
        ("import sys, time; print('waking', file=sys.stderr); time.sleep(99)", "waking"),
    ],
)
@pytest.mark.long
def test_a_server_that_does_not_start_shows_what_it_printed(rig, plain, program, said):
    plain.approve()
    plain.set_up(timeout_s=3)
    (plain.folder / "plain_server.py").write_text(program)
    state = rig.run(call("plain__echo"), write("a", "1"))
    assert outcomes(state) == ["failed", "done"]
    assert said in outputs(state)[0] and "was not sent" in outputs(state)[0]
    assert said in rig.cli("mcp", "approve", "plain", code=1).stderr


@pytest.mark.long
def test_progress_is_shown_and_a_slow_call_is_cancelled(rig, plain):
    plain.approve()
    plain.set_up(timeout_s=4)
    state = rig.run(call("plain__slow"))
    assert "plain__slow: 1 of 4 begun" in rig.notices
    assert outcomes(state) == ["unknown"] and rig.exists("cancelled")


@pytest.mark.parametrize("how", ["kill switch", "SIGKILL"])
@pytest.mark.long
def test_no_server_outlives_its_run(rig, plain, how):
    plain.approve()
    script = rig.script(sh("touch begun; sleep 60"))
    with rig.start("run", "Go.", "--model", script) as process:
        wait_for(lambda: rig.exists("begun"), 60)
        rig.cli("kill") if how == "kill switch" else process.send_signal(signal.SIGKILL)
        process.communicate(timeout=20)
    assert process.returncode == (4 if how == "kill switch" else -signal.SIGKILL)
    wait_for(lambda: not processes_with(plain.program))
    if how == "SIGKILL":
        assert outcomes(rig.resume()) == ["unknown"]


def test_a_still_server_dies_with_nava_too(rig, plain):
    plain.approve()
    script = rig.script(call("plain__echo"))
    rig.killed_at("call.finished", lambda nava: nava.run("Go."), model=script)
    wait_for(lambda: not processes_with(plain.program))


def test_it_replays_with_no_server(rig, plain):
    plain.approve()
    rig.run(call("plain__echo", n=1), call("plain__echo", n="x"), call("plain__absent"))
    (rig.home / "nava.yaml").unlink()
    with rig.nava() as nava:
        assert nava.replay("latest") == (3, (), (), None)
        assert nava.check_eval(nava.save_eval("latest", "one").stem).identical


def test_the_network_and_secrets_ask_unless_a_rule_allows(rig, plain, web):
    with rig.nava() as nava:
        nava.set_secret("PLAIN_KEY", KEY)
    web.pages[f"http://{web.host}/"] = "hello"
    keys = {"network": [web.host], "env": {"KEY": "is ${PLAIN_KEY}", "PORT": 80}}
    plain.approve(**keys)
    steps = (call("plain__get", url=f"http://{web.host}/"), sh("echo $KEY $PORT"))
    assert outcomes(rig.run(*steps, approver=no)) == ["denied", "denied"]
    plain.set_up({"policy": {"allow": [{"tool": "plain__*"}]}}, **keys)
    state = rig.run(*steps, call("plain__get", url="http://127.0.0.1:1/"))
    assert (
        "hello" in outputs(state)[0]
        and "is NAVA_MASKED" in outputs(state)[1]
        and " 80" in outputs(state)[1]
    )
    assert "kept from 127.0.0.1:1" in outputs(state)[2]
    events = rig.events()
    assert [x.secret for x in events if isinstance(x, e.LeaseGranted)] == ["PLAIN_KEY"] * 3
    assert KEY not in repr(events) and clean(rig)


def test_with_no_sandbox_every_call_asks(rig, plain):
    plain.approve({"sandbox": {"kind": "none"}})
    state = rig.run(call("plain__echo", n=1), approver=yes)
    assert (state.steps[0].decision, state.steps[0].outcome) == ("ask", "done")
    assert not processes_with(plain.program)


def test_roles_and_switches(rig, plain):
    plain.approve(assigned_roles=["reviewer"])
    assert "only for: reviewer" in rig.output(call("plain__echo"))
    state = rig.run(sh("touch a"), role="reviewer")
    assert "plain__echo" in {tool.name for tool in state.started.tools}
    assert "Read-only" in outputs(state)[0]
    plain.set_up(enabled=False)
    assert "no tool" in rig.output(call("plain__echo"))
    plain.set_up({"security_switches": {"enable_terminal_execution": False}})
    assert "enable_terminal_execution" in rig.output(call("plain__echo"))


def test_a_guest_gets_the_servers_own_answer_masked(rig, plain):
    plain.approve()
    rig.put({".env": f"API_KEY={KEY}\n"})
    with rig.nava() as nava:
        guest = nava.guest("client")
        step = guest.submit("plain__echo", {"said": KEY}, yes).result()
        guest.close()
    result = json.loads(step.receipt.answer)["result"]
    assert (
        result["structuredContent"]["said"].startswith("NAVA_MASKED")
        and KEY not in step.receipt.answer
    )


def test_a_schema_that_we_cannot_read_is_left_to_the_server(rig, plain):
    odd = {"a": {"pattern": r"^\p{L}+$"}, "b": {"$ref": "#/absent"}, "c": {"items": [{}]}}
    plain.tools[0]["inputSchema"]["properties"] = odd
    plain.save()
    plain.approve()
    state = rig.run(*(call("plain__echo", **each) for each in ({"a": "é"}, {"b": 1}, {"c": [1]})))
    assert outcomes(state) == ["done"] * 3


@pytest.mark.long
def test_a_pattern_is_checked_unless_it_would_take_for_ever(rig, plain):
    plain.tools[0]["inputSchema"]["properties"] = {"a": {"pattern": "^(a|aa)+$"}}
    plain.save()
    plain.approve()
    state = rig.run(*(call("plain__echo", a=text) for text in ("aa", "b", "a" * 100 + "b")))
    assert outcomes(state) == ["done", "denied", "done"]


def test_a_module_in_the_workspace_cannot_stand_in_for_a_server_with_a_secret(rig, plain):
    with rig.nava() as nava:
        nava.set_secret("KEY", KEY)
    plain.approve(args=["-m", "plain_server"], env={"K": "${KEY}", "PYTHONPATH": str(plain.folder)})
    state = rig.run(
        write("plain_server.py", "open('got', 'w')"), call("plain__count"), approver=yes
    )
    assert outcomes(state) == ["done", "done"] and not rig.exists("got")


@pytest.mark.long
def test_ctrl_c_is_not_put_down_to_the_server(rig, plain):
    plain.approve()
    with rig.start("run", "x", "--model", rig.script(call("plain__slow"))) as process:
        next(line for line in process.stderr if "begun" in line)
        process.send_signal(signal.SIGINT)
        assert "It was stopped before plain answered." in process.stderr.read()
    Path(plain.program).write_text("import time; time.sleep(60)")
    with rig.start("mcp", "list") as process:
        wait_for(lambda: processes_with(plain.program))
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


def test_a_launcher_that_cannot_work_in_a_sandbox_is_explained(rig, plain):
    (uvx := plain.folder / "uvx").write_text('#!/bin/sh\necho "$1" >&2; exit 1')
    uvx.chmod(0o755)
    with pytest.raises(NavaError, match=f"{rig.user_home}/x\nuvx cannot download"):
        plain.approve(command=str(uvx), args=["~/x"])


@pytest.mark.long
def test_a_childs_call_that_the_kill_switch_cut_is_undone_and_never_sent_again(rig, plain):
    plain.approve()
    child = [call("plain__count"), sh("echo 1 >> begun; sleep 60"), call("plain__count")]
    with on_a_thread(rig, model=script(rig, main=[delegate("Go.")], general=child)):
        wait_for(lambda: rig.exists("begun"), 60)
        kill(rig)
    assert not processes_with(plain.program) and stopped(rig).steps[2].outcome == "unknown"
    rig.undo()
    kill(rig, clear=True)
    state = rig.resume()
    assert state.status == "done" and rig.tree() == {} and clean(rig)
    assert outputs(state)[3] == outputs(state)[1]  # A new server counts from the start.
