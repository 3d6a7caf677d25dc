import shutil
from contextlib import contextmanager

import pytest

from nava.domain import events as e
from nava.domain.conversation import Reply, ToolCall, Usage
from nava.domain.files import Change, Entry
from nava.domain.model_settings import ModelSettings
from nava.domain.ports import Answer
from nava.domain.sandbox import Contact
from nava.domain.words import dollars
from nava.projections.run import fold
from nava.replay.exports.evidence import Evidence
from nava.replay.exports.html import render
from nava.replay.exports.html.text import visible
from tests.chat_server import says
from tests.minds import calling, delegate, script
from tests.rig import call, edit, needs, read, shell, write
from tests.team_story import ADDED, AGENTS, SUMMARY, chart, team_run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
in_chromium = needs(CHROMIUM, "Chromium")

HOSTILE = "\"'></title></pre></style></script><img src=x onerror=alert(1)><script>alert(2)</script>"
HIDDEN = "\u202e\x1b[2J\u200b\U000e0041"
SHOWN = r"\u202e\x1b[2J\u200b\U000e0041"
POLICY = {"policy": {"deny": [{"read": "private/**"}], "ask": [{"write": "prices.csv"}]}}
FILE = Entry("file", 0o644, "name")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and checks that it asks for nothing and that the browser has no complaint."""

    @contextmanager
    def opened(evidence, **options):
        path, seen = tmp_path / "run.html", []
        path.write_bytes(render(evidence))
        with browser.new_context(offline=True, **options) as context:
            page = context.new_page()
            page.on("request", lambda request: seen.append(request.url))
            for kind in ("dialog", "console", "pageerror"):
                page.on(kind, lambda what: seen.append(str(what)))
            page.goto(path.as_uri())
            yield page
        assert seen == [path.as_uri()]

    return opened


def evidence_of(rig, run="latest"):
    with rig.nava() as nava:
        records = [record for record, _ in nava.log(run)]
        signed = nava.checkpoint(), nava.verifier_key()
        return Evidence(records, nava.state(run), list(nava.diff(run)), *signed)


def with_events(evidence, events):
    last = evidence.records[-1]
    records = evidence.records + [last._replace(agent="main", event=event) for event in events]
    return evidence._replace(records=records, state=fold(records))


@pytest.fixture
def story(rig, no_sandbox):
    rig.put({"prices.csv": "item,price\n-- tea,3\njam,4\n", "private/pay.txt": "x"})
    rig.run(
        {"text": "I will look at the prices first.", "calls": [read("prices.csv")]},
        read("private/pay.txt"),
        edit("prices.csv", "-- tea,3", "tea,5"),
        lambda: rig.put({"theirs.txt": "by hand"}),
        write("notes/why.md", "Tea costs more.\n"),
        shell("echo marmalade"),
        settings=POLICY,
        approver=lambda _: Answer(True, "the owner"),
    )
    return evidence_of(rig)


@in_chromium
def test_a_phone_with_no_scripts_shows_the_whole_story(story, opened):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with opened(story, java_script_enabled=False, **phone) as page:
        summary = page.inner_text("#summary")
        for words in ("Do the task.", "Scripted.", "1 file added, 1 file changed", "Yes, 2 times"):
            assert words in summary
        assert "It runs with no sandbox." in summary
        assert story.state.steps[1].decided.verdict.reason in summary
        assert "Needed approval" in page.inner_text("#step-3")
        assert "Approved by\nthe owner" in page.inner_text("#step-3")
        assert "added theirs.txt" in page.inner_text(".note:has-text('by someone else')")
        assert page.locator(".del").all_text_contents() == ["--- tea,3\n"]
        proof = page.inner_text("#verification")
        for words in (story.key, story.checkpoint.strip(), "verify --bundle FILE --key KEY"):
            assert words in proof
        assert page.is_hidden("#search")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.is_hidden("#step-1 pre >> nth=-1")
        page.emulate_media(media="print")
        assert "jam,4" in page.inner_text("#step-1")


@in_chromium
@pytest.mark.long
def test_search_filters_steps_and_files(story, opened):
    with opened(story) as page:
        page.fill("#words", "TEA costs")
        page.wait_for_selector("#found:has-text('2 of')")
        assert page.locator(".item:visible h4, .item:visible > summary").count() == 2
        assert page.is_visible("#step-4 pre >> nth=0")
        page.click("nav >> text=Summary")
        assert page.is_visible("#summary") and page.is_visible("#step-1")
        page.check("#notable")
        page.wait_for_selector("#step-1", state="hidden")
        assert page.locator(".call:visible a").all_inner_texts() == ["Step 2", "Step 3", "Step 5"]


def poisoned(value, key=""):
    """The same data, with hostile text added to every string that is free text."""
    closed = ("status", "outcome", "decision", "zone", "level", "kind", "settings", "places")
    if key in (*closed, "terms", "clearance", "thinking") or value == "main":
        return value
    if isinstance(value, str):
        return value + HOSTILE + HIDDEN
    if hasattr(value, "model_copy"):
        return value.model_copy(update={name: poisoned(each, name) for name, each in value})
    if hasattr(value, "_asdict"):
        return type(value)(*(poisoned(each, name) for name, each in value._asdict().items()))
    if isinstance(value, tuple) and key != "writes":
        return tuple(map(poisoned, value))
    return value


@in_chromium
@pytest.mark.long
def test_hostile_text_in_every_field_stays_text(rig, story, opened):
    text = HOSTILE + HIDDEN
    rig.undo()
    rig.put({"chart.png": chart()})
    plan = call("plan_run", stages=[[{"role": "general", "task": text}]] * 2)
    own = call(text, **{text: text}), write(text.replace("/", "|"), text), plan
    todo, bus = call("todo_write", items=[{"text": text}]), call("tools_load", suite="bus")
    childs = [todo, bus, call("bus_publish", topic="t", text=text), read("chart.png")]
    model = script(rig, main=own, general=[childs, text])
    assert len(rig.resume(objective=text, model=model).agents) == 3
    evidence = with_events(
        evidence_of(rig),
        [
            e.LeaseGranted(step=5, secret="", hosts=("",), term_s=5),
            e.JobEnded(step=5, exit_code=1, unread_output="", contacts=(Contact("", False),)),
            e.CallSettled(step=5, by=""),
            e.ModelFailed(error="", retryable=False, retry_after_s=0),
            e.AgentTold(text=""),
            e.UserSaid(text=""),
            e.ContextTruncated(warning=""),
            e.ContextCompacted(text="", kept=0, result_chars=1),
            e.ModelSwitched(model=ModelSettings(name="m"), reason=""),
        ],
    )
    records = [
        r._replace(run=text, agent=poisoned(r.agent), event=poisoned(r.event))
        for r in evidence.records
    ]
    patch = b"@@ -0,0 +1 @@\n+\xff" + text.encode() + b"\n"
    patches = [(Change(text, None, FILE), patch), (Change(text, FILE, None), b"")]
    for each, pictures in (
        (evidence, 2),
        (Evidence(records, fold(records), patches, text, text), 0),
    ):
        # With the policy off, it is the escaping alone that holds.
        with opened(each, bypass_csp=True) as page:
            assert page.locator("img:not([alt]), [onerror]").count() == 0
            assert page.locator("img").count() == pictures
            page.click(".goals a >> nth=1")
            assert page.locator(".agent:target").count() == 1
            assert page.locator("script").count() == 1
            content = page.text_content("body")
            assert HOSTILE + SHOWN in content
            assert not set(content) & set("\u202e\x1b\u200b\U000e0041")
    assert r"+\xff" + HOSTILE in content and "1 picture left out" in content


@in_chromium
def test_the_policy_stops_a_script_that_was_slipped_in(story, browser):
    slipped = render(story).decode().replace("<main>", "<main><script>document.title=1</script>")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.set_content(slipped)
        assert page.title() == f"NAVA run {story.state.id}"
        assert page.is_visible("#search")


def test_it_tells_of_undo_redo_resume_and_fork(rig, story):
    rig.undo(to=3)
    page = render(evidence_of(rig)).decode()
    assert "after step 3 were taken back" in page and "Undone back to step 3" in page
    with rig.nava() as nava:
        nava.redo("latest")
    rig.resume("More.", objective="And the jam?")
    page = render(evidence_of(rig)).decode()
    assert "<b>Undone." not in page
    assert all(words in page for words in ("Redone up to step 4", "Resumed", "And the jam?"))
    with rig.nava() as nava:
        nava.fork("latest", 3, rig.base / "fork")
    assert f"a copy of run {story.state.id} after step 3" in render(evidence_of(rig)).decode()


def test_a_standing_approval_is_not_a_question_to_a_person(rig):
    steps = write("prices.csv", "1"), write("prices.csv", "2")
    rig.run(*steps, settings=POLICY, approver=lambda _: Answer(True, "the owner", always=True))
    page = render(evidence_of(rig)).decode()
    assert "Yes, 1 time." in page and "beforehand answered 1 question." in page


def test_a_question_put_again_after_a_pause_counts_once(rig):
    rig.run(write("prices.csv", "1"), settings=POLICY)
    assert "Not answered." in render(evidence_of(rig)).decode()
    rig.resume(approver=lambda _: Answer(False, "the owner"))
    page = render(evidence_of(rig)).decode()
    assert "Yes, 1 time." in page and "Refused by the owner." in page


def test_freed_snapshots_leave_the_names(story):
    page = render(story._replace(patches=None)).decode()
    assert "only their names remain" in page and '"item">changed prices.csv' in page


@in_chromium
def test_each_agent_has_a_timeline_and_usage_adds_up(rig, opened):
    state, turns = team_run(rig)
    with opened(evidence_of(rig), viewport={"width": 360, "height": 700}) as page:
        about = {name: page.text_content(f"#agent-{name}") for name in AGENTS}
        told = {name: page.inner_text(f"#agent-{name} + ol") for name in AGENTS}
        assert [name for name in AGENTS if "No such model" in told[name]] == ["looker-2"]
        for words in ("coding", "looker-2, in step", "Write it down.", "Finished"):
            assert words in about["coding-3"]
        assert "compat:down, then compat:spare" in about["looker-2"]
        assert all(words in told["main"] for words in ("Stage 2", "To do: Plan it", ADDED))
        assert "Sales rose in May." in page.inner_text("#agent-reader-1 + ol .message")
        assert SUMMARY in page.text_content(".folded") and SUMMARY not in told["reader-1"]
        assert page.eval_on_selector("#agent-looker-2 + ol img", "it => it.naturalWidth") == 48

        *rows, total = (row.split("\t") for row in page.locator("tr:has(td)").all_inner_texts())
        tokens = sum(turn.tokens + 10 for turn in turns if turn.request["model"] != "down")
        assert sum(int(row[3].replace(",", "")) for row in rows) == tokens
        assert total[2:] == [str(len(state.steps)), f"{tokens:,}", dollars(state.spent.usd)]
        assert [row[4] for row in rows] == [dollars(a.usage.cost_usd) for a in state.main.family()]
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.fill("#words", "chart.png")
        page.wait_for_selector("#agent-reader-1", state="hidden")
        assert page.is_visible("#agent-looker-2")


def test_it_says_what_is_estimated_and_what_has_no_price(rig, server):
    cheap = {"name": "compat:cheap", "price": {"input": 1, "output": 1}}
    replies = calling(delegate("a", "coding")), says("Made."), says("Done.", usage=None)
    rig.run(settings={"roles": {"coding": {"model": cheap}}}, **server.plays(*replies))
    page = render(evidence_of(rig)).decode()
    assert "estimates" in page and "leaves out 2 requests with no known price" in page


def huge(story):
    events = []
    for step in range(6, 5001):
        reading = ToolCall(id="", tool="file_read", arguments=f'{{"path": "file{step}"}}')
        events += [
            e.ModelReplied(reply=Reply(calls=(reading,)), usage=Usage()),
            e.CallRequested(step=step, call=reading),
            story.state.steps[0].decided.model_copy(update={"step": step}),
            e.CallFinished(step=step, outcome="done", output="word " * 1000),
        ]
    patch = b"@@ -0,0 +1 @@\n" + b"+line\n" * 1500
    patches = [(Change(f"made{number}", None, FILE), patch) for number in range(21_000)]
    return with_events(story, events)._replace(patches=patches)


@pytest.mark.long
def test_a_huge_run_lists_every_step_and_says_what_is_cut(story):
    page = render(huge(story)).decode()
    assert len(page) < 12_000_000
    assert page.count('id="step-') == 5000
    for cut in ("4,201 characters", "501 more lines", "980 more changes"):
        assert f"{cut} left out of this page" in page
    assert "21,000 files added" in page and "20,000 changes listed by name only" in page


@pytest.mark.parametrize("text", ["a\tb\nc", "👩\u200d💻 ❤\ufe0f\u200d🔥", "می\u200cشود"])
def test_ordinary_writing_gets_no_escapes(text):
    assert visible(text) == text


def test_what_hides_or_reorders_is_shown():
    assert visible("a\u200db\r\u2066\u061c\0\x85\u2028") == r"a\u200db\r\u2066\u061c\x00\x85\u2028"
