import threading

import pytest
from textual import events

from nava.tui.markdown import markdown
from tests import chat_server as chat
from tests.rig import edit, outcomes, read, sandboxed, shell, write
from tests.tui.bench import ASK, opened

pytestmark = pytest.mark.anyio

ANSWER = """\
## Fixed

It took off the *number*, not `percent`:

```python
return price * 0.9
```

- one
- [two](https://example.test/2)
"""


def held_reply(gate, first, rest):
    opening = chat.delta(reasoning_content="Let me see."), chat.delta(content=first)
    status, headers, pieces = chat.stream(*opening, chat.delta("stop", content=rest))
    return status, headers, [*pieces[:2], lambda: gate.wait(30), *pieces[2:]]


async def test_a_run_with_folds_diffs_and_markdown(rig):
    rig.put({"prices.py": "price - 10\n"})
    replies = read("prices.py"), edit("prices.py", "- 10", "* 0.9"), ANSWER
    async with opened(rig, *replies) as bench:
        await bench.matches("welcome")
        await bench.send("Fix it", "✓ done", "+price * 0.9")
        await bench.matches("chat")
        assert bench.style_of("+price * 0.9").color.name == "green"
        assert bench.style_of("-price - 10").color.name == "red"
        assert bench.style_of("number").italic
        assert "path: prices.py" not in bench.screen
        await bench.pilot.click("Chat", offset=(10, 4))
        await bench.shows("path: prices.py", "1 ▾", "2 ▸")
        await bench.press("ctrl+o")
        await bench.shows("1 ▾", "2 ▾")
        await bench.send("And again", "Done.")
        await bench.idle()
    with rig.nava() as nava:
        assert nava.state("latest").objectives == ["Fix it", "And again"]
        assert nava.replay("latest").identical


async def test_a_reply_streams_and_a_message_typed_meanwhile_is_read(rig, server):
    gate = threading.Event()
    options = server.plays(held_reply(gate, "So **far**", " so good"), chat.says("Noted."))
    async with opened(rig, **options) as bench:
        await bench.send("Begin", "So far", "Thinking", "Let me see.")
        assert bench.style_of("far").bold
        await bench.send("Be brief", "┆ Be brief")
        gate.set()
        await bench.shows("So far so good", "▌ Be brief", "Noted.", "✓ done")
    assert server.requests[1]["messages"][-1]["content"] == "Be brief"


async def test_esc_keeps_the_reply_so_far_the_message_and_the_draft(rig, server):
    gate = threading.Event()
    options = server.plays(held_reply(gate, "Half a thought", "."), chat.says("Whole."))
    async with opened(rig, **options) as bench:
        await bench.send("Begin", "Half a thought")
        await bench.send("Also this", "┆ Also this")
        bench.type("not yet sent")
        await bench.press("escape")
        await bench.shows("■ interrupted", "Half a thought", "cut off")
        gate.set()
        await bench.until(lambda: "not yet sent" in bench.typed)
        await bench.send("", "Whole.")
    said = " ".join(message["content"] for message in server.requests[1]["messages"][1:])
    assert said.count("Also this") == said.count("not yet sent") == 1


async def test_a_message_that_cannot_start_a_run_goes_back_to_the_prompt(rig):
    async with opened(rig, "Hello.") as bench:
        await bench.send("/kill", "The kill switch is on")
        await bench.send("Do it", "■ stopped")
        await bench.send("/kill --clear", "The kill switch is off")
        await bench.send("/resume", "Hello.", "✓ done")
        await bench.send("/new", "What shall we do?")
        rig.workspace.rmdir()
        await bench.send("A long task", "The workspace")
        await bench.until(lambda: bench.typed == "A long task")
        assert "Not sent: A long task" in bench.app.parting()[0].text


async def test_a_message_past_the_limit_goes_back_to_the_prompt(rig, monkeypatch):
    monkeypatch.setattr("nava.tui.workbench.MAX_MESSAGE_CHARS", 5)
    async with opened(rig, "Hello.") as bench:
        await bench.send("A long task", "A message can have")
        await bench.until(lambda: bench.typed == "A long task")


async def test_approvals_give_the_reason_and_take_yes_no_and_always(rig):
    replies = [write("asked", "1\n"), write("asked-2", "2"), *(write("asked", n) for n in "34")]
    async with opened(rig, *replies, settings=ASK) as bench:
        await bench.send("Write", "Allow it?")
        await bench.matches("approval")
        assert not rig.exists("asked")
        await bench.send("y", "Step 2 needs")
        await bench.send("No", "Step 3 needs")
        await bench.send("a", "✓ done")
        assert outcomes(bench.state) == ["done", "denied", "done", "done"]
        assert bench.state.steps[0].answered.by.endswith("at the workbench")
        await bench.press("up")
        assert bench.typed == "Write"


