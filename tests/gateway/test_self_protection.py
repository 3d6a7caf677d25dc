"""What runs later, outside the sandbox, changes only with a person's approval."""

import os
import shutil
from pathlib import Path

import pytest

import nava
from tests.rig import no, outcomes, outputs, read, sandboxed, shell, with_git, write, yes

LATER = [".git/hooks/pre-commit", ".git/config", "nava.yaml", ".envrc", ".vscode/tasks.json"]


@with_git
def test_a_file_tool_asks_whatever_is_allowed(rig):
    rig.repository({"a": "1"})
    (rig.workspace / "link").symlink_to(".envrc")
    before = rig.tree()
    allow = {"policy": {"allow": [{"tool": "*"}, {"write": "**"}]}}
    state = rig.run(*(write(path, "#") for path in [*LATER, "link"]), settings=allow, approver=no)
    assert {step.decision for step in state.steps} == {"ask"}
    assert rig.tree() == before


@sandboxed
@with_git
@pytest.mark.parametrize(
    "command",
    [
        "mkdir -p .vscode; " + "; ".join(f"echo '[core] pager = x' >> {path}" for path in LATER),
        "rm nava.yaml; ln -s a .envrc",
        "mkdir x; echo {} > x/tasks.json; mv x .vscode",
    ],
)
def test_a_commands_change_is_taken_back_and_the_model_learns_how_to_ask(rig, command):
    rig.repository({"a": "1", "nava.yaml": "budget: {max_steps: 9}\n"})
    before = rig.tree(skip=[".vscode"])
    assert "`paths`" in rig.output(shell(command))
    assert rig.tree(skip=[".vscode"]) == before and not rig.exists(".vscode/tasks.json")


@sandboxed
def test_an_approval_opens_only_the_path_that_was_asked_for(rig):
    rig.run(shell("echo '#' | tee .envrc nava.yaml", paths=[".envrc"]), approver=yes)
    assert list(rig.tree()) == [".envrc"]


@sandboxed
def test_an_ask_rule_on_a_folder_does_not_open_what_runs_later_in_it(rig):
    rig.put({"nava.yaml": "policy: {ask: [{write: .vscode}]}", ".vscode/notes": ""})
    command = "echo {} | tee .vscode/notes .vscode/tasks.json"
    rig.run(shell(command, paths=[".vscode"]), approver=yes)
    assert rig.text(".vscode/notes") == "{}\n" and not rig.exists(".vscode/tasks.json")


@sandboxed
def test_navas_home_is_closed_even_inside_the_workspace(rig):
    rig.home = rig.workspace / "state"
    command = "cat state/ledger.db; echo {} > state/nava.yaml; rm -rf state/keys; mv state other"
    state = rig.run(read("state/ledger.db"), write("state/kill", ""), shell(command), approver=yes)
    assert outcomes(state) == ["denied", "denied", "failed"]
    assert "SQLite" not in outputs(state)[2] and not rig.exists("state/nava.yaml")


@sandboxed
@pytest.mark.long
def test_navas_own_code_is_guarded_unless_that_is_switched_off(rig):
    copy = rig.workspace / "src/nava"
    shutil.copytree(Path(nava.__file__).parent, copy)
    environment = os.environ | {"PYTHONPATH": str(copy.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    steps = write("src/nava/one.py", ""), shell("touch src/nava/two.py; mv src moved")
    run = "run", "Work.", "--model", rig.script(*steps), "--on-ask", "deny"
    rig.cli(*run, env=environment)
    assert {"one.py", "two.py"}.isdisjoint(os.listdir(copy))
    off = {"security_switches": {"enforce_codebase_isolation": False}}
    rig.cli(*run, "--config", rig.yaml(off), env=environment)
    assert rig.exists("moved/nava/one.py") and rig.exists("moved/nava/two.py")


def test_a_resumed_run_is_guarded_again_once_isolation_is_switched_back_on(rig):
    rig.home.mkdir()
    (rig.home / "nava.yaml").write_text("security_switches: {enforce_codebase_isolation: false}")
    rig.run(write(".envrc", "#"))
    (rig.home / "nava.yaml").write_text("security_switches: {enforce_codebase_isolation: true}")
    assert rig.resume().settings.security_switches.enforce_codebase_isolation
