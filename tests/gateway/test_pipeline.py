import json
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from nava.domain import events as e
from nava.domain.effects import Effects
from nava.domain.tool import Output, Tool
from tests import chat_server as chat
from tests.rig import call, outcomes, outputs, read, sandboxed, shell, wait_for, write, yes


def test_a_step_is_two_commits_in_a_fixed_order(rig):
    rig.run(write("a", "1"), read("a"))
    names = [event.kind[0] for event in rig.events() if not isinstance(event, e.WorkspaceCaptured)]
    turn = ["model.requested", "model.replied"]
    step = [*turn, "call.requested", "call.decided", "call.started", "call.finished"]
    assert names == ["run.started", *step, *step, *turn, "run.ended"]
    assert rig.sql("SELECT count(*) FROM commits WHERE run != ''") == [(3 + 2 * 2,)]


def test_a_model_request_is_durable_before_it_is_sent(rig, server):
    status, headers, pieces = chat.says("Hi.")
    last = []
    rig.run(**server.plays((status, headers, [lambda: last.append(rig.events()[-1]), *pieces])))
    assert isinstance(last[0], e.ModelRequested)


def test_reads_start_together_and_writes_keep_their_turn(rig, server):
    rig.put({"a": "old", "b": "b"})
    wanted = [read("a"), read("b"), write("a", "new"), read("a")]
    reply = chat.calls(*((each["tool"], each["arguments"]) for each in wanted))
    rig.run(**server.plays(reply, chat.says("Done.")))
    moves = [
        event.step if isinstance(event, e.CallStarted) else -event.step
        for event in rig.events()
        if isinstance(event, e.CallStarted | e.CallFinished)
    ]
    assert moves == [1, 2, -1, -2, 3, -3, 4, -4]
    results = [message["content"] for message in server.requests[1]["messages"][3:]]
    assert (results[0], results[1], results[3]) == ("1\told", "1\tb", "1\tnew")


@sandboxed
def test_long_output_is_cut_and_can_be_paged(rig):
    state = rig.run(shell("seq 100000"), read("output:1", offset=50_000, limit=1))
    cut, page = outputs(state)
    assert len(cut) < 31_000
    assert cut.startswith("1\n2\n") and cut.endswith("\n100000")
    assert 'file_read(path="output:1"' in cut
    assert page.startswith("50000\t50000\n")


def blocked_in_a_command(rig, **options):
    script = rig.script(shell("touch begun; until [ -e go ]; do sleep 0.02; done; echo first > a"))
    process = rig.start("run", "x", "--model", script, "--json", **options)
    wait_for(lambda: rig.exists("begun"))
    return process


@sandboxed
@pytest.mark.long
def test_a_write_lock_holds_across_processes(rig):
    with blocked_in_a_command(rig) as first:
        assert isinstance(rig.events()[-1], e.CallStarted)  # The intent came before the effect.
        with rig.start("run", "x", "--model", rig.script(read("a")), "--json") as second:
            wait_for(lambda: "Waiting" in second.stderr.readline())
            assert "live process" in rig.cli("undo", rig.json("runs")[1]["run_id"], code=1).stderr
            rig.put({"go": ""})
            assert (first.wait(20), second.wait(20)) == (0, 0)
    assert rig.json("show", "latest")["calls"][0]["output"] == "1\tfirst"


class Hold(Tool):
    """Stays in hand until the file `go` is beside the workspace."""

    name = "hold"
    writing: bool

    def effects(self):
        return Effects(writes=("a",)) if self.writing else Effects(reads=("a",))

    def run(self, context):
        (context.root.parent / "held").touch()
        wait_for((context.root.parent / "go").exists, 60)
        return Output("")


@pytest.mark.parametrize(
    ("writing", "other", "waits"),
    [
        (False, read("a"), False),
        (False, write("a", "2"), True),
        (True, read("a"), True),
        (True, write("a", "2"), True),
        (True, write("b", "2"), False),
    ],
)
def test_readers_share_a_path_and_a_writer_has_it_alone(rig, writing, other, waits):
    rig.put({"a": "1"})
    first = rig.nava(model=rig.script(call("hold", writing=writing)), tools=[Hold])
    options = rig.watching([other])
    with first, rig.nava(**options) as second, ThreadPoolExecutor() as threads:
        try:
            threads.submit(first.run, "Hold it.")
            wait_for((rig.base / "held").exists)
            done = threads.submit(second.run, "Use it.")
            wait_for(lambda: done.done() or rig.notices)
            assert (bool(rig.notices), done.done(), rig.text("a")) == (waits, not waits, "1")
        finally:
            (rig.base / "go").touch()
    assert done.result().status == "done"


@sandboxed
@pytest.mark.long
def test_a_dead_process_does_not_hold_its_locks(rig):
    with blocked_in_a_command(rig) as process:
        assert rig.json("runs")[0]["status"] == "running"
        process.kill()
    assert rig.json("runs")[0]["status"] == "interrupted"
    assert rig.json("show", "latest")["calls"][0]["outcome"] == "unknown"
    assert outcomes(rig.run(write("a", "1"))) == ["done"]


@sandboxed
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_gets_a_receipt_and_can_be_undone(rig, number):
    with blocked_in_a_command(rig) as process:
        process.send_signal(number)
        assert process.wait(20) == 130
        assert json.load(process.stdout)["status"] == "interrupted"
    assert rig.json("replay", "latest")["identical"]
    rig.cli("undo")
    assert rig.tree() == {}


def test_nothing_runs_when_the_ledger_cannot_be_written(rig):
    rig.run()
    script = rig.script(*[write(f"f{n}", os.urandom(3000).hex()) for n in range(100)])
    limit = 150_000

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    failed = rig.cli("run", "x", "--model", script, code=1, preexec_fn=small_disk)
    assert "ledger" in failed.stderr
    started = [c for c in rig.json("show", "latest")["calls"] if c["outcome"] != "not_started"]
    assert set(rig.tree()) == {each["arguments"]["path"] for each in started} != set()
    assert rig.json("audit", "verify")["ok"]


SMALL_CAP = {"snapshots": {"max_file_mb": 0.001}}


def test_a_file_without_a_snapshot_is_written_only_if_a_person_or_a_rule_agrees(rig):
    rig.put({"big": "x" * 2000, "other": "x" * 2000})
    state = rig.run(write("big", "gone"), settings=SMALL_CAP)
    assert state.status == "waiting"
    assert "cannot be undone" in state.reason

    allowed = SMALL_CAP | {"policy": {"allow": [{"write": "other"}]}}
    state = rig.run(write("big", "gone"), write("other", "gone"), settings=allowed, approver=yes)
    assert [step.decision for step in state.steps] == ["ask", "allow"]
    assert [left.path for left in rig.undo().left] == ["big", "other"]


def test_a_file_that_is_hard_linked_from_outside_counts_as_outside(rig):
    (rig.base / "cached").write_text("shared")
    os.link(rig.base / "cached", rig.workspace / "a")
    assert rig.run(write("a", "x")).status == "waiting"
