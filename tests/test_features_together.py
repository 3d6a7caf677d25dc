"""Features against each other: chosen pairs, and then any of them in any order."""

import random
import zipfile
from contextlib import suppress

import pytest

from nava.domain.errors import NavaError
from nava.domain.ports import Observer
from tests.gateway.test_approvals import ASK
from tests.gateway.test_kill import kill
from tests.minds import delegate, script, team
from tests.rig import call, edit, outcomes, read, write, yes

SMALL = {"model": {"context_window": 8000}}
PAGES = {f"p{n}": f"page{n} " * 700 for n in range(6)}
FORMATS = ("bundle", "html", "atif", "otlp")


def long_reading():
    return [read(page) for page in PAGES]


def whole(rig):
    """What holds of any ledger, whatever has been done to it."""
    with rig.nava() as nava:
        assert nava.verify().faults == () and nava.invariants().violations == ()
        before = nava.runs(), nava.memories()
        for run in before[0]:
            assert nava.replay(run.run_id).divergence is None
        nava.rebuild()
        assert (nava.runs(), nava.memories()) == before


def test_undo_and_redo_of_a_team_whose_child_was_compacted(rig):
    rig.put(PAGES | {"a": "1\n2\n3\n4\n"})
    before = rig.tree()
    child = [read("a"), edit("a", "1", "one"), *long_reading(), write("b/c", "1")]
    state = team(rig, SMALL, main=[delegate("Go.", "coding"), write("d", "1")], coding=child)
    assert state.agents["coding-1"].compactions and set(outcomes(state)) == {"done"}
    rig.put({"a": "one\n2\n3\nmine\n"})
    after = rig.tree()
    assert not rig.undo().conflicts and rig.tree().keys() == before.keys()
    assert rig.text("a") == "1\n2\n3\nmine\n"
    with rig.nava() as nava:
        nava.redo(state.id)
    assert rig.tree() == after
    whole(rig)


def test_an_undo_while_a_child_waits_for_an_answer_lets_no_stale_write_through(rig):
    rig.put({"a": "old"})
    parts = {"main": [read("a"), write("a", "new"), delegate("Go.", "coding")]}
    asks = {"policy": {"ask": [{"tool": "file_edit"}]}}
    assert team(rig, asks, **parts, coding=[edit("a", "new", "newer")]).status == "waiting"
    rig.undo()
    assert outcomes(rig.resume(approver=yes))[-1] == "failed" and rig.text("a") == "old"
    whole(rig)


def test_a_fork_after_compaction_outlives_its_parents_erasure_and_gc(rig):
    rig.put(PAGES)
    parent = rig.run(write("a", "1"), *long_reading(), write("b", "2"), settings=SMALL)
    with rig.nava() as nava:
        fork = nava.fork(parent.id, len(parent.steps) - 1, rig.base / "fork").run.run_id
        assert "compacted" in nava.state(fork).main.context.messages[0].text
        nava.erase(parent.id, "test")
        nava.gc(0)
        assert nava.resume(fork).status == "done" and (rig.base / "fork/b").exists()
        nava.export(fork, bundle := rig.base / "fork.zip")
        assert nava.replay_bundle(bundle).identical
        nava.undo(fork)
    assert {path.name for path in (rig.base / "fork").iterdir()} == {"a", *PAGES}
    whole(rig)


def test_what_is_erased_leaves_memory_and_later_exports_and_an_earlier_export_stands(rig):
    table = call("table_sql", sql="CREATE TABLE t AS SELECT 'zebra' AS a")
    steps = call("memory_note", text="The zebra is for sale."), call("tools_load", suite="workpad")
    erased, later = rig.run(*steps, table, "Sold the zebra."), rig.run(write("a", "1"))
    assert outcomes(erased) == ["done"] * 3
    with rig.nava() as nava:
        assert nava.search_memory("zebra") and nava.query_tables(erased.id, "SELECT a FROM t").rows
        nava.export(erased.id, bundle := rig.base / "before.zip")
        key = nava.verifier_key()
        nava.erase(erased.id, "test")
        nava.rotate_key()
        assert not nava.search_memory("zebra") and "zebra" not in repr(list(nava.log()))
        for format in FORMATS:
            with pytest.raises(NavaError, match="was erased"):
                nava.export(erased.id, rig.base / "refused", format)
            nava.export(later.id, rig.base / format, format)
        assert nava.verify_bundle(bundle, key).verification.ok
    with zipfile.ZipFile(rig.base / "bundle") as packed:
        left = [packed.read(name) for name in packed.namelist()]
    files = [*rig.home.rglob("*"), *(rig.base / format for format in FORMATS)]
    left += [path.read_bytes() for path in files if path.is_file()]
    assert not any(b"zebra" in each for each in left) and not (rig.base / "refused").exists()
    whole(rig)


def test_the_kill_switch_in_the_middle_of_a_summary_loses_no_message(rig):
    rig.put(PAGES)

    class Killer(Observer):
        def recorded(self, record):
            if getattr(record.event, "summarising", False):
                (rig.home / "kill").touch()

    stopped = rig.run(*long_reading(), settings=SMALL, observer=Killer())
    assert (stopped.status, stopped.main.compactions) == ("stopped", 0)
    kill(rig, clear=True)
    assert outcomes(state := rig.resume()) == ["done"] * len(PAGES) and state.main.compactions


