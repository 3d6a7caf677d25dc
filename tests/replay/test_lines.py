"""Patches and merges, judged by real git."""

import os
import subprocess

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from nava.domain.files import Change, Entry, portable
from nava.domain.secrets import Masker
from nava.replay import diff, lines
from tests.rig import tree, with_git

with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

BASE = [b"line %d\n" % number for number in range(20)]
# Few pieces, so that lines repeat, and some that look like parts of a patch.
PIECES = [b"a\n", b"b\n", b"\n", b"a\r\n", b"\r", b"x", b"\xff", b"-- a\n", b"@@ \n", b"\\ No\n"]

texts = st.lists(st.sampled_from([*PIECES, b"".join(BASE)]), max_size=12).map(b"".join)
files = st.tuples(st.sampled_from([0o100644, 0o100755]), texts)
links = st.tuples(st.just(0o120777), st.sampled_from(["a", "b/c", "é \n"]))
held = st.one_of(files, files.map(tuple), links, st.none())
names = st.text(' aé"\\\t\n-*\udcff', min_size=1, max_size=4)


def edits(side, start=0, end=None):
    """For some lines of BASE, what takes their place."""

    def choices(at):
        new = b"%s %d\n" % (side, at)
        return st.sampled_from([b"", new, new + BASE[at], BASE[at] + new, b"both %d\n" % at])

    places = st.sets(st.sampled_from(range(len(BASE))[start:end]), max_size=3)
    return places.flatmap(lambda found: st.fixed_dictionaries({at: choices(at) for at in found}))


def edited(changes):
    return b"".join(changes.get(at, line) for at, line in enumerate(BASE))


@pytest.fixture
def apply_patch(rig, tmp_path_factory):
    """What `git apply` makes of a path, given our patch from one state of it to another."""

    def entry(state):
        if state is None:
            return None
        mode, data = state
        if isinstance(data, str):
            return Entry("link", content=data)
        return Entry("file", mode & 0o777, ledger.content.put(data))

    def apply(name, old, new):
        folder = tmp_path_factory.mktemp("patched")
        if old and isinstance(old[1], str):
            os.symlink(old[1], folder / name)
        elif old:
            (folder / name).write_bytes(old[1])
            (folder / name).chmod(old[0])
        read = diff.masked_reader(ledger.content, Masker(bytes(32)))
        patch = diff.patch(Change(portable(name), entry(old), entry(new)), read)
        done = subprocess.run(
            ["git", "apply"], input=patch, cwd=folder, capture_output=True, umask=0o022
        )
        assert done.returncode == 0, (done.stderr, patch)
        return tree(folder)

    with rig.ledger() as ledger:
        yield apply


@with_git
@with_fixtures
@given(name=names, old=held, new=held)
def test_git_applies_a_patch_and_gets_the_new_file(apply_patch, name, old, new):
    assume(old != new)
    assert apply_patch(name, old, new) == ({name: new} if new else {})


@with_git
@with_fixtures
@given(old=edits(b"old").map(edited), new=edits(b"new").map(edited))
def test_git_applies_a_patch_of_several_hunks(apply_patch, old, new):
    assume(old != new)
    assert apply_patch("a", (0o100644, old), (0o100644, new)) == {"a": (0o100644, new)}


@given(texts, texts)
def test_a_change_on_one_side_or_alike_on_both_is_taken(base, changed):
    assert lines.merge(base, base, changed) == changed
    assert lines.merge(base, changed, base) == changed
    assert lines.merge(base, changed, changed) == changed


@given(texts, texts, texts)
def test_the_sides_of_a_merge_can_be_swapped(base, ours, theirs):
    assert lines.merge(base, ours, theirs) == lines.merge(base, theirs, ours)


@given(edits(b"ours", end=10), edits(b"theirs", start=11))
def test_edits_with_a_line_between_them_are_both_made(ours, theirs):
    assert lines.merge(edited({}), edited(ours), edited(theirs)) == edited(ours | theirs)


@given(st.integers(0, 19), st.sampled_from([b"", b"theirs\n"]))
def test_differing_edits_of_one_line_clash(at, theirs):
    assert lines.merge(edited({}), edited({at: b"ours\n"}), edited({at: theirs})) is None


@with_git
@with_fixtures
@given(ours=edits(b"ours").map(edited), theirs=edits(b"theirs").map(edited))
def test_a_merge_of_distinct_lines_agrees_with_git(rig, ours, theirs):
    rig.put({"base": edited({}), "ours": ours, "theirs": theirs})
    command = ["git", "merge-file", "--stdout", "ours", "base", "theirs"]
    done = subprocess.run(command, cwd=rig.workspace, capture_output=True)
    assert lines.merge(edited({}), ours, theirs) == (None if done.returncode else done.stdout)


@with_git
def test_a_long_file_with_every_other_line_changed(apply_patch):
    def text(*changed):
        return b"".join(b"%d%s\n" % (n, b"!" * (n % 4 in changed)) for n in range(30_000))

    assert lines.merge(text(), text(0), text(2)) == text(0, 2)
    assert apply_patch("a", (0o100644, text()), (0o100644, text(0, 2)))["a"][1] == text(0, 2)


def test_a_file_that_is_too_jumbled_to_align_is_one_hunk(monkeypatch):
    monkeypatch.setattr(lines, "MAX_WORK", 1_000_000)
    old = [b"%d\n" % n for n in range(30_000)]
    middle = old[10:-10][::-1]
    assert lines.hunks(old, old[:10] + middle + old[-10:]) == [(10, 29_990, middle)]
    assert len(lines.hunks(old, [b"a\n", *old[1:-1], b"z\n"])) == 2
