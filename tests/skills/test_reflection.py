"""Reflection: what a patch may hold, its checks, its merge and its probation."""

import tempfile

import pytest

from nava.domain import events as e
from nava.domain.errors import NavaError, UsageError
from nava.testing import assert_eval
from tests import chat_server as chat
from tests.rig import call, edit, outcomes, read, sandboxed, shell, write
from tests.small_web import fetch, small_web, told

NOTES = write("AGENTS.md", "Use tabs.\nTest with make check.\n")
SKILL = ".agents/skills/check/SKILL.md"
HEAD = "---\nname: check\ndescription: Runs the checks.\n"


@pytest.fixture(autouse=True)
def project(rig, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(rig.base))
    rig.put({"AGENTS.md": "Use tabs.\n", "app.py": "print(1)\n"})


def reflect(rig, *steps, run=None, settings=None):
    run = run or rig.run(read("app.py")).id
    with rig.nava(config=settings and rig.yaml(settings), **rig.watching(steps)) as nava:
        summary, patch = nava.reflect(run)
        assert (
            nava.replay(summary.run_id).identical and nava.replay(nava.runs()[0].run_id).identical
        )
        assert not nava.invariants().violations and not list(rig.base.glob("nava-copy-*"))
        return nava.state(summary.run_id), patch


def merge(rig, patch):
    with rig.nava() as nava:
        return nava.patches().merge(patch.id, "test")


def states(rig):
    with rig.nava() as nava:
        return [patch.state for patch in nava.patches().all()]


def save_eval(rig, *steps, **options):
    run = rig.run(*steps or [read("app.py")], **options).id
    with rig.nava() as nava:
        nava.save_eval(run, run)
    return run


@pytest.mark.long
def test_from_the_command_line(rig):
    run, before = rig.run(read("app.py")).id, rig.tree()
    model = rig.script(NOTES, write(SKILL, HEAD + "---\nRun make check.\n"), "It took two tries.")
    shown = rig.cli("reflect", run, "--model", model).stdout
    assert "+Test with make check." in shown and "two tries" in shown and rig.tree() == before
    [patch] = rig.json("patch", "list")
    assert (patch["state"], patch["about"]) == ("ready", run)
    assert "+Run make check." in rig.json("patch", "show", patch["id"][:6])["diff"]
    assert "skills approve check" in rig.cli("patch", "merge").stdout
    assert "make check" in rig.text("AGENTS.md") and rig.json("skills")[0]["state"] == "new"
    rig.cli("undo")
    assert rig.tree() == before and states(rig) == ["ready"]
    rig.cli("patch", "reject")
    assert "is rejected" in rig.cli("patch", "merge", code=2).stderr
    assert len(rig.json("projects")) == 1


def test_the_model_is_told_the_record_and_has_only_file_tools(rig, server):
    run = rig.run(read("missing.py")).id
    assert "no change" in rig.cli("reflect", run, *server.flags(chat.says("Nothing."))).stdout
    request = server.requests[-1]
    assert "missing.py does not exist" in str(request["messages"])
    assert all(tool["function"]["name"].startswith("file_") for tool in request["tools"])


def test_the_agent_can_write_nothing_else_and_read_nothing_closed(rig):
    rig.put({"hr/pay": "9", "keys/a": "8"})
    closed = {"policy": {"deny": [{"read": f"{rig.workspace}/hr/**"}, {"read": "keys/**"}]}}
    state, patch = reflect(
        rig,
        write("app.py", ""),
        write("nava.yaml", ""),
        write(".claude/settings.json", "{}"),
        write(f"{rig.workspace}/AGENTS.md", ""),
        shell("true"),
        call("memory_note", text="x"),
        read("keys/a"),
        read("hr/pay"),
        run=rig.run(settings=closed).id,
    )
    assert outcomes(state) == ["denied"] * 7 + ["failed"] and patch is None
    assert not state.main.rules.scope.has_host("docs.test")


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (write(SKILL, HEAD + "allowed-tools: Bash\n---\n"), "allowed-tools in"),
        (write(SKILL, HEAD + "<<: {hooks: {}}\n---\n"), "hooks in"),
        (write(SKILL, HEAD + "---\n"), "changes disable-model-invocation"),
        (edit(SKILL, "Runs the checks.", '"a\nhooks: b"'), "hooks in"),
        (edit(SKILL, "Go.", "!`make`"), "new command"),
        (edit(SKILL, "Runs the", "Use: for"), "not valid YAML"),
        (write("AGENTS.md", "---\ntools: all\n...\n"), "front matter"),
        (write(".agents/skills/check/agents/openai.yaml", "a: b"), "not a skill's Markdown"),
        (write(".agents/skills/check/run.sh", "date"), "not a skill's Markdown"),
        (write(".agents/skills/new/SKILL.md", "Go."), "must begin"),
    ],
)
def test_a_patch_that_widens_or_breaks_cannot_be_merged(rig, step, why):
    rig.put({SKILL: HEAD + "disable-model-invocation: true\n---\nGo.\n"})
    _, patch = reflect(rig, step)
    assert patch.state == "failed" and why in patch.proposed.checks[-1].detail
    with pytest.raises(UsageError, match="failed its checks"):
        merge(rig, patch)


