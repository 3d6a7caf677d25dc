import subprocess

import pytest

from tests.rig import outcomes, sandboxed, shell, with_git, write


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
@with_git
@pytest.mark.parametrize(
    ("run", "user"),
    [
        ("git gc -q", "git commit -qm mine --allow-empty; git gc -q"),
        ("git branch feat", "git checkout -q feat"),
        ("git checkout -q old", "git branch -qD main"),
        (
            "git branch -qD old",
            "git checkout -qb old; git commit -qm mine --allow-empty; git gc -q",
        ),
    ],
)
def test_a_repository_that_the_user_has_moved_on_is_left_as_they_have_it(rig, run, user):
    rig.repository({"a": "1"})
    rig.sh("git branch old")
    rig.run(shell(f"{run}; echo 2 > a"))
    rig.sh(user)
    state = rig.sh(look := "git show-ref --head; git symbolic-ref HEAD")
    assert [left.path for left in rig.undo().left] == [".git"]
    assert (rig.sh(look), rig.text("a")) == (state, "1")


@sandboxed
@with_git
def test_redo_brings_back_the_objects_that_git_has_pruned(rig):
    rig.repository({"a": "1"})
    rig.run(write("a", "2"), shell("git stash -q"))
    rig.undo(to=1)
    rig.sh("git prune")
    rig.cli("redo")
    rig.sh("git stash pop")
    assert rig.text("a") == "2"


@sandboxed
@with_git
def test_an_index_that_was_only_refreshed_goes_back_and_one_with_new_work_is_named(rig):
    rig.repository({"a": "1", "b": "1"})
    commit = shell("echo 2 > a; touch new; git add .; git commit -qm second")
    rig.run(commit)
    rig.sh("touch -d yesterday b; git status")
    rig.undo()
    assert rig.sh("git status --short") == ""
    rig.run(commit)
    rig.sh("echo mine > b; git add b")
    assert [left.path for left in rig.undo().left] == [".git/index"]
