"""The strongest sandbox that really works here, found when a run first needs one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nava.domain.interrupt import Interrupt
from nava.domain.ports import CommandResult, Confinement
from nava.domain.settings import SandboxSettings

if TYPE_CHECKING:
    from nava.adapters.sandbox.bubblewrap import Bubblewrap
    from nava.adapters.sandbox.unconfined import Unconfined

PROBE_S = 10


@dataclass
class BestSandbox:
    root: Path
    protected: Sequence[str]
    settings: SandboxSettings
    interrupt: Interrupt
    notice: Callable[[str], None]

    @property
    def name(self) -> str | None:
        return self._chosen.name

    def run(self, command: str, confinement: Confinement, timeout_s: float) -> CommandResult:
        return self._chosen.run(command, confinement, timeout_s)

    def close(self) -> None:
        if "_chosen" in vars(self):
            self._chosen.close()

    @cached_property
    def _chosen(self) -> "Bubblewrap | Unconfined":
        from nava.adapters.sandbox.bubblewrap import Bubblewrap
        from nava.adapters.sandbox.host import find_program
        from nava.adapters.sandbox.unconfined import Unconfined

        if program := find_program("bwrap", self.root):
            sandbox = Bubblewrap(program, self.root, self.protected, self.settings, self.interrupt)
            probe = sandbox.run("true", Confinement(), PROBE_S)
            if probe.exit_code == 0:
                return sandbox
            sandbox.close()
            self.interrupt.check()
            self.notice(f"bubblewrap does not work here: {probe.output.strip()}")
        return Unconfined(self.root, self.settings, self.interrupt)
