import re

import pytest

from tests import chat_server as chat
from tests.minds import Minds, calling, delegate, script
from tests.rig import call, outcomes, sandboxed, write
from tests.tui.bench import ASK, opened
from tests.upstream.conftest import Plain

pytestmark = pytest.mark.anyio


async def test_the_agent_tree_the_flames_and_the_cost(rig):
    parts = {"Lead": [delegate("Code", "coding"), delegate("Look", "reviewer")]}
    parts["Code"] = [delegate("Help", "coding")]

    def mind(turn):
        usage = {"usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
        calls = [] if turn.number else parts.get(turn.task[:4], [])
        return calling(*calls, **usage) if calls else chat.says("Done.", **usage)

    settings = {"model": {"price": {"input": 10, "output": 100}}}
    with Minds(mind) as server:
        async with opened(rig, settings=settings, size=(120, 30), **server.options) as bench:
            await bench.send("Lead", "✓ done", "│ └ ✓ coding-3", "$0.12 / $10", "6.6k / 1M")
            await bench.press("ctrl+g")
            await bench.shows("└ ✓ reviewer-2  Look", " main 6.6k")
            assert re.search(r"coding-3 [\d.]+ s", bench.screen)
            bars = {p.text.strip(): len(p.text) for strip in bench.strips for p in strip}
            assert [bars[name] for name in ("main 6.6k", "coding-1 3.3k")] == [117, 58]
            await bench.press("ctrl+s")
            await bench.shows("in all")
            assert re.search(r"in all +6,000 +0 +600 +\$0.12", bench.screen)


async def test_a_run_that_a_budget_stopped_goes_on_with_a_larger_one(rig):
    async with opened(rig, write("a", ""), write("b", ""), write("c", "")) as bench:
        await bench.send("/budget max_steps 1", "max_steps is 1")
        await bench.send("Write", "■ stopped", "/budget LIMIT AMOUNT")
        assert not rig.exists("b")
        await bench.send("/budget max_steps 9", "max_steps is 9")
        await bench.send("/resume", "✓ done")
        await bench.send("/budget", "3 / 9")


async def test_plan_starts_a_team(rig):
    stages = [[{"role": "coding", "task": "Write."}]]
    model = script(rig, main=[call("plan_run", stages=stages)], coding=[write("a", "")])
    async with opened(rig, model=model) as bench:
        await bench.send("/plan --it's big", "coding-1: file_write", "✓ done")
        assert bench.state.objectives == ["--it's big"]


async def test_a_past_run_is_resumed_from_the_list(rig):
    model = rig.script(write("a", ""), write("b", ""))
    rig.killed_at("call.finished", lambda nava: nava.run("The one that died"), model=model)
    rig.run()
    async with opened(rig, model=model) as bench:
        await bench.send("/runs", "interrupted [scripted] The one that died")
        await bench.press("down", "r")
        await bench.shows("file_write b", "✓ done")


async def test_a_first_start_leads_to_a_model_and_saves_it(rig, server):
    server.plays(chat.says("Hello."))
    async with opened(rig) as bench:
        await bench.matches("first-start")
        await bench.press("end", "enter")
        await bench.shows("Its address")
        bench.type(server.url)
        await bench.press("enter", "enter", "enter")
        await bench.shows("The model needs a name")
        await bench.press("shift+tab", "m", "enter")
        bench.type("a-made-up-key")
        await bench.shows("•" * 13)
        await bench.send("", "The model is now compat:m")
    async with opened(rig) as bench:
        await bench.send("Hi", "Hello.")
    assert server.headers[0]["authorization"] == "Bearer a-made-up-key"
    assert "a-made-up-key" not in (rig.home / "nava.yaml").read_text()


@pytest.mark.parametrize("vendor", ["ollama"], indirect=True)
async def test_the_chooser_offers_what_ollama_has(rig, vendor, monkeypatch):
    shown = {"capabilities": ["tools"]}
    vendor.pages = {"/api/tags": {"models": [{"name": "small"}]}, "/api/show": lambda _: shown}
    monkeypatch.setenv("OLLAMA_HOST", vendor.url)
    async with opened(rig, "Hi.") as bench:
        await bench.send("/model", "has small")
        await bench.press("end", "up", "enter")
        await bench.send("", "The model is now ollama:small")


async def test_settings_can_be_mended_while_it_is_open(rig):
    rig.home.mkdir()
    (settings := rig.home / "nava.yaml").write_text("modle: {}")
    async with opened(rig) as bench:
        await bench.shows("modle")
        settings.write_text("budget: {max_steps: 7}")
        await bench.send("Hello", "Choose a model")
        await bench.press("escape")
        assert bench.typed == "Hello"
        await bench.press("ctrl+c")
        await bench.send(f"/model {rig.script()}", "The model is now")
    async with opened(rig) as bench:
        await bench.send("Hello", "✓ done")
        assert bench.state.settings.budget.max_steps == 7


async def test_model_changes_for_the_next_turn_and_is_not_saved(rig, server):
    server.plays(chat.says("From the other."))
    async with opened(rig, "From the script.") as bench:
        await bench.send("One", "From the script.", "✓ done")
        await bench.send(f"/model compat:other --base-url {server.url}", "The model is now")
        await bench.send("Two", "From the other.")
    assert server.requests[0]["model"] == "other"
    assert not (rig.home / "nava.yaml").exists()


@sandboxed
@pytest.mark.long
async def test_mcp_approves_only_what_it_has_shown(rig):
    (plain := Plain(rig)).tools[2:] = []
    plain.save()
    plain.set_up()
    async with opened(rig, call("plain__echo"), size=(100, 40)) as bench:
        await bench.send("/mcp", "plain: not approved", "/mcp approve plain")
        await bench.send("/mcp approve plain --yes", "Does echo.", "To approve exactly this")
        plain.tools[1]["description"] = "Something else."
        plain.save()
        await bench.send("/mcp approve plain --yes", "plain: approved, 2 tools", " risk")
        await bench.send("/mcp list", "withheld: changed")
        await bench.send("/mcp approve plain runShell", "+Something else.")
        await bench.send("Echo", "plain__echo  ", "✓ done")
        assert outcomes(bench.state) == ["done"]


async def test_light_and_dark(rig):
    async with opened(rig, "Hi.") as bench:
        assert bench.style_of("An agent").bgcolor.is_default
        for name, least, most in (("light", 240, 255), ("dark", 0, 30)):
            await bench.send(f"/theme {name}")
            await bench.until(lambda: bench.app.theme == name)  # noqa: B023
            await bench.pilot.pause()
            assert least <= bench.style_of("An agent").bgcolor.get_truecolor().green <= most


async def test_a_delegation_shows_its_wait_and_then_its_result(rig):
    script = {
        "main": [call("delegate", role="coding", task="Write."), "Done."],
        "coding": [write("asked", "1"), "Wrote."],
    }
    async with opened(rig, model=f"script:{rig.yaml(script)}", settings=ASK) as bench:
        await bench.send("Go", "needs your approval")
        await bench.press("escape")
        await bench.shows("■ interrupted", "○ delegate")
        await bench.idle()
        await bench.send("/resume", "needs your approval")
        await bench.send("y", "│ coding-1: done, changed asked")
