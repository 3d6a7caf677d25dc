"""Each scene sets up for one command, and knows what must hold once that has crashed."""

import random
import shutil

from tests.chat_server import calls
from tests.crashes import checks, story
from tests.rig import outcomes, wait_for


class FirstRun:
    """On a home that does not exist yet."""

    def __init__(self, rig, server):
        self.rig, self.server = rig, server
        server.responses = story.Teller(server)
        rig.put(story.FILES)
        self.start = rig.tree()
        self.arguments = ["run", "Do the task.", "--model", "compat:m", "--base-url", server.url]
        self.prepare()
        self._copies = {folder: folder.with_suffix(".saved") for folder in self._folders()}
        for folder, copy in self._copies.items():
            shutil.copytree(folder, copy, symlinks=True)
        self.before = rig.tree()

    def _folders(self):
        return [folder for folder in (self.rig.home, self.rig.workspace) if folder.exists()]

    def reset(self):
        for folder in self._folders():
            shutil.rmtree(folder)
        for folder, copy in self._copies.items():
            shutil.copytree(copy, folder, symlinks=True)

    def play(self):
        with self.rig.nava(model="compat:m", base_url=self.server.url) as nava:
            assert nava.run("Do the task.").status == "done"

    def prepare(self):
        pass

    def check(self):
        """Gives the runs."""
        runs = checks.sound(self.rig)
        checks.accounted_for(self.rig, runs[0].steps if runs else [], self.start)
        return runs

    def recover(self, fault):
        if not self.check():
            self.play()
        checks.finishes(self.rig, self.server, self.start)
        end = self.rig.tree()
        checks.travels(self.rig, "undo", self.start, force=True)
        checks.travels(self.rig, "redo", end)


class Resume(FirstRun):
    """Of a run that was killed in the second of three calls, after its effect."""

    def prepare(self):
        first, second, third = story.REPLIES[0]
        endless = ("shell", {"command": second[1]["command"] + "; sleep 300"})
        self.server.responses = [calls(first, endless, third)]
        with self.rig.start(*self.arguments) as process:
            try:
                wait_for((self.rig.workspace / "old").is_symlink)
            finally:
                process.kill()
        checks.ended_cleanly(self.rig, "")
        assert outcomes(self.check()[0]) == ["done", "unknown", "not_started"]
        self.server.responses = story.Teller(self.server)
        self.arguments = ["resume", "latest"]


class Undo(FirstRun):
    verb, back = "undo", "redo"

    def prepare(self):
        self.play()
        self.arguments, self.goal = ["undo", "latest"], self.start

    def recover(self, fault):
        checks.sound(self.rig)  # As any start, it finishes what was planned.
        if fault != "once":  # With room to record it, the command stops partway and says so.
            assert self.rig.tree() in (self.before, self.goal)
        checks.travels(self.rig, self.verb, self.goal)
        checks.travels(self.rig, self.back, self.before)
        checks.sound(self.rig)


class Redo(Undo):
    verb, back = "redo", "undo"

    def prepare(self):
        self.play()
        self.arguments, self.goal = ["redo", "latest"], self.rig.tree()
        self.rig.undo()


class Collect(FirstRun):
    """The older of two runs is freed, so a pack that both need has to be rewritten."""

    KEEP_MB = 0.15

    def prepare(self):
        self.rig.put({"gone.bin": random.Random(1).randbytes(200_000)})
        self.play()
        self.rig.undo()
        (self.rig.workspace / "gone.bin").unlink()
        self.play()
        self.arguments = ["gc", "--keep-mb", str(self.KEEP_MB)]

    def recover(self, fault):
        checks.sound(self.rig)
        with self.rig.nava() as nava:
            assert nava.gc(self.KEEP_MB).bytes_after < self.KEEP_MB * 1024**2
        newer, older = checks.sound(self.rig)
        assert older.history.freed and not newer.history.freed
        checks.travels(self.rig, "undo", self.start)
