"""From SQLite to PostgreSQL."""

import os
import random
import signal
from contextlib import closing

import pytest

from nava.domain import events as e
from nava.domain.errors import LedgerError, UsageError
from nava.domain.ports import Observer
from tests import servers
from tests.cluster.machines import Cable
from tests.rig import write

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("on_sqlite")]

LARGE = random.Random(1).randbytes(2_500_000)


@pytest.fixture
def before(rig):
    """A ledger with packs, a secret file, an erased run, a changed key and an open question."""
    rig.put({"large": LARGE, ".env": "API_TOKEN=swordfish-4711-abcdef\n"})
    erased = rig.run(write("a", "1")).id
    with rig.nava() as nava:
        nava.erase(erased, "test")
        nava.rotate_key()
    rig.run(write("b", "1"), write("c", "1"), settings={"policy": {"ask": [{"write": "c"}]}})
    with rig.nava() as nava:
        return nava.verify()


def test_it_has_the_same_root_and_work_goes_on_there(rig, postgres, before):
    url, listed = postgres.database(), rig.json("runs")
    kept = rig.yaml(rig.cli("audit", "checkpoint").stdout)
    with rig.ledger() as left_open:
        assert rig.json("ledger", "move", url) == {"events": before.events, "root": before.root}
        with pytest.raises(LedgerError, match="has moved"):
            left_open.append("", "", [e.UserSaid(text="x")])
    assert (rig.home / "conf.d/ledger.yaml").stat().st_mode & 0o777 == 0o600
    rig.cli("ledger", "move")  # Again, it changes nothing.
    (rig.home / "ledger.db").unlink()
    for pack in (rig.home / "packs").iterdir():
        pack.unlink()

    assert rig.json("audit", "verify", "--checkpoint", kept)["root"] == before.root
    assert rig.json("runs") == listed
    rig.cli("approve", rig.json("approvals")[0]["id"])
    assert rig.resume().status == "done"
    with rig.nava() as nava:
        nava.fork("latest", 0, copy := rig.base / "copy")
        nava.gc(0)
        assert nava.verify().faults == ()
    assert (copy / "large").read_bytes() == LARGE
    assert (copy / ".env").read_text() == rig.text(".env")
    assert servers.sql(url, "SELECT count(*) FROM packs") == [(0,)]


def test_it_can_be_killed_at_any_point(rig, postgres, before):
    url, seen = postgres.database(), []

    class Killer(Observer):
        def progress(self, what, done, total):
            if done == total:
                seen.append(what)
                if len(seen) == point:
                    os.kill(os.getpid(), signal.SIGKILL)

    for point in range(1, 20):  # noqa: B007
        if not (pid := os.fork()):
            try:
                rig.nava(observer=Killer()).ledger().move(url)
                os._exit(0)
            finally:
                os._exit(1)
        if (code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) != -signal.SIGKILL:
            break
        with rig.nava() as nava:  # It is still here, and takes more.
            nava.kill("test", clear=True)
            last = nava.verify()
    assert (code, point > 8, last.faults) == (0, True, ())
    rig.url = url
    with rig.nava() as nava:
        assert nava.verify() == last
    assert rig.sql("SELECT max(size) FROM commits") == [(last.events,)]


def test_it_gets_over_a_lost_reply(rig, postgres, before):
    with closing(Cable(postgres.port)) as cable, rig.nava() as nava:
        cuts = iter(["reply", "request"])
        cable.cut_next = lambda: next(cuts, None)
        url = postgres.database().replace(str(postgres.port), str(cable.port))
        assert (nava.ledger().move(url), cable.cuts) == (before, 2)


def test_it_overwrites_no_other_ledger_and_moves_no_damaged_one(rig, postgres, before, tmp_path):
    from nava import Nava

    with Nava(home=tmp_path / "other") as other:
        theirs = other.ledger().move(taken := postgres.database())
    with rig.nava() as nava:
        with pytest.raises(UsageError, match="empty database"):
            nava.ledger().move(taken)
        rig.sql("DELETE FROM stored_events WHERE originator_version = 3")
        with pytest.raises(LedgerError, match="Nothing has moved"):
            nava.ledger().move(postgres.database())
    with Nava(home=tmp_path / "other") as other:
        assert other.verify() == theirs
    assert not (rig.home / "conf.d").exists()


def test_setting_the_address_alone_does_not_leave_the_old_ledger_behind(rig, postgres, before):
    rig.share(postgres.database())
    assert "nava ledger move" in rig.cli("runs", code=2).stderr
    assert rig.json("ledger", "move")["root"] == before.root
