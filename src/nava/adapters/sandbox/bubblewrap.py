"""Commands in bubblewrap: no network, no privileges, and only the files of mounts.py."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.sandbox import git_view, host
from nava.adapters.sandbox.grants import granted
from nava.adapters.sandbox.mounts import Mounts, View
from nava.adapters.sandbox.process import Process
from nava.domain.errors import ToolError
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement, Power
from nava.domain.settings import SandboxSettings

if TYPE_CHECKING:
    import socket

    from nava.adapters.sandbox.proxy import Proxy

ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_PIDFD_OPEN = 434
TEARDOWN_S = 5
SET_UP_S = 10
# --die-with-parent misses a death during set-up, so a watcher ends the group once the input closes.
_WATCHED = '{{ read -r _; kill -KILL 0; }} <&0 >/dev/null 2>&1 {info_fd}>&- & exec "$@"'
# A socket belongs to the network that it was made in, whoever holds it afterwards.
_SEND_SOCKETS = (
    "import socket as s, sys; to, family, count = map(int, sys.argv[1:]); "
    "made = [s.socket(family) for _ in range(count)]; "
    "s.send_fds(s.socket(fileno=to), [b'.'], [each.fileno() for each in made])"
)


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
        self._serving = False

    def close(self) -> None:
        if self._network:
            self._network.stop()
        self._scratch.cleanup()

    def lacks(self, confinement: Confinement) -> Sequence[Power]:
        return ()

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        self._serving |= serving
        argv = [self._program, *ISOLATION]
        if self._serving or confinement.hosts:
            if not self._network:
                self._share_a_network()
            argv = [*self._join_network, *argv, "--share-net"]
        mounts, disguise = self._mounts.arguments(confinement)
        argv += [*mounts, "--chdir", str(self._view.seen)]
        env = host.environment(self._view.real, self._settings.pass_env, self._view.seen)
        env |= host.scratch_variables("/tmp") | disguise.env
        inside = disguise.around(command, [host.shell(), "-c", f"exec </dev/null; {command}"])
        with granted(confinement, self._socket_inside) as (variables, proxy):
            return _Sandboxed(argv, inside, env | variables, self._interrupt, proxy)

    def _socket_inside(self) -> "socket.socket":
        import socket

        return self.sockets_inside(socket.AF_INET, 1)[0]

    def sockets_inside(self, family: int, count: int) -> "list[socket.socket]":
        """On the network that jobs share. It takes a process, however many they are."""
        import socket

        if not self._network:
            raise ToolError("No job has been started.")
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                numbers = (str(int(each)) for each in (theirs.fileno(), family, count))
                argv = [*self._join_network, *host.python(_SEND_SOCKETS), *numbers]
                done = subprocess.run(argv, pass_fds=[theirs.fileno()], capture_output=True)
            if done.returncode:
                raise ToolError(f"Cannot set up the proxy: {done.stderr.decode(errors='replace')}")
            made = [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, count)[1]]
        for each in made:
            each.set_inheritable(False)
        return made

    def _share_a_network(self) -> None:
        """An idle process holds a network with only a loopback, which later sandboxes join."""
        nsenter = host.find_program("nsenter", self._view.real)
        if nsenter is None:
            raise ToolError("Jobs and hosts need nsenter, from util-linux, on the user's PATH.")
        argv = [self._program, "--unshare-user", *ISOLATION, "--ro-bind", "/", "/"]
        # It does no work, so it outlasts an interrupt, and serves the commands after one.
        holder = _Sandboxed(argv, ["/bin/sh", "-c", "echo; read -r _"], {}, Interrupt())
        said = ""
        for _ in range(SET_UP_S * 200):
            if (said := holder.read()) or holder.wait(0.005) != "timed_out":
                break
        if said != "\n" or holder.init is None:
            holder.stop()
            raise ToolError(f"Cannot set up a network for commands: {said}{holder.read()}")
        self._network = holder
        self._join_network = [nsenter, f"-t{holder.init}", "-U", "-n", "--preserve-credentials"]


class _Sandboxed(Process):
    def __init__(
        self,
        argv: list[str],
        inside: list[str],
        env: Mapping[str, str],
        interrupt: Interrupt,
        proxy: "Proxy | None" = None,
    ) -> None:
        self.init: int | None = None  # The first process, which ends only after all the others.
        self._init_handle: int | None = None
        reader, writer = os.pipe()
        with open(reader, "rb") as info:
            try:
                watched = [host.shell(), "-c", _WATCHED.format(info_fd=writer), "nava"]
                argv = [*watched, *argv, "--info-fd", str(writer), "--", *inside]
                super().__init__(argv, Path("/"), env, interrupt, [writer], proxy)
            finally:
                os.close(writer)
            with suppress(ValueError, OSError):
                self.init = init = json.loads(info.read())["child-pid"]
                self._init_handle = _handle_of(init)

    def _workers(self, top: int | None = None) -> set[int]:
        return super()._workers(self.init)

    def _kill(self) -> None:
        if self._child.returncode is None:  # Afterwards its id may be another's.
            super()._kill()

    def _end(self) -> None:
        super()._end()
        if self._init_handle is not None:
            (ended := select.poll()).register(self._init_handle)  # `select` stops at 1023.
            ended.poll(TEARDOWN_S * 1000)
            os.close(self._init_handle)


def _handle_of(pid: int) -> int:
    if hasattr(os, "pidfd_open"):
        return os.pidfd_open(pid)
    from nava.adapters.sandbox.landlock.kernel import system_call

    return system_call(_PIDFD_OPEN, pid, 0)  # conda's Python is built without the function.
