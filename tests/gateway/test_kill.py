"""The kill switch, thrown from outside the run. The time limits here only catch a hang."""

import os
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from nava.adapters.models import endpoint
from nava.domain.errors import UsageError
from tests.chat_server import delta, says, sse
from tests.gateway.test_approvals import ASK, answer, at_a_terminal, waiting
from tests.rig import call, outcomes, processes_with, sandboxed, shell, wait_for, write

SOON_S = 10


def kill(rig, **options):
    with rig.nava() as nava:
        nava.kill("test", **options)


def stopped(rig):
    with rig.nava() as nava:
        assert nava.replay("latest").identical and nava.verify().ok
        state = nava.state("latest")
    assert state.status == "stopped" and "kill switch" in state.reason
    return state


@contextmanager
def on_a_thread(rig, **options):
    """A run that is to have ended soon after the block."""
    with rig.nava(**options) as nava, ThreadPoolExecutor(1) as threads:
        run = threads.submit(nava.run, "Work.")
        try:
            yield
            run.result(SOON_S)
        finally:
            nava.interrupt.request()


@pytest.fixture
def sleeper():
    """A command with a child, and a function that lists what is left of them."""
    command = f"sleep 60.{os.getpid()}"
    return f"{command} & {command}", lambda: processes_with(command.replace(" ", "\0"))


@pytest.fixture
def stalled():
    """A response that stops in the middle, and an event that is set when it has."""
    reached, over = threading.Event(), threading.Event()
    pieces = [sse(delta(content="Let me")), reached.set, lambda: over.wait(60), None]
    yield (200, {"content-type": "text/event-stream"}, pieces), reached
    over.set()


def test_it_halts_a_stalled_stream_and_holds_until_it_is_cleared(rig, server, stalled):
    response, reached = stalled
    with rig.start("run", "Work.", *server.flags(response, says("Done."))) as process:
        assert reached.wait(20)
        assert rig.json("kill") == {"engaged": True}
        assert process.wait(SOON_S) == 4
    stopped(rig)
    assert rig.resume().status == "stopped" and len(server.requests) == 1
    rig.cli("kill", "--clear")
    assert rig.resume().answer == "Done."


def test_it_halts_a_request_that_has_had_no_answer_at_all(rig):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        with on_a_thread(rig, model="compat:m", base_url=url):
            connection, _ = listener.accept()
            connection.recv(1)
            kill(rig)
        connection.close()
    stopped(rig)


@pytest.fixture
def full_listener():
    """A port whose queue is full, so that a connect stalls. And whether one is stalled."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        port = listener.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port)):
            yield listener, lambda: f":{port:04X} 02 " in Path("/proc/net/tcp").read_text()


@pytest.mark.parametrize("model", ["compat:m", pytest.param("openai:m", marks=pytest.mark.long)])
def test_it_halts_a_connect_that_stalls(rig, full_listener, monkeypatch, model):
    monkeypatch.setattr(endpoint, "CONNECT_S", 3 * SOON_S)
    listener, connecting = full_listener
    with on_a_thread(rig, model=model, base_url=f"http://127.0.0.1:{listener.getsockname()[1]}/v1"):
        wait_for(connecting)
        kill(rig)
    stopped(rig)


def test_it_halts_a_handshake_that_stalls(rig, monkeypatch):
    monkeypatch.setattr(endpoint, "CONNECT_S", 3 * SOON_S)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/v1"
        with on_a_thread(rig, model="compat:m", base_url=url):
            connection, _ = listener.accept()
            connection.recv(1)
            kill(rig)
        connection.close()
    stopped(rig)


def test_it_halts_a_search_in_the_middle_of_one_match(rig, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(rig.base))
    rig.put({"a": "a" * 100 + "!"})
    with on_a_thread(rig, model=rig.script(call("file_search", pattern="(a|aa)+$"))):
        wait_for(lambda: list(rig.base.glob("nava-worker-*")))
        kill(rig)
    assert outcomes(stopped(rig)) == ["failed"]


@sandboxed
def test_it_ends_a_command_and_its_children_and_the_run_can_go_on_later(rig, sleeper):
    command, alive = sleeper
    with on_a_thread(rig, model=rig.script([shell(f"touch a; {command}"), write("b", "1")])):
        wait_for(lambda: len(alive()) == 2)
        kill(rig)
    assert not alive() and outcomes(stopped(rig)) == ["failed", "not_started"]
    rig.undo()
    assert rig.tree() == {}
    kill(rig, clear=True)
    assert rig.resume().status == "done"


@sandboxed
def test_it_ends_a_job_and_a_command_while_the_ledger_is_busy(rig, sleeper):
    command, alive = sleeper
    with on_a_thread(rig, model=rig.script(shell(command, background=True), shell(command))):
        wait_for(lambda: len(alive()) == 4)
        with closing(sqlite3.connect(rig.home / "ledger.db", isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            killer = rig.start("kill")
            wait_for(lambda: not alive())
        killer.communicate(timeout=20)
    assert killer.returncode == 0
    stopped(rig)


def test_it_ends_a_prompt_and_cancels_its_question(rig):
    arguments = "run", "Work.", "--model", rig.script(write("a", "1")), "--config", rig.yaml(ASK)
    with at_a_terminal(rig, *arguments) as (process, after):
        after("Allow it?")
        kill(rig)
        assert process.wait(SOON_S) == 4
    stopped(rig)
    assert waiting(rig) == [] and not rig.exists("a")


def test_it_cancels_open_questions_and_unused_approvals(rig):
    rig.run([write("a", "1"), write("b", "1")], settings=ASK)
    approved, still_open = waiting(rig)
    answer(rig, approved)
    kill(rig)
    with pytest.raises(UsageError, match="not waiting"):
        answer(rig, still_open)
    kill(rig, clear=True)
    assert rig.resume().status == "waiting"
    assert len(waiting(rig)) == 2 and rig.tree() == {}


def test_no_call_starts_once_it_is_on_and_no_run_either(rig):
    assert outcomes(rig.run(write("a", "1"), lambda: kill(rig), write("b", "1"))) == ["done"]
    assert rig.run(write("c", "1")).status == "stopped"
    assert list(rig.tree()) == ["a"]


def test_one_nava_runs_again_after_it_is_cleared(rig):
    with rig.nava(model=rig.script(write("a", "1"))) as nava:
        nava.kill("test")
        assert nava.run("Work.").status == "stopped"
        nava.kill("test", clear=True)
        assert nava.run("Work.").status == "done"


def test_explain_says_that_it_is_on(rig):
    kill(rig)
    with rig.nava() as nava:
        verdict, _ = nava.explain("file_write", '{"path": "a", "content": "1"}')
    assert verdict.decision == "deny" and "kill switch" in verdict.reason