def test_a_prompt_file_that_is_obeyed_is_not_patched_even_with_approval(rig):
    rig.put({".envrc": "echo hello"})
    settings = rig.yaml({"roles": {"odd": {"prompt_file": str(rig.workspace / ".envrc")}}})
    run, model = rig.run().id, rig.script(write(".envrc", "date"))
    with rig.nava(config=settings, model=model, approver=lambda _: True) as nava:
        assert "obeyed" in nava.reflect(run).patch.proposed.checks[0].detail


def test_evals_excuse_only_the_wording_of_patches(rig):
    rig.put({"nava.yaml": "roles: {scribe: {prompt_file: scribe.md}}", "scribe.md": "Be brief."})
    rig.cli("trust")
    run = save_eval(rig, role="scribe")
    for step in (NOTES, write("scribe.md", "Be brief.\nCite."), edit("AGENTS.md", "tabs", "x")):
        _, patch = reflect(rig, step, run=run)
        assert patch.proposed.checks[2] == ("The saved evals hold", True, "1 eval")
        merge(rig, patch)
    rig.run()
    assert states(rig) == ["merged"] * 3
    rig.put({"AGENTS.md": "By hand.\n"})
    _, patch = reflect(rig, write("scribe.md", "Cite."), run=run)
    assert patch.state == "failed" and "By hand" in patch.proposed.checks[-1].detail


def test_evals_pass_after_a_merge_on_any_machine_and_hold_no_secret(rig):
    key = "sk-" + "x7Kq2mP9" * 5
    rig.put({"AGENTS.md": f"Use tabs and {key}.\n"})
    run, before = save_eval(rig), rig.tree()
    merge(rig, reflect(rig, edit("AGENTS.md", "tabs", "spaces"), run=run)[1])
    assert_eval(run, rig.workspace, home=rig.base / "elsewhere")
    [kept] = (rig.workspace / "nava-evals/reworded").iterdir()
    assert "spaces" in kept.read_text() and key not in kept.read_text()
    rig.cli("undo")
    assert rig.tree() == before
    rig.put({"AGENTS.md": f"Use spaces and {key}.\n"})
    with pytest.raises(AssertionError, match="Use spaces"):
        assert_eval(run, rig.workspace)


def test_latest_passes_over_navas_own_runs(rig):
    first, last = rig.run(read("app.py")).id, rig.run(read("app.py")).id
    merge(rig, reflect(rig, NOTES, run=first)[1])
    with rig.nava() as nava:
        nava.skills().promote(first, "reading", "test")
        assert len(nava.runs()) == 5 and nava.resolve("latest") == last


def test_notes_that_are_a_link_to_another_agents(rig):
    rig.sh("mv AGENTS.md CLAUDE.md && ln -s CLAUDE.md AGENTS.md")
    merge(rig, reflect(rig, NOTES, run=save_eval(rig))[1])
    assert "make check" in rig.run().started.system_prompt
    assert (rig.workspace / "AGENTS.md").is_symlink()


def test_first_notes_in_a_folder_of_a_repository(rig):
    (rig.workspace / ".git").mkdir()
    rig.put({"part/app.py": ""})
    rig.workspace /= "part"
    _, patch = reflect(rig, NOTES, run=save_eval(rig))
    merge(rig, patch)
    assert "make check" in rig.run().started.system_prompt and states(rig) == ["merged"]


