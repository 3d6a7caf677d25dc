"""A scratch home and workspace, and ways to drive NAVA in them. Only the model is scripted."""

import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import time
import warnings
from contextlib import closing
from functools import cache

import pytest

from nava.app import Nava
from nava.domain.events import ModelRequested
from nava.domain.ports import Answer, Observer
from nava.ledger.ledger import Ledger
from tests import servers


def needs(available, what):
    """Skip without a real part, except in CI, where its absence must fail the test."""
    return pytest.mark.skipif(not available and not os.environ.get("CI"), reason=f"needs {what}")


@cache
def _bubblewrap_works():
    probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    return bool(shutil.which("bwrap")) and not subprocess.run(probe, capture_output=True).returncode


sandboxed = needs(_bubblewrap_works(), "bubblewrap")
with_git = needs(shutil.which("git"), "git")


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def shell(command, **more):
    return call("shell", command=command, **more)


def write(path, content):
    return call("file_write", path=path, content=content)


def read(path, **more):
    return call("file_read", path=path, **more)


def edit(path, old, new, **more):
    return call("file_edit", path=path, old=old, new=new, **more)


def yes(_):
    return Answer(True, "test")


def no(_):
    return Answer(False, "test")


def wait_for(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def processes_with(marker):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                if marker.encode() in file.read():
                    found.append(int(pid))
        except OSError:
            continue
    return found


def tree(root, skip=()):
    """Every path below a folder, with its type, mode and bytes."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in skip]
        for name in folders + files:
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            held = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    held = file.read()
            found[os.path.relpath(path, root)] = (mode, held)
    return found


class Between(Observer):
    """Acts as the user between two calls: a function in a script runs before the next reply."""

    def __init__(self, actions):
        self.actions = actions
        self.requests = 0
        self.notices = []

    def recorded(self, record):
        if isinstance(record.event, ModelRequested):
            for action in self.actions.pop(self.requests, ()):
                action()
            self.requests += 1

    def notice(self, message):
        self.notices.append(message)


class Rig:
    def __init__(self, base):
        self.base = base
        self.home = base / "nava"
        self.workspace = base / "project"
        self.user_home = base / "user"
        self.workspace.mkdir()
        self.user_home.mkdir()
        self.notices = []
        self.url = ""
        self._files = 0

    def share(self, url, queue="", **ledger):
        """From now on its ledger is on PostgreSQL."""
        self.url = url
        (self.home / "conf.d").mkdir(parents=True, exist_ok=True)
        self.home.chmod(0o700)
        settings = {"ledger": {"url": url, **ledger}, "queue": {"address": queue}}
        (self.home / "conf.d/ledger.yaml").write_text(json.dumps(settings))

    def ledger(self, projections=()):
        return closing(Ledger(self.home, projections, self.url))

    def put(self, files):
        for name, content in files.items():
            path = self.workspace / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def text(self, name):
        return (self.workspace / name).read_bytes().decode()

    def exists(self, name):
        return os.path.lexists(self.workspace / name)

    def tree(self, skip=()):
        return tree(self.workspace, skip)

    def yaml(self, data):
        self._files += 1
        path = self.base / f"{self._files}.yaml"
        path.write_text(data if isinstance(data, str) else json.dumps(data, ensure_ascii=False))
        return path

    def script(self, *replies):
        """A reply is a call, a list of calls, or text. A last text is added."""
        expanded = [{"calls": reply} if isinstance(reply, list) else reply for reply in replies]
        return f"script:{self.yaml([*expanded, 'Done.'])}"

    def nava(self, **options):
        return Nava(self.workspace, home=self.home, **options)

    def watching(self, steps):
        """The script and observer for replies that have the user's actions between them."""
        replies, actions = [], {}
        for step in steps:
            if callable(step):
                actions.setdefault(len(replies), []).append(step)
            else:
                replies.append(step)
        observer = Between(actions)
        self.notices = observer.notices
        return {"model": self.script(*replies), "observer": observer}

    def run(self, *steps, settings=None, **options):
        """Run a script, and check what holds of any run: it replays, and the ledger verifies."""
        options = self.watching(steps) | options
        with self.nava(config=settings and self.yaml(settings), **options) as nava:
            run = nava.run("Do the task.").run_id
            assert nava.replay(run).divergence is None
            assert nava.verify().faults == ()
            return nava.state(run)

    def output(self, step, **options):
        return self.run(step, **options).steps[0].receipt.output

    def undo(self, run="latest", **options):
        with self.nava() as nava:
            return nava.undo(run, **options)

    def resume(self, *steps, objective=None, **options):
        """With steps, the run goes on with a new script."""
        with self.nava(**(self.watching(steps) if steps else {}) | options) as nava:
            run = nava.resume("latest", objective).run_id
            assert nava.replay(run).divergence is None
            assert nava.verify().faults == ()
            return nava.state(run)

    def killed_at(self, kind, act, *, step=None, **options):
        """Act in another process, which is killed once an event of this kind is durable."""

        class Killer(Observer):
            def recorded(self, record):
                if record.event.kind[0] == kind and step in (None, vars(record.event).get("step")):
                    os.kill(os.getpid(), signal.SIGKILL)

        with warnings.catch_warnings(action="ignore"):  # Of forking beside the server's thread.
            pid = os.fork()
        if not pid:
            try:
                act(self.nava(observer=Killer(), **options))
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL

    def events(self, run="latest"):
        with self.nava() as nava:
            return [record.event for record, _ in nava.log(run)]

    def start(self, *arguments, **options):
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        command = [sys.executable, "-m", "nava", *map(str, arguments)]
        return subprocess.Popen(command, text=True, **{"cwd": self.workspace} | defaults | options)

    def cli(self, *arguments, code=0, **options):
        with self.start(*arguments, **options) as process:
            out, err = process.communicate(timeout=120)
        assert "Traceback" not in err, err
        assert process.returncode == code, out + err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def imports(self, *arguments):
        """Python's report of the modules that a command loads."""
        command = [sys.executable, "-X", "importtime", "-m", "nava", *arguments]
        done = subprocess.run(command, cwd=self.workspace, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def sh(self, command):
        """As the user, outside NAVA."""
        done = subprocess.run(["sh", "-ec", command], cwd=self.workspace, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def repository(self, files):
        self.put(files)
        self.sh("git init -q -b main && git add -A && git commit -qm first")

    def sql(self, statement, *parameters):
        if self.url:
            return servers.sql(self.url, statement, *parameters)
        with closing(sqlite3.connect(self.home / "ledger.db")) as database, database:
            return database.execute(statement, parameters).fetchall()


def outcomes(state):
    return [step.outcome for step in state.steps]


def outputs(state):
    return [step.receipt.output for step in state.steps]
