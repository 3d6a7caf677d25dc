"""Which paths are git's own. NAVA never relies on git; it only takes care around it."""

import re
from collections.abc import Callable

from nava.domain.files import ROOT, Entry, ancestors, join, split

Lookup = Callable[[str], Entry | None]

MARKERS = ("HEAD", "objects", "refs", "commondir")  # What makes any folder a git folder.
CONTROLS = ("config", "config.worktree", "commondir", "hooks")
_MIGHT_CONTROL = re.compile(r"(^|/)(\.git$|config$|config\.worktree$|commondir$|hooks(/|$))", re.I)


def is_git_folder(folder: str, lookup: Lookup) -> bool:
    if split(folder)[1].lower() == ".git":
        return True
    head, objects, refs, common = (lookup(join(folder, marker)) for marker in MARKERS)
    return bool(head and (common or (objects and refs)))


def is_control(path: str, lookup: Lookup) -> bool:
    """Whether git would obey this path: a setting, a hook, or a pointer to more of them."""
    if not _MIGHT_CONTROL.search(path):
        return False
    if split(path)[1].lower() == ".git":
        return True
    return any(
        name.lower() in CONTROLS and is_git_folder(folder, lookup)
        for folder, name in map(split, (path, *ancestors(path)))
    )


def is_repository(path: str) -> bool:
    return f"/{path}".endswith(("/.git", "/.git/"))


def repository_of(path: str) -> str | None:
    """The .git folder that is this path or holds it."""
    head, found, _ = f"/{path}/".partition("/.git/")
    return join(head[1:] or ROOT, ".git") if found else None


def is_object(path: str) -> bool:
    return re.search(r"(^|/)\.git/(.*/)?objects(/|$)", path) is not None
