"""Changes that no mount can keep a command from making, and that must not stay."""

from collections.abc import Callable, Sequence

from nava.domain.files import NEW_FOLDER, ROOT, Change, Entry, ancestors, is_a, listed
from nava.domain.secrets import has_mask, is_secret_file
from nava.gateway.confinement import Grants
from nava.gateway.git_guard import control_changes
from nava.gateway.kernel import Kernel

Finder = Callable[[Sequence[Change]], list[Change]]


def forbidden(kernel: Kernel, grants: Sequence[Grants]) -> Sequence[tuple[Finder, str]]:
    """Ways to find such changes, each with the reason that the model is given."""
    holders = {each.rules for each in grants}  # Of the agents whose doing it could be.
    rules = grants[0].rules

    def against_rules(changes: Sequence[Change]) -> list[Change]:
        """A mount guards neither a link nor a path that does not exist, and some have none."""
        if not all(each.restricts("write") or each.restricts("read") for each in holders):
            return []
        return [c for c in changes if not is_a("uncovered", c.before) and breaks_a_rule(c)]

    def breaks_a_rule(change: Change) -> bool:
        path = f"{change.path}/" if is_a("folder", change.after or change.before) else change.path
        if all(each.unwritable(path) for each in holders):
            return True
        if any(each.guarded(path) for each in grants):
            return False
        return rules.asks_to_write(path) or (is_a("link", change.before) and rules.closed(path))

    def obeyed_later(changes: Sequence[Change]) -> list[Change]:
        found = {change.path: change for change in control_changes(changes, kernel)}
        found |= {
            change.path: change
            for change in changes
            if kernel.workspace.runs_later(change.path) and not is_a("uncovered", change.before)
        }
        return [c for path, c in found.items() if not any(each.obeyed(path) for each in grants)]

    def masks_as_keys(changes: Sequence[Change]) -> list[Change]:
        return [
            change
            for change in changes
            if is_secret_file(change.path) and not is_a("uncovered", change.before)
            if holds_a_mask(change.after) and not holds_a_mask(change.before)
        ]

    def holds_a_mask(entry: Entry | None) -> bool:
        data = kernel.journal.content.get(entry.content) if entry and entry.kind == "file" else b""
        return has_mask(data.decode(errors="replace"))

    return (
        (against_rules, "a rule in the settings covers them"),
        (
            obeyed_later,
            "git or another program would obey them later, outside the sandbox. To ask the user "
            "for such a change, run the command again with these paths in `paths`",
        ),
        (masks_as_keys, "they would save a mask in place of a secret"),
    )


def take_back(kernel: Kernel, changes: Sequence[Change], because: str) -> tuple[list[Change], str]:
    """Gives the changes that this made, and a note for the model."""
    paths = [change.path for change in changes]
    back = {change.path: change.reversed() for change in changes}
    for path in [path for path, change in back.items() if change.after]:
        for folder in ancestors(path):
            if not is_a("folder", now := kernel.workspace.entry(folder)):
                back.setdefault(folder, Change(folder, now, NEW_FOLDER))
    for path, (_, now, then) in sorted(back.items(), reverse=True):
        emptied = is_a("folder", now) and not is_a("folder", then)
        if emptied and any(below not in back for below in kernel.workspace.below(path)):
            del back[path]  # It holds something that may stay.
    kernel.workspace.apply(list(back.values()))
    note = f"[NAVA took back the changes to {listed(paths)}, because {because}.]"
    return kernel.workspace.look(back, own=True), note


def out_of_reach(changes: Sequence[Change], closed: set[str]) -> set[Change]:
    """The changes that a command cannot have made, since its sandbox closed those paths."""
    return {
        change
        for change in (changes if closed else ())
        if not closed.isdisjoint((ROOT, *ancestors(change.path)))
        or (change.path in closed and not is_a("link", change.before))
    }
