import os

import pytest
from blake3 import blake3

from tests.rig import read, sandboxed, shell, write

pytestmark = pytest.mark.contract

MB = 1024**2


def three_runs(rig):
    """Each overwrites a megabyte that only its own snapshot holds."""
    rig.put({"shared": os.urandom(100_000)})
    runs = []
    for number in range(3):
        rig.put({"data": os.urandom(MB)})
        runs.append(rig.run(write("data", str(number))).id)
    return runs


def packed(rig):
    if rig.url:
        return rig.sql("SELECT sum(length(data)) FROM packs")[0][0]
    return sum(pack.stat().st_size for pack in (rig.home / "packs").iterdir())


@pytest.mark.long
def test_the_oldest_runs_are_freed_and_the_rest_still_undo(rig):
    oldest, middle, latest = three_runs(rig)
    assert rig.json("gc")["freed_runs"] == []
    assert rig.json("gc", "--keep-mb", 2.5, "--dry-run")["freed_runs"] == [oldest]
    assert packed(rig) > 3 * MB
    freed = rig.json("gc", "--config", rig.yaml({"snapshots": {"max_store_mb": 1}}))
    assert freed["freed_runs"] == [middle, oldest]
    assert MB < packed(rig) <= freed["bytes_after"] < 1.2 * MB
    for command in (
        ["undo"],
        ["diff"],
        ["replay", "--execute"],
        ["fork", "--at", 1, "--into", "../f"],
    ):
        assert "has freed" in rig.cli(*command, oldest, code=1).stderr
    assert rig.json("replay", oldest)["identical"] and rig.json("audit", "verify")["ok"]
    assert "have been freed" in rig.cli("show", oldest).stdout
    rig.undo(latest)
    assert (rig.workspace / "data").stat().st_size == MB


@sandboxed
def test_work_goes_on_after_everything_was_freed(rig):
    rig.put({"a": os.urandom(MB)})
    before = rig.tree()
    rig.run(shell("seq 20000; touch first"))
    assert rig.json("gc", "--keep-mb", 0)["bytes_after"] < 100_000
    state = rig.resume(shell("rm a"), read("output:1", offset=9000, limit=1), objective="More.")
    assert state.steps[-1].receipt.output.startswith("9000\t9000")
    rig.undo(to=1)
    assert rig.tree()["a"] == before["a"]


def test_a_process_that_stays_open_loses_nothing_to_it(rig):
    three_runs(rig)
    with rig.nava(model=rig.script(write("data", "new"))) as nava:
        for _ in range(2):
            rig.put({"data": os.urandom(MB)})
            before = rig.tree()
            rig.cli("gc", "--keep-mb", 0)
            nava.run("x")
        rig.undo()
    assert rig.tree() == before


def test_content_that_is_missing_and_was_not_freed_fails_verification(rig):
    rig.put({"deep/er/a": "only in the first snapshot"})
    rig.run(write("b", "1"))
    name = blake3(b"only in the first snapshot").digest()
    rig.sql("DELETE FROM content WHERE name = ?", name)
    assert "is missing" in rig.json("audit", "verify", code=1)["faults"][0]["reason"]
