import time

import pytest

from nava import NavaError
from nava.app.guest import MAX_AT_ONCE
from nava.gateway import foreign
from nava.serve.hook import call as calls
from tests.rig import wait_for
from tests.serve.hook.agent import TOOLS, rules, steps

every_agent = pytest.mark.parametrize("agent", TOOLS, indirect=True)


def changed(rig):
    return [[change.path for change in step.changes] for step in steps(rig)]


def left(plan):
    return [path for path, _ in plan.left]


@every_agent
def test_undo_takes_back_commands_and_edits_and_leaves_the_users_work(rig, agent):
    rig.put({"a": "one", "old/b": "two"})
    first = rig.tree()
    agent.run("rm -r old; echo more >> a")
    rig.put({"mine": "the user's"})
    agent.put("new/c", "three")
    plan = rig.undo()
    assert not (plan.left or plan.lasting)
    assert rig.tree() == first | {"mine": rig.tree()["mine"]}
    agent.put("d", "The session goes on.")
    assert [step.call.tool[:4] for step in steps(rig)] == ["shel", "file", "file"]


@every_agent
def test_overlapping_calls_wait_for_nothing_and_all_their_changes_are_undone(rig, agent):
    slow, quick, edit = agent.shell("slow"), agent.shell("quick"), agent.write("c", "3")
    assert agent.before(slow) is None
    rig.put({"a": "1"})
    assert (agent.before(quick), agent.before(edit)) == (None, None)
    rig.put({"c": "3"})
    agent.after(edit)
    rig.put({"b": "2"})
    agent.after(quick)
    agent.after(slow)
    assert changed(rig) == [["a"], ["b"], ["c"]]
    rig.undo()
    assert not rig.tree()


@every_agent
@pytest.mark.parametrize("boundary", ["UserPromptSubmit", None])
def test_a_call_that_never_reports_takes_none_of_the_users_edits(rig, agent, boundary):
    agent.before(agent.shell("refused"))
    rig.put({"early": "the user's"})
    if boundary:
        agent.send(boundary)
    agent.run("touch made")
    agent.send("Stop")
    rig.put({"late": "the user's"})
    agent.run("true")
    assert [step.outcome for step in steps(rig)] == ["unknown", "done", "done"]
    assert left(rig.undo()) == ["early"]
    assert sorted(rig.tree()) == ["early", "late"]


def test_an_interrupted_command_does_not_hold_up_undo_and_force_takes_it_back(rig, agent):
    rig.put({"a": "kept"})
    agent.before(call := agent.shell("rm a; sleep 1000"))
    rig.sh("rm a")
    assert left(rig.undo()) == ["a"]
    rig.undo(force=True)
    assert rig.text("a") == "kept"
    assert "outlasted" in agent.after(call)["systemMessage"]


def test_the_users_edit_of_a_file_survives_a_refused_edit_and_the_next_one(rig, agent):
    rig.put({"a": "first"})
    agent.before(agent.write("a", "refused"))
    rig.put({"a": "the user's"})
    agent.put("a", "the agent's")
    rig.undo()
    assert rig.text("a") == "the user's"


def test_a_save_while_the_command_waited_at_the_prompt_is_not_the_commands(rig, agent, monkeypatch):
    monkeypatch.setattr(calls, "REPORT_LAG_S", 0)
    agent.before(call := agent.shell("touch made"))
    rig.put({"mine": ""})
    began = (rig.workspace / "mine").stat().st_ctime + 0.5
    wait_for(lambda: time.time() > began + 0.1)
    rig.put({"made": ""})
    agent.after(call, duration_ms=(time.time() - began) * 1000)
    assert changed(rig) == [["made"]]


def test_the_end_of_one_agents_turn_leaves_a_sub_agents_call_open(rig, agent):
    agent.before(parent := agent.call("Agent", {"prompt": "Do it."}))
    rig.put({"mine": ""})
    agent.before(call := agent.shell("touch made", agent_id="sub"))
    agent.before(agent.shell("refused", agent_id="other"))
    agent.after(parent)
    agent.send("Stop")
    agent.send("SubagentStop", agent_id="other")
    rig.put({"made": ""})
    agent.after(call)
    assert [step.outcome for step in steps(rig)] == ["done", "done", "unknown"]
    assert changed(rig) == [[], ["made"], []]


