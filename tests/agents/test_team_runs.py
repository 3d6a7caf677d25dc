"""Many agents at once, and time travel over their work."""

import random
import re
import time

import pytest

from nava import tool
from nava.domain.events import ApprovalDeferred
from nava.replay.replay import replay
from nava.tools import BUILT_IN
from tests import chat_server as chat
from tests.minds import Minds, audited, calling, delegate, report, script, team
from tests.rig import call, edit, outcomes, read, sandboxed, shell, wait_for, write, yes

COUNTERS = 10


def counting(seed, usage=None):
    """Fifty children each add one to a counter that others share, by reading and writing it."""
    chance, used = random.Random(seed), {"usage": usage} if usage else {}

    def mind(turn):
        if not turn.task.startswith("add"):
            everyone = (delegate(f"add {n}", "coding") for n in range(50))
            return chat.says("Done.") if turn.number else calling(*everyone, **used)
        time.sleep(chance.uniform(0, 0.02))
        path = f"counter{int(turn.task.split()[1]) % COUNTERS}"
        results = [each["content"] for each in turn.messages if each["role"] == "tool"]
        if results and results[-1].startswith("Replaced"):
            return chat.says("Added.", **used)
        if found := results and re.fullmatch(r"1\t(\d+)", results[-1]):
            return calling(write(path, str(int(found[1]) + 1)), **used)
        return calling(read(path), **used)

    return mind


@pytest.mark.long
def test_fifty_agents_on_shared_files_lose_no_update_and_replay_every_time(rig):
    rig.put({f"counter{n}": "0" for n in range(COUNTERS)})
    before = rig.tree()
    with Minds(counting(1)) as server:
        state = rig.run(**server.options, settings={"budget": {"max_steps": 5000}})
    assert [agent.summary().status for agent in state.agents.values()] == ["done"] * 51
    assert sum(int(rig.text(f"counter{n}")) for n in range(COUNTERS)) == 50
    assert server.most_busy > 1 and "failed" in outcomes(state)  # They did get in each other's way.
    audited(rig)
    with rig.nava() as nava:
        records = [record for record, _ in nava.log(state.id)]
    tools = {tool.name: tool for tool in BUILT_IN}
    assert all(replay(records, tools).identical for _ in range(100))
    rig.undo()
    assert rig.tree() == before


@pytest.mark.parametrize(
    "budget", [{"max_tokens": 100_000}, {"max_steps": 100}, {"max_cost_usd": 0.25}]
)
@pytest.mark.long
def test_fifty_agents_do_not_overspend_and_go_on_when_given_more(rig, budget):
    rig.put({f"counter{n}": "0" for n in range(COUNTERS)})
    priced = {"price": {"input": 1, "output": 5}}
    with Minds(counting(2, {"prompt_tokens": 2900, "completion_tokens": 100})) as server:
        state = rig.run(**server.options, settings={"budget": budget, "model": priced})
        limits = state.settings.budget
        assert state.status == "stopped" and next(iter(budget)) in state.reason
        assert state.spent.tokens == 3000 * len(server.turns) <= limits.max_tokens
        assert state.spent.usd <= limits.max_cost_usd
        assert sum(step.started for step in state.steps) <= limits.max_steps
        more = {"max_tokens": 10**8, "max_steps": 5000, "max_cost_usd": 100}
        state = rig.resume(config=rig.yaml({"budget": more}))
    added = sum(step.outcome == "done" and bool(step.changes) for step in state.steps)
    assert state.status == "done", state.reason
    assert sum(int(rig.text(f"counter{n}")) for n in range(COUNTERS)) == added > 0
    audited(rig)


def test_a_file_that_another_agent_made_is_not_written_over_unseen(rig):
    state = team(
        rig,
        main=[[delegate("a"), delegate("b")]],
        general_1=[write("notes", "mine"), call("bus_publish", topic="t", text="go")],
        general_2=[call("bus_receive", topics=["t"]), write("notes", "no, mine")],
    )
    assert rig.text("notes") == "mine" and outcomes(state).count("failed") == 1


