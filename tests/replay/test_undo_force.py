import resource
from functools import partial

import pytest

from tests.rig import call, edit, sandboxed, shell, tree, write


@sandboxed
@pytest.mark.parametrize("target", ["d", "../elsewhere"])
def test_a_link_that_swaps_with_a_folder_is_never_followed(rig, target):
    rig.sh(f"mkdir -p ../elsewhere/e; ln -s {target} d")
    before, outside = rig.tree(), tree(rig.base / "elsewhere")
    rig.run(shell("rm d; mkdir -p d/e; touch d/e/f; chmod 555 d/e"))
    after = rig.tree()
    rig.undo()
    assert (rig.tree(), tree(rig.base / "elsewhere")) == (before, outside)
    with rig.nava() as nava:
        nava.redo("latest")
    assert rig.tree() == after


def test_undo_brings_back_what_a_forced_redo_overwrote(rig):
    rig.put({"a": "1"})
    rig.run(write("a", "2"))
    rig.put({"a": "mine"})
    rig.undo(force=True)
    rig.put({"a": "mine again"})
    with rig.nava() as nava:
        nava.redo("latest", force=True)
    assert rig.text("a") == "mine"
    rig.undo()
    assert rig.text("a") == "mine again"


@pytest.mark.parametrize("force", [False, True])
def test_redo_to_a_step_leaves_the_files_of_later_steps_alone(rig, force):
    rig.put({"b": "1\n2\n3\n"})
    rig.run(write("a", "1"), edit("b", "1", "one"))
    rig.put({"b": "one\n2\nthree\n"})
    rig.undo()
    rig.put({"b": "mine"})
    with rig.nava() as nava:
        assert not nava.redo("latest", to=1, force=force).conflicts
    assert (rig.text("a"), rig.text("b")) == ("1", "mine")


def test_a_folder_that_force_made_for_one_step_stays_for_the_next(rig):
    rig.put({"d/a": "1"})
    rig.run(write("d/a", "2"), write("d/b", "2"))
    after = rig.tree()
    rig.undo()
    rig.sh("rm -r d; echo mine > d")
    with rig.nava() as nava:
        nava.redo("latest", to=1, force=True)
        assert not nava.redo("latest").conflicts
    assert rig.tree() == after
    rig.undo()
    assert rig.text("d") == "mine\n"


def test_undo_straight_after_a_redo_takes_back_only_that(rig):
    rig.put({"a": "1", "b": "1"})
    rig.run(write("a", "2"), write("b", "2"))
    rig.sh("rm b")
    rig.undo(force=True)
    rig.sh("rm b")
    before = rig.tree()
    with rig.nava() as nava:
        nava.redo("latest")
    assert not rig.undo().conflicts
    assert rig.tree() == before


def test_redo_brings_back_a_folder_that_force_made_and_undo_removed(rig):
    rig.put({"d/a": "1"})
    rig.run(write("d/a", "2"))
    rig.undo()
    rig.sh("rm -r d")
    with rig.nava() as nava:
        nava.redo("latest", force=True)
        nava.undo("latest")
        assert rig.tree() == {}
        nava.redo("latest")
    assert rig.text("d/a") == "2"


@sandboxed
def test_a_large_file_that_arrived_during_a_command_comes_back_with_redo(rig):
    rig.run(shell("seq 2000 > film"), settings={"snapshots": {"max_file_mb": 0.001}})
    after = rig.tree()
    assert rig.undo().changes and rig.tree() == {}
    rig.cli("redo")
    assert rig.tree() == after


@sandboxed
def test_redo_covers_both_tries_of_an_undo_that_stopped_partway(rig):
    rig.put({"a": "1", "large": bytes(3_000_000)})
    rig.run(shell("echo 2 > a; rm large"))
    rig.put({"a": "mine"})
    before = rig.tree()
    small = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
    assert "Stopped partway" in rig.cli("undo", "--force", code=1, preexec_fn=small).stderr
    rig.cli("undo", "--force")
    assert (rig.text("a"), rig.exists("large")) == ("1", True)
    rig.cli("redo")
    assert rig.tree() == before


def test_an_undo_with_nothing_to_do_is_not_used_up(rig):
    rig.run(write("a", "1"))
    rig.sh("mv a ../a")
    assert not rig.undo().changes
    rig.sh("mv ../a a")
    assert rig.undo().changes


@sandboxed
def test_a_file_that_a_job_went_on_writing_does_not_block_the_rest(rig):
    job = shell("echo 1 > log; until [ -e a ]; do sleep 0.02; done; echo 2 >> log", background=True)
    rig.run(job, write("a", "1"), call("shell_job", job=1, action="wait"))
    plan = rig.undo()
    assert ([change.path for change in plan.changes], plan.left[0].path) == (["a"], "log")
    rig.undo(force=True)
    assert rig.tree() == {}
