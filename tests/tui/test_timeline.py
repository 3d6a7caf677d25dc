import pytest

from tests.rig import edit, tree, write
from tests.tui.bench import opened

pytestmark = pytest.mark.anyio

STEPS = write("a", "one\n"), edit("a", "one", "two"), write("../out", ""), write("b", "new\n")


async def test_each_step_has_its_decision_receipt_and_diff(rig):
    rig.run(*STEPS)
    async with opened(rig, run="latest") as bench:
        await bench.press("ctrl+t", "up")
        await bench.shows("Decision  deny", "Receipt   denied")
        await bench.press("left")
        await bench.matches("timeline")
    async with opened(rig, run="latest", size=(120, 40)) as bench:
        await bench.send("/diff", "the whole diff", "added a", "+two", "added b")
        assert "+one" not in bench.screen


async def test_one_key_undoes_redoes_and_forks(rig):
    first = rig.run({"text": "First this.", "calls": [STEPS[0]]}, *STEPS[1:]).id
    async with opened(rig, run="latest") as bench:
        await bench.press("ctrl+t", "up", "up", "u")
        await bench.shows("Undid run", "since undone")
        assert rig.text("a") == "one\n" and not rig.exists("b")
        await bench.press("r")
        await bench.shows("Redid run")
        assert rig.text("a") == "two\n" and not rig.exists("b")
        await bench.press("up", "f")
        await bench.shows("You are now in the fork", "project-fork-1", "First this.")
        assert bench.state.started.forked_from.run == first
    assert [held for _, held in tree(rig.base / "project-fork-1").values()] == [b"one\n"]
    assert rig.text("a") == "two\n"


async def test_undo_takes_a_turn_at_a_time_and_spares_the_users_work(rig):
    async with opened(rig, write("a", "1\n"), "One.", write("b", "2\n")) as bench:
        await bench.send("First", "One.", "✓ done")
        await bench.send("Second", "Done.", "✓ done")
        await bench.send("/undo", "Undid run")
        assert list(rig.tree()) == ["a"]
        rig.put({"a": "mine\n"})
        await bench.send("/undo", "Nothing was changed", "--to 0 --force")
        assert rig.text("a") == "mine\n"
        await bench.send("/redo", "Redid run")
        assert rig.text("b") == "2\n"


async def test_undo_takes_one_turn_when_no_run_is_open(rig):
    rig.run(write("a", "1\n"), "One.", write("b", "2\n"))
    rig.resume(objective="Second")
    async with opened(rig, "Hello.") as bench:
        await bench.send("/undo", "Undid run")
    assert list(rig.tree()) == ["a"]


@pytest.mark.long
async def test_a_long_run_is_drawn_only_where_it_is_in_view(rig):
    rig.run(*([write(f"f{n}-{m}", "x") for m in range(20)] for n in range(5)))
    async with opened(rig, run="latest") as bench:
        await bench.shows("f4-19", "+x")
        assert len(bench.app.frame.chat.main._kept) < 50
        await bench.press("pageup")
        await bench.shows("pgdn goes to the end")
        await bench.press("ctrl+t", "home", "down")
        await bench.shows("Step 1 ", "added f0-0")


async def test_mistakes_in_commands_are_named(rig):
    async with opened(rig, "Hi.") as bench:
        for line, problem in {
            "/nope": "There is no command /nope",
            "/fork": "No run is open",
            "/undo --to x": "'x' is not a valid integer",
            "/open 'a": "No closing quotation",
            "/open zzz": "There is no run 'zzz'",
            "/budget max_steps 1.5": "max_steps: Input should be",
            "/budget max_cost_usd nan": "max_cost_usd: Input should be",
            "/model nonsense": "--model",
            "/help": "/undo         Take back",
            "/unod --to 1": "Did you mean /undo?",
            "/tmp is full": "Hi.",
        }.items():
            await bench.send(line, problem)
