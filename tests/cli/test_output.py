"""Tables, the meter, and where the answer goes."""

import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from rich.cells import cell_len

from nava.cli import meter
from nava.domain.ports import Observer
from tests.rig import call, wait_for, write

WIDE = "修复失败的测试，" * 12  # noqa: RUF001


def on_screen(rig, *arguments, columns, **variables):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    env = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "NO_COLOR")} | variables
    shown = b""
    with rig.start(*arguments, stdout=theirs, stderr=theirs, env=env), suppress(OSError):
        os.close(theirs)
        while piece := os.read(ours, 65536):
            shown += piece
    os.close(ours)
    return shown.decode()


def test_tables_fit_a_terminal_and_are_whole_in_a_pipe(rig):
    with rig.nava(model=rig.script()) as nava:
        nava.run(WIDE)
    fitted = on_screen(rig, "runs", columns=80, NO_COLOR="1").splitlines()[-1]
    assert 78 <= cell_len(fitted) <= 80 and fitted.endswith("...") and "\x1b" not in fitted
    assert "\x1b[1m" in on_screen(rig, "runs", columns=80)
    head, row = rig.cli("runs").stdout.splitlines()
    assert row.endswith(WIDE) and row.index("[scripted]") == head.index("OBJECTIVE")


def test_wrapping_loses_nothing(rig):
    (rig.workspace / "more.yaml").write_text(f"roles: {{mine: {{description: {WIDE}}}}}")
    shown = on_screen(rig, "roles", "--config", "more.yaml", columns=40, NO_COLOR="1")
    assert max(map(cell_len, shown.splitlines())) <= 40
    assert WIDE in "".join(shown.split())


@pytest.mark.long
def test_the_answer_comes_once_to_each_place(rig):
    arguments = "run", "x", "--model", rig.script(write("a", "1"))
    assert rig.cli(*arguments).stdout == "Done.\n"
    with rig.start(*arguments, stderr=subprocess.STDOUT) as process:
        assert process.stdout.read().count("Done.") == 1
    with (rig.base / "log").open("w") as log:
        rig.start(*arguments, stdout=log, stderr=log).wait()
    assert (rig.base / "log").read_text().count("Done.") == 1
    assert on_screen(rig, *arguments, columns=80).count("Done.") == 1
    assert on_screen(rig, "resume", columns=80).count("Done.") == 1  # Nothing was streamed.


def test_long_work_says_how_far_it_has_got(rig):
    class Watcher(Observer):
        def progress(self, what, done, total):
            last[what] = (done, total)

    last, run = {}, rig.run(write("a", "1"), write("b", "2")).id
    with rig.nava(observer=Watcher()) as nava:
        nava.replay(run)
        nava.export(run, rig.base / "run.zip")
        nava.undo(run)
        nava.gc()
        nava.verify()
    assert last["Writing files"] == last["Packing files"] == (2, 2)
    assert last.keys() >= {"Replaying events", "Weighing runs", "Checking events"}
    assert all(done == total for done, total in last.values())


def test_the_meter_shows_at_a_terminal_and_leaves_no_trace(monkeypatch, capsys):
    monkeypatch.setattr(meter, "QUIET_S", 0)
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def sees(text):
        with suppress(BlockingIOError):
            shown.extend(os.read(ours, 65536))
        return shown.decode().endswith(text) or (text != meter.ERASE and text in shown.decode())

    with open(theirs, "w") as screen:
        with (line := meter.Meter(screen)).timing("Undoing"):
            wait_for(lambda: sees("Undoing ("))
            line.update("Writing files", 1500, 3000)
            wait_for(lambda: sees("Writing files [##########          ] 1,500 of 3,000"))
        wait_for(lambda: sees(meter.ERASE))
    os.close(ours)
    meter.Meter(sys.stderr).update("Writing files", 1, 2)
    assert capsys.readouterr().err == ""


def test_a_plan_and_a_delegation_say_how_each_child_did(rig):
    goal = {"role": "coding", "task": "Write."}
    stages = [[goal], [{"role": "reviewer", "task": "Review."}], [goal]]
    script = {
        "main": [call("delegate", **goal), call("plan_run", stages=stages), "Done."],
        "coding-1": [write("a", "1"), "Wrote a."],
        "coding-2": ["Nothing to do."],
    }
    told = rig.cli("run", "Go.", "--model", f"script:{rig.yaml(script)}").stderr
    assert "[1] delegate coding Write.\n    coding-1: done, changed a\n[3] plan_run" in told
    assert "    reviewer-3: failed, no file changed\n    1 task not started\nDone." in told
