"""Questions outlive their process, and each answer reaches its own call, once."""

import os
import pty
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from nava.domain.errors import UsageError
from nava.domain.events import CallAnswered
from tests.rig import no, outcomes, sandboxed, shell, wait_for, write, yes

pytestmark = pytest.mark.contract

ASK = {"policy": {"ask": [{"tool": "file_write"}, {"tool": "shell"}]}}


def waiting(rig):
    with rig.nava() as nava:
        return nava.approvals()


def answer(rig, question, approved=True, **more):
    with rig.nava() as nava:
        nava.answer(question.request.id, approved=approved, by="another terminal", **more)


@contextmanager
def at_a_terminal(rig, *arguments):
    """Gives the process, and a function that waits for some text and then types."""
    ours, theirs = pty.openpty()
    shown = bytearray()

    def after(text, typed=""):
        def arrived():
            while select.select([ours], [], [], 0)[0]:
                shown.extend(os.read(ours, 4096))
            return text.encode() in shown

        wait_for(arrived)
        os.write(ours, typed.encode())
        return shown.decode()

    with rig.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            yield process, after
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_two_calls_of_one_reply_each_get_their_own_answer(rig):
    assert rig.run([write("a", "1"), write("b", "2")], settings=ASK).status == "waiting"
    first, second = rig.json("approvals")
    assert {"id", "run_id", "tool", "arguments", "reason"} <= first.keys()
    assert [each["arguments"]["path"] for each in (first, second)] == ["a", "b"]
    assert "nava resume" in rig.cli("approve", second["id"][:8]).stdout
    assert rig.resume().status == "waiting" and rig.tree() == {}
    assert rig.json("deny", first["id"])["approved"] is False
    assert outcomes(rig.resume()) == ["denied", "done"]
    assert list(rig.tree()) == ["b"] and waiting(rig) == []


def test_an_answer_to_one_run_does_nothing_for_the_same_call_in_another(rig):
    runs = [rig.run(write("a", "1"), settings=ASK).id for _ in range(2)]
    answer(rig, waiting(rig)[0])
    with rig.nava() as nava:
        assert [nava.resume(run).status for run in reversed(runs)] == ["waiting", "done"]
    assert [question.run for question in waiting(rig)] == runs[1:]


def test_an_approval_is_signed_and_does_not_pass_to_other_arguments(rig):
    rig.run(write("a", "shown"), settings=ASK)
    answer(rig, old := waiting(rig)[0])
    state = rig.resume(write("a", "other"), write("a", "other"), objective="Do it another way.")
    [new] = waiting(rig)
    assert state.status == "waiting" and rig.tree() == {} and new.request.id != old.request.id
    step = state.steps[0]
    step.call = new.call
    assert step.answers[old.request.id].approved and step.answered is None
    with rig.nava() as nava:
        [at] = (r.position for r, _ in nava.log("latest") if isinstance(r.event, CallAnswered))
    rig.sql("UPDATE stored_events SET state = state || ' ' WHERE originator_version = ?", at)
    with rig.nava() as nava:
        assert nava.verify().faults[0].position == at


def test_an_approval_is_used_once(rig):
    rig.run(write("a", "1"), write("a", "1"), settings=ASK)
    answer(rig, used := waiting(rig)[0])
    state = rig.resume()
    assert (state.status, outcomes(state)) == ("waiting", ["done", "not_started"])
    with pytest.raises(UsageError, match="not waiting"):
        answer(rig, used)


def test_a_path_that_leads_elsewhere_by_the_resume_needs_a_new_approval(rig):
    rig.sh("mkdir one two && ln -s one link")
    rig.run(write("link/a", "1"), settings=ASK)
    answer(rig, old := waiting(rig)[0])
    rig.sh("ln -sfn two link")
    assert rig.resume().status == "waiting"
    [new] = waiting(rig)
    assert new.request.id != old.request.id and not rig.exists("two/a")


def test_a_new_turn_withdraws_the_question(rig):
    rig.run(write("a", "1"), settings=ASK)
    assert rig.resume(objective="Never mind.").status == "done"
    assert waiting(rig) == [] and not rig.exists("a")


