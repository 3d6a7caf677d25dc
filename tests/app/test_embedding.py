import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

import nava as package
from nava import UsageError, events, tool
from nava.domain.ports import Observer
from tests import chat_server as chat
from tests.minds import Minds, audited
from tests.rig import call, outcomes, wait_for, write

ASKS = {"policy": {"ask": [{"tool": "file_write"}]}}


class Sum(BaseModel):
    total: int
    note: str | None


def test_every_public_name_is_there_and_importing_costs_nothing():
    assert all(getattr(package, name) for name in package.__all__)
    check = "import sys, nava; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_typed_result_is_checked_and_sent_back_until_it_fits(rig):
    replies = "It is 3.", call("give_result", total="many"), call("give_result", total=3, note=None)
    with rig.nava(model=rig.script(*replies), config=rig.yaml({"ceiling": {"tools": []}})) as nava:
        result = nava.run("Add.", result_type=Sum)
        assert (result.status, result.output) == ("done", Sum(total=3, note=None))
        assert "total" in nava.state(result.run_id).steps[0].receipt.output
        assert nava.replay(result.run_id).identical
        assert nava.resume(result.run_id, result_type=Sum).output == result.output
    audited(rig)


def test_a_typed_run_that_does_not_finish_has_no_output(rig):
    with rig.nava(model=rig.script("a", "b", "c")) as nava:
        result = nava.run("Add.", result_type=Sum)
        assert (result.status, result.output) == ("failed", None)
        with pytest.raises(UsageError, match="pydantic model"):
            nava.run("Add.", result_type=int)


def test_a_stream_gives_every_event_in_the_ledgers_order(rig):
    with rig.nava(model=rig.script(write("a", "1"))) as nava:
        stream = nava.stream("Write.")
        streamed = list(stream)
        assert streamed == [record for record, _ in nava.log(stream.result.run_id)]
    assert isinstance(streamed[-1].event, events.RunEnded)


def test_a_stream_raises_what_the_run_raised(rig):
    with rig.nava(model="nonsense") as nava, pytest.raises(UsageError):
        list(nava.stream("x"))


def test_subscribers_get_their_kinds_and_cannot_break_a_run(rig, caplog):
    got = []
    with rig.nava(model=rig.script(write("a", "1"))) as nava:
        stop = nava.subscribe(got.append, events.CallFinished, events.RunEnded)
        nava.subscribe(lambda _: 1 / 0, events.CallStarted)
        assert asyncio.run(nava.arun("Write.")).status == "done"
        stop()
        nava.run("Write.")
    assert [type(record.event) for record in got] == [events.CallFinished, events.RunEnded]
    assert "ZeroDivisionError" in caplog.text


async def agrees(question):
    await asyncio.sleep(0)
    return question.arguments["path"] == "a"


@pytest.mark.parametrize(
    ("approver", "outcome"),
    [
        (lambda _: True, "done"),
        (lambda _: False, "denied"),
        (agrees, "done"),
        (lambda _: None, "not_started"),
        (lambda _: "no", "not_started"),
        (lambda _: 1 / 0, "not_started"),
    ],
)
def test_only_a_plain_yes_approves(rig, approver, outcome):
    assert outcomes(rig.run(write("a", "1"), settings=ASKS, approver=approver)) == [outcome]


def test_async_tools_run_on_the_callers_loop(rig):
    loops = []

    @tool(risk="read")
    async def where() -> None:
        """Where."""
        loops.append(asyncio.get_running_loop())

    async def main():
        with rig.nava(model=rig.script(call("where")), tools=[where]) as nava:
            await nava.arun("x")
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(main())


def test_runs_overlap_from_tasks_and_from_threads(rig):
    def mind(turn):
        server.together(3)
        return chat.says(turn.task)

    async def gathered(nava):
        return await asyncio.gather(*map(nava.arun, "abc"))

    with (
        Minds(mind) as server,
        rig.nava(**server.options) as nava,
        ThreadPoolExecutor(3) as threads,
    ):
        for results in (lambda: asyncio.run(gathered(nava)), lambda: threads.map(nava.run, "abc")):
            server.most_busy = 0
            assert [result.answer for result in results()] == list("abc")
            assert server.most_busy == 3
        assert nava.verify().ok


