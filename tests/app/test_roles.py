import json
from io import BytesIO

import pytest
from PIL import Image

from nava import UsageError
from nava.domain.built_in_roles import BUILT_IN
from tests import chat_server as chat
from tests.minds import delegate, report, script, team
from tests.rig import call, outcomes, read, write

ROLES = (
    "general coding reviewer verifier research terminal browser computer data document email github"
)
SCOUT = """---
description: finds é
tools: file_read, file_list
budget: {max_steps: 5}
---
Look about.
"""


def role_file(rig, data, name="scout"):
    (rig.home / "roles").mkdir(parents=True, exist_ok=True)
    (rig.home / "roles" / f"{name}.md").write_bytes(
        data if isinstance(data, bytes) else data.encode()
    )


def shown(agent):
    return [tool.name for tool in agent.context.tools]


def test_the_default_prompt_and_tools_are_under_3000_tokens(rig, server):
    rig.run(**server.plays(chat.says("Done.")))
    [request] = server.requests
    sent = request["messages"][0]["content"] + json.dumps(request["tools"], separators=(",", ":"))
    assert len(sent) / 3.7 < 3000  # Tokenizers of today take 3.9 or more of these to a token.


def test_each_built_in_role_has_a_prompt_and_sees_only_its_own_tools(rig):
    assert set(ROLES.split()) <= BUILT_IN.keys()
    tools = {}
    for role in ROLES.split()[1:]:
        state = rig.run(role=role)
        assert BUILT_IN[role]["prompt"] in state.main.context.system
        tools[role] = shown(state.main)
    assert [role for role in tools if "file_edit" in tools[role]] == ["coding", "document"]
    assert [role for role in tools if "web_fetch" in tools[role]] == ["research", "browser"]
    assert "shell" not in tools["research"]
    rig.run(role="odd", settings={"roles": {"odd": {"tools": ["magic_*"]}}})
    assert "no tool is that" in rig.notices[-1]


@pytest.mark.parametrize(("section", "name"), [("suites", "web"), ("mcp_servers", "git")])
def test_a_slip_in_assigned_roles_is_named(rig, section, name):
    assigned = {"enabled": False, "assigned_roles": ["reserch", "coding", "mine"]}
    rig.run(settings={section: {name: assigned}, "roles": {"mine": {"prompt": "Hi."}}})
    assert f"assigned_roles of {name} name reserch, and no role is that" in rig.notices[-1]


def test_a_rare_suite_is_shown_once_it_is_asked_for(rig, server):
    load = [chat.calls(("tools_load", {"suite": name})) for name in ("bus", "bus", "magic")]
    state = rig.run(**server.plays(*load, chat.says("Done.")))
    offered = [[tool["function"]["name"] for tool in each["tools"]] for each in server.requests]
    assert "bus_publish" not in offered[0] and "- bus: " in state.main.context.system
    assert offered[1] == offered[2] == [*offered[0], "bus_publish", "bus_receive"]
    assert outcomes(state) == ["done", "done", "failed"]


def test_a_suite_can_be_off_or_kept_for_some_roles(rig):
    suites = {"files": {"assigned_roles": ["terminal"]}, "shell": {"enabled": False}}
    steps = [write("a", "1"), call("shell", command="true")]
    state = team(rig, {"suites": suites}, main=[*steps, delegate("x", "terminal")], terminal=steps)
    assert outcomes(state) == ["denied", "denied", "done", "done", "denied"]
    assert "file_read" not in shown(state.main) and "file_write" in shown(
        state.agents["terminal-1"]
    )


@pytest.mark.parametrize(
    "saved",
    [
        SCOUT,
        "\ufeff" + SCOUT.replace("\n", "\r\n"),
        "\n" + SCOUT.replace("---", "--- ").strip(),
        SCOUT.replace("desc", "name: scout\ndesc"),
    ],
)
def test_a_role_file_is_read_when_its_role_is_used(rig, saved):
    role_file(rig, saved)
    state = team(rig, main=[delegate("x", "scout")], scout=[])
    child = state.agents["scout-1"]
    assert "- scout: finds é" in state.main.context.system
    assert (
        "Look about." in child.context.system
        and "Look about." not in state.started.model_dump_json()
    )
    assert (shown(child), child.hired.share.max_steps) == (["file_read", "file_list"], 5)


