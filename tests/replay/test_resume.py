import signal

import pytest

from nava.domain import events as e
from tests import chat_server as chat
from tests.rig import outcomes, read, sandboxed, shell, wait_for, write, yes


def stopped_in(rig, command, *flags, number=signal.SIGKILL):
    """Start a run whose command ends by making the file `begun`, and signal it then."""
    with rig.start(command, *flags) as process:
        wait_for(lambda: rig.exists("begun"))
        process.send_signal(number)
        process.communicate()


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


@sandboxed
@pytest.mark.long
def test_three_calls_come_back_as_done_unknown_and_not_started(rig, server):
    commands = ("echo 1 >> log", "echo 2 >> log; touch begun; sleep 60", "echo 3 >> log")
    reply = chat.calls(*(("shell", {"command": command}) for command in commands))
    stopped_in(rig, "run", "x", *server.flags(reply, chat.says("Done.")))
    assert rig.json("runs")[0]["status"] == "interrupted"
    assert rig.json("resume", "latest")["status"] == "done"
    _, unknown, unstarted = results(server.requests[-1])
    assert "unknown" in unknown and "begun, log" in unknown and "not started" in unstarted
    calls = rig.json("show")["calls"]
    assert [call["outcome"] for call in calls] == ["done", "unknown", "not_started"]
    assert rig.text("log") == "1\n2\n"
    assert rig.json("replay")["identical"] and rig.json("audit", "verify")["ok"]


@sandboxed
def test_an_irreversible_call_of_unknown_outcome_goes_to_a_person_first(rig, server):
    outside = rig.base / "outside"
    outside.mkdir()
    reply = chat.calls(("shell", {"command": f"echo 1 >> {outside}/log", "paths": [str(outside)]}))
    options = server.plays(reply, chat.says("Done."))
    rig.killed_at("call.started", lambda nava: nava.run("x"), approver=yes, **options)
    paused = rig.json("resume", code=3)
    assert "may or may not have run" in paused["reason"] and len(server.requests) == 1
    assert rig.json("resume", "--on-ask", "deny")["status"] == "done"
    assert "Do not repeat step 1" in server.requests[-1]["messages"][-1]["content"]
    assert not (outside / "log").exists()
    assert rig.json("replay")["identical"]


@sandboxed
@pytest.mark.long
def test_an_effect_with_no_receipt_is_not_repeated_without_a_person(rig):
    (outside := rig.base / "outside").mkdir()
    send = shell(f"echo 1 >> {outside}/log; touch begun; sleep 60", paths=[str(outside)])
    rig.run(send, send)
    rig.cli("approve", rig.json("approvals")[0]["id"], "--always")
    stopped_in(rig, "resume")
    assert rig.resume().status == "waiting"
    rig.cli("approve", rig.json("approvals")[0]["id"])
    state = rig.resume()
    assert (state.status, state.steps[0].outcome) == ("waiting", "unknown")
    assert "may have done this already" in state.reason
    assert "unknown" in state.main.context.messages[2].text
    assert (outside / "log").read_text() == "1\n"


@sandboxed
@pytest.mark.long
def test_changes_across_a_crash_are_undone_only_by_force(rig):
    rig.put({"a": "1"})
    before = rig.tree()
    stopped_in(
        rig, "run", "x", "--model", rig.script(write("b", "1"), shell("touch begun; sleep 60"))
    )
    rig.put({"a": "mine"})
    rig.cli("resume")
    assert rig.text("a") == "mine" and rig.exists("begun")
    [found] = [event for event in rig.events() if isinstance(event, e.WorkspaceChanged)]
    assert found.uncertain and [change.path for change in found.changes] == ["a", "begun"]
    undone = rig.json("undo")
    assert (undone["changed"], [left["path"] for left in undone["left"]]) == (["b"], ["a", "begun"])
    rig.cli("undo", "--force")
    assert rig.tree() == before
    rig.cli("redo")
    assert rig.text("a") == "mine"


@sandboxed
def test_a_crashed_run_can_be_undone_without_being_resumed(rig):
    stopped_in(rig, "run", "x", "--model", rig.script(shell("touch begun; sleep 60")))
    assert rig.json("undo", "--force", "--dry-run")["changed"] == ["begun"]
    assert rig.json("undo", "--force")["changed"] == ["begun"]
    assert rig.tree() == {}


