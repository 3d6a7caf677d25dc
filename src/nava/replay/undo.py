"""Work out how to take changes back without touching anyone else's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from nava.domain import git
from nava.domain.files import Change, Entry, is_a, join, net, split
from nava.domain.ports import Workspace
from nava.domain.reports import Obstacle, Plan


def plan_reversal(changes: Iterable[Change], workspace: Workspace) -> Plan:
    """Plan the way back from a series of changes, starting from the workspace as it is now."""
    spans = _spans(changes)
    overall = net(span for series in spans.values() for span in series)
    frozen = _repositories_in_use(overall, workspace)
    # What looks like a new file without a snapshot may be one of the user's, moved.
    moved = any(is_a("uncovered", change.before) and not change.after for change in overall)
    plan = Plan([], [], [Obstacle(path, "git has moved on since") for path in sorted(frozen)])
    for path, series in spans.items():
        now, first = workspace.entry(path), series[0]
        if now == first.before:
            continue
        if is_a("uncovered", first.before) or (moved and is_a("uncovered", now)):
            plan.left.append(Obstacle(path, "it has no snapshot"))
        elif repository := git.repository_of(path):
            if _git_allows(Change(path, now, first.before), series[-1], repository, frozen, spans):
                plan.changes.append(Change(path, now, first.before))
        elif len(series) == 1 and now == first.after:
            plan.changes.append(first.reversed())
        elif is_a("folder", now) and is_a("folder", series[-1].after):
            plan.left.append(Obstacle(path, "someone else has changed this folder"))
        else:
            plan.conflicts.append(Obstacle(path, "someone else has changed it"))
    return _fitted_to_folders(plan, workspace)


def _spans(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Each path's changes, joined wherever nobody else came in between."""
    spans: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        series = spans[change.path]
        if series and series[-1].after == change.before:
            change = series.pop()._replace(after=change.after)
        if change.before != change.after:
            series.append(change)
    return {path: series for path, series in sorted(spans.items()) if series}


def _repositories_in_use(overall: Sequence[Change], workspace: Workspace) -> set[str]:
    """Repositories where someone has built on what the run did. `git status` does not count."""
    touched = {change.path for change in overall}
    in_use = set()
    for change in overall:
        repository = git.repository_of(change.path)
        if repository is None or split(change.path)[1] == "index" or git.is_object(change.path):
            continue
        made = change.path == repository and change.before is None
        added_to = made and not touched.issuperset(_below(repository, workspace))
        if added_to or workspace.entry(change.path) not in (change.before, change.after):
            in_use.add(repository)
    return in_use


def _git_allows(
    back: Change, last: Change, repository: str, frozen: set[str], spans: dict[str, list[Change]]
) -> bool:
    """Never delete an object, and move a ref or the index only from where the run left it."""
    if repository in frozen:
        return back.before is None and last.after is None
    if repository in spans and spans[repository][0].before is None:
        return True  # The run made this repository, and nobody has used it.
    return back.before == last.after and not (git.is_object(back.path) and back.after is None)


def _fitted_to_folders(plan: Plan, workspace: Workspace) -> Plan:
    """A folder can go only if it ends up empty, and a path can return only into a folder."""
    targets: dict[str, Entry | None] = {change.path: change.after for change in plan.changes}
    kept = []
    for change in sorted(plan.changes, reverse=True, key=lambda change: change.path):
        path = change.path
        if is_a("folder", change.before) and not is_a("folder", change.after):
            children = (join(path, name) for name in workspace.names(path))
            if any(targets.get(child, True) for child in children):
                del targets[path]
                obstacles = plan.conflicts if change.after else plan.left
                obstacles.append(Obstacle(path, "it holds files that are to stay"))
                continue
        kept.append(change)
    for change in kept:
        folder = split(change.path)[0]
        if change.after and not is_a("folder", targets.get(folder, workspace.entry(folder))):
            plan.conflicts.append(Obstacle(change.path, f"its folder, {folder}, is gone"))
    return plan._replace(changes=kept[::-1])


def _below(folder: str, workspace: Workspace) -> Iterator[str]:
    folders = [folder]
    for parent in folders:
        children = [join(parent, name) for name in workspace.names(parent)]
        folders += children
        yield from children
