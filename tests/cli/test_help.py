"""The help, and completion in real shells."""

import shlex
import shutil
import subprocess
import sys

import click
import pytest

from nava.cli.commands import MEANT, nava
from nava.cli.help import EXAMPLES, FIRST_STEPS
from tests.rig import needs, tree, write

ASK = {"policy": {"ask": [{"tool": "file_write"}]}}


def parsed(line):
    """The context of the command that a line would run."""
    program, *words = shlex.split(line.partition(" > ")[0], comments=True)
    ctx = click.Context(nava, info_name=program)
    while True:
        name, command, words = ctx.command.resolve_command(ctx, words)
        if not (isinstance(command, click.Group) and words):
            return command.make_context(name, words, ctx)
        ctx = click.Context(command, ctx, name)


def test_every_example_parses_and_is_in_its_commands_help():
    for line in (*EXAMPLES.splitlines(), *FIRST_STEPS.splitlines()):
        ctx = parsed(line)
        assert ctx.args == [] and ctx.command_path.startswith("nava ")
        assert line.partition("  #")[0] in ctx.get_help()


def test_the_top_page_lists_every_command_and_loads_none(rig):
    command = [sys.executable, "-X", "importtime", "-m", "nava", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    for name in nava.list_commands(None):
        assert f"\n  {name} " in done.stdout
    assert "Look back, and take back:" in done.stdout and "Examples:" in done.stdout
    assert "More:" in done.stdout or "pydantic" not in done.stderr
    assert not rig.home.exists()


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("nava unod", "Did you mean `nava undo`?"),
        ("nava status", "Did you mean `nava runs`?"),
        ("nava 'fix the bug'", "To give the agent a task: nava run"),
        ("nava audit verfy", "Did you mean 'verify'?"),
        ("nava undo --dryrun", "--dry-run"),
    ],
)
def test_a_slip_gets_a_hint(line, hint):
    with pytest.raises(click.UsageError) as raised:
        parsed(line)
    assert hint in raised.value.format_message()


def test_hints_name_real_commands():
    assert {meant.split()[0] for meant in MEANT.values()} <= {
        *nava.list_commands(None),
        "--version",
    }


def test_help_as_a_command_and_a_task_without_quotes(rig):
    assert "nava audit export latest" in rig.cli("help", "audit", "export").stdout
    assert "nava run 'fix the test'" in rig.cli("run", "fix", "the", "test", code=2).stderr


def test_the_workbenchs_options_need_no_command(rig, monkeypatch):
    with pytest.raises(click.UsageError) as raised:
        nava.make_context("nava", ["--verison"])
    assert "--version" in raised.value.format_message()
    assert "Options go after" in rig.cli("--model", "a:b", "run", "Go", code=2).stderr
    monkeypatch.setenv("NAVA_NO_TUI", "1")
    (lines := rig.base / "lines").write_text("Hello\n")
    with lines.open() as stdin:
        assert rig.cli("--model", rig.script("Hi."), stdin=stdin).stdout == "Hi.\n"


def offered(rig, *lines):
    """What bash would offer at the end of each line."""
    script = 'eval "$(nava completion bash)"\n'
    for line in lines:
        words = line.split(" ")
        script += (
            f"COMPREPLY=() COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}\n"
            '_nava_completion nava; echo "${COMPREPLY[@]}"\n'
        )
    done = subprocess.run(["bash", "-c", script], cwd=rig.workspace, capture_output=True, text=True)
    assert not done.stderr
    return [line.split() for line in done.stdout.splitlines()]


def test_bash_completes_on_a_new_machine_and_creates_nothing(rig):
    rig.put({"nava.yaml": "{}"})
    lines = "nava appr", "nava audit ex", "nava undo --d", "nava show ", "nava run --role rev"
    assert offered(rig, *lines) == [
        ["approvals", "approve"],
        ["export"],
        ["--dry-run"],
        [],
        ["reviewer"],
    ]
    assert not rig.home.exists()


@pytest.mark.long
def test_bash_completes_ids_and_ones_own_names_and_changes_nothing(rig):
    first, second = rig.run().id, rig.run(write("a", "1"), settings=ASK)
    (rig.home / "nava.yaml").write_text("{roles: {mine: {prompt: x}}, profiles: {cheap: {}}}")
    before = tree(rig.home)
    lines = "nava show ", f"nava audit log --run {first[:8]}", "nava deny ", "nava tools --role mi"
    assert offered(rig, *lines, "nava run --profile ") == [
        ["latest", second.id, first],
        [first],
        [second.steps[0].question.id],
        ["mine"],
        ["cheap"],
    ]
    assert tree(rig.home) == before


def test_completion_is_silent_about_broken_files(rig):
    rig.home.mkdir()
    (rig.home / "ledger.db").write_text("not a database" * 100)
    (rig.home / "nava.yaml").write_text("budgett: 1")
    assert offered(rig, "nava show ", "nava run --role ") == [[], []]


@needs(shutil.which("fish"), "fish")
def test_fish_completes_a_run_with_its_objective(rig):
    run = rig.run().id
    script = "nava completion fish | source; complete -C 'nava show '"
    done = subprocess.run(["fish", "--no-config", "-c", script], capture_output=True, text=True)
    assert f"{run}\tDo the task." in done.stdout.splitlines()
