"""An agent that goes round in circles is warned and then stopped. One that works is left alone."""

import pytest

from nava.domain.events import AgentTold
from tests.chat_server import calls, says
from tests.gateway.test_approvals import ASK, answer, waiting
from tests.rig import call, edit, read, sandboxed, shell, write


def warnings(rig):
    return [e for e in rig.events() if isinstance(e, AgentTold) and "will be stopped" in e.text]


@pytest.mark.parametrize(
    ("cycle", "most"),
    [
        ([read("missing")], 4),
        ([read("../outside")], 4),
        ([read("missing"), read("a")], 7),
        ([call("file_search", pattern="absent")], 5),
        pytest.param([shell("sleep 0; cat absent 2>/dev/null; true")], 5, marks=sandboxed),
        ([read("a"), call("file_list")], 10),
        ([edit("a", "one", "two"), edit("a", "two", "one")], 12),
    ],
)
def test_a_loop_is_warned_of_and_then_stopped(rig, cycle, most):
    rig.put({"a": "one"})
    state = rig.run(*cycle * 20)
    assert (state.status, "loop guard" in state.reason) == ("stopped", True)
    assert len(state.steps) <= most and warnings(rig)


def test_the_same_call_counts_however_its_json_is_spelled(rig, server):
    spellings = ['{"path":"x","limit":1}', '{"limit": 1, "path": "x"}', '{"path": "x", "limit":1}']
    replies = [calls(("file_read", each)) for each in spellings * 2]
    state = rig.run(**server.plays(*replies, says("Done.")))
    assert (state.status, len(state.steps)) == ("stopped", 4)
    assert "will be stopped" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(("role", "steps"), [("hasty", 2), ("general", 4), ("patient", 7)])
def test_each_role_has_its_own_number_of_retries(rig, role, steps):
    roles = {"hasty": {"max_retries": 1}, "patient": {"max_retries": 6}}
    state = rig.run(*[read("missing")] * 9, settings={"roles": roles}, role=role)
    assert (state.status, len(state.steps)) == ("stopped", steps)


def test_the_rest_of_a_reply_does_not_run_once_it_is_stopped(rig):
    state = rig.run([*[read("missing")] * 4, write("a", "1"), write("b", "1")])
    assert state.status == "stopped" and rig.tree() == {}
    assert rig.resume().status == "done"


def test_the_count_goes_on_across_pauses(rig):
    state = rig.run(*[write("a", "1")] * 9, settings=ASK)
    while state.status == "waiting":
        answer(rig, waiting(rig)[0], approved=False)
        state = rig.resume()
    assert (state.status, len(state.steps)) == ("stopped", 4)


def test_the_budget_survives_a_resume(rig):
    rig.run(read("a"), read("b"), read("c"), read("d"), settings={"budget": {"max_steps": 2}})
    state = rig.resume()
    assert state.status == "stopped" and sum(step.started for step in state.steps) == 2


@sandboxed
def test_a_failing_test_can_be_run_again_between_edits(rig):
    rounds = [(write("a", str(n)), shell("echo 1 failed; exit 1")) for n in range(6)]
    assert rig.run(*(step for pair in rounds for step in pair)).status == "done"
    assert warnings(rig) == []


@sandboxed
def test_waiting_for_a_long_job_is_no_loop(rig):
    waits = [call("shell_job", job=1, action="wait", timeout_s=0.01)] * 8
    assert rig.run(shell("sleep 60", background=True), *waits).status == "done"
    assert warnings(rig) == []