@sandboxed
def test_each_change_is_put_down_to_the_call_that_made_it(rig):
    rig.put({"log": ""})
    parts = {
        f"general_{n}": [
            shell(f"cat log > /tmp/{n}; sleep 0.02; (cat /tmp/{n}; echo {n}) > log"),
            write(f"deep/er/{n}", "1"),
            read("log"),
        ]
        for n in range(1, 7)
    }
    state = team(rig, main=[[delegate(name) for name in parts]], **parts)
    assert sorted(rig.text("log").split()) == list("123456")
    assert {edit.origin for edit in state.history.edits} == {"capture", "run"}
    with rig.nava() as nava:
        assert nava.replay(state.id, execute=True).identical


@sandboxed
def test_what_children_do_through_the_shell_is_undone_exactly(rig):
    rig.put({"a": "one", "b": "two", "c/d": "three"})
    before = rig.tree()
    team(
        rig,
        main=[shell("chmod 700 a"), [delegate("x"), delegate("y")]],
        general_1=[shell("sed -i s/one/1/ a && mkdir e")],
        general_2=[shell("rm b && mv c f"), delegate("z")],
        general_3=[shell("chmod 600 f/d")],
    )
    after = rig.tree()
    rig.undo()
    assert rig.tree() == before
    with rig.nava() as nava:
        nava.redo("latest")
    assert rig.tree() == after


def out_of_order(rig):
    """Step 4 is asked for before steps 6 and 7, and takes effect after them."""
    rig.put({"f": "start"})
    wait, go = call("bus_receive", topics=["t"]), call("bus_publish", topic="t", text="go")
    return team(
        rig,
        main=[[delegate("a"), delegate("b")], write("last", "1")],
        general_1=[[call("bus_publish", topic="u", text="go"), wait, edit("f", "second", "first")]],
        general_2=[call("bus_receive", topics=["u"]), [edit("f", "start", "second"), go]],
    )


def test_undo_to_a_step_gives_the_files_as_they_were_after_it(rig):
    state = out_of_order(rig)
    late, early = (step.number for step in state.steps if step.call.tool == "file_edit")
    for keep, text in ((1, "first"), (late, "first"), (early, "second"), (0, "start")):
        rig.undo(to=keep)
        assert (rig.text("f"), rig.exists("last")) == (text, False)
    with rig.nava() as nava:
        nava.redo("latest", to=late)
    assert rig.text("f") == "first"


def test_a_fork_at_any_step_of_a_team_can_go_on(rig, server):
    state = out_of_order(rig)
    texts = set()
    for step in range(len(state.steps) + 1):
        with rig.nava(**server.plays(chat.says("Forked."))) as nava:
            fork = nava.fork(state.id, step, rig.base / f"fork{step}", "Go on.").run
            assert fork.answer == "Forked." and nava.replay(fork.run_id).identical
        texts.add((rig.base / f"fork{step}" / "f").read_text())
    assert texts == {"start", "second", "first"}


TWO = {
    "main": [[delegate("a"), delegate("b")], write("last", "1")],
    "general_1": [write("a", "1"), call("bus_publish", topic="t", text="go")],
    "general_2": [call("bus_receive", topics=["t"]), write("b", "1")],
}


@pytest.mark.parametrize("kind", ["agent.started", "bus.published", "call.finished", "agent.ended"])
def test_after_a_crash_the_children_go_on_where_they_were(rig, kind):
    rig.killed_at(kind, lambda nava: nava.run("x"), model=script(rig, **TWO))
    state = rig.resume()
    assert state.status == "done" and len(state.agents) == 3
    assert [report(state, step)["status"] for step in (1, 2)] == ["done", "done"]
    assert sum(step.call.tool == "file_write" for step in state.steps) == 3 and rig.exists("last")
    audited(rig)


ASKS = {"policy": {"ask": [{"write": "a"}]}}


def test_a_childs_question_pauses_the_run_once_the_others_can_do_no_more(rig):
    parts = TWO | {"main": [[*TWO["main"][0], delegate("c"), write("last", "1")]]}
    state = team(rig, ASKS, **parts, general_3=[write("c", "1")])
    assert state.status == "waiting" and set(rig.tree()) == {"c"}
    [question] = rig.json("approvals")
    assert question["agent"] == "general-1"
    rig.cli("approve", question["id"])
    state = rig.resume()
    assert set(outcomes(state)) == {"done"} and set(rig.tree()) == {"a", "b", "c", "last"}
    audited(rig)


