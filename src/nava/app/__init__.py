"""The `Nava` facade, and the one place of wiring."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nava.app.facade import Nava

__all__ = ["Nava", "throw_kill_switch"]


def __getattr__(name: str) -> Any:
    if name != "Nava":
        raise AttributeError(name)
    from nava.app.facade import Nava

    return Nava


def throw_kill_switch() -> None:
    """For `nava kill`, which cannot wait for the rest to load. `Nava.kill` then records it."""
    from nava.adapters.home import FileKillSwitch, nava_home

    FileKillSwitch(nava_home()).engage()
