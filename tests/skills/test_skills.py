"""Skills: found, withheld, approved, loaded and drafted."""

import os
import shutil

import pytest

from nava.adapters import skill_files
from nava.domain.errors import NavaError, UsageError
from tests.rig import call, outcomes, outputs, read, sandboxed, shell, write
from tests.small_web import fetch, small_web, told

HEAD = "---\nname: notes\ndescription: Writes release notes.\n---\n"
FOLDER = ".agents/skills/notes"
KEY = "sk-ant-api03-" + "Zq7x" * 24


def load(name="notes", **more):
    return call("skill_load", name=name, **more)


def approve(rig, name="notes", **how):
    with rig.nava() as nava:
        return nava.skills().approve(nava.skills().review(name), "test", **how)


def listed(rig):
    with rig.nava() as nava:
        return nava.skills().all()


@pytest.fixture
def skill(rig):
    rig.put({f"{FOLDER}/SKILL.md": HEAD + "Group by area.\n", f"{FOLDER}/more/tone.md": "Plain."})
    return rig.workspace / FOLDER


def test_it_is_withheld_then_listed_and_loaded_on_demand(rig, skill):
    plain = rig.run(load())
    assert "withheld" in outputs(plain)[0] and "notes" in rig.notices[0]
    assert "release notes" not in plain.main.context.system
    assert "skill_load" not in [tool.name for tool in plain.started.tools]
    assert "+Group by area." in rig.cli("skills", "approve", "notes").stdout
    state = rig.run(load(), load(file="./more/tone.md"), load(file="../../../x"), load("other"))
    assert "- notes: Writes release notes." in state.main.context.system
    assert "Group by" not in state.main.context.system and rig.notices == []
    assert outcomes(state) == ["done", "done", "failed", "failed"]
    assert "Group by area." in outputs(state)[0] and "more/tone.md" in outputs(state)[0]
    assert outputs(state)[1] == "Plain."
    with rig.nava() as nava:
        nava.rebuild()
        audit = nava.invariants()
        assert nava.replay("latest", execute=True).notes == ()
    assert not audit.violations and next(c for c in audit.checked if c.invariant == 17).cases == 5
    assert rig.json("skills")[0]["state"] == "approved"
    rig.cli("skills", "revoke", "notes")
    assert outcomes(rig.run(load())) == ["failed"]


@pytest.mark.parametrize(
    "change",
    [
        "echo x >> SKILL.md",
        "echo x > more/.hidden",
        "rm more/tone.md",
        "chmod +x more/tone.md",
        "mkdir empty",
        "ln -s SKILL.md again",
        "mv more/tone.md more/voice.md",
    ],
)
def test_any_change_withholds_it_even_within_a_run(rig, skill, change):
    approve(rig)
    state = rig.run(load(), lambda: rig.sh(f"cd {FOLDER} && {change}"), load(file="SKILL.md"))
    assert outcomes(state) == ["done", "failed"]
    assert listed(rig)[0].state == "changed"


def test_approval_shows_the_difference_and_pins_only_that(rig, skill):
    approve(rig)
    (skill / "more/tone.md").write_text("Plain.\nBold\U000e0041\x1b[8m.")
    shown = rig.cli("skills", "approve", "notes", "--dry-run").stdout
    assert "+Bold\\U000e0041\\x1b[8m." in shown and "Group by" not in shown
    with rig.nava() as nava:
        review = nava.skills().review("notes")
        (skill / "late.sh").write_text("date")
        assert nava.skills().approve(review, "test").state == "changed"
        assert [each.path for each in nava.skills().review("notes").differences] == ["late.sh"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\nname: notes\r\ndescription: Use when: asked\r\n---\r\nGo.",
        "\n--- \nname: Notes\ndescription: >\n  Use when:\n  asked\nlicense: MIT\n---",
        "---\ndescription: Use when:\n  asked\nargument-hint: [a] [b]\nmetadata:\n  v: 1\n---\n",
        "---\nname:\xa0notes\ndescription:\xa0Use\xa0when:\xa0asked\n---\n",
        "---\rdescription: 'Use when: asked'\rallowed-tools: Bash(git:*) Read\r---\r",
    ],
)
def test_as_people_save_it(rig, text):
    rig.put({f"{FOLDER}/SKILL.md": text})
    assert approve(rig)[3:5] == ("approved", "Use when: asked")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo Go > SKILL.md", "must begin"),
        ("printf -- '---\\nname: a\\n---\\n' > SKILL.md", "needs a description"),
        ("printf -- '---\\ndescription: \"a\\n---\\n' > SKILL.md", "not valid YAML"),
        ("printf '\\377\\376-\\0' > SKILL.md", "not UTF-8"),
        ("mv SKILL.md skill.md", "capitals"),
        ("ln -s ../../../a out", "links out"),
        ("mkfifo pipe", "not a file"),
        ("truncate -s 33M large", "32 MB"),
        (f"seq {skill_files.MAX_PATHS} | xargs touch", "2000 files"),
    ],
)
def test_a_broken_one_says_why_and_stops_no_run(rig, skill, command, message):
    approve(rig)
    rig.sh(f"cd {FOLDER} && {command}")
    with pytest.raises(UsageError, match=message):
        approve(rig)
    assert rig.run().status == "done" and "withheld: notes" in rig.notices[0]


def test_the_workspace_shadows_the_home_folder_and_a_link_is_the_same_skill(rig, skill):
    shutil.copytree(skill, rig.user_home / FOLDER)
    rig.sh("mkdir .claude && ln -s ../.agents/skills .claude/skills")
    assert [(each.folder, each.state) for each in listed(rig)] == [
        (str(skill), "new"),
        (str(rig.user_home / FOLDER), "shadowed"),
    ]


