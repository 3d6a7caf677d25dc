"""A change journal from inotify, so that a look costs what changed and not the size of the tree."""

import os

from inotify_simple import INotify, flags

from nava.domain.files import join, portable

_CHANGES = (
    flags.MODIFY
    | flags.CLOSE_WRITE
    | flags.ATTRIB
    | flags.CREATE
    | flags.DELETE
    | flags.MOVED_FROM
    | flags.MOVED_TO
    | flags.ONLYDIR
    | flags.DONT_FOLLOW
)


class Watcher:
    def __init__(self) -> None:
        self._inotify = INotify()
        self._folders: dict[int, str] = {}

    def close(self) -> None:
        self._inotify.close()

    def watch(self, folder: str, location: str) -> bool:
        """False if the system will not watch it, as when it has run out of watches."""
        try:
            self._folders[self._inotify.add_watch(os.fsencode(location), _CHANGES)] = folder
        except OSError:
            return False
        return True

    def drain(self) -> set[str] | None:
        """The paths touched since the last call, or None if there were too many to keep."""
        events = self._inotify.read(timeout=0)
        if any(event.mask & flags.Q_OVERFLOW for event in events):
            return None
        return {
            join(self._folders[event.wd], portable(event.name))
            for event in events
            if event.name and event.wd in self._folders
        }
