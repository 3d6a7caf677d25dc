"""A ledger and a bundle of format 1, which every later version must open, verify and replay.

They are never made again. The keys beside them have signed nothing else.
"""

import shutil
from pathlib import Path

from nava.app import Nava

KEPT = Path(__file__).parent / "format-1"


def test_the_ledger_opens_verifies_and_replays(rig):
    shutil.copytree(KEPT / "home", rig.home)
    with rig.nava() as nava:
        assert nava.verify().faults == () and nava.invariants().violations == ()
        runs = nava.runs()
        assert [(run.status, run.steps, run.undone) for run in runs] == [
            ("done", 0, False),
            ("done", 6, True),
        ]
        assert all(nava.replay(run.run_id).identical for run in runs)
        assert b"+PORT=2" in b"".join(patch for _, patch in nava.diff(runs[1].run_id))
        assert len(nava.verifier_keys()) == 2 and nava.rebuild() == 2
        nava.fork(runs[1].run_id, 6, rig.base / "fork")
    assert (rig.base / "fork/.env").read_text() == "DB_PASSWORD=made-up-for-a-test\nPORT=2\n"
    assert rig.run().status == "done"


def test_the_bundle_verifies_and_replays(rig):
    key = (KEPT / "bundle.key").read_text().strip()
    assert Nava().verify_bundle(KEPT / "bundle.zip", key).verification.faults == ()
    replayed = Nava().replay_bundle(KEPT / "bundle.zip")
    assert (replayed.identical, replayed.steps) == (True, 6)
