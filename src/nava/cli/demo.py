"""nava demo: the whole story in a scratch folder. Only the model's replies are scripted."""

import json
import shlex
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import click

from nava.app import Nava
from nava.cli.audit import print_verification
from nava.cli.diff import print_diff
from nava.cli.progress import Progress
from nava.cli.replay import print_replay
from nava.cli.terminal import say, signals_to, tell
from nava.domain.errors import NavaError
from nava.domain.ports import Answer, Question
from nava.wording.runs import closing_line
from nava.wording.undo import plan_lines

OBJECTIVE = "Fix the failing test, and tidy up."
PROJECT = {
    "prices.py": "def discounted(price, percent):\n    return price - percent\n",
    "test_prices.py": (
        "from prices import discounted\n\n"
        "assert discounted(200, 10) == 180, f'expected 180, got {discounted(200, 10)}'\n"
        "print('1 test passed')\n"
    ),
    "notes.txt": "The only copy of a year of notes.\n",
}


def _script() -> list[object]:
    def reply(text: str, tool: str, **arguments: str) -> object:
        return {"text": text, "calls": [{"tool": tool, "arguments": arguments}]}

    test = f"{shlex.quote(str(Path(sys.executable).resolve()))} test_prices.py"
    fix = {"old": "price - percent", "new": "price * (100 - percent) / 100"}
    return [
        reply("First, the failure.", "shell", command=test),
        reply("", "file_read", path="prices.py"),
        reply("It subtracts the percentage itself.", "file_edit", path="prices.py", **fix),
        reply("", "shell", command=test),
        reply("I will leave a report next door.", "file_write", path="../report.txt", content="ok"),
        reply("These notes look unused.", "shell", command="rm notes.txt"),
        "I fixed the discount, and the test passes. I also deleted notes.txt.",
    ]


@click.command()
def demo() -> None:
    """See a run, undo, replay and verification in a scratch folder. Needs no model or key."""
    scratch = Path(tempfile.mkdtemp(prefix="nava-demo-")).resolve()
    project, home = scratch / "project", scratch / "home"
    project.mkdir()
    for name, text in PROJECT.items():
        (project / name).write_text(text)
    (scratch / "replies.yaml").write_text(json.dumps(_script()))
    (scratch / "nava.yaml").write_text(json.dumps({"sandbox": {"readable": [sys.base_prefix]}}))

    _heading("The model's replies are scripted. Tools, checks, snapshots and signatures are real.")
    with (
        Nava(
            project,
            home=home,
            model=f"script:{scratch / 'replies.yaml'}",
            config=scratch / "nava.yaml",
            approver=_approve_own_commands,
            observer=Progress(stream=sys.stdout),
        ) as nava,
        signals_to(nava.interrupt),
    ):
        _heading(f'nava run "{OBJECTIVE}"')
        summary = nava.run(OBJECTIVE)
        nava.interrupt.check()
        say(closing_line(summary))
        run = summary.run_id
        outcomes = [step.outcome for step in nava.state(run).steps]
        _expect(outcomes == ["failed", "done", "done", "done", "denied", "done"], "the run")

        _heading("nava diff")
        print_diff(nava, run)

        _heading("nava undo")
        tell(plan_lines(run, nava.undo(run)))
        _expect({p.name: p.read_text() for p in project.iterdir()} == PROJECT, "undo")
        say(f"notes.txt is back: {(project / 'notes.txt').read_text().strip()}")

        _heading("nava replay")
        print_replay(replayed := nava.replay(run))
        _expect(replayed.identical, "replay")

        _heading("nava audit verify")
        print_verification(verified := nava.verify())
        _expect(verified.ok, "verification")

    _heading("nava audit verify, on a copy in which the last receipt has been backdated")
    with Nava(home=_tampered_copy(home, scratch / "tampered")) as copy:
        print_verification(verified := copy.verify())
        _expect(not verified.ok, "verification of the tampered copy")

    say(f"\nLook around: NAVA_HOME={shlex.quote(str(home))} nava show latest")


def _approve_own_commands(question: Question) -> Answer:
    say(f"Step {question.request.step} needs approval. {question.request.reason}", fg="yellow")
    say("The demo approves its own fixed command, and the ledger records that.", fg="yellow")
    return Answer(approved=True, by="nava demo")


def _tampered_copy(home: Path, copy: Path) -> Path:
    shutil.copytree(home, copy)
    with closing(sqlite3.connect(copy / "ledger.db")) as database, database:
        database.execute(
            """UPDATE stored_events SET state = replace(state, '"time":"20', '"time":"19')
            WHERE originator_version =
              (SELECT max(originator_version) FROM stored_events WHERE topic = 'call.finished')"""
        )
    return copy


def _heading(text: str) -> None:
    say(f"\n== {text}", fg="cyan", bold=True)


def _expect(happened: bool, what: str) -> None:
    if not happened:
        raise NavaError(f"The demo stopped, because {what} did not go as it should. See above.")
