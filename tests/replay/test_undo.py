import os
import subprocess

import pytest

from tests.rig import edit, no, outcomes, sandboxed, shell, with_git, write, yes


@sandboxed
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


@sandboxed
@with_git
def test_the_runs_commit_is_taken_back_but_no_object_is_deleted(rig):
    rig.repository({"a": "1"})
    rig.run(write("a", "2"), shell("git commit -qam second"))
    commit = rig.sh("git rev-parse HEAD").strip()
    rig.undo()
    assert (
        rig.sh(f"git log --format=%s; git status --short; git cat-file -t {commit}")
        == "first\ncommit\n"
    )


@sandboxed
@with_git
def test_a_repository_that_the_run_made_goes_unless_it_has_been_used(rig):
    rig.run(shell("git init -q a; git init -q b"))
    rig.sh("git -C b commit -qm mine --allow-empty")
    rig.undo()
    assert not rig.exists("a")
    assert rig.sh("git -C b log --format=%s") == "mine\n"


@sandboxed
@with_git
def test_the_diff_is_a_patch_that_git_applies(rig):
    rig.put(
        {"a": "1\n2", "crlf": "1\r\n2\r\n", "gone": "x\n", "mode": "", 'sp ace"é': "1\n", "f": "1"}
    )
    before = rig.tree()
    command = "printf '1\\n3' > a; sed -i s/2/3/ crlf sp*; rm gone f; chmod 755 mode; ln -s a f"
    rig.run(
        shell(command), write("d/new file", "new\n"), write('sp ace"é', "2\n"), write("empty", "")
    )
    after = rig.tree()
    with open(rig.base / "patch", "wb") as patch:
        rig.cli("diff", "latest", stdout=patch, stderr=subprocess.PIPE)
    rig.undo()
    assert rig.tree() == before
    rig.sh("git apply ../patch")
    assert rig.tree() == after


LINES = "".join(f"line {number}\n" for number in range(20))


@sandboxed
@with_git
def test_a_hard_reset_and_clean_is_undone(rig):
    rig.repository({"tracked": "1", "staged": "1", ".gitignore": "*.log\nbuild/"})
    rig.put({"tracked": "dirty", "staged": "2", "untracked": "1", "a.log": "1", "build/x": "1"})
    rig.sh("git add staged")
    before, status = rig.tree(skip=[".git"]), rig.sh("git status --short")
    rig.run(shell("git reset --hard && git clean -fdx"))
    assert not rig.exists("build")
    rig.undo()
    assert (rig.tree(skip=[".git"]), rig.sh("git status --short")) == (before, status)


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


def test_force_never_overwrites_what_it_cannot_keep(rig):
    rig.run(write("a", "1"), settings={"snapshots": {"max_file_mb": 0.001}})
    rig.put({"a": "mine" * 1000})
    assert "no snapshot" in rig.undo(force=True).conflicts[0].reason
    assert rig.text("a") == "mine" * 1000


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
@with_git
def test_submodules_and_nested_clones_are_covered(rig):
    rig.repository({"a": "1"})
    rig.sh("git clone -q . ../origin; git clone -q ../origin nested; echo dirty > nested/a")
    rig.sh("git -c protocol.file.allow=always submodule -q add ../origin sub; echo 1 > sub/new")
    before = rig.tree()
    assert outcomes(rig.run(shell("echo 2 > sub/a; rm -rf nested sub/new"))) == ["done"]
    rig.undo()
    assert rig.tree() == before


@sandboxed
@with_git
@pytest.mark.parametrize("command", ["true", "git commit -qam run"])
def test_the_users_commit_survives(rig, command):
    rig.repository({"a": "1"})
    rig.run(write("a", "2"), shell(command))
    rig.put({"b": "mine"})
    rig.sh("git add -A; git commit -qm mine")
    log = rig.sh("git log --format=%H")
    rig.undo(force=True)
    assert (rig.sh("git fsck --strict; git log --format=%H"), rig.text("a")) == (log, "1")


@sandboxed
@with_git
def test_a_commit_of_the_users_between_two_of_the_runs_survives(rig):
    rig.repository({"a": "1"})
    commit = "git commit -qm {} --allow-empty".format
    rig.run(shell(commit("run")), lambda: rig.sh(commit("mine")), shell(commit("run")))
    assert [left.path for left in rig.undo().left] == [".git"]
    assert "mine" in rig.sh("git log --format=%s")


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