async def test_a_yes_typed_before_the_question_does_not_answer_it(rig, server):
    gate = threading.Event()
    status, headers, pieces = chat.calls(("file_write", {"path": "asked", "content": "x\n" * 40}))
    options = server.plays((status, headers, [lambda: gate.wait(30), *pieces]))
    async with opened(rig, settings=ASK, **options) as bench:
        await bench.send("Write", "Thinking")
        await bench.press("y")
        gate.set()
        await bench.shows("Allow it?", "pgup shows its first")
        await bench.send("", "does not count")
        await bench.press("escape")
        await bench.shows("■ interrupted")
    assert not rig.exists("asked")


@sandboxed
async def test_a_question_says_when_there_is_no_undo(rig, server):
    async with opened(rig, shell("true", network=[f"127.0.0.1:{server.server_port}"])) as bench:
        await bench.send("Fetch", "Why: ", "It cannot be fully undone.")
        await bench.send("n", "denied", "✓ done")


async def test_lines_history_and_completion(rig):
    rig.put({"src/prices.py": "", "my notes.txt": "", "vault/key.txt": ""})
    rig.run()
    async with opened(rig, "Hi.", settings={"policy": {"deny": [{"read": "vault/**"}]}}) as bench:
        bench.type("one\\\ntwp\bo")
        await bench.press("ctrl+j")
        bench.type("@")
        await bench.shows("@src/prices.py", '@"my notes.txt"')
        assert "vault" not in bench.screen
        bench.type("spy\n")
        await bench.until(lambda: bench.typed == "one\ntwo\n@src/prices.py ")
        await bench.send("", "Hi.", "✓ done")
        assert bench.state.objectives == ["one\ntwo\n@src/prices.py"]
        await bench.press("x", "up", "up", "up", "up")
        assert bench.typed == "Do the task."
        await bench.press("down", "down")
        assert bench.typed == "x"
        await bench.press("ctrl+c", "/", "r", "e")
        await bench.matches("completion")
        await bench.press("tab", "-", "-", "d", "tab")
        assert bench.typed == "/redo --dry-run "


async def test_a_paste_is_one_message_and_a_selection_is_copied(rig):
    async with opened(rig, "Quite **long**.") as bench:
        bench.app.post_message(events.Paste("\r".join(f"line {n}" for n in range(30))))
        await bench.send("", "▌ line 9", "… 20 more lines", "Quite long.", "✓ done")
        assert bench.state.objectives[0].split("\n")[29] == "line 29"
        row = bench.screen.split("\n").index("   Quite long.")
        await bench.pilot.mouse_down(offset=(3, row))
        await bench.pilot.hover(offset=(12, row))
        await bench.pilot.mouse_up(offset=(12, row))
        await bench.press("ctrl+c", "ctrl+o")
        assert bench.app.clipboard == "Quite long"
        await bench.shows("▌ line 29")


async def test_text_from_models_and_files_stays_text(rig):
    odd = "[red]r[/] [@click=app.quit]q[/] \x1b]0;t\x07 \u202e"
    rig.put({"[b]f": odd})
    answer = f"{odd} &#27;[2J <b>h</b> [l](https://example.test)"
    async with opened(
        rig, read("[b]f"), write("[i]\x1b", odd[:32]), answer, size=(100, 50)
    ) as bench:
        await bench.send("[u]Look", "✓ done", "https://example.test", "<b>h</b>")
        for key in ("ctrl+o", "ctrl+t", "ctrl+g", "ctrl+r"):
            await bench.press(key)
            await bench.shows("[u]Look" if key != "ctrl+t" else r"+[red]r[/] [@click=app.quit]q[/]")
            assert not set("\x1b\x07\u202e") & set(bench.screen)
            styles = [part.style for strip in bench.strips for part in strip if part.style]
            assert not any(style.link or "@click" in style.meta for style in styles)


@pytest.mark.parametrize("form", ["- item {}", "{}. item", "line {}"])
def test_a_long_block_is_drawn_whole_and_with_no_gaps(form):
    source = "\n".join(form.format(number) for number in range(1, 101))
    fenced = f"```\n{source}\n```" if form.startswith("line") else source
    lines = [strip.text.strip(" •").replace(".", "") for strip in markdown(fenced, 40)]
    assert lines == source.replace("- ", "").replace(".", "").split("\n")
