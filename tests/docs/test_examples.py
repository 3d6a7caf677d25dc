"""The manual's examples run, or load."""

import json
import subprocess
import sys
import tomllib
from importlib.util import find_spec

import pytest
import yaml
from click.testing import CliRunner
from PIL import Image

from nava.adapters.settings_files import read_layer
from nava.cli.commands import nava as commands
from nava.domain.layers import merged
from tests.docs.manual import PAGES, blocks, rows
from tests.rig import call, needs, outcomes, read, sandboxed, write

# The other pages' commands need a person, a server or another program.
SELF_CONTAINED = "README install commands evidence memory secrets serve skills suites/online"
STEPS = write("AGENTS.md", "Use tabs.\n"), read("AGENTS.md"), write("a.py", "")


def page_named(name):
    return "README.md" if name == "README" else f"docs/{name}.md"


def examples(language):
    return [(page, each) for page in PAGES for each in blocks(page, language)]


@pytest.fixture
def project(rig):
    """With a model in the user's settings, and an earlier run."""
    rig.put({"docs/cache.md": "We dropped Redis.\n"})
    rig.run(*STEPS)
    (rig.workspace / "AGENTS.md").unlink()
    (rig.home / "nava.yaml").write_text(json.dumps({"model": {"name": rig.script(*STEPS)}}))


def test_settings_load(rig):
    settings = [each for _, each in examples("yaml") if isinstance(yaml.safe_load(each), dict)]
    assert settings
    for each in settings:
        layer = read_layer(rig.yaml(each))
        assert layer.values.keys() == yaml.safe_load(each).keys()
        merged([layer])


@sandboxed
def test_the_script_plays(rig):
    rig.put({"a.py": ""})
    [script] = blocks("docs/settings.md", "yaml")
    state = rig.run(model=f"script:{rig.yaml(script)}")
    assert [step.call.tool for step in state.steps] == ["file_read", "file_list", "shell"]
    assert state.answer == "All done."


def test_the_role_and_the_skill_load(rig):
    [role], [skill] = blocks("docs/teams.md", "markdown"), blocks("docs/skills.md", "markdown")
    (rig.home / "roles").mkdir(parents=True)
    (rig.home / "roles/scout.md").write_text(role)
    rig.put({".agents/skills/release-notes/SKILL.md": skill})
    assert "line numbers" in rig.run(role="scout").main.context.system
    with rig.nava() as nava:
        assert [each.state for each in nava.skills().all()] == ["new"]


def test_other_programs_settings_parse():
    for language, load in (("json", json.loads), ("toml", tomllib.loads)):
        assert all(load(each) for _, each in examples(language))


@pytest.mark.long
@needs(find_spec("typst"), "the documents extra")
def test_the_template_is_typeset(rig):
    [template] = blocks("docs/suites/documents.md", "typst")
    rig.put({"letter.typ": template})
    Image.new("RGB", (8, 8)).save(rig.workspace / "logo.png")
    step = call("document_typeset", path="a.pdf", template="letter.typ", data={"name": "reader"})
    assert outcomes(rig.run(step)) == ["done"]


def test_the_python_example(rig, capsys, monkeypatch):
    monkeypatch.chdir(rig.workspace)
    rig.home.mkdir()
    model = rig.script(call("clock", zone="America/Lima"))
    (rig.home / "nava.yaml").write_text(json.dumps({"model": {"name": model}}))
    [program] = blocks("docs/python.md", "python")
    exec(program, {})
    assert capsys.readouterr().out == "done Done.\n"
    with rig.nava() as nava:
        assert outcomes(nava.state("latest")) == ["done"]


@pytest.mark.long
def test_the_pytest_example(rig):
    with rig.nava() as nava:
        nava.save_eval(rig.run(write("a", "")).id, "mine")
    rig.put({"test_evals.py": "".join(blocks("docs/evidence.md", "python"))})
    assert "1 passed" in rig.sh(f"{sys.executable} -m pytest -q")


@pytest.mark.long
@pytest.mark.parametrize("name", SELF_CONTAINED.split())
def test_the_commands_of_a_page_succeed(rig, project, name):
    lines = "".join(blocks(page_named(name), "sh"))
    typed = lines.replace("nava secret set", "echo a-value | nava secret set")
    command = ["bash", "-exo", "pipefail", "-c", typed]
    done = subprocess.run(
        command, cwd=rig.workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert lines and done.returncode == 0, done.stderr


def test_the_json_has_the_keys_that_are_listed(rig, project, monkeypatch):
    monkeypatch.chdir(rig.workspace)
    table = rows("docs/commands.md", "Command", "Document")
    listed = {name: set(keys) for names, keys in [*table][::-1] for name in names}
    listed["runs"], listed["show"] = listed["run"], listed["run"] | listed["show"]
    for setup in ("memory add docs", "twin set units metric"):
        assert CliRunner().invoke(commands, setup).exit_code == 0
    lines = """runs; show; diff; undo; replay; policy explain file_list; tools; gc; audit verify;
        audit invariants; audit export latest -o ../run.zip; memory list; memory search Redis;
        twin; projects"""
    for words in map(str.split, lines.split(";")):
        document = json.loads(CliRunner().invoke(commands, [*words, "--json"]).stdout)
        keys = document[0] if isinstance(document, list) else document
        assert set(keys) - listed[" ".join(words[:2])] == set(), words
