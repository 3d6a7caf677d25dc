"""What has to hold after any crash."""

from tests.chat_server import fault_in
from tests.crashes import story
from tests.rig import processes_with, wait_for

LINGER_S = 5


def ended_cleanly(rig, output):
    assert "Traceback" not in output, output
    wait_for(lambda: not processes_with(f"{rig.workspace}\0"), LINGER_S)  # A sandbox names it.


def sound(rig):
    """The ledger verifies and each run replays. Gives the runs, newest first."""
    with rig.nava() as nava:
        assert nava.verify().faults == ()
        runs = [run.run_id for run in nava.runs()]
        for run in runs:
            assert nava.replay(run).divergence is None
        return [nava.state(run) for run in runs]


def accounted_for(rig, steps, start):
    """The files show each call as often as the ledger says."""
    tree = rig.tree()
    marks = story.marks_in(tree)
    for step in steps:
        if mark := story.mark_of(step):
            allowed = {"done": [1], "unknown": [0, 1]}.get(step.outcome, [0])
            assert marks.pop(mark, 0) in allowed, (mark, step.outcome)
            assert step.started or step.outcome == "not_started"
    assert story.USERS_LINES in rig.text("notes.txt")
    assert not marks, "an effect has no call"
    assert tree == start or any(step.started for step in steps)


def finishes(rig, server, start):
    """Resume ends the run, and the model hears of each call what the ledger says."""
    with rig.nava() as nava:
        summary = nava.resume("latest")
    assert (summary.status, summary.answer) == ("done", story.ANSWER), summary.reason
    state = sound(rig)[0]
    assert len(state.steps) == sum(map(len, story.REPLIES))
    accounted_for(rig, state.steps, start)
    messages = server.requests[-1]["messages"]
    assert fault_in(messages) is None
    told = [message["content"] for message in messages if message["role"] == "tool"]
    assert told == [step.receipt.output for step in state.steps]


def travels(rig, verb, end, **options):
    with rig.nava() as nava:
        assert getattr(nava, verb)("latest", **options).conflicts == []
    assert rig.tree() == end