@sandboxed
def test_a_hook_that_a_killed_command_may_have_planted_goes_to_a_person(rig):
    rig.put({".git/hooks/x.sample": ""})
    command = "echo 1 > .git/hooks/pre-commit; touch begun; sleep 60"
    stopped_in(rig, "run", "x", "--model", rig.script(shell(command)))
    assert ".git/hooks/pre-commit" in rig.json("resume", code=3)["reason"]


@sandboxed
@pytest.mark.long
def test_a_live_run_is_refused(rig):
    script = rig.script(shell("touch begun; until [ -e go ]; do sleep 0.02; done"))
    with rig.start("run", "x", "--model", script) as process:
        wait_for(lambda: rig.exists("begun"))
        for command in (
            ["resume"],
            ["undo", "latest"],
            ["run", "y", "--continue", "latest"],
            ["gc"],
        ):
            assert "in use" in rig.cli(*command, code=1).stderr
        rig.put({"go": ""})
        assert process.wait() == 0


@sandboxed
def test_after_ctrl_c_the_later_calls_of_the_reply_do_not_run(rig):
    script = rig.script([shell("touch begun; sleep 60"), write("a", "1")])
    stopped_in(rig, "run", "x", "--model", script, number=signal.SIGINT)
    assert outcomes(rig.resume()) == ["failed", "not_started"]


def test_it_goes_on_after_an_outage(rig, server):
    reply = chat.calls(("file_write", {"path": "a", "content": "1"}))
    down = [chat.error(503, "down", retry_after_ms="1")] * 5
    assert rig.json("run", "x", *server.flags(reply, *down, chat.says("Done.")), code=1)
    resumed = rig.json("resume", cwd=rig.base)
    assert (resumed["status"], resumed["steps"]) == ("done", 1)
    assert "is done" in rig.cli("resume").stderr and len(server.requests) == 7


def test_a_paused_call_is_asked_again_and_its_reply_goes_on(rig):
    state = rig.run(
        [write("a", "1"), write("b", "1")], settings={"policy": {"ask": [{"write": "a"}]}}
    )
    assert state.status == "waiting" == rig.resume().status
    assert outcomes(rig.resume(approver=yes)) == ["done", "done"]


def test_one_budget_covers_every_turn(rig):
    state = rig.run(*[read("a")] * 3, write("a", "1"), settings={"budget": {"max_steps": 1}})
    assert state.status == "stopped" == rig.resume().status
    assert rig.resume(config=rig.yaml({"budget": {"max_steps": 9}})).status == "done"


def test_a_rule_that_was_added_since_holds(rig):
    rig.run()
    (rig.home / "nava.yaml").write_text("policy: {deny: [{write: a}]}")
    assert outcomes(rig.resume(write("a", "1"), objective="More.")) == ["denied"]


@pytest.mark.long
def test_a_turn_is_added_and_the_model_learns_of_an_undo(rig, server):
    def writes(path):
        return chat.calls(("file_write", {"path": path, "content": "1"})), chat.says(
            f"Made {path}."
        )

    first = rig.json("run", "Make a.", *server.flags(*writes("a"), *writes("b")))
    rig.undo()
    second = rig.json("run", "Make b.", "--continue", "latest")
    assert (second["run_id"], second["steps"], second["undone"]) == (first["run_id"], 2, False)
    answer, news, turn = (message["content"] for message in server.requests[2]["messages"][-3:])
    assert (answer, "undone" in news, turn) == ("Made a.", True, "Make b.")
    assert [change["path"] for change in rig.json("diff")] == ["b"]
    assert "nava undo --to 0, then nava redo --to 1" in rig.cli("redo", code=1).stderr
    rig.cli("undo", "--to", 0)
    rig.cli("redo", "--to", 1)
    assert set(rig.tree()) == {"a"}
    assert rig.json("replay")["identical"]


@sandboxed
def test_a_large_file_that_the_run_made_stays_writable_in_its_next_turn(rig):
    rig.run(shell("head -c 9000 /dev/zero > own"), settings={"snapshots": {"max_file_mb": 0.001}})
    assert outcomes(rig.resume(shell("rm own"), objective="More.")) == ["done", "done"]