def test_a_question_survives_a_crash(rig):
    options = {"model": rig.script(write("a", "1")), "config": rig.yaml(ASK)}
    rig.killed_at("approval.requested", lambda nava: nava.run("Write."), **options)
    assert "nava resume" in rig.cli("approve", waiting(rig)[0].request.id).stdout
    assert outcomes(rig.resume()) == ["done"]


def test_a_run_at_its_prompt_takes_answers_from_there_and_from_another_terminal(rig):
    script = rig.script(write("a", "1"), write("b", "1"), write("b", "2"))
    arguments = "run", "Write.", "--model", script, "--config", rig.yaml(ASK)
    with at_a_terminal(rig, *arguments) as (process, after):
        after("Allow it?")
        answer(rig, waiting(rig)[0])
        after("[a]lways for file_write on b", "a\n")
        assert process.wait(20) == 0
    assert (rig.text("a"), rig.text("b")) == ("1", "2")
    with rig.nava() as nava:
        assert nava.replay("latest").identical and nava.verify().ok


@pytest.mark.parametrize(("first", "late", "outcome"), [(False, yes, "denied"), (True, no, "done")])
def test_the_first_answer_wins(rig, first, late, outcome):
    def approver(question):
        answer(rig, question, first)
        return late(question)._replace(always=True)

    assert outcomes(rig.run(write("a", "1"), settings=ASK, approver=approver)) == [outcome]
    with rig.nava() as nava:
        assert nava.standing_approvals() == []


def test_of_racing_answers_exactly_one_counts(rig):
    rig.run(write("a", "1"), settings=ASK)
    [question], start = waiting(rig), threading.Barrier(4)

    def race(approved):
        start.wait(20)
        try:
            answer(rig, question, approved)
        except UsageError:
            return None
        return "done" if approved else "denied"

    with ThreadPoolExecutor(4) as threads:
        [winner] = filter(None, threads.map(race, [True, False] * 2))
    assert outcomes(rig.resume()) == [winner]


@sandboxed
def test_always_covers_a_narrow_pattern_in_one_workspace_until_it_is_revoked(rig):
    rig.run(shell("git status -s"), settings=ASK)
    assert "git status *" in rig.cli("approve", waiting(rig)[0].request.id, "--always").stdout
    commands = ["git status -b", "git log", "git status; touch a", "git status $(touch a)"]
    steps = [*map(shell, commands), shell("git status", paths=["~"])]
    state = rig.run(*steps, settings=ASK, approver=no)
    assert [step.approved for step in state.steps] == [True] + [False] * 4
    deny = {"policy": {"deny": [{"shell": "git status *"}]}}
    assert outcomes(rig.run(shell("git status -b"), settings=deny)) == ["denied"]
    here, rig.workspace = rig.workspace, rig.user_home
    assert rig.run(shell("git status -b"), settings=ASK).status == "waiting"
    rig.workspace = here
    [standing] = rig.json("policy", "show")["standing_approvals"]
    rig.cli("policy", "revoke", standing["id"])
    assert rig.run(shell("git status -b"), settings=ASK).status == "waiting"


def test_always_is_refused_for_a_file_that_runs_later(rig):
    rig.run(write(".envrc", "true"))
    with pytest.raises(UsageError, match="each time"):
        answer(rig, waiting(rig)[0], always=True)
    assert len(waiting(rig)) == 1


def test_rebuild_keeps_questions_answers_trust_and_standing_approvals(rig):
    rig.put({"nava.yaml": "budget: {max_steps: 5000}"})
    rig.run([write("a", "1"), write("b", "1")], settings=ASK)
    answer(rig, waiting(rig)[0], always=True)
    with rig.nava() as nava:
        nava.trust()
        before = nava.approvals(), nava.standing_approvals(), nava.settings()
    for table in ("approvals", "pins"):
        rig.sql(f"DELETE FROM {table}")
    rig.cli("rebuild")
    with rig.nava() as nava:
        assert (nava.approvals(), nava.standing_approvals(), nava.settings()) == before
    assert outcomes(rig.resume()) == ["done", "not_started"]
