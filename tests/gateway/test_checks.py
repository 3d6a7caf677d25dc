import time

import pytest

from nava.domain import events as e
from nava.domain.effects import Facts
from nava.gateway.checks import Case, judge
from tests import chat_server as chat
from tests.rig import call, no, outcomes, outputs, read, sandboxed, shell, write, yes


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (call("file_delete", path="a"), "There is no tool 'file_delete'"),
        (call("file_write", path="a"), "content: Field required"),
        (call("file_read", path="a", lines=3), "file_read takes path, offset, limit"),
        (call("file_read", path=["a"]), "path: Input should be a valid string"),
        (call("file_read", path="a\0b"), "NUL"),
        (shell("true", timeout_s=-1), "timeout_s"),
        (write("../a", "1"), "outside the workspace"),
        (write("~/a", "1"), "outside the workspace"),
        (read("x/../../project2/a"), "outside the workspace"),
        (read("~/.ssh/id_test"), "closed to every tool"),
        (read("../nava/keys/signing.key"), "closed to every tool"),
        (shell("true", paths=["../nava"]), "closed to every tool"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause_and_the_run_goes_on(rig, bad, message):
    state = rig.run(bad, write("b", "1"), approver=yes)
    assert (state.status, outcomes(state)) == ("done", ["denied", "done"])
    assert message in outputs(state)[0]
    assert set(rig.tree()) == {"b"}


def test_deny_wins_over_ask_and_ask_over_allow(rig):
    rules = {
        "allow": [{"tool": "*"}, {"write": "**"}],
        "ask": [{"write": "*.txt"}],
        "deny": [{"write": "./no/**"}],
    }
    calls = write("no/a.txt", "1"), write("a.txt", "1"), write("a", "1")
    state = rig.run(*calls, settings={"policy": rules}, approver=yes)
    assert [step.decision for step in state.steps] == ["deny", "ask", "allow"]
    assert set(rig.tree()) == {"a.txt", "a"}


def test_a_rule_on_reading_holds_for_every_file_tool(rig):
    rig.put({"secrets/key": "hunter2", "AGENTS.md": "hunter2", "open": "hunter1"})
    state = rig.run(
        read("secrets/key"),
        call("file_edit", path="secrets/key", old="h", new="H"),
        call("file_search", pattern="hunter"),
        call("file_search", pattern="hunter", path="secrets"),
        call("file_list"),
        settings={"policy": {"deny": [{"read": "secrets/**"}, {"read": "*.md"}]}},
    )
    assert outputs(state)[2:] == ["open:1:hunter1", "No matches.", "open"]
    assert "hunter2" not in repr(rig.events())


def test_a_check_that_raises_denies():
    def broken(case):
        raise KeyError("oops")

    verdict = judge(Case(None, Facts(elapsed_s=0)), [broken])
    assert (verdict.decision, verdict.check) == ("deny", "broken")


ASK = {"policy": {"ask": [{"tool": "file_write"}]}}


@pytest.mark.parametrize(("approver", "outcome"), [(yes, "done"), (no, "denied")])
def test_an_answer_is_recorded_and_no_lock_is_held_while_it_is_awaited(rig, approver, outcome):
    def person(question):
        assert rig.sql("SELECT * FROM locks") == []
        assert isinstance(rig.events()[-1], e.ApprovalRequested)
        return approver(question)

    state = rig.run(read("a"), write("a", "1"), settings=ASK, approver=person)
    assert (state.status, state.steps[1].outcome) == ("done", outcome)
    assert state.steps[1].answered.by == "test"
    assert rig.exists("a") == (approver is yes)


def test_with_nobody_to_ask_the_run_pauses_before_the_call(rig):
    state = rig.run([read("a"), write("a", "1"), read("a")], settings=ASK)
    assert (state.status, outcomes(state)) == ("waiting", ["failed", "not_started", "not_started"])


def test_a_path_that_is_redirected_during_approval_is_not_written(rig):
    def redirect(question):
        (rig.workspace / "a").symlink_to(rig.base / "victim")
        return yes(question)

    assert outcomes(rig.run(write("a", "1"), settings=ASK, approver=redirect)) == ["denied"]
    assert not (rig.base / "victim").exists()


@pytest.mark.parametrize("step", [write("a", "1"), call("nonsense")])
def test_the_step_budget_stops_a_run_even_of_refused_calls(rig, step):
    state = rig.run(*[step] * 5, settings={"budget": {"max_steps": 2}})
    assert (state.status, len(state.steps), state.steps[2].outcome) == ("stopped", 3, "denied")
    assert "max_steps" in state.reason


def test_a_run_may_use_exactly_its_steps(rig):
    assert rig.run(write("a", "1"), settings={"budget": {"max_steps": 1}}).status == "done"


def test_the_token_budget_counts_output_and_uncached_input(rig, server):
    usage = {**chat.USAGE, "prompt_tokens_details": {"cached_tokens": 60}}
    model = server.plays(*[chat.calls(("file_list", {}), usage=usage)] * 5)
    state = rig.run(settings={"budget": {"max_tokens": 150}}, **model)
    assert (state.status, state.spent.tokens, len(server.requests)) == ("stopped", 150, 3)


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_the_token_budget_fails_closed_when_a_server_reports_nothing(rig, server, usage):
    model = server.plays(*[chat.calls(("file_list", {}), usage=usage)] * 9)
    state = rig.run(settings={"budget": {"max_tokens": 3000}}, **model)
    assert (state.status, state.spent.usage.estimated) == ("stopped", True)


def test_the_time_budget_ends_a_stream_that_never_does(rig, server):
    status, headers, _ = chat.says("")
    model = server.plays((status, headers, [": alive\n\n", lambda: time.sleep(0.05)] * 1000))
    state = rig.run(settings={"budget": {"max_seconds": 0.5}}, **model)
    assert (state.status, len(server.requests)) == ("stopped", 1)


@sandboxed
def test_the_time_budget_ends_a_command(rig):
    state = rig.run(shell("sleep 100; touch late"), settings={"budget": {"max_seconds": 1}})
    assert state.status == "stopped"
    assert "max_seconds" in state.reason
    assert not rig.exists("late")
