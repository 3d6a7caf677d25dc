import pytest

from tests.rig import call, write
from tests.tui.bench import opened

pytestmark = pytest.mark.anyio

SKILL = ".agents/skills/notes/SKILL.md"


async def test_browsing_searching_and_forgetting(rig):
    rig.put({"my docs/a.md": "# Cache\nWe dropped [b]Redis[/b].\n"})
    async with opened(rig, "Hello.") as bench:
        await bench.send("/memory", "nothing yet")
        await bench.send("/memory add my docs", "Indexed 1 file")
        await bench.send("/memory note Don't deploy on Fridays", "Kept as note:")
        await bench.send("/memory", "Runs  Memory", "my docs/a.md", "Don't deploy", "event ")
        await bench.send("/memory why redis", "We dropped [b]Redis[/b].")
        await bench.press("f")
        await bench.shows("To erase this for good: /memory forget my docs/a.md --yes")
        await bench.send("/memory forget my docs/a.md --yes", "Erased.")
        await bench.send("/memory redis", "Nothing matches.")


async def test_the_twin_and_projects(rig):
    rig.run(call("profile_propose", key="editor", value="vim"))
    async with opened(rig, "Hello.") as bench:
        await bench.send("/twin", "editor: vim  (inferred", "To decide: /twin set")
        await bench.send("/twin set editor Bob's own", "editor: Bob's own  (verified")
        await bench.send("/twin set editor", "Say more")
        await bench.send("/projects name shop", "* shop")
        await bench.send("/projects switch nowhere", "There is no project")


async def test_only_the_skill_that_was_shown_is_approved(rig):
    async with opened(rig, write("a", "1")) as bench:
        await bench.send("Write a", "✓ done")
        run = bench.state.id
        await bench.send("/skills promote notes", "Wrote the draft")
        await bench.send("/skills approve notes --yes", "SKILL.md: added")
        rig.put({SKILL: rig.text(SKILL) + "Late.\n"})
        await bench.send("/skills approve notes --yes", "withheld: changed")
        await bench.send("/skills approve notes", "+Late.")
        await bench.send("/skills approve notes --yes", "notes  (approved)")
        assert bench.state.id == run


@pytest.mark.long
async def test_a_patch_is_merged_only_with_its_diff_in_view(rig):
    run = rig.run().id
    async with opened(rig, write("AGENTS.md", "Use tabs.\n"), size=(120, 30)) as bench:
        await bench.send("/patch", "no patches")
        await bench.send(f"/reflect {run}", "Runs  Patches", "+Use tabs.", "✓ It widens no policy")
        await bench.press("escape")
        await bench.send("/patch merge latest", "+Use tabs.")
        assert not rig.exists("AGENTS.md")
        await bench.press("m")
        await bench.shows("Merged AGENTS.md", "(on probation)")
        await bench.press("x")
        await bench.shows("is merged")
        assert rig.text("AGENTS.md") == "Use tabs.\n" and bench.state is None
