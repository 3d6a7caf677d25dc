import shutil

import pytest

from nava.domain import events as e
from nava.domain.tool import Tool
from nava.replay.replay import replay
from nava.tools import BUILT_IN
from tests import chat_server as chat
from tests.rig import read, write

TOOLS = {tool.name: tool for tool in BUILT_IN}


@pytest.fixture
def records(rig):
    rig.run(write("a", "1"), read("a"), write("../b", "2"))
    with rig.nava() as nava:
        return [record for record, _ in nava.log("latest")]


def altered(records, kind, number, **fields):
    at = [n for n, record in enumerate(records) if isinstance(record.event, kind)][number]
    changed = records[at]._replace(event=records[at].event.model_copy(update=fields))
    return [*records[:at], changed, *records[at + 1 :]]


def test_replay_needs_no_server_or_workspace_and_has_no_effect(rig, server):
    reply = chat.calls(("file_write", {"path": "a", "content": "1"}))
    rig.run(**server.plays(reply, chat.says("Done.")))
    shutil.rmtree(rig.workspace)
    rig.workspace.mkdir()
    size = len(rig.events(None))
    result = rig.json("replay", "latest")
    assert (result["identical"], result["steps"], result["divergence"]) == (True, 1, None)
    assert (rig.tree(), len(server.requests), len(rig.events(None))) == ({}, 2, size)


def test_it_names_the_first_step_that_another_policy_would_block(rig, records):
    stricter = rig.yaml({"policy": {"deny": [{"read": "a", "tool": ""}]}})
    found = rig.json("replay", "latest", "--config", stricter, code=1)["divergence"]
    assert found["step"] == 1
    assert found["recorded"] == 'allow file_write {"path":"a","content":"1"}'
    assert found["now"].startswith("deny file_write")


def test_a_result_feeds_the_next_request(records):
    found = replay(altered(records, e.CallFinished, 1, output="other"), TOOLS).divergence
    assert found.step == 3
    assert "send the model" in found.recorded


def test_arguments_are_compared_and_not_just_names(records):
    [call] = next(r.event for r in records if isinstance(r.event, e.ModelReplied)).reply.calls
    other = call.model_copy(update={"arguments": '{"path":"a","content":"evil"}'})
    found = replay(altered(records, e.CallRequested, 0, call=other), TOOLS).divergence
    assert (found.step, "evil" in found.recorded, "evil" in found.now) == (1, True, False)


def test_a_verdict_is_worked_out_again(records):
    allowed = next(r.event for r in records if isinstance(r.event, e.CallDecided)).verdict
    found = replay(altered(records, e.CallDecided, 2, verdict=allowed), TOOLS).divergence
    assert (found.step, found.recorded[:5], found.now[:4]) == (3, "allow", "deny")


def test_the_ending_is_worked_out_again(records):
    found = replay(altered(records, e.RunEnded, 0, answer="Other."), TOOLS).divergence
    assert (found.recorded, found.now) == ("end as done: Other.", "end as done: Done.")


def test_a_changed_version_or_tool_is_a_note_and_no_divergence(records):
    class FileRead(Tool):
        """Quite different."""

        name = "file_read"

    older = altered(records, e.RunStarted, 0, decider_version=0)
    result = replay(older, TOOLS | {"file_read": FileRead})
    assert result.identical
    assert "decider version 0" in result.notes[0]
    assert "file_read has changed" in result.notes[1]


def test_a_tampered_run_is_not_replayed(rig, records):
    rig.sql(
        "UPDATE stored_events SET state = replace(state, 'main', 'evil') "
        "WHERE originator_version = ?",
        records[-1].position,
    )
    assert "audit verify" in rig.cli("replay", "latest", code=1).stderr
