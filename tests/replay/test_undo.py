import os

import pytest

from tests.rig import edit, no, outcomes, sandboxed, shell, write, yes


@sandboxed
@pytest.mark.long
def test_paths_bytes_and_modes_return_exactly(rig):
    odd = os.fsdecode(b"caf\xe9\n*")
    rig.put({name: name * 3 for name in ("a", "b", "c", "d/e/f", "ignored.log", "swap", "ro/x")})
    rig.put({".gitignore": "*.log", "bin": b"\0\xff", odd: "odd", "untouched": "1"})
    rig.sh("mkdir empty; ln -s a link; ln -s gone dangling; chmod 600 b; chmod 555 ro")
    before, mtime = rig.tree(), (rig.workspace / "untouched").stat().st_mtime_ns
    state = rig.run(
        shell("sed -i s/a/x/ a; rm b bin *.log caf* dangling; rmdir empty"),
        shell("mv d moved; mkdir -p new/deep; chmod 700 c; ln -sf c link"),
        shell("rm swap; mkdir swap; touch swap/in; chmod 755 ro; echo y > ro/x; chmod 555 ro"),
        shell("echo hidden > moved/e/f; chmod 000 moved/e/f moved/e; mkfifo pipe; exit 1"),
        write("new/file", "1"),
    )
    assert outcomes(state) == ["done", "done", "done", "failed", "done"]
    rig.cli("undo")
    assert rig.tree() == before
    assert (rig.workspace / "untouched").stat().st_mtime_ns == mtime
    assert "nothing to undo" in rig.cli("undo").stdout
    assert rig.json("replay", "latest")["identical"]
    assert rig.json("runs")[0]["undone"]


def test_the_users_work_during_and_after_the_run_stays(rig):
    rig.put({"a": "1", "b": "1"})
    rig.run(write("new/x", "1"), lambda: rig.put({"a": "mine", "b": "mine"}), edit("b", "e", "2"))
    rig.put({"new/mine": "1"})
    plan = rig.undo()
    assert set(rig.tree()) == {"a", "b", "new", "new/mine"}
    assert (rig.text("a"), rig.text("b")) == ("mine", "mine")
    assert [left.path for left in plan.left] == ["new"]


def test_a_conflict_stops_it_with_nothing_changed(rig):
    rig.put({"a": "1", "b": "1"})
    rig.run(write("a", "2"), write("b", "2"))
    rig.put({"b": "mine"})
    before = rig.tree()
    assert [found["path"] for found in rig.json("undo", code=1)["conflicts"]] == ["b"]
    assert rig.tree() == before
    rig.put({"b": "2"})
    assert rig.json("undo")["changed"] == ["a", "b"]


def test_an_edit_of_the_users_between_two_steps_is_not_lost(rig):
    rig.put({"a": "1"})
    rig.run(write("a", "2"), lambda: rig.put({"a": "2 mine"}), edit("a", "2", "3"))
    assert rig.undo().conflicts
    assert rig.text("a") == "3 mine"


@sandboxed
def test_it_never_writes_through_a_link(rig):
    rig.put({"d/a": "1"})
    rig.run(shell("rm d/a"))
    rig.sh("mkdir ../elsewhere; rmdir d; ln -s ../elsewhere d")
    assert rig.undo().conflicts
    assert list((rig.base / "elsewhere").iterdir()) == []


def test_without_a_run_it_takes_the_last_one_that_changed_this_folder(rig):
    rig.run(write("sub/a", "1"))
    rig.run()
    (rig.base / "other").mkdir()
    rig.cli("undo", cwd=rig.base / "other", code=2)
    rig.cli("run", "x", "--model", rig.script(write("b", "1")), "--workspace", rig.base / "other")
    rig.cli("undo", cwd=rig.workspace / "sub")
    assert rig.tree() == {}
    assert (rig.base / "other/b").exists()


def test_damaged_content_stops_it_with_nothing_changed(rig):
    rig.put({"a": "first", "b": "second"})
    rig.run(write("a", "1"), write("b", "1"))
    rig.sql("UPDATE content SET data = x'00' WHERE instr(data, CAST('second' AS BLOB))")
    assert "Content" in rig.cli("undo", code=1).stderr
    assert (rig.text("a"), rig.text("b")) == ("1", "1")


LINES = "".join(f"line {number}\n" for number in range(20))


def test_later_edits_survive_where_they_merge(rig):
    rig.put({"a": LINES, "b": "1"})
    rig.run(edit("a", "line 2\n", "agent\n"), write("made", "1"))
    rig.put({"a": rig.text("a").replace("line 15", "mine"), "b": "mine", "c": "mine"})
    rig.sh("chmod 600 a")
    edited = rig.tree()
    assert rig.json("undo")["merged"] == ["a"]
    assert rig.text("a") == LINES.replace("line 15", "mine")
    assert rig.sh("stat -c %a a; cat b c; ls") == "600\nminemine" + "a\nb\nc\n"
    rig.cli("redo")
    assert rig.tree() == edited


