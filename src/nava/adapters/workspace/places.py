"""Where a path leads, seen from one workspace."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from nava.adapters.workspace.zones import Zones
from nava.domain.effects import Place, Zone
from nava.domain.files import ROOT, ancestors, portable, within

MAX_LINKS = 4
_PLAIN = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")


class Places:
    def __init__(self, root: Path, zones: Zones, seen_as: Path | None = None) -> None:
        """A copy also answers to the path of its original, `seen_as`."""
        self._root, self._seen_as = root, seen_as
        self._name = portable(root.as_posix())
        self.protected = set(self._inside(zones.protected))
        self.own_code = self._inside(zones.own_code)
        self._protected = tuple(f"{path}/" for path in zones.protected)
        self._obeyed = tuple(f"{path}/" for path in self._inside(zones.obeyed) + self.own_code)

    def obeyed(self, path: str, *, link: bool) -> bool:
        if f"{path}/".startswith(self._obeyed) or ROOT in self.own_code:
            return True
        # A link in place of the folder above one would bring in other files under its name.
        return link and any(obeyed.startswith(f"{path}/") for obeyed in self._obeyed)

    def locate(self, path: str, zone_of: Callable[[str], Zone]) -> Place:
        """`zone_of` is asked about a path that turns out to be in the workspace."""
        if self._is_plain(path):
            spelled = real = f"{self._name}/{path}"
        else:
            given = self._in_the_copy(os.path.join(self._root, os.path.expanduser(path)))
            found = os.path.realpath(given)
            for _ in range(MAX_LINKS if self._seen_as else 0):  # A link may name the original.
                found = os.path.realpath(self._in_the_copy(found))
            real = portable(found.replace(os.sep, "/"))
            spelled = portable(os.path.normpath(given))
        if f"{real}/".startswith(self._protected):
            return Place(path=real, zone="protected")
        if not within(real, self._name):
            return Place(path=real, zone="outside")
        relative = self._relative(real)
        alias = self._relative(spelled) if spelled != real and within(spelled, self._name) else ""
        return Place(path=relative, zone=zone_of(relative), alias=alias)

    def _in_the_copy(self, path: str) -> str:
        whole, original = Path(path), self._seen_as
        if original and whole.is_relative_to(original) and not whole.is_relative_to(self._root):
            return str(self._root / whole.relative_to(original))
        return path

    def _is_plain(self, path: str) -> bool:
        """Whether it is relative, and leads where it says. Most do, and this is quick to tell."""
        if os.name != "posix" or not _PLAIN.fullmatch(path):
            return False
        return not any(os.path.islink(f"{self._root}/{each}") for each in (path, *ancestors(path)))

    def _relative(self, absolute: str) -> str:
        return absolute[len(self._name) :].lstrip("/") or ROOT

    def _inside(self, paths: Iterable[str]) -> list[str]:
        return [self._relative(path) for path in paths if within(path, self._name)]
