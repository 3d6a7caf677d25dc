import os
import subprocess

from tests.rig import edit, outcomes, sandboxed, shell, with_git, write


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
    rig.run(write("new/x", "1"), lambda: rig.put({"a": "mine", "b": "mine"}), write("b", "2"))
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
