import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nava.domain import events as e
from nava.domain.effects import Lock
from nava.domain.reports import Summary
from nava.ledger.ledger import Ledger
from nava.projections.locks import LockHeld, LockTable
from tests.rig import Rig, call, edit, no, read, write

pytestmark = pytest.mark.contract

names = st.sampled_from(["a", "b/c", "../out", "asked"])
calls = st.one_of(
    st.builds(write, names, st.sampled_from(["one", "two"])),
    st.builds(read, names),
    st.builds(edit, names, st.just("one"), st.just("three")),
    st.just(call("no_such_tool")),
)
runs = st.tuples(
    st.lists(st.lists(calls, min_size=1, max_size=3), max_size=4),
    st.sampled_from([no, lambda _: None]),
    st.integers(1, 8),
    st.booleans(),
)


@settings(max_examples=25)
@given(st.lists(runs, min_size=1, max_size=3))
def test_a_rebuild_equals_the_live_projections(history):
    with tempfile.TemporaryDirectory() as folder:
        rig, live = Rig(Path(folder).resolve()), []
        for replies, approver, max_steps, undo in history:
            limits = {"budget": {"max_steps": max_steps}, "policy": {"ask": [{"write": "asked"}]}}
            options = {"model": rig.script(*replies), "config": rig.yaml(limits)}
            with rig.nava(approver=approver, **options) as nava:
                result = nava.run("Go.")  # Folded event by event, as the run went.
                live.insert(0, Summary(**result.model_dump(exclude={"output"})))
                assert nava.runs() == live
                if undo:
                    nava.undo("latest")
                    live[0] = nava.state("latest").summary()
        with rig.nava() as nava:
            assert nava.runs() == live
            rig.sql("DROP TABLE locks")
            assert nava.rebuild() == len(live)
            assert nava.runs() == live
            assert rig.sql("SELECT * FROM locks") == []


paths = st.sampled_from(["/w", "/w/a", "/w/a/b", "/w/ab", "/x"])
moves = st.tuples(st.sampled_from("rst"), paths, st.booleans(), st.sampled_from([0, 0, 1, 2]))


@settings(max_examples=40)
@given(st.lists(moves, max_size=15))
def test_readers_share_a_writer_excludes_and_a_rebuild_agrees(moves):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Ledger(Path(folder), [LockTable()])) as ledger,
    ):
        held = set()
        for step, (run, path, exclusive, kind) in enumerate(moves, 1):
            own = sorted(lock for lock in held if lock[0] == run)
            if kind == 1 and own:
                event = e.CallFinished(step=own[0][1], outcome="done", output="")
                held.remove(own[0])
            elif kind == 2:
                event = e.RunHalted(status="interrupted", reason="")
                held.difference_update(own)
            else:
                event = e.CallStarted(step=step, locks=(Lock(path=path, exclusive=exclusive),))
                rivals = [Path(lock[2]) for lock in held if exclusive or lock[3]]
                if any(p.is_relative_to(path) or Path(path).is_relative_to(p) for p in rivals):
                    with pytest.raises(LockHeld):
                        ledger.append(run, "main", [event])
                    continue
                held.add((run, step, path, exclusive))
            ledger.append(run, "main", [event])
        assert set(ledger.recorder.query("SELECT * FROM locks")) == held
        ledger.rebuild_projections()
        assert set(ledger.recorder.query("SELECT * FROM locks")) == held


@pytest.mark.long
def test_a_damaged_read_model_says_how_to_mend_it(rig, on_sqlite):
    rig.run()
    before = rig.json("runs")
    (rig.home / "listings.db").write_bytes(b"junk" * 1000)
    assert "nava rebuild" in rig.cli("runs", code=1).stderr
    rig.cli("rebuild")
    assert rig.json("runs") == before
