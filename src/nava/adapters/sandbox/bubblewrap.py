"""Commands in bubblewrap: no network, no privileges, and only the files of mounts.py."""

import json
import os
import select
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from nava.adapters.sandbox import git_view, host
from nava.adapters.sandbox.mounts import Mounts, View
from nava.adapters.sandbox.process import Process
from nava.domain.errors import ToolError
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement
from nava.domain.settings import SandboxSettings

ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
TEARDOWN_S = 5
SET_UP_S = 10
SHELL = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
# --die-with-parent misses a death during set-up, so a watcher ends the group once the input closes.
_WATCHED = '{{ read -r _; kill -KILL 0; }} <&0 >/dev/null 2>&1 {info_fd}>&- & exec "$@"'
_SCRATCH_ENV = {
    "TMPDIR": "/tmp",
    "XDG_CACHE_HOME": "/tmp/.cache",
    "npm_config_cache": "/tmp/.cache/npm",
    "npm_config_update_notifier": "false",
    "GIT_CONFIG_GLOBAL": "/tmp/.gitconfig",
}


class Bubblewrap:
    name: str | None = "bubblewrap"

    def __init__(
        self,
        program: str,
        view: View,
        protected: Sequence[str],
        settings: SandboxSettings,
        interrupt: Interrupt,
    ) -> None:
        self._program = program
        self._view = view
        self._settings = settings
        self._interrupt = interrupt
        self._scratch = tempfile.TemporaryDirectory(prefix="nava-", ignore_cleanup_errors=True)
        self._mounts = Mounts(view, Path(self._scratch.name), protected, settings.readable)
        git_view.write_settings(view.real, self._mounts.tmp)
        self._network: _Sandboxed | None = None
        self._join_network: list[str] = []

    def close(self) -> None:
        if self._network:
            self._network.stop()
        self._scratch.cleanup()

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        if serving and not self._network:
            self._share_a_network()
        argv = [*self._join_network, self._program, *ISOLATION]
        argv += ["--share-net"] * bool(self._network)
        argv += [*self._mounts.arguments(confinement), "--chdir", str(self._view.seen)]
        env = host.environment(self._view.real, self._settings.pass_env, self._view.seen)
        inside = [SHELL, "-c", f"exec </dev/null; {command}"]
        return _Sandboxed(argv, inside, env | _SCRATCH_ENV, self._interrupt)

    def _share_a_network(self) -> None:
        """An idle process holds a network with only a loopback, which later sandboxes join."""
        nsenter = host.find_program("nsenter", self._view.real)
        if nsenter is None:
            raise ToolError("A background job needs nsenter, from util-linux, on the user's PATH.")
        argv = [self._program, "--unshare-user", *ISOLATION, "--ro-bind", "/", "/"]
        holder = _Sandboxed(argv, ["/bin/sh", "-c", "echo; read -r _"], {}, self._interrupt)
        said = ""
        for _ in range(SET_UP_S * 200):
            if (said := holder.read()) or holder.wait(0.005) != "timed_out":
                break
        if said != "\n" or holder.init is None:
            holder.stop()
            raise ToolError(f"Cannot set up a network for jobs: {said}{holder.read()}")
        self._network = holder
        self._join_network = [nsenter, f"-t{holder.init}", "-U", "-n", "--preserve-credentials"]


class _Sandboxed(Process):
    def __init__(
        self, argv: list[str], inside: list[str], env: Mapping[str, str], interrupt: Interrupt
    ) -> None:
        self.init: int | None = None  # The first process, which ends only after all the others.
        self._init_handle: int | None = None
        reader, writer = os.pipe()
        with open(reader, "rb") as info:
            try:
                watched = [SHELL, "-c", _WATCHED.format(info_fd=writer), "nava"]
                argv = [*watched, *argv, "--info-fd", str(writer), "--", *inside]
                super().__init__(argv, Path("/"), env, interrupt, pass_fds=[writer])
            finally:
                os.close(writer)
            with suppress(ValueError, OSError, AttributeError):
                self.init = init = json.loads(info.read())["child-pid"]
                self._init_handle = os.pidfd_open(init)

    def _end(self) -> None:
        super()._end()
        if self._init_handle is not None:
            select.select([self._init_handle], [], [], TEARDOWN_S)
            os.close(self._init_handle)