@pytest.mark.parametrize("how", ["cancel", "break", "ctrl-c"])
def test_a_run_that_is_left_is_interrupted_cleanly_and_can_go_on(rig, how):
    left = []

    def mind(_):
        if how == "ctrl-c" and not left:
            os.kill(os.getpid(), signal.SIGINT)
        wait_for(lambda: left)
        return chat.says("Done.")

    with Minds(mind) as server, rig.nava(**server.options) as nava:
        if how == "cancel":
            with pytest.raises(TimeoutError):
                asyncio.run(asyncio.wait_for(nava.arun("x"), 0.3))
        elif how == "break":
            for record in nava.stream("x"):
                if isinstance(record.event, events.ModelRequested):
                    break
        else:
            with pytest.raises(KeyboardInterrupt):
                nava.run("x")
        left.append(True)
        assert nava.state("latest").reason == "A person interrupted it."
        assert nava.resume("latest").status == "done"


def test_a_result_type_is_only_for_its_own_run(rig):
    others = []

    def mind(turn):
        if turn.task == "Add.":
            others.extend([nava.run("Talk."), nava.stream("Talk.").result])
            return chat.calls(("give_result", {"total": 3, "note": None}))
        return chat.says("Hello.")

    with Minds(mind) as server, rig.nava(**server.options) as nava:
        assert nava.run("Add.", result_type=Sum).output.total == 3
    assert [(each.status, each.answer) for each in others] == [("done", "Hello.")] * 2


@pytest.mark.parametrize(("first", "then"), [(Sum, None), (None, Sum)])
def test_a_run_goes_on_only_as_typed_as_it_began(rig, first, then):
    model = rig.script(write("a", "1"), *[call("give_result", total=3, note=None)] * bool(first))
    with rig.nava(model=model, config=rig.yaml(ASKS)) as nava:
        nava.run("Add.", result_type=first)
        nava.answer(nava.approvals()[0].id, approved=True, by="test")
        with pytest.raises(UsageError, match="result_type"):
            nava.resume("latest", result_type=then)
        assert not rig.exists("a") and nava.resume("latest", result_type=first).status == "done"


def test_what_would_never_be_heard_is_refused(rig):
    async def subscriber(record): ...

    with rig.nava(model=rig.script()) as nava:
        with pytest.raises(UsageError, match="plain function"):
            nava.subscribe(subscriber)
        stream = nava.stream("Talk.")
        assert stream.result.status == "done"
        with pytest.raises(UsageError, match="has ended"):
            stream.say("And this.")


def test_words_that_come_as_a_run_ends_reach_no_other(rig):
    with rig.nava(model=rig.script()) as nava:
        stop = nava.subscribe(lambda _: nava.say("Too late."), events.RunEnded)
        nava.run("First.")
        stop()
        assert nava.state(nava.run("Second.").run_id).objectives == ["Second."]
        assert nava.unsaid() == ["Too late."] and nava.unsaid() == []
        nava.subscribe(lambda _: stream.say("Late too."), events.RunEnded)
        stream = nava.stream("Third.")
        assert stream.result.status == "done" and stream.unsaid() == ["Late too."]


def test_an_observer_that_raises_breaks_nothing_and_is_logged_once(rig, server, caplog):
    def fail(*_):
        raise OSError("mine")

    observer = Observer()
    observer.recorded = observer.text = observer.notice = observer.progress = fail
    rig.put({"nava.yaml": "budget: {max_steps: 99999}"})  # For a notice.
    replies = chat.calls(("file_write", {"path": "a", "content": "1"})), chat.says("All\ndone.")
    state = rig.run(observer=observer, **server.plays(*replies))
    assert (state.status, state.answer, rig.text("a")) == ("done", "All\ndone.", "1")
    assert caplog.text.count("failed in recorded()") == caplog.text.count("failed in text()") == 1
    assert "To apply it: nava trust" in caplog.text
    caplog.clear()
