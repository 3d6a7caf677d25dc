"""Commands with no sandbox. The gateway runs each only after a person has approved it."""

from pathlib import Path

from nava.adapters.sandbox import host
from nava.adapters.sandbox.process import Process
from nava.domain.errors import ToolError
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement
from nava.domain.settings import SandboxSettings

# The first line ends the process group when NAVA's end of the input closes, even after kill -9.
_PRELUDE = "( (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & ) 3<&0; exec </dev/null; "


class Unconfined:
    name: str | None = None

    def __init__(self, root: Path, settings: SandboxSettings, interrupt: Interrupt) -> None:
        self._root = root
        self._settings = settings
        self._interrupt = interrupt

    def close(self) -> None:
        """There is nothing to clean up."""

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        shell = host.find_program("bash", self._root) or host.find_program("sh", self._root)
        if shell is None:
            raise ToolError("There is no bash or sh on this machine's PATH.")
        env = host.environment(self._root, self._settings.pass_env)
        return Process([shell, "-c", _PRELUDE + command], self._root, env, self._interrupt)
