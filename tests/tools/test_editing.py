import os
import stat

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from nava.tools.text import Text
from tests.rig import edit, outcomes, outputs, read, write


def test_bom_crlf_and_no_final_newline_stay_when_the_model_sends_lf(rig):
    rig.put({"a": b"\xef\xbb\xbfone\r\ntwo\r\nthree"})
    state = rig.run(read("a"), edit("a", "one\ntwo\n", "one\n2\n2.5\n"))
    assert outputs(state)[0] == "1\tone\n2\ttwo\n3\tthree"
    assert rig.text("a") == "\ufeffone\r\n2\r\n2.5\r\nthree"


def test_mixed_line_endings_stay_line_by_line(rig):
    rig.put({"a": "a\r\nb\nc\r\nd\n"})
    rig.run(edit("a", "a\nb\nc\nd", "a\nB\nB\nc\nd"))
    assert rig.text("a") == "a\r\nB\nB\nc\r\nd\n"


def test_a_whole_write_keeps_the_bom_and_line_endings_that_the_model_never_saw(rig):
    rig.put({"a": "\ufeffone\r\ntwo\r\n"})
    rig.run(read("a"), write("a", "1\n2\n"))
    assert rig.text("a") == "\ufeff1\r\n2\r\n"


def test_bytes_that_are_not_utf8_stay(rig):
    rig.put({"a": b"caf\xe9 = 1\n\xff\xfe x = '\xe8' + 2\n"})
    state = rig.run(
        read("a"),
        edit("a", "caf\ufffd = 1", "caf\ufffd = 10"),
        edit("a", "x = '\ufffd' + 2", "y = '\ufffd' + 3"),
        write("a", "caf\ufffd = 5\n"),
    )
    assert outcomes(state) == ["done", "done", "done", "failed"]
    assert (rig.workspace / "a").read_bytes() == b"caf\xe9 = 10\n\xff\xfe y = '\xe8' + 3\n"


pieces = st.lists(st.sampled_from([b"a", b"\n", b"\r\n", b"\r", b"\xe9", "é".encode()])).map(
    b"".join
)


@given(pieces, pieces)
def test_an_edit_changes_no_other_byte(before, after):
    assume(not before.endswith(b"\r"))
    text = Text(before + b"OLD" + after)
    at = text.view.index("OLD")
    assert text.splice([(at, at + 3, "NEW")]) == before + b"NEW" + after


@pytest.mark.parametrize("change", [edit("link", "old", "new"), write("link", "new")])
def test_a_file_keeps_its_identity_and_metadata(rig, change):
    rig.put({"real": "old"})
    real = rig.workspace / "real"
    real.chmod(0o751)
    (rig.workspace / "link").symlink_to("real")
    os.link(real, rig.workspace / "twin")
    os.setxattr(real, "user.mark", b"kept")
    if not os.geteuid():
        os.chown(real, 0, 12345)
    inode, group = real.stat().st_ino, real.stat().st_gid
    state = rig.run(change)
    assert (rig.workspace / "link").is_symlink()
    assert (rig.text("real"), rig.text("twin")) == ("new", "new")
    assert (real.stat().st_ino, stat.S_IMODE(real.stat().st_mode)) == (inode, 0o751)
    assert (os.getxattr(real, "user.mark"), real.stat().st_gid) == (b"kept", group)
    assert [change.path for change in state.steps[0].changes] == ["real", "twin"]
    rig.undo()
    assert (rig.text("real"), rig.text("twin")) == ("old", "old")


def test_a_link_is_judged_by_its_target(rig):
    (rig.base / "outside").write_text("private")
    rig.put({"closed/a": "1"})
    (rig.workspace / "out").symlink_to(rig.base / "outside")
    (rig.workspace / "dangling").symlink_to(rig.base / "new")
    (rig.workspace / "in").symlink_to("closed/a")
    state = rig.run(
        read("out"),
        write("out", "x"),
        write("dangling", "x"),
        write("in", "x"),
        settings={"policy": {"deny": [{"write": "closed/**"}]}},
    )
    assert outcomes(state) == ["denied"] * 4
    assert (rig.base / "outside").read_text() == "private"
    assert not (rig.base / "new").exists()


def test_a_whole_write_over_the_users_save_is_refused_until_it_is_read(rig):
    rig.put({"a": "one\ntwo\n"})
    state = rig.run(
        read("a"),
        lambda: rig.put({"a": "one\ntwo\nmine\n"}),
        write("a", "lost"),
        edit("a", "one", "1"),
        write("a", "still lost"),
        read("a"),
        write("a", "1\n2\nmine\n"),
    )
    assert outcomes(state) == ["done", "failed", "done", "failed", "done", "done"]
    assert "Read it again" in outputs(state)[1]
    assert outputs(state)[4] == "1\t1\n2\ttwo\n3\tmine"


def test_two_matches_change_nothing_and_show_both(rig):
    rig.put({"a": "def f():\n    x = 1\n" + "\n" * 8 + "def g():\n    x = 1\n"})
    before = rig.tree()
    output = rig.output(edit("a", "x = 1", "x = 2"))
    assert "matches 2 times" in output
    assert "1\tdef f():\n2\t    x = 1" in output
    assert "11\tdef g():\n12\t    x = 1" in output
    assert rig.tree() == before
    rig.run(edit("a", "x = 1", "x = 2", replace_all=True))
    assert rig.text("a").count("x = 2") == 2


@pytest.mark.parametrize("old", ["\treturn total(items)", "return totl(items)"])
def test_no_match_changes_nothing_and_shows_the_closest(rig, old):
    rig.put({"a": "import os\n" * 20 + "def f():\n    return total(items)\n"})
    before = rig.tree()
    assert "22\t    return total(items)" in rig.output(edit("a", old, "pass"))
    assert rig.tree() == before


def test_overlapping_matches_are_ambiguous(rig):
    rig.put({"a": "aaa"})
    assert "matches 2 times" in rig.output(edit("a", "aa", "b"))


def test_a_write_makes_its_folders_and_a_failed_one_leaves_none(rig):
    state = rig.run(write("x/y/z", "é"), write("new/" + "n" * 300, "1"), write("x", "1"))
    assert outcomes(state) == ["done", "failed", "failed"]
    assert set(rig.tree()) == {"x", "x/y", "x/y/z"}


def test_a_save_during_the_run_is_not_overwritten_even_if_the_file_was_never_read(rig):
    rig.put({"a": "1"})
    state = rig.run(write("b", ""), lambda: rig.put({"a": "mine"}), write("a", "2"))
    assert "Read it again" in state.steps[1].receipt.output and rig.text("a") == "mine"