def test_a_new_turn_ends_the_children_that_were_under_way(rig):
    team(rig, ASKS, **TWO)
    state = rig.resume(objective="Never mind.")
    assert [agent.summary().status for agent in state.agents.values()] == [
        "done",
        *["interrupted"] * 2,
    ]
    assert rig.json("approvals") == [] and not rig.exists("a")
    audited(rig)


def test_a_person_gets_one_question_at_a_time(rig):
    asking = []

    def person(question):
        asking.append(question.agent)
        time.sleep(0.05)
        assert asking.pop() == question.agent and not asking
        return yes(question)

    parts = {f"general_{n}": [write(f"f{n}", "1")] for n in range(1, 5)}
    settings, options = {"policy": {"ask": [{"tool": "file_write"}]}}, {"approver": person}
    state = team(rig, settings, options=options, main=[[delegate(name) for name in parts]], **parts)
    assert set(outcomes(state)) == {"done"}


@pytest.mark.parametrize("how", ["kill", "interrupt"])
def test_every_agent_stops_at_once_and_can_go_on(rig, how):
    slow = [True]

    def mind(turn):
        if turn.task == "x":
            return chat.says("Done.") if turn.number else calling(*map(delegate, "abcd"))
        while slow:
            time.sleep(0.01)
        return chat.says("ok")

    with Minds(mind) as server:
        flags = "--model", "compat:m", "--base-url", server.options["base_url"]
        with rig.start("run", "x", *flags) as process:
            wait_for(lambda: len(server.busy) == 4)
            rig.cli("kill") if how == "kill" else process.send_signal(2)
            assert process.wait(10) == (4 if how == "kill" else 130)
        slow.clear()
        rig.cli("kill", "--clear")
        assert outcomes(rig.resume()) == ["done"] * 4
    audited(rig)


def twenty_at_once(rig, settings, **options):
    """Each child makes one request, of 3,000 tokens."""

    def mind(turn):
        if turn.task == "Do the task." and options:
            return chat.says("Done.") if turn.number else calling(delegate("lead", **options))
        if turn.task != "work":
            everyone = [delegate("work", "coding")] * 20
            return chat.says("Done.") if turn.number else calling(*everyone)
        time.sleep(0.05)
        return chat.says("Done.", usage={"prompt_tokens": 2900, "completion_tokens": 100})

    with Minds(mind) as server:
        return rig.run(**server.options, settings=settings)


def test_children_on_a_dearer_model_than_any_so_far_do_not_overspend(rig):
    dear = {"name": "compat:dear", "price": {"input": 10, "output": 50}}
    settings = {"budget": {"max_cost_usd": 0.2}, "roles": {"coding": {"model": dear}}}
    state = twenty_at_once(rig, settings)
    assert state.status == "stopped" and 0.1 < state.spent.usd <= 0.2


def test_children_at_once_keep_to_their_parents_share(rig):
    settings = {"roles": {"thrifty": {"budget": {"max_tokens": 15_000}}}}
    spent = twenty_at_once(rig, settings, role="thrifty").agents["thrifty-1"].spent
    assert 9000 < spent.tokens <= 15_000 + 3000  # Its last request can pass it.


def test_a_child_goes_on_once_it_is_answered_while_others_are_at_work(rig):
    @tool(risk="read")
    def work() -> None:
        """Be at work until the other child is done."""
        with rig.nava() as other:
            wait_for(lambda: any(isinstance(each, ApprovalDeferred) for each in rig.events()))
            other.answer(other.approvals()[0].request.id, approved=True, by="test")
        wait_for(lambda: rig.exists("a"))

    parts = {"general_1": [write("a", "1")], "general_2": [call("work")]}
    state = team(rig, ASKS, options={"tools": [work]}, main=[TWO["main"][0]], **parts)
    assert (state.status, set(outcomes(state))) == ("done", {"done"})