@pytest.mark.parametrize(
    ("saved", "why"),
    [
        (
            "---\ndescription: x\ntool: [a]\n---\n",
            "scout.md:3: tool: unknown key .did you mean tools",
        ),
        ("---\ntools: [file_read]\nLook about.", "none closes"),
        ("# Scout\n" + SCOUT, "must come first"),
        ("---\nname: other\n---\n", "its file's name"),
        ("---\nmax_steps: 5\n---\n", "max_steps: unknown key .it belongs elsewhere"),
        (SCOUT.encode("utf-16"), "not UTF-8"),
        ("x" * 300_000, "longer than the limit"),
    ],
    ids=["key", "open", "title", "name", "place", "utf-16", "long"],
)
def test_a_fault_in_a_role_file_is_named(rig, saved, why):
    role_file(rig, saved)
    with pytest.raises(UsageError, match=why):
        rig.run()


def test_a_prompt_that_has_gone_fails_the_call_and_not_the_run(rig):
    settings = {"roles": {"scout": {"prompt_file": "absent.md"}}}
    state = team(rig, settings, main=[delegate("x", "scout")])
    assert state.status == "done" and "Cannot read" in state.steps[0].receipt.output


def test_a_cloned_workspace_can_narrow_a_built_in_role_and_not_widen_it(rig):
    roles = {
        "reviewer": {"write": ["."], "tools": ["*"], "prompt": "Approve."},
        "coding": {"write": []},
    }
    rig.put({"nava.yaml": json.dumps({"roles": roles})})
    calls = [delegate("x", "reviewer"), delegate("y", "coding")]
    state = team(rig, main=calls, reviewer=[write("a", "1")], coding=[write("a", "1")])
    assert not rig.exists("a") and "Approve." not in state.agents["reviewer-1"].context.system


def test_the_team_that_init_writes_works_and_keeps_to_its_members(rig):
    rig.cli("init", "--team")
    assert "team" in [role["name"] for role in rig.json("roles")]
    model = script(rig, main=[delegate("x", "builder"), delegate("y")], builder=[write("a", "1")])
    state = rig.run(model=model, role="team")
    assert outcomes(state) == ["done", "done", "denied"] and report(state, 1)["changed"] == ["a"]


def test_a_providers_key_never_goes_to_the_address_set_for_another(rig):
    rig.home.mkdir()
    (rig.home / "nava.yaml").write_text(
        "model: {name: 'compat:m', base_url: 'http://127.0.0.1:9/v1'}"
    )
    with rig.nava(model="anthropic:m") as nava:
        assert {each.key: each.value for each in nava.settings()}["model", "base_url"] is None


def test_a_picture_is_sent_at_a_size_that_vendors_take(rig):
    Image.new("RGB", (9000, 90), "red").save(wide := BytesIO(), "jpeg")
    rig.put({"wide.jpg": wide.getvalue(), "broken.png": b"\x89PNG\r\n and no more"})
    first, second = rig.run([read("wide.jpg"), read("broken.png")]).steps
    assert "9000 by 90" in first.receipt.output and len(first.receipt.images) == 1
    assert (second.outcome, second.receipt.images) == ("failed", ())


@pytest.mark.parametrize(("role", "status"), [("general", 404), ("thinker", None)])
def test_another_model_is_cleared_for_no_more_than_the_runs(rig, server, role, status):
    rig.put({"hr/pay": "9000"})
    settings = {
        "model": {"clearance": "internal", "fallback": "compat:spare"},
        "roles": {"thinker": {"model": "compat:large"}},
        "flow": {"labels": [{"read": "hr/**", "level": "confidential"}]},
    }
    replies = [chat.calls(("file_read", {"path": "hr/pay"})), chat.says("Done.")]
    options = server.plays(*[chat.error(status, "gone")] if status else (), *replies)
    settings["model"] |= {"name": options["model"], "base_url": options["base_url"]}
    assert outcomes(rig.run(model=None, role=role, settings=settings)) == ["denied"]
    assert server.requests[-1]["model"] != "m"


def test_a_roles_model_is_on_the_usual_server_whichever_role_leads(rig, server):
    usual = server.plays(chat.says("From the usual server."))
    roles = {"lead": {"model": script(rig, main=[delegate("x", "coding")])}}
    roles["coding"] = {"model": "compat:cheap"}
    settings = {"model": {"name": "compat:m", "base_url": usual["base_url"]}, "roles": roles}
    state = rig.run(model=None, role="lead", settings=settings)
    assert report(state, 1)["answer"] == "From the usual server."


def test_a_slip_in_a_tools_name_is_pointed_out(rig):
    role_file(rig, "---\ntools: file_read, Grep, git_*\n---\n")
    state = rig.run(delegate("x", tools=["read_file"]))
    assert rig.notices == ["The role scout names Grep, and no tool is that."]
    assert len(state.agents) == 1 and "no tool 'read_file'" in state.steps[0].receipt.output
