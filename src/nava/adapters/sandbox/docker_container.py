"""A running container, and the commands in it.

Its first process only waits for its input to close. NAVA holds the other end, so the container
ends with NAVA, however that ends.
"""

import secrets
import shlex
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from nava.adapters.sandbox.disguises import Disguise
from nava.adapters.sandbox.docker_engine import ANSWER_S, explained, remove
from nava.adapters.sandbox.docker_mounts import PINS
from nava.adapters.sandbox.output import KeptOutput
from nava.domain.errors import ToolError
from nava.domain.interrupt import POLL_S, Interrupt, Interrupted
from nava.domain.sandbox import Command, Contact, Ending

if TYPE_CHECKING:
    from docker import APIClient

SWEEP_S = 2
KILLED = 137

# These use only what any `sh` has built in, so they work in any image, and at the limit of pids.
# The first process reaps orphans only while it is in `wait`, so a child does the reading.
# Each line names a signal for all the others. The engine's own pause would stop the reader too.
IDLE = f"""
if cd {PINS} 2>/dev/null; then echo "The engine does not enforce file modes."; exit; fi
exec 3<&0
(trap '' HUP TERM; while read -r signal <&3; do kill "-$signal" -1 2>/dev/null; echo; done) &
echo ready
wait $!
"""
# One line of input starts the command, and a second stops it. Its processes are those in its
# session, and those that left the session but still carry its mark.
_SUPERVISE = """
ours() {
  [ "$4" = $$ ] && return
  while read -r line || [ "$line" ]; do
    case $line in *"$NAVA_COMMAND"*) return 0;; esac
  done <"/proc/$pid/environ"
  return 1
}
sweep() {
  read -r self _ </proc/self/stat
  again=yes
  while [ "$again" ]; do
    again=
    for pid in /proc/[0-9]*; do
      pid=${pid#/proc/}
      case $pid in $$|"$self") continue;; esac
      read -r stat <"/proc/$pid/stat" || continue
      set -- ${stat##*) }
      ours "$@" && kill -KILL "$pid" && [ "$1" != Z ] && again=yes
    done
  done
}
read -r _ || exit
exec 3<&0 </dev/null 2>/dev/null
(trap '' HUP TERM; read -r _ <&3; sweep) >/dev/null &
trap : HUP INT QUIT TERM
shell=/bin/sh
[ -x /bin/bash ] && shell=/bin/bash
(exec "$shell" -c "$1" 2>&1 3<&-)
code=$?
sweep
exit $code
"""


class _Attached:
    """Something in the engine that we hold a connection to, with its output kept within bounds."""

    def __init__(self, interrupt: Interrupt) -> None:
        self._interrupt = interrupt
        self._exited, self._heard = threading.Event(), threading.Event()
        self._was_cut = False
        self._output = KeptOutput()

    def wait(self, timeout_s: float) -> Ending:
        try:
            with self._interrupt.allowed():
                exited = self._exited.wait(timeout_s)
                self._interrupt.check()
        except Interrupted:
            return "interrupted"
        return "interrupted" if self._was_cut else "exited" if exited else "timed_out"

    def exited(self) -> bool:
        return self._exited.is_set()

    def contacts(self) -> Sequence[Contact]:
        return ()

    def read(self) -> str:
        return self._output.take(final=self.exited())

    def _follow(self, link: socket.socket, finish: Callable[[], object]) -> None:
        def follow() -> None:
            try:
                with link, suppress(OSError):
                    for chunk in _chunks(link):
                        self._output.add(chunk)
                        self._heard.set()
                self._was_cut = self._interrupt.requested
                with suppress(ToolError):  # The engine has gone, and the container's input too.
                    finish()
            finally:
                self._exited.set()

        threading.Thread(target=follow, daemon=True).start()