def test_reading_again_what_compaction_dropped_is_no_loop(rig):
    rig.put(PAGES)
    state = rig.run(*long_reading() * 8, settings=SMALL)
    assert state.main.compactions > 8 and state.status == "done", state.reason


def test_an_edit_of_what_was_undone_fails_even_after_a_compaction(rig):
    rig.put(PAGES)
    rig.run(write("a", "1"), settings=SMALL)
    rig.undo()
    state = rig.resume(
        *long_reading(), edit("a", "1", "2"), objective="Go on.", config=rig.yaml(SMALL)
    )
    assert state.main.compactions and outcomes(state)[-1] == "failed" and not rig.exists("a")


class Afternoon:
    """Each method is one thing that a user does. NAVA may refuse it, in its own words."""

    def __init__(self, rig, seed):
        self.rig, self.chance, self.runs, self.count = rig, random.Random(seed), [], 0
        rig.put(PAGES)

    def name(self):
        self.count += 1
        return f"f{self.count}"

    def start(self, settings=None, **parts):
        config = settings and self.rig.yaml(settings)
        with self.rig.nava(model=script(self.rig, **parts), config=config) as nava:
            self.runs.append(nava.run("Work.").run_id)

    def do_work(self, nava, run):
        tables = call("table_sql", sql="CREATE TABLE t AS SELECT 1 AS a")
        loads = call("tools_load", suite="workpad")
        self.start(
            main=[loads, write(self.name(), "1"), call("memory_note", text="A note."), tables]
        )

    def do_work_as_a_team(self, nava, run):
        children = [delegate("One.", "coding"), delegate("Two.", "coding")]
        parts = {f"coding_{n}": [write(self.name(), "1"), write(self.name(), "2")] for n in (1, 2)}
        self.start(main=[children, "Once.", write(self.name(), "3")], **parts)

    def do_work_at_length(self, nava, run):
        self.start(SMALL, main=[write(self.name(), "1"), *long_reading(), write(self.name(), "2")])

    def do_work_until_a_question(self, nava, run):
        self.start(ASK, main=[delegate("One.", "coding")], coding=[write(self.name(), "1")])

    def do_crash(self, nava, run):
        nava.close()
        model = script(
            self.rig, main=[delegate("One.", "coding")], coding=[write(self.name(), "1")]
        )
        kind = self.chance.choice(["call.started", "agent.started", "call.finished"])
        if not (self.rig.home / "kill").exists():
            self.rig.killed_at(kind, lambda nava: nava.run("Work."), model=model)
            with self.rig.nava() as nava:
                self.runs.append(nava.resolve("latest"))

    def do_edit(self, nava, run):
        self.rig.put({f"f{self.chance.randint(0, self.count)}": "mine"})

    def do_answer(self, nava, run):
        for question in nava.approvals():
            nava.answer(question.id, approved=self.chance.random() < 0.7, by="test")

    def do_resume(self, nava, run):
        nava.resume(run, self.chance.choice([None, "More."]))

    def do_undo(self, nava, run):
        nava.undo(run, to=self.chance.choice([0, 0, 2]), force=self.chance.random() < 0.5)

    def do_redo(self, nava, run):
        nava.redo(run, force=self.chance.random() < 0.5)

    def do_fork(self, nava, run):
        step, words = self.chance.randint(0, len(nava.state(run).steps)), [None, "Again."]
        fork = nava.fork(run, step, self.rig.base / self.name(), self.chance.choice(words))
        self.runs.append(fork.run.run_id)

    def do_export(self, nava, run):
        for format in FORMATS:
            nava.export(run, path := self.rig.base / self.name(), format)
            if format == "bundle":
                assert nava.verify_bundle(path, nava.verifier_key()).verification.ok
                assert nava.replay_bundle(path).divergence is None

    def do_look(self, nava, run):
        nava.search_memory("work note"), nava.query_tables(run), list(nava.diff(run))

    def do_evaluate(self, nava, run):
        nava.save_eval(run, name := self.name())
        nava.check_eval(name)

    def do_run_again(self, nava, run):
        nava.replay(run, execute=True)

    def do_erase(self, nava, run):
        nava.erase(run, "test")

    def do_free(self, nava, run):
        nava.gc(0)

    def do_change_the_key(self, nava, run):
        nava.rotate_key()

    def do_stop_everything(self, nava, run):
        nava.kill("test")
        with suppress(NavaError):
            nava.resume(run)
        nava.kill("test", clear=True)

    def spend(self, steps):
        names = [name for name in vars(Afternoon) if name.startswith("do_")]
        for name in [*self.chance.sample(names[:5], 2), *self.chance.choices(names, k=steps)]:
            run = self.chance.choice(self.runs[-3:] or [""])
            with self.rig.nava() as nava:
                print(name, run)
                try:
                    getattr(self, name)(nava, run)
                except NavaError as error:
                    print("  refused:", error)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_features_leaves_a_whole_ledger(rig, seed):
    Afternoon(rig, seed).spend(25)
    whole(rig)
