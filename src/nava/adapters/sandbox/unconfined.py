"""Commands with no sandbox. The gateway runs each only after a person has approved it."""

from collections.abc import Sequence
from pathlib import Path

from nava.adapters.sandbox import host
from nava.adapters.sandbox.grants import granted
from nava.adapters.sandbox.process import GROUP_WATCH, Process
from nava.domain.errors import ToolError
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement, Power
from nava.domain.settings import SandboxSettings


class Unconfined:
    name: str | None = None

    def __init__(self, root: Path, settings: SandboxSettings, interrupt: Interrupt) -> None:
        self._root = root
        self._settings = settings
        self._interrupt = interrupt

    def close(self) -> None:
        """There is nothing to clean up."""

    def lacks(self, confinement: Confinement) -> Sequence[Power]:
        """Having no name, it makes every command ask already."""
        return ()

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        shell = host.find_program("bash", self._root) or host.find_program("sh", self._root)
        if shell is None:
            raise ToolError("There is no bash or sh on this machine's PATH.")
        env = host.environment(self._root, self._settings.pass_env)
        argv = [shell, "-c", GROUP_WATCH + command]
        with granted(confinement) as (variables, proxy):
            return Process(argv, self._root, env | variables, self._interrupt, proxy=proxy)