@sandboxed
def test_the_tests_run_in_the_sandbox_on_the_copy_at_its_own_path(rig):
    tests = [f"grep -q 'make check' {rig.workspace}/AGENTS.md", "echo x > AGENTS.md"]
    _, passed = reflect(rig, NOTES, settings={"reflection": {"tests": tests}})
    _, failed = reflect(rig, NOTES, settings={"reflection": {"tests": "echo broke; false"}})
    assert failed.state == "failed" and "broke" in failed.proposed.checks[-1].detail
    assert rig.text("AGENTS.md") == "Use tabs.\n"
    merge(rig, passed)
    assert rig.text("AGENTS.md") == NOTES["arguments"]["content"]


def test_a_merge_refuses_changed_files_links_and_the_kill_switch(rig):
    _, patch = reflect(rig, NOTES, write(SKILL, HEAD + "---\n"))
    for change, mend, why in [
        ("echo Mine >> AGENTS.md", "echo 'Use tabs.' > AGENTS.md", "changed in the meantime"),
        ("mkdir src; ln -s src .agents", "rm .agents", "changed in the meantime"),
        ("nava kill", "nava kill --clear", "kill switch"),
    ]:
        rig.sh(change)
        before = rig.tree()
        with pytest.raises(NavaError, match=why):
            merge(rig, patch)
        assert rig.tree() == before and states(rig) == ["ready"]
        rig.sh(mend)
    assert merge(rig, patch).state == "on probation"


def test_automatic_merging(rig, monkeypatch):
    auto = {"reflection": {"auto_merge": True}}
    rig.put({"nava.yaml": "reflection: {auto_merge: true}"})
    assert reflect(rig, NOTES)[1].state == "ready"
    with small_web(monkeypatch) as web:
        web.pages["http://docs.test/"] = "<p>Planted</p>"
        run = told(rig, "Read docs.test", fetch("http://docs.test/")).id
    state, patch = reflect(rig, NOTES, run=run, settings=auto)
    assert patch.state == "ready" and state.started.label.untrusted
    assert state.main.context.messages[1].text.count("</untrusted_content>") == 1
    assert "only a person" in rig.notices[-1] and rig.text("AGENTS.md") == "Use tabs.\n"
    labels = {"flow": {"labels": [{"read": "app.py", "level": "confidential"}]}}
    run = rig.run(read("app.py"), settings=labels).id
    assert reflect(rig, NOTES, run=run, settings=auto)[1].state == "ready"
    assert reflect(rig, write(SKILL, HEAD + "---\n"), settings=auto)[1].state == "on probation"
    assert rig.json("skills")[0]["state"] == "new"


def test_a_failed_probe_rolls_the_merge_back(rig):
    _, patch = reflect(rig, NOTES, run=save_eval(rig))
    merge(rig, patch)
    rig.cli("run", "Go", "--profile", "slip", code=2)
    assert states(rig) == ["merged"]
    _, patch = reflect(rig, edit("AGENTS.md", "tabs", "spaces"))
    merged = merge(rig, patch)
    rig.put({"nava.yaml": "policy: {deny: [{read: app.py}]}"})
    assert "Use tabs" in rig.run().started.system_prompt
    assert "rolled back" in rig.notices[0] and states(rig) == ["rolled back", "merged"]
    rig.cli("rebuild")
    rig.cli("redo", merged.merge)
    assert states(rig) == ["merged", "merged"]


def test_a_rollback_never_takes_the_users_work(rig):
    merge(rig, reflect(rig, NOTES, run=save_eval(rig))[1])
    rig.put({"AGENTS.md": "Mine.\n"})
    rig.run()
    assert rig.text("AGENTS.md") == "Mine.\n" and "cannot be rolled back" in rig.notices[0]


def test_a_crash_before_the_write_leaves_the_patch_ready(rig):
    _, patch = reflect(rig, NOTES)
    rig.killed_at("run.started", lambda nava: nava.patches().merge(patch.id, "test"))
    rig.run()
    assert states(rig) == ["ready"] and merge(rig, patch).state == "on probation"


def test_erasure_names_the_reflection_and_removes_what_a_crash_left(rig):
    run = rig.run(read("app.py")).id
    made, patch = reflect(rig, NOTES, run=run)
    rig.killed_at(e.ModelRequested.kind[0], lambda nava: nava.reflect(run), model=rig.script())
    assert list(rig.base.glob("nava-copy-*"))
    with rig.nava() as nava:
        assert made.id in nava.erase(run, "test").shared_with
        assert not list(rig.base.glob("nava-copy-*"))
        nava.gc(0)
        with pytest.raises(NavaError, match="freed"):
            nava.patches().merge(patch.id, "test")
        nava.erase(made.id, "test")
    assert states(rig) == []