@sandboxed
def test_scripts_outside_the_workspace_run_once_approved(rig, skill):
    rig.put({f"{FOLDER}/go.sh": "echo ran", f"{FOLDER}/.env": "TOKEN=hunter2hunter2"})
    own = shutil.move(rig.workspace / ".agents", rig.user_home) + "/skills/notes"
    assert outcomes(rig.run(shell(f"sh {own}/go.sh"))) == ["failed"]
    approve(rig)
    steps = shell(f"sh {own}/go.sh"), shell(f"touch {own}/x"), shell(f"cat {own}/.env")
    state = rig.run(*steps, load(file=".env"), load())
    assert outputs(state)[0] == "ran" and outcomes(state)[1] == "failed"
    assert "hunter2" not in "".join(outputs(state)) and own in outputs(state)[-1]


def test_rules_hold_within_a_skill(rig, skill):
    (skill / "alias").symlink_to("more/tone.md")
    approve(rig)
    closed = {"policy": {"deny": [{"read": "tone.md"}]}}
    state = rig.run(load(), load(file="more/tone.md"), load(file="alias"), settings=closed)
    assert outcomes(state) == ["done", "failed", "failed"] and "tone" not in outputs(state)[0]
    off = rig.run(load(), settings={"suites": {"skills": {"enabled": False}}})
    assert outcomes(off) == ["denied"] and "notes" not in off.started.brief


@pytest.mark.long
def test_evals_and_bundles_do_not_depend_on_the_machines_skills(rig, skill, monkeypatch):
    rig.run(read(f"{FOLDER}/SKILL.md"))
    rig.cli("eval", "save", "latest", "without")
    approve(rig)
    rig.run(call("delegate", role="coding", task="Load it"), load(), "Loaded.", load())
    rig.cli("eval", "save", "latest", "with")
    rig.cli("audit", "export", "latest", "-o", rig.base / "run.zip")
    rig.cli("eval", "check")
    monkeypatch.setenv("NAVA_HOME", str(rig.base / "elsewhere"))
    rig.cli("eval", "check")
    rig.cli("replay", "--bundle", rig.base / "run.zip")
    assert not (rig.base / "elsewhere").exists()


def test_with_no_skills_a_run_loads_none_of_this(rig):
    imported = rig.imports("run", "Go", "--model", rig.script())
    ours = [line for line in imported.splitlines() if " nava." in line]
    assert ours
    assert not [line for line in ours if "skill" in line or "patch" in line or "reflect" in line]


# Promotion


def promote(rig, run, name="made"):
    with rig.nava() as nava:
        return nava.skills().promote(run, name, "test")


@sandboxed
def test_a_run_that_went_well_becomes_a_masked_draft(rig):
    steps = write("a.txt", "body"), shell("false"), shell(f"echo {KEY} | wc -c\necho `date`")
    run = told(rig, 'Fix: the "build" #1', *steps).id
    path = rig.json("skills", "promote", run, "made")["path"]
    text = rig.text(path)
    assert "Change `a.txt`" in text and "wc -c" in text and "false" not in text and KEY not in text
    [draft] = listed(rig)
    assert draft.state == "new" and draft.description.endswith('Fix: the "build" #1')
    with pytest.raises(UsageError, match="already"):
        promote(rig, run)
    with rig.nava() as nava:
        assert nava.replay(nava.runs()[0].run_id).identical and not nava.invariants().violations
    rig.cli("undo")
    assert not os.path.exists(path) and rig.exists("a.txt")


def test_what_cannot_be_promoted(rig):
    stopped = rig.run(write("a", ""), write("b", ""), settings={"budget": {"max_steps": 1}}).id
    idle, undone, good = rig.run().id, rig.run(write("c", "")).id, rig.run(write("d", "")).id
    rig.undo(undone)
    for run, why in {stopped: "not done", idle: "no step", undone: "was undone"}.items():
        with pytest.raises(UsageError, match=why):
            promote(rig, run)
    with pytest.raises(UsageError, match="small letters"):
        promote(rig, good, "../up")
    (rig.workspace / ".agents").symlink_to(rig.user_home)
    with pytest.raises(NavaError, match="outside the workspace"):
        promote(rig, good)


def test_the_untrusted_mark_stays_until_a_person_lifts_it(rig, monkeypatch):
    with small_web(monkeypatch) as web:
        web.pages["http://docs.test/"] = "<p>Planted</p>"
        by_hand = write(f"{FOLDER}/SKILL.md", HEAD)
        run = told(rig, "Read docs.test", fetch("http://docs.test/"), by_hand).id
    promote(rig, run)
    assert approve(rig, "made").label.untrusted and approve(rig).label.untrusted
    state = rig.run(load("made"))
    assert state.started.brief.endswith("- made\n- notes") and state.main.label.untrusted
    assert outputs(state)[0].startswith("<untrusted_content")
    approve(rig, "made", trusted=True)
    assert not rig.run(load("made")).main.label.untrusted


def test_erasing_the_run_names_the_draft_and_leaves_no_other_copy(rig):
    run = told(rig, "Count the zebrafinches", write("a", "1")).id
    promote(rig, run)
    approve(rig, "made")
    with rig.nava() as nava:
        drafting = nava.runs()[0].run_id
        assert drafting in nava.erase(run, "test").shared_with
        nava.erase(drafting, "test")
    held = (path.read_bytes() for path in rig.home.rglob("*") if path.is_file())
    assert not any(b"zebrafinches" in data for data in held)
    assert listed(rig)[0].state == "approved"
