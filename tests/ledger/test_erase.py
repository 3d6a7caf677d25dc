import os
from base64 import b64decode
from pathlib import Path

import pytest
from pymerkle import InmemoryTree

from nava.ledger import merkle, proof
from tests.rig import read, sandboxed, shell, wait_for, write

pytestmark = pytest.mark.contract


def on_disk(rig):
    paths = list(rig.home.rglob("*"))
    if rig.url:
        rig.sql("CHECKPOINT")
        where = "SELECT current_setting('data_directory'), pg_relation_filepath('commits')"
        paths += Path(*rig.sql(where)[0]).parent.iterdir()
    return b"".join(path.read_bytes() for path in paths if path.is_file())


def stored_bytes(rig, run):
    return [data for (data,) in rig.sql("SELECT payloads FROM commits WHERE run = ?", run)]


@pytest.mark.long
def test_a_run_leaves_the_disk_and_the_ledger_still_verifies(rig):
    kept = rig.run(write("kept", "1")).id
    small, large = os.urandom(200), os.urandom(300_000)  # Random, so stored as they are.
    rig.put({"small": small, "large": large, "private-name": "1"})
    erased = rig.json("run", "private objective", "--model", rig.script(read("private-name")))
    rig.cli("runs")
    traces = [small[:64], large[:64], b"private objective", *stored_bytes(rig, erased["run_id"])]
    assert all(trace in on_disk(rig) for trace in traces[:3])
    assert "--yes" in rig.cli("audit", "erase", "--run", "latest", code=2).stderr
    with rig.nava() as open_elsewhere:
        open_elsewhere.runs()
        assert rig.json("audit", "erase", "--run", "latest", "--yes")["shared_with"] == [kept]
        disk = on_disk(rig)
    assert not [trace for trace in (*traces, b"private-name") if trace[:64] in disk]
    assert rig.json("audit", "verify")["ok"] and rig.json("audit", "invariants")["ok"]
    log = rig.json("audit", "log", "--run", "latest")
    assert (log[0]["type"], log[0]["data"], log[-1]["type"]) == ("run.started", None, "run.erased")
    for command in ("show", "replay", "diff", "resume", "undo"):
        assert "was erased" in rig.cli(command, "latest", code=1).stderr
    for command in (["rebuild"], ["gc"], ["audit", "erase", "--run", "latest", "--yes"]):
        rig.cli(*command)
    assert [run["run_id"] for run in rig.json("runs")] == [kept]
    assert rig.undo(kept).changes


@pytest.mark.long
def test_a_fork_is_named_and_stays_whole(rig):
    rig.put({"a": "old"})
    parent = rig.run(write("a", "new")).id
    fork = rig.json("fork", parent, "--at", 0, "--into", "../fork")["run_id"]
    last = rig.json("fork", fork, "--at", 0, "--into", "../last")["run_id"]
    assert rig.json("audit", "erase", "--run", parent, "--yes")["shared_with"] == [fork, last]
    assert rig.resume().status == "done" and rig.undo(last).changes


def test_a_paused_run_takes_its_question_with_it(rig):
    rig.run(write("a", "1"), settings={"policy": {"ask": [{"write": "a"}]}})
    rig.cli("audit", "erase", "--run", "latest", "--yes")
    assert rig.json("approvals") == []


@sandboxed
@pytest.mark.long
def test_a_live_run_is_neither_erased_nor_sealed(rig):
    script = rig.script(shell("touch begun; until [ -e go ]; do sleep 0.02; done"))
    with rig.start("run", "x", "--model", script) as process:
        try:
            wait_for(lambda: rig.exists("begun"))
            assert "in use" in rig.cli("audit", "erase", "--run", "latest", "--yes", code=1).stderr
            assert "in use" in rig.cli("audit", "export", "latest", "-o", "../b", code=1).stderr
        finally:
            rig.put({"go": ""})
        assert process.wait() == 0
    assert not list(rig.base.glob(".nava-export*"))


def test_a_payload_that_is_missing_with_no_such_event_is_a_fault(rig):
    run = rig.run(write("a", "1")).id
    rig.sql("UPDATE commits SET payloads = NULL WHERE run = ?", run)
    assert "no event says" in rig.json("audit", "verify", code=1)["faults"][0]["reason"]
    assert "damaged" in rig.cli("show", code=1).stderr


@pytest.mark.long
def test_old_history_verifies_after_the_key_has_changed(rig):
    run, old = rig.run(write("a", "1")).id, rig.json("audit", "key")["key"]
    (rig.base / "kept").write_text(rig.cli("audit", "checkpoint").stdout)
    rig.cli("audit", "export", run, "-o", "../old.zip")
    private = (rig.home / "keys/signing.key").read_bytes()
    with rig.nava(model=rig.script()) as open_since_before:
        open_since_before.runs()
        new = rig.json("audit", "rotate-key")["key"]
        open_since_before.run("x")
    assert rig.json("audit", "key", "--all") == {"key": new, "earlier": [old]}
    assert private not in on_disk(rig)
    rig.cli("audit", "verify", "--checkpoint", "../kept")
    rig.cli("audit", "verify", "--bundle", "../old.zip", "--key", old)
    rig.cli("audit", "export", run, "-o", "../new.zip")
    rig.cli("audit", "verify", "--bundle", "../new.zip", "--key", new)
    assert rig.undo(run).changes


@pytest.mark.parametrize("committed", [False, True])
def test_a_change_of_key_that_was_cut_short_is_finished_or_dropped(rig, committed):
    rig.run()
    keys = rig.home / "keys"
    old = {name: (keys / name).read_bytes() for name in ("signing.key", "checkpoint")}
    before, after = rig.json("audit", "key"), rig.json("audit", "rotate-key")
    (keys / "signing.key").rename(keys / "next.key")
    for name, data in old.items():
        (keys / name).write_bytes(data)
    if not committed:
        [(size,)] = rig.sql("SELECT max(size) - 2 FROM commits")
        rig.sql("DELETE FROM commits WHERE size > ?", size)
        rig.sql("DELETE FROM stored_events WHERE originator_version >= ?", size)
    assert rig.json("audit", "key") == (after if committed else before)
    assert rig.run().status == "done" and not (keys / "next.key").exists()


@pytest.mark.long
def test_a_proof_of_any_event_leads_to_the_signed_root(rig):
    rig.run(write("a", "1"))
    leaves = rig.cli("audit", "log", "--raw").stdout.encode().splitlines()
    independent = InmemoryTree.init_from_entries(leaves)
    for position in (0, 5, len(leaves) - 1):
        found = proof.decode(rig.cli("audit", "prove", position).stdout.encode())
        root, leaf = b64decode(found.note.split(b"\n")[2]), merkle.leaf_hash(leaves[position])
        assert root == independent.get_root()
        assert merkle.check_inclusion(leaf, found.index, len(leaves), found.hashes, root)
    rig.cli("audit", "prove", len(leaves), code=2)
    rig.cli("audit", "prove", "--", -1, code=2)
