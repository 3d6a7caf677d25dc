"""The port to places where commands run."""

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, Literal, NamedTuple, Protocol

from pydantic import AfterValidator

Ending = Literal["exited", "timed_out", "interrupted"]

Power = Literal[
    "hide",  # Close a path inside what is otherwise readable.
    "guard",  # Make a path read-only inside the workspace.
    "stand_in",  # Show other bytes at a path.
    "proxy",  # Let a command reach named hosts, and no others.
]
"""What a sandbox may be able to enforce. Any sandbox keeps a command from writing outside the
workspace, from reading the rest of the home folder, and from the network and the host's sockets."""

CAN_SERVE = ("bubblewrap",)  # Those in which NAVA can connect to a job's ports.
CAN_NARROW = ("bubblewrap",)  # Those that can keep even the names of closed paths from a command.


def _is_absolute(path: str) -> str:
    if not (os.path.isabs(path) or path.startswith("~")):
        raise ValueError("expected an absolute path, or one that starts with ~")
    return path


OutsidePath = Annotated[str, AfterValidator(_is_absolute)]


class Confinement(NamedTuple):
    """Exceptions to "the workspace is writable". Paths are absolute, or relative to it."""

    hidden: Sequence[str] = ()
    read_only: Sequence[str] = ()
    writable: Sequence[str] = ()
    stand_ins: Mapping[str, bytes] = MappingProxyType({})  # Shown read-only in a file's place.
    hosts: Sequence[str] = ()  # Destinations, as in hosts.py.
    env: Mapping[str, str] = MappingProxyType({})  # Leased secrets.
    only: Sequence[str] | None = None  # All of the workspace that is there. See CAN_NARROW.

    @property
    def closed(self) -> set[str]:
        """The paths that the command cannot change."""
        return {*self.hidden, *self.read_only, *self.stand_ins}


class Contact(NamedTuple):
    """A destination that a command tried to reach through the proxy."""

    host: str
    allowed: bool


class CommandResult(NamedTuple):
    output: str
    exit_code: int | None  # None for a job that is still running.
    ending: Ending
    sandboxed: bool


class Command(Protocol):
    """A command that has been started. It is killed as soon as NAVA is asked to stop."""

    def wait(self, timeout_s: float) -> Ending: ...

    def exited(self) -> bool: ...

    def stop(self) -> int:
        """End all its processes, and give its exit code. It can be called again."""

    def hold(self, *, still: bool) -> None:
        """Suspend all its processes, or let them go on."""

    def read(self) -> str:
        """Its output since the last call."""

    def contacts(self) -> Sequence[Contact]:
        """Each one once, in the order of first use."""


class Sandbox(Protocol):
    @property
    def name(self) -> str | None:
        """None if it confines nothing."""

    def lacks(self, confinement: Confinement) -> Sequence[Power]:
        """What this confinement, or a protected path, needs that the sandbox cannot enforce."""

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        """Start a command in the workspace. With `serving`, later ones can reach its ports."""


class Container(Command, Protocol):
    """Idle until it is given commands. Stopping it removes it."""

    def execute(self, command: str) -> Command: ...


class Containers(Sandbox, Protocol):
    def create(self, image: str, confinement: Confinement) -> Container:
        """From an image that is already on the machine. Raises ToolError if it cannot."""
