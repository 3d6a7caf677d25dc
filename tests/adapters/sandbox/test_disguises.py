"""Git in bubblewrap never commits a stand-in, or the mask of a hidden file."""

from contextlib import closing

import pytest

from tests.adapters.sandbox.bench import Bench, of_kind
from tests.rig import sandboxed, with_git

pytestmark = [sandboxed, with_git]
ODD = "sub dir/#é [1]*.env "


@pytest.fixture
def box(rig):
    with closing(Bench(rig, of_kind("bubblewrap"))) as bench:
        yield bench


@pytest.fixture(params=["stand_ins", "hidden"])
def masking(request):
    return lambda *paths: {request.param: dict.fromkeys(paths, b"KEY=[masked]\n")}


def committed(rig, where="."):
    return rig.sh(f"git -C {where} show --format= --name-only").split()


def test_a_tracked_file_looks_unchanged_inside_and_outside(rig, box, masking):
    rig.put({ODD: "KEY=1"})
    (rig.workspace / ODD).chmod(0o755)
    rig.repository({".env": "KEY=1", "a": "1", "other/.env": "1"})
    masked = masking(".env", ODD)
    assert box.output("git status -s; git diff", **masked) == ""
    edit = "echo 2 >> a; echo 2 >> other/.env; "
    box.output(edit + "git stash && git stash pop && git add -A && git commit -m 2", **masked)
    assert committed(rig) == ["a", "other/.env"]
    assert rig.sh("git status -s") == ""
    rig.put({".env": "KEY=the user's change", "../project/save": "git commit -am 3"})
    box.output(edit + "sh save", **masked)
    assert committed(rig) == ["a", "other/.env"]
    assert rig.sh("git status -s -uno") == " M .env\n"


def test_an_untracked_file_is_ignored_and_cannot_be_forced_in(rig, box, masking):
    (rig.user_home / ".config/git").mkdir(parents=True)
    (rig.user_home / ".config/git/ignore").write_text("private")
    rig.put({".env": "KEY=1", ODD: "KEY=1", "a": "1", "private": "1"})
    masked = masking(".env", ODD)
    box.output("git init && git add -A && git commit -m 1", **masked)
    assert committed(rig) == ["a"]
    assert box.run("git add -f .env", **masked).code
    assert rig.sh("git ls-files") == "a\n"


def test_a_nested_repository_is_covered(rig, box, masking):
    rig.put({"in/.env": "KEY=1", "in/a": "1"})
    rig.sh("cd in; git init -q; git add -A; git commit -qm 1; echo 1 > new.env")
    command = "cd in; echo 2 > a; git add -A && git commit -m 2"
    box.output(command, **masking("in/.env", "in/new.env"))
    assert committed(rig, "in") == ["a"]


def test_where_the_repository_has_a_filter_of_its_own_git_fails(rig, box, masking):
    rig.repository({".env": "KEY=1", ".gitattributes": ".env filter=own"})
    assert box.run("git add -A", **masking(".env")).code
    assert rig.sh("git show :.env") == "KEY=1"


def test_a_file_that_git_was_told_to_skip_stays_so(rig, box, masking):
    rig.repository({".env": "KEY=1"})
    rig.sh("git update-index --skip-worktree .env")
    box.output("git add -A", **masking(".env"))
    assert rig.sh("git ls-files -v") == "S .env\n"
