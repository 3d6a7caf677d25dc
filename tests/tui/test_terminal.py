"""The `nava` command itself: in tmux, and with no terminal."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress

import pytest

from tests.rig import needs, processes_with, sandboxed, shell, wait_for, write
from tests.tui.bench import ASK

with_tmux = needs(shutil.which("tmux"), "tmux")


class Tmux:
    def __init__(self, socket, rig):
        self._socket, self._rig = socket, rig

    def __call__(self, *words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def start(self, command):
        line = f"sh -c {shlex.quote(command + '; echo left with $?; exec cat')}"
        self("new-session", "-d", "-x", 80, "-y", 24, "-c", self._rig.workspace, line)

    def send(self, words, *then):
        self("send-keys", "-l", words)
        self.press("Enter", *then)

    def press(self, key, *then):
        self("send-keys", key)
        self.shows(*then)

    def shows(self, *texts):
        with suppress(AssertionError):
            wait_for(lambda: all(map(self("capture-pane", "-p").__contains__, texts)), 40)
            return
        pytest.fail(f"Expected {texts} in:\n{self('capture-pane', '-p')}")


@pytest.fixture
def tmux(rig, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")  # The account may have no login shell.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        yield (running := Tmux(f"{folder}/s", rig))
        with suppress(subprocess.CalledProcessError):
            running("kill-server")


def set_up(rig, *replies):
    rig.home.mkdir()
    settings = rig.yaml(ASK | {"model": {"name": rig.script(*replies)}})
    settings.rename(rig.home / "nava.yaml")


@with_tmux
@sandboxed
@pytest.mark.long
def test_a_run_an_approval_an_interrupt_and_an_undo(rig, tmux):
    rig.put({"notes": "A year of notes.\n"})
    before = rig.tree()
    set_up(rig, write("asked", "hello\n"), shell("rm notes; sleep 731"))
    tmux.start("nava")
    tmux.shows("What shall we do?")
    tmux.send("Tidy up", "needs your approval", "+hello", "can take it back")
    assert re.search(r"\x1b\[32m(\x1b\[\d+m)* *\+hello", tmux("capture-pane", "-pe"))
    tmux.send("y", "sleep 731")
    wait_for(lambda: not rig.exists("notes"))
    tmux.press("half a thought", "half a thought")
    tmux.press("Escape", "■ interrupted", "removed notes", "half a thought")
    assert not processes_with("sleep\x00731")
    tmux.press("C-t", "Decision")
    tmux.press("Up", "Approved by")
    tmux.press("u", "Undid run")
    assert rig.tree() == before
    tmux.press("C-q", "Not sent: half a thought", "nava chat --continue", "left with 0")
    assert rig.json("replay")["identical"]


@with_tmux
@sandboxed
def test_no_color_and_a_terminal_that_closes_during_a_run(rig, tmux):
    set_up(rig, write("a", "hello\n"), shell("touch b; sleep 732"))
    tmux.start(f"NO_COLOR=1 nava --workspace {rig.workspace}")
    tmux.shows("What shall we do?")
    tmux.send("Go", "+hello", "sleep 732")
    codes = re.findall(r"\x1b\[([\d;]*)m", tmux("capture-pane", "-pe"))
    assert {*";".join(codes).split(";")} <= {"0", "1", "2", "7", "22", "27", "39", "49"}
    wait_for(lambda: rig.exists("b"))
    tmux("kill-server")
    wait_for(lambda: not processes_with(f"--workspace\0{rig.workspace}"))
    with rig.nava() as nava:
        assert [change.path for change in nava.state("latest").steps[1].changes] == ["b"]


@with_tmux
def test_nava_no_tui_is_a_plain_chat(rig, tmux):
    set_up(rig, write("asked", "hello\n"))
    tmux.start("NAVA_NO_TUI=1 nava")
    tmux.shows("Type a task")
    tmux.send("Write", "Allow it?")
    tmux.send("y", "done, 1 step")
    tmux.send("/nope", "There is no command /nope")
    tmux.send("/undo", "Undid run")
    tmux.press("C-d", "left with 0")
    assert not rig.exists("asked")


def test_with_no_terminal_all_is_plain(rig):
    set_up(rig, write("a", ""), "One.", write("asked", ""))
    assert "Usage: nava" in rig.cli().stdout
    (lines := rig.base / "lines").write_text("/tmp is full\n/diff\nSecond\nNever read\n")
    with lines.open() as stdin:
        done = rig.cli("chat", stdin=stdin, code=3)
    assert done.stdout.startswith("One.\ndiff --git a/a")
    watched = rig.cli("watch", code=3).stderr
    assert "[1] file_write a" in watched and "To answer: nava approve" in watched
    assert "\x1b" not in done.stdout + done.stderr + watched
