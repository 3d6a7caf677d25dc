"""Locks, approvals, budgets, the kill switch and erasure reach every machine."""

import signal

import pytest

from nava.domain import events as e
from nava.domain.errors import NavaError
from tests.rig import outcomes, read, sandboxed, shell, wait_for, write

pytestmark = [pytest.mark.long, sandboxed]

HOLD = "touch held; while [ ! -e go ]; do sleep 0.05; done; echo first >> order"


def running(team, machine, *replies, held="held"):
    """A run in the first machine's folder, as on a shared drive."""
    model, folder = machine.script(*replies), team.first.workspace
    process = team.start(machine, "run", "x", "--model", model, "--workspace", folder)
    wait_for(lambda: team.first.exists(held), 60)
    return process


def test_a_lock_holds_another_machine_back(team, rig):
    first = running(team, team.machine("one"), shell(HOLD))
    second = running(team, two := team.machine("two"), shell("echo second >> order"))
    wait_for(lambda: "Waiting: run" in (two.base / "log").read_text(), 60)
    rig.put({"go": ""})
    assert (first.wait(60), second.wait(60)) == (0, 0)
    assert rig.text("order") == "first\nsecond\n"
    assert team.is_sound()


def test_a_frozen_machine_loses_its_lock_and_then_adds_nothing(team, rig):
    frozen = running(team, one := team.machine("one"), shell(HOLD), write("late", "1"))
    frozen.send_signal(signal.SIGSTOP)
    assert outcomes(rig.run(write("mine", "1"))) == ["done"]  # Once the lease has lapsed.
    size = len(rig.events(None))
    frozen.send_signal(signal.SIGCONT)
    assert frozen.wait(60) == 1
    assert "another has taken over" in (one.base / "log").read_text()
    assert (len(rig.events(None)), rig.exists("late")) == (size, False)
    assert team.is_sound()


def test_a_crash_on_this_machine_is_known_without_waiting_for_the_lease(team, rig):
    rig.share(team.url, lease_s=3600)
    model = rig.script(write("a", "1"), write("b", "1"))
    rig.killed_at("call.finished", lambda nava: nava.run("x"), step=1, model=model)
    assert rig.resume().status == "done"


def test_the_kill_switch_stops_another_machine_and_any_can_clear_it(team, rig):
    one, two = team.machine("one"), team.machine("two")
    process = running(team, one, shell(HOLD))
    rig.cli("kill")
    assert process.wait(60) == 4
    assert two.run(write("a", "1")).status == "stopped"
    two.cli("kill", "--clear")
    assert rig.run(write("a", "1")).status == "done"
    assert team.is_sound()


def test_no_call_starts_after_the_switch_is_recorded_elsewhere(team, rig):
    other = team.machine("other")

    def kill():
        with other.nava() as nava:
            nava.kill("test")

    assert rig.run(write("a", "1"), kill, write("b", "1")).status == "stopped"
    assert (rig.exists("a"), rig.exists("b")) == (True, False)


def test_a_question_is_answered_on_one_machine_and_a_budget_goes_on_at_another(team, rig):
    settings = {"policy": {"ask": [{"write": "b"}]}, "budget": {"max_steps": 3}}
    state = rig.run(*(write(name, "1") for name in "abcd"), settings=settings)
    other = team.machine("other")
    [question] = other.json("approvals")
    other.cli("approve", question["id"])
    rig.cli("approve", question["id"], code=2)
    assert other.json("resume", state.id, code=4)["status"] == "stopped"
    assert sorted(rig.tree()) == ["a", "b", "c"]


def test_erasing_waits_for_other_machines_and_reaches_their_search(team, rig):
    other = team.machine("other")
    rig.put({"plan.txt": "The zeppelin leaves at nine."})
    run = rig.run(read("plan.txt"), "The zeppelin leaves at nine.").id
    search = ("memory", "search", "zeppelin", "--workspace", rig.workspace)
    assert other.json(*search)
    process = running(team, other, shell(HOLD))
    with rig.nava() as nava:
        with pytest.raises(NavaError, match="in use"):
            nava.erase(run, "test")
        rig.put({"go": ""})
        assert process.wait(60) == 0
        nava.erase(run, "test")
    assert other.json(*search) == []
    assert not any(b"zeppelin" in path.read_bytes() for path in other.home.glob("memory/*.db*"))
    assert "zeppelin" not in repr(rig.sql("SELECT * FROM memories") + other.json("runs"))


def test_a_machine_does_not_finish_an_undo_that_another_began(team, rig):
    other = team.machine("other")
    rig.run(write("a", "1"))
    rig.killed_at("undo.planned", lambda nava: nava.undo("latest"))
    other.cli("runs")
    assert rig.exists("a")
    rig.cli("runs")
    assert not rig.exists("a")


def test_latest_and_undo_mean_this_machines_own_runs(team, rig):
    other = team.machine("other")
    assert "started no runs" in other.cli("show", code=2).stderr
    other.workspace, mine = rig.workspace, rig.run(write("mine", "1")).id
    theirs = other.run(write("theirs", "1")).id
    other.cli("audit", "rotate-key")
    assert [each.json("show")["run_id"] for each in (rig, other)] == [mine, theirs]
    rig.cli("undo")
    assert list(rig.tree()) == ["theirs"]


def test_any_text_is_kept_as_it_is(team, rig):
    words = "NUL \0, \1 and \0010; '); DROP TABLE commits; -- 100%s ? \\"
    with rig.nava(model=rig.script()) as nava:
        run = nava.run(words).run_id
        assert [each.objective for each in nava.runs()] == [words]
        assert nava._memories.newest("episode", nava.state(run).project)[0].key == words
    assert isinstance(rig.events()[-1], e.RunEnded)
