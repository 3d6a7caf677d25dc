"""Each machine signs with its own key, which events admit and revoke."""

import pytest

from nava.domain import events as e
from nava.domain.errors import LedgerError, NotAdmitted, UsageError
from nava.ledger.note import Checkpoint
from tests.rig import read, shell, write

pytestmark = pytest.mark.long


def test_a_new_machine_reads_at_once_and_writes_once_it_is_admitted(team, rig):
    first = rig.run(write("a", "1")).id
    other = team.machine("other", admitted=False)
    assert [run["run_id"] for run in other.json("runs")] == [first]
    assert other.json("audit", "verify")["ok"]
    key = other.cli("audit", "key").stdout.strip()
    refused = other.cli("run", "x", "--model", other.script(write("b", "1")), code=1)
    assert f"nava ledger admit {key} NAME" in refused.stderr
    assert not other.exists("b")

    rig.cli("ledger", "admit", key, "build-1")
    other.run(write("b", "1"))
    mine, theirs = rig.json("ledger", "writers")
    assert (mine["here"], theirs["key"], theirs["name"]) == (True, key, "build-1")
    signers = {signature[:4].hex() for (signature,) in rig.sql("SELECT signature FROM commits")}
    assert signers == {each["key"].split("+")[1] for each in (mine, theirs)}
    assert team.is_sound()


def test_a_revoked_machine_is_stopped_in_the_middle_of_a_run(team, rig):
    other = team.machine("other")

    def revoke():
        with rig.nava() as nava:
            nava.ledger().revoke("other", "test")

    with pytest.raises(NotAdmitted, match="revoked"):
        other.run(write("a", "1"), revoke, write("b", "1"))
    assert (other.exists("a"), other.exists("b")) == (True, False)
    assert team.is_sound()  # What it signed before still counts.


@pytest.mark.parametrize("admits_itself", [False, True])
def test_a_commit_under_a_key_that_is_not_in_force_is_refused_and_found(team, rig, admits_itself):
    stranger = team.machine("stranger", admitted=False)
    rig.run()
    with stranger.ledger() as ledger:
        size = ledger.size()
        ledger.require_admitted = lambda *_: None  # As a changed program would.
        own = e.WriterAdmitted(verifier_key=str(ledger.verifier), name="x", shared_keys="", by="x")
        try:
            ledger.append(
                *(("", "", [own]) if admits_itself else ("r", "", [e.UserSaid(text="x")]))
            )
        except LedgerError:
            assert admits_itself
    with pytest.raises(LedgerError):
        rig.run(write("a", "1"))
    assert not rig.exists("a")
    with rig.nava() as nava:
        assert [fault.position for fault in nava.verify().faults][:1] == [size]


def test_a_machine_changes_its_key_and_can_still_open_secret_snapshots(team, rig):
    rig.put({".env": "API_TOKEN=swordfish-4711-abcdef\n"})
    run = rig.run(read(".env"), write("a", "1")).id
    other = team.machine("other")
    with other.nava() as nava:
        old = nava.verifier_key()
        assert nava.rotate_key() != old
        nava.fork(run, 2, other.base / "copy")
    assert (other.base / "copy/.env").read_text() == rig.text(".env")
    assert not any(b"swordfish" in (data or b"") for (data,) in rig.sql("SELECT data FROM content"))
    with rig.nava() as nava:
        assert [(w.name, w.revoked) for w in nava.ledger().writers()[1:]] == [
            ("other", True),
            ("other", False),
        ]
    rig.run()
    assert team.is_sound()


def test_what_a_machine_hands_out_is_under_its_own_key(team, rig):
    other = team.machine("other")
    run = other.run(write("a", "1")).id
    kept = rig.yaml(other.cli("audit", "checkpoint").stdout)
    rig.cli("audit", "verify", "--checkpoint", kept)
    with rig.nava() as nava, rig.ledger() as ledger:
        assert ledger.verifier.open(nava.checkpoint().encode()) == Checkpoint(*ledger.head()[0])
        nava.export(run, bundle := rig.base / "run.zip")
        assert nava.verify_bundle(bundle, nava.verifier_key()).verification.faults == ()


def test_slips_in_admitting_and_revoking_are_refused(team, rig, postgres):
    other = team.machine("other")
    elsewhere = team.machine("elsewhere", admitted=False, url=postgres.database())
    third = team.machine("third", admitted=False)
    with rig.nava() as nava, elsewhere.nava() as foreign, third.nava() as new:
        desk, size = nava.ledger(), nava.verify().events
        for act, why in (
            (lambda: desk.admit("nonsense", "x", "t"), "not a verifier key"),
            (lambda: desk.admit(foreign.verifier_key(), "x", "t"), "another ledger"),
            (lambda: desk.admit(new.verifier_key(), "other", "t"), "has the name"),
            (lambda: desk.admit(new.verifier_key(), "a\nb", "t"), "one line"),
            (lambda: desk.revoke("nobody", "t"), "is no writer"),
            (lambda: desk.revoke(nava.verifier_key(), "t"), "own key"),
        ):
            with pytest.raises(UsageError, match=why):
                act()
        assert nava.verify().events == size
    other.share(elsewhere.url)
    assert "belongs to the ledger" in other.cli("runs", code=2).stderr


def test_the_password_is_neither_recorded_nor_shown(team, rig):
    rig.share(team.url.replace("nava@", "nava:hunter2-%40-secret@"))
    rig.put({"notes.txt": "The password is hunter2-@-secret."})
    state = rig.run(read("notes.txt"), shell("env"))
    assert "hunter2" not in repr(rig.events(None)) + state.started.model_dump_json()
    assert "hunter2" not in rig.cli("config", "show").stdout + rig.cli("doctor").stdout
    for url in ("postgresql://u:hunter2@127.0.0.1/x?nonsense=1", "mysql://u:hunter2@127.0.0.1/x"):
        rig.share(url)
        assert "hunter2" not in (said := rig.cli("runs", code=2).stderr)
        assert "postgresql://USER" in said