class DockerContainer(_Attached):
    def __init__(
        self,
        api: "APIClient",
        identity: str,
        env: Mapping[str, str],
        disguise: Disguise,
        interrupt: Interrupt,
    ) -> None:
        """Start a container that was created to run IDLE."""
        super().__init__(interrupt)
        self.api, self.identity, self._env = api, identity, env
        self._disguise = disguise
        self._still = False
        self.ending = False  # True from the moment that it is cut, before it has gone.
        streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
        with ExitStack() as ending:
            ending.callback(remove, api, identity)
            self._link = ending.enter_context(_taken(api.attach_socket(identity, streams)))
            api.start(identity)
            if (said := next(_chunks(self._link), b"")) != b"ready\n":
                raise ToolError(f"The container did not start: {said.decode(errors='replace')}")
            ending.enter_context(interrupt.cutting(self._cut))
            self._follow(self._link, ending.pop_all().close)

    def _cut(self) -> None:
        """This closes its input, and also wakes our reader, which has the engine kill it."""
        self.ending = True
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def stop(self) -> int:
        self._cut()
        self._exited.wait()
        return KILLED

    def hold(self, *, still: bool) -> None:
        if still != self._still and not (self.ending or self.exited()):
            self._heard.clear()
            with suppress(OSError):
                self._link.send(b"STOP\n" if still else b"CONT\n")
                self._heard.wait(SWEEP_S)
            self._still = still

    def execute(self, command: str, *, last: bool = False) -> Command:
        """With `last`, the container ends with the command."""
        argv = ["/bin/bash", "-c", command]
        if (around := self._disguise.around(command, argv)) != argv:
            command = f"[ -x /bin/bash ] && exec {shlex.join(around)}; {command}"
        return _Execution(self, command, {**self._disguise.env, **self._env}, self._interrupt, last)


class _Execution(_Attached):
    def __init__(
        self,
        container: DockerContainer,
        command: str,
        env: Mapping[str, str],
        interrupt: Interrupt,
        last: bool,
    ) -> None:
        super().__init__(interrupt)
        self._container, self._last, self._exit_code = container, last, KILLED
        if interrupt.requested:
            self._exited.set()
            return
        try:
            self._begin(command, {**env, "NAVA_COMMAND": secrets.token_hex(8)})
        except ToolError:
            if not interrupt.requested:
                raise
            self._exited.set()

    def _begin(self, command: str, env: dict[str, str]) -> None:
        api, container = self._container.api, self._container
        if container.exited():
            raise ToolError("The container has ended. Create another.")
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        with explained("Cannot run a command in the container"):
            # Secrets go here and not in the container's settings, which the engine stores.
            argv = ["/bin/sh", "-c", _SUPERVISE, "sh", command]
            made = api.exec_create(container.identity, argv, stdin=True, environment=env)
            self._identity: str = made["Id"]
            self._link = _taken(api.exec_start(self._identity, socket=True))
        self._follow(self._link, self._finish)
        self._say()  # Only now, as the SDK loses output that arrives along with its headers.

    def hold(self, *, still: bool) -> None:
        self._container.hold(still=still)

    def _say(self) -> None:
        with suppress(OSError):
            self._link.send(b"\n")

    def _finish(self) -> None:
        with explained("Cannot learn how a command ended"):
            while (found := self._container.api.exec_inspect(self._identity))["Running"]:
                time.sleep(POLL_S)
        if found["ExitCode"] is not None:
            self._exit_code = found["ExitCode"]

    def stop(self) -> int:
        if not (self._last or self.exited()):
            self._say()
            self._exited.wait(SWEEP_S)
        # A command that will not end is worse than a container that is lost.
        if self._last or not self.exited():
            self._container.stop()
            self._exited.wait(ANSWER_S)
        return self._exit_code


def _taken(stream: Any) -> socket.socket:
    """The SDK's connection as a socket of our own, which can be shut down from any thread."""
    link = socket.fromfd(stream.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
    stream._response.close()
    link.setblocking(True)
    return link


def _chunks(link: socket.socket) -> Iterator[bytes]:
    from docker.utils.socket import frames_iter

    return (chunk for _, chunk in frames_iter(link, tty=False))  # type: ignore[no-untyped-call]