@sandboxed
def test_an_edit_that_the_run_wiped_out_comes_back(rig):
    rig.put({"a": LINES, "copy": LINES})

    def save():
        rig.put({"a": rig.text("a").replace("line 15", "mine")})

    rig.run(edit("a", "line 2\n", "agent\n"), save, shell("cp copy a"))
    assert "mine" not in rig.cli("diff").stdout.replace("-mine", "")
    rig.undo()
    assert rig.text("a") == LINES.replace("line 15", "mine")


@pytest.mark.long
def test_force_keeps_what_it_overwrites_in_both_directions(rig):
    rig.put({"a": "1"})
    rig.run(write("a", "2"))
    rig.put({"a": "mine"})
    assert "--force" in rig.cli("undo", code=1).stdout
    assert rig.json("undo", "--force")["overwritten"] == ["a"]
    assert rig.text("a") == "1"
    rig.cli("redo")
    assert rig.text("a") == "mine"
    rig.cli("undo", code=1)
    rig.cli("undo", "--force")
    rig.put({"a": "mine again"})
    rig.cli("redo", code=1)
    rig.cli("redo", "--force")
    rig.cli("undo")
    assert rig.text("a") == "mine again"


def test_force_keeps_even_a_file_that_is_past_the_caps(rig):
    rig.run(write("a", "1"), settings={"snapshots": {"max_file_mb": 0.001}})
    rig.put({"a": "mine" * 1000})
    assert rig.undo().conflicts
    assert rig.undo(force=True).changes and rig.cli("redo") and rig.text("a") == "mine" * 1000


def test_it_moves_to_any_step_and_back(rig):
    rig.run(*(write("a", str(step)) for step in (1, 2, 3, 4)))
    for command, text in (
        ("undo --to 3", "3"),
        ("undo --to 1", "1"),
        ("undo --to 2", "1"),
        ("redo", "3"),
        ("undo", None),
        ("redo --to 2", "2"),
        ("redo --to 4", "4"),
        ("redo", "4"),
    ):
        rig.cli(*command.split())
        assert (rig.text("a") if rig.exists("a") else None) == text, command
    assert "no step 5" in rig.cli("undo", "--to", 5, code=2).stderr
    assert rig.json("replay")["identical"]


def test_a_dry_run_changes_neither_files_nor_ledger(rig):
    rig.run(write("a", "1"))
    events = rig.events()
    assert rig.json("undo", "--dry-run")["changed"] == ["a"]
    assert (rig.text("a"), rig.events()) == ("1", events)


@pytest.mark.parametrize("meddle", [False, True])
def test_the_next_start_finishes_an_undo_that_was_killed(rig, meddle):
    rig.put({"a": "1", "b": "1", "untouched": "1"})
    mtime = (rig.workspace / "untouched").stat().st_mtime_ns
    rig.run(write("a", "2"), write("b", "2"), write("d/c", "2"))
    after = rig.tree()
    rig.killed_at("undo.planned", lambda nava: nava.undo("latest"))
    rig.put({"a": "1"} | ({"b": "mine"} if meddle else {}))  # As if it had got as far as `a`.
    assert "Finished the interrupted undo" in rig.cli("runs").stderr
    assert rig.sh("ls; cat a b") == "a\nb\nuntouched\n1" + ("mine" if meddle else "1")
    rig.cli("redo")
    assert rig.tree() == after | ({"b": rig.tree()["b"]} if meddle else {})
    assert (rig.workspace / "untouched").stat().st_mtime_ns == mtime


@sandboxed
def test_it_lists_what_it_cannot_take_back(rig):
    outside = rig.base / "outside"
    outside.mkdir()
    rig.run(shell(f"touch in {outside}/out", paths=[str(outside)]), approver=yes)
    assert f"cannot undo  step 1: it can change {outside}" in rig.cli("undo").stdout
    assert (outside / "out").exists() and not rig.exists("in")


@sandboxed
def test_a_large_file_is_guarded_in_a_home_folder_and_the_store_keeps_to_its_cap(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.workspace))
    rig.put({"film": os.urandom(3_000_000), ".ssh/id": "made-up", "notes": "1"})
    rig.put({f"photos/{n}": os.urandom(50_000) for n in range(40)})
    asked = []

    def refuse(question):
        asked.append(question.request.reason)
        return no(question)

    state = rig.run(
        shell("rm film"),
        shell("rm film", paths=["film"]),
        write("film", ""),
        shell("head -c 3000000 /dev/urandom > own"),
        settings={"snapshots": {"max_store_mb": 1}},
        approver=refuse,
    )
    assert outcomes(state) == ["failed", "denied", "denied", "done"]
    assert ["cannot be undone" in reason for reason in asked] == [True, True]
    assert any("nava gc" in notice for notice in rig.notices)
    assert rig.json("gc", "--dry-run")["bytes_before"] <= 1024**2
    rig.undo()
    assert rig.exists("film") and not rig.exists("own")
