"""A restart or a cut connection delays work, and loses and repeats none."""

import itertools
import os
import random
import signal
import threading
from contextlib import closing

import pytest

from nava.domain import events as e
from nava.domain.errors import Replaced
from nava.domain.ports import Observer
from tests import servers
from tests.cluster.machines import LEASE_S, Cable
from tests.rig import outcomes, sandboxed, shell, wait_for, write

pytestmark = pytest.mark.long


@sandboxed
@pytest.mark.parametrize("lost", ["reply", "request"])
def test_every_commit_is_made_once_although_each_is_cut(team, rig, postgres, lost):
    with closing(Cable(postgres.port)) as cable:
        rig.share(team.url.replace(str(postgres.port), str(cable.port)))
        cable.cut_next = itertools.cycle([lost, None]).__next__
        rig.put({"large": random.Random(1).randbytes(2_500_000)})
        state = rig.run(*(shell(f"echo {n} >> log") for n in range(4)), shell("rm large"))
        rig.undo(to=4)
        assert cable.cuts > 12
        assert (outcomes(state), rig.text("log")) == (["done"] * 5, "0\n1\n2\n3\n")
        assert len((rig.workspace / "large").read_bytes()) == 2_500_000
        assert sum(isinstance(each, e.CallStarted) for each in rig.events()) == 5
        assert team.is_sound()


@pytest.mark.parametrize("mode", ["immediate", "fast"])
def test_a_run_sits_out_a_restart_that_is_longer_than_its_lease(team, rig, postgres, mode):
    def restart():
        postgres.stop(mode)
        threading.Timer(LEASE_S + 0.5, postgres.start).start()

    assert outcomes(rig.run(write("a", "1"), restart, write("b", "1"))) == ["done"] * 2
    assert [each[:22] for each in rig.notices] == ["Waiting for the ledger"]


def test_a_server_that_is_not_there_is_named_and_nothing_runs(team, rig):
    rig.share(f"postgresql://nava@127.0.0.1:{(port := servers.free_port())}/x")
    said = rig.cli("run", "x", "--model", rig.script(write("a", "1")), code=1).stderr
    assert f"Cannot reach the ledger postgresql://127.0.0.1:{port}/x" in said
    assert not rig.exists("a")
    rig.cli("kill", code=1)
    assert (rig.home / "kill").exists()  # This machine stops all the same.
    rig.share(f"{team.url}_none")
    assert "does not exist" in rig.cli("runs", code=1).stderr


def test_a_writer_that_freezes_under_the_write_lock_holds_nobody_up_for_long(team, rig):
    inside, thaw, tries = threading.Event(), threading.Event(), []

    def freeze(cursor):
        cursor.execute("SELECT 1")
        tries.append(cursor.fetchall())
        inside.set()
        thaw.wait()

    with team.machine("other").ledger() as ledger:
        ledger.fence = freeze
        late = threading.Thread(target=ledger.append, args=["", "", [e.UserSaid(text="x")]])
        late.start()
        inside.wait()
        assert rig.run(write("a", "1")).status == "done"
        thaw.set()
        late.join()
    assert len(tries) > 1
    assert sum(isinstance(each, e.UserSaid) for each in rig.events(None)) == 1


@pytest.mark.parametrize("kind", [e.CallStarted, e.ModelRequested])
def test_a_process_that_froze_after_its_commit_starts_no_call(team, rig, server, kind):
    other = team.machine("other")

    class Freezer(Observer):
        def recorded(self, record):
            if isinstance(record.event, kind):
                os.kill(os.getpid(), signal.SIGSTOP)

    model = rig.script(write("a", "1"))
    chosen = {"model": model} if kind is e.CallStarted else server.plays()
    if not (pid := os.fork()):
        try:
            rig.nava(observer=Freezer(), **chosen).run("x")
        except Replaced:
            os._exit(7)
        finally:
            os._exit(1)
    try:
        os.waitpid(pid, os.WUNTRACED)
        with other.nava() as nava:
            wait_for(lambda: not nava.is_live(nava.runs()[0].run_id))
        other.run()  # It records the other's end.
    finally:
        os.kill(pid, signal.SIGCONT)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
    assert (rig.exists("a"), server.requests) == (False, [])


def test_a_restored_backup_is_refused_until_each_writer_accepts_it(team, rig, postgres):
    other = team.machine("other")
    rig.run()
    backup = postgres.database(template=team.url.rpartition("/")[2])
    rig.run(), other.run()
    for machine in (rig, other):
        machine.share(backup)
        refused = machine.cli("run", "x", "--model", rig.script(), code=1)
        assert "accept-restore" in refused.stderr
        machine.cli("audit", "accept-restore")
        machine.run()
    assert len(rig.json("runs")) == 3