def test_what_changes_beside_a_background_command_is_uncertain(rig, agent):
    agent.before(call := agent.call("shell", {"command": "serve", "run_in_background": True}))
    agent.after(call)
    rig.put({"log": ""})
    agent.run("true")
    assert left(rig.undo()) == ["log"]


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_any_number_of_unreported_calls_wedge_nothing(rig, agent):
    for number in range(MAX_AT_ONCE + 3):
        assert agent.before(agent.write(f"failed-{number}", "")) is None
    agent.run("touch made")
    assert changed(rig)[-1] == ["made"]


def test_a_failed_command_keeps_its_changes_and_an_mcp_tool_is_watched(rig, agent):
    agent.before(call := agent.shell("touch a; false"))
    rig.put({"a": ""})
    agent.send("PostToolUseFailure", **call, error="Exit code 1")
    agent.before(call := agent.call("mcp__files__write", {"to": "b"}))
    rig.put({"b": ""})
    agent.after(call, [{"type": "text", "text": "Written."}])
    found = [(step.call.tool, step.outcome) for step in steps(rig)]
    assert found == [("shell", "failed"), ("files__write", "done")]
    assert changed(rig) == [["a"], ["b"]]


@pytest.mark.parametrize("quick", [True, False])
def test_a_change_against_a_rule_is_taken_back_only_if_it_is_plainly_the_commands(
    rig, agent, monkeypatch, quick
):
    monkeypatch.setattr(foreign, "QUICK_S", 1000 * quick)
    rig.put({"db/kept": "", "db/mine": ""})
    rules(rig, deny=[{"write": "db/**"}], ask=[{"write": "guarded"}])
    agent.before(command := agent.shell("echo 1 >db/kept; cat guarded; ls db"))
    edit = agent.write("guarded", "agreed")
    assert agent.before(edit) == "ask"
    rig.put({"db/kept": "1", "db/mine": "the user's", "guarded": "agreed"})
    reply = agent.after(command)
    agent.after(edit)
    for told in (reply["hookSpecificOutput"]["additionalContext"], reply["systemMessage"]):
        assert ("took back the changes to db/kept," in told) == quick
        assert "db/mine, which may be the user's" in told and "guarded" not in told
    texts = list(map(rig.text, ("db/kept", "db/mine", "guarded")))
    assert texts == ["" if quick else "1", "the user's", "agreed"]


def test_a_hook_that_is_installed_twice_records_a_call_once(rig, agent):
    call = agent.write("a", "")
    assert [agent.before(call), agent.before(call)] == [None, None]
    assert [agent.after(call), agent.after(call)] == [{}, {}]
    assert len(steps(rig)) == 1


def test_export_gc_and_erase_get_an_idle_sessions_run_but_close_no_call(rig, agent, monkeypatch):
    with rig.nava() as nava:
        agent.put("a", "1")
        running = agent.shell("make")
        assert agent.before(running) is None
        for act in (nava.gc, lambda: nava.undo("latest", dry_run=True)):
            with monkeypatch.context() as hurried, pytest.raises(NavaError, match="in use"):
                hurried.setattr("nava.adapters.presence.HANDOVER_S", 0.5)
                act()
        rig.put({"made": ""})
        agent.after(running)
        assert changed(rig) == [["a"], ["made"]]
        wait_for(lambda: not nava.is_live("latest"))
        for act in (
            lambda: nava.export("latest", rig.base / "b"),
            nava.gc,
            lambda: nava.undo("latest", dry_run=True),
        ):
            agent.run("echo >> a")
            act()
        agent.run("echo >> a")
        nava.erase("latest", "test")
        agent.put("c", "1")
    assert changed(rig) == [["c"]]
