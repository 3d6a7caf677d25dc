"""`.git` is writable, so that git works. But some files in it name programs that git will run
the next time that the user calls it, outside any sandbox. Changes to those need a person.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from nava.domain import git
from nava.domain.files import Change, Entry, is_a, join, split
from nava.domain.ports import ContentStore, Workspace
from nava.gateway.kernel import Kernel

_INERT_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode|autocrlf)|user\.(name|email)|branch \".*\"\.(remote|merge)"
    r"|(extensions\.(objectformat|refstorage))|init\.defaultbranch|pull\.(rebase|ff)"
)
# A clone writes these. In a repository that exists, they could break it or redirect a push.
_INERT_WHEN_NEW = re.compile(r"core\.bare|remote \".*\"\.(url|fetch|tagopt)")
_SECTION = re.compile(r'\[([A-Za-z]+)( "[^"\\\]]*")?\]')
_SETTING = re.compile(r'([A-Za-z]+) *= *([^"\\]*)')


def control_changes(changes: Sequence[Change], kernel: Kernel) -> list[Change]:
    """The changes to git's control files that are not plainly inert."""
    workspace, content = kernel.workspace, kernel.journal.content
    suspects = {change.path: change for change in _newly_obeyed(changes, workspace)}
    suspects |= {c.path: c for c in changes if git.is_control(c.path, workspace.entry)}
    found = [change for change in suspects.values() if not _inert(change, workspace, content)]
    if not found:
        return []
    # A repository that is moved, or put aside and back, keeps the settings and hooks that it had.
    moved = {
        (split(path)[1], before)
        for edit in (changes, *(edit.changes for edit in kernel.state.history.edits))
        for path, before, after in edit
        if after is None
        and git.repository_of(path)
        and git.is_control(path, lambda _: None)
        and split(path)[1] != ".git"
    }
    return [c for c in found if c.before or (split(c.path)[1], c.after) not in moved]


def _newly_obeyed(changes: Sequence[Change], workspace: Workspace) -> Iterator[Change]:
    """Files that were already there when their folder became a git folder."""
    for change in changes:
        folder, name = split(change.path)
        if name not in git.MARKERS or change.before or split(folder)[1] == ".git":
            continue
        if git.is_git_folder(folder, workspace.entry):
            hooks = [f"hooks/{hook}" for hook in workspace.names(join(folder, "hooks"))]
            for path in (join(folder, control) for control in (*git.CONTROLS, *hooks)):
                if entry := workspace.entry(path):
                    yield Change(path, None, entry)


def _inert(change: Change, workspace: Workspace, content: ContentStore) -> bool:
    folder, name = split(change.path)
    if is_a("uncovered", change.before):
        return True  # It was read-only unless a person agreed, and there is nothing to put back.
    if change.after is None:  # Harmless if the whole repository went with it.
        return name == ".git" or not is_a("folder", workspace.entry(_owner(change.path)))
    if change.after.kind == "folder":
        return not change.before or change.before.kind == "folder"
    if change.after.kind != "file":
        return False
    if name.endswith(".sample"):
        return True
    now = _text(change.after, content)
    if name == ".git":  # As `git worktree add` writes it.
        root = workspace.root.as_posix()
        target = posixpath.join(root, folder, now.removeprefix("gitdir: ").rstrip("\n"))
        place = workspace.locate(target, writing=False)
        return (
            not is_a("folder", change.before)
            and place.zone == "workspace"
            and git.is_git_folder(place.path, workspace.entry)
        )
    if name == "commondir":
        worktrees = split(folder)[0]
        return now == "../..\n" and worktrees.endswith(".git/worktrees")
    if name in git.CONTROLS and name != "hooks" and not is_a("link", change.before):
        return _inert_config(_text(change.before, content), now)
    return False


def _owner(path: str) -> str:
    """The git folder of a control file."""
    folder, found, _ = f"/{path}/".rpartition("/hooks/")
    return (folder[1:] or ".") if found else split(path)[0]


def _text(entry: Entry | None, content: ContentStore) -> str:
    return content.get(entry.content).decode(errors="replace") if entry and entry.content else ""


def _inert_config(before: str, after: str) -> bool:
    """Whether every line that came or went is a known harmless setting, plainly written."""
    old, new = _settings(before), _settings(after)
    for section, line in old ^ new:
        setting = _SETTING.fullmatch(line)
        if setting is None or "::" in setting[2]:
            return False
        key = f"{section}.{setting[1].lower()}"
        if key.endswith(".remote") and not re.fullmatch(r"[\w.-]+", setting[2]):
            return False
        if not (_INERT_SETTING.fullmatch(key) or (not before and _INERT_WHEN_NEW.fullmatch(key))):
            return False
    return True


def _settings(config: str) -> set[tuple[str, str]]:
    """Each line with its section. What is not plainly written is kept whole, and never passes."""
    section, found = "", set()
    for line in map(str.strip, config.split("\n")):
        if line.endswith("\\"):
            return {("", config)}
        if header := _SECTION.fullmatch(line):
            section = header[1].lower() + (header[2] or "")
        elif line and not line.startswith(("#", ";")):
            found.add((section, line))
            if line.startswith("["):
                section = line
    return found
