import os

import pytest

from tests import chat_server as chat
from tests.rig import sandboxed, shell, tree, write


@sandboxed
def test_the_files_are_as_they_were_after_each_step(rig):
    rig.put({"a": "1", "ro/x": "1", ".gitignore": "*"})
    rig.sh("mkdir empty; ln -s a link; chmod 555 ro")
    trees = []

    def note():
        trees.append(rig.tree())

    rig.run(
        *(note, shell("chmod 600 a; rm link; mkdir new")),
        *(note, lambda: rig.put({"mine": "1"}), shell("mv a new")),
        *(note, write("b", "1"), note),
    )
    parent = rig.json("show")["run_id"]
    rig.undo()
    for step, expected in enumerate(trees):
        made = rig.json("fork", parent, "--at", step, "--into", rig.base / f"f{step}")
        assert tree(rig.base / f"f{step}") == expected
        assert (made["status"], made["forked_from"]) == ("done", {"run": parent, "step": step})
    assert rig.json("replay")["identical"] and rig.json("audit", "verify")["ok"]


def test_it_goes_on_with_another_model_from_the_middle_of_a_reply(rig, server):
    parent = rig.run([write("a", "1"), write("b", "1"), write("c", "1")]).id
    reply = chat.calls(("file_write", {"path": "d", "content": "1"}))
    flags = server.flags(reply, chat.says("Done."))
    made = rig.json("fork", parent, "--at", 2, "--into", "../fork", "Make d.", *flags)
    assert (made["status"], made["steps"]) == ("done", 1)
    assert (set(tree(rig.base / "fork")), set(rig.tree())) == ({*"abd"}, {*"abc"})
    system, task, said, *results, _, turn = server.requests[0]["messages"]
    assert f"Workspace: {rig.base}/fork" in system["content"]
    assert (task["content"], turn["content"]) == ("Do the task.", "Make d.")
    assert len(said["tool_calls"]) == len(results) == 2 and "played" not in said
    assert rig.json("replay", made["run_id"])["identical"]
    rig.undo(made["run_id"])
    assert set(tree(rig.base / "fork")) == {*"ab"}


def test_without_an_objective_it_waits_to_be_resumed(rig):
    rig.run(write("a", "1"), write("b", "1"))
    rig.cli("fork", "latest", "--at", 1, "--into", "../fork")
    assert set(tree(rig.base / "fork")) == {"a"}
    assert rig.resume().answer == "Done."
    assert set(tree(rig.base / "fork")) == {"a", "b"}


def test_it_names_what_has_no_snapshot(rig):
    rig.put({"large": os.urandom(5000)})
    rig.run(write("a", "1"), settings={"snapshots": {"max_file_mb": 0.001}})
    assert "no snapshot: large" in rig.cli("fork", "latest", "--at", 1, "--into", "../f").stderr


@pytest.mark.long
def test_bad_requests_make_nothing(rig):
    rig.run(write("a", "1"))
    for arguments, message in (
        (("--at", 2, "--into", "../f"), "no step 2"),
        (("--at", 1, "--into", "."), "new or empty folder"),
        (("--at", 1, "--into", rig.home / "f"), "cannot be a workspace"),
        (("--at", 1, "--into", "../f", "Go.", "--model", "none"), "should be"),
    ):
        assert message in rig.cli("fork", "latest", *arguments, code=2).stderr
    assert not (rig.base / "f").exists() and len(rig.json("runs")) == 1
