"""The strongest sandbox that really works here, found when a run first needs one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement, Power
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
    seen_as: Path | None = None  # Where commands see the workspace, if not where it is.

    @property
    def name(self) -> str | None:
        return self._chosen.name

    def lacks(self, confinement: Confinement) -> Sequence[Power]:
        return ()

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        return self._chosen.start(command, confinement, serving=serving)

    def close(self) -> None:
        if "_chosen" in vars(self):
            self._chosen.close()

    @cached_property
    def _chosen(self) -> "Bubblewrap | Unconfined":
        from nava.adapters.sandbox.bubblewrap import Bubblewrap
        from nava.adapters.sandbox.host import find_program
        from nava.adapters.sandbox.mounts import View
        from nava.adapters.sandbox.unconfined import Unconfined

        if program := find_program("bwrap", self.root):
            view = View(self.root, self.seen_as or self.root)
            sandbox = Bubblewrap(program, view, self.protected, self.settings, self.interrupt)
            probe = sandbox.start("true", Confinement())
            probe.wait(PROBE_S)
            if probe.stop() == 0:
                return sandbox
            sandbox.close()
            self.interrupt.check()
            self.notice(f"bubblewrap does not work here: {probe.read().strip()}")
        return Unconfined(self.root, self.settings, self.interrupt)
