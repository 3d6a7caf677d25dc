"""What a run did to its copy, done to another folder. That is the undo of its opposite."""

import re

from nava.domain import git
from nava.domain.files import Change, Entry, Spans, Tree, differences, is_a
from nava.domain.ports import ContentStore, Workspace
from nava.domain.reports import Obstacle, Plan
from nava.projections.run import RunState
from nava.projections.trees import tree_at
from nava.replay.git_care import Repositories
from nava.replay.undo import Planner


def plan_apply(
    state: RunState, since: int, workspace: Workspace, content: ContentStore, *, force: bool
) -> Plan:
    """`since` is the moment of the run's files that the folder has had already."""
    first, last = (tree_at(state, at, content) for at in (since, len(state.history.edits)))
    opposite: Spans = {
        path: [Change(path, after, before)]
        for path, before, after in differences(first, last)
        if not (is_a("uncovered", after) or (is_a("uncovered", before) and after is None))
    }
    repositories = Repositories(opposite, workspace, content, lambda: first)
    repositories.keep_in_step(workspace.entry)
    plan = Planner(workspace, content, force, set(), set(), set()).reverse(opposite, repositories)
    plan.left = [each for each in plan.left if not git.repository_of(each.path)]
    for repository in sorted(repositories.in_use):
        if (tip := _tip(repository, last, content)) not in ("", _tip(repository, first, content)):
            _branch(plan, repository, f"nava-{state.id}-{tip[:7]}", tip, workspace, content)
    # Its other changes may rest on these, as when it has packed files and removed them.
    (plan.left if force else plan.conflicts).extend(
        Obstacle(path, "the run made it, and it was too large to keep")
        for path, _, after in state.own_changes()
        if after and after.kind == "uncovered" and after.content
        if is_a("uncovered", last.get(path)) or (path not in last and path not in first)
    )
    return plan


def _tip(repository: str, tree: Tree, content: ContentStore) -> str:
    """The commit that is checked out, if that can be told."""

    def text(name: str) -> str:
        entry = tree.get(f"{repository}/{name}")
        data = content.get(entry.content) if entry and entry.kind == "file" else b""
        return data.decode(errors="replace").strip()

    if (found := text("HEAD")).startswith("ref: "):
        ref = found.removeprefix("ref: ")
        packed = re.search(rf"(?m)^(\w+) {re.escape(ref)}$", text("packed-refs"))
        found = text(ref) or (packed[1] if packed else "")
    return found if re.fullmatch(r"[0-9a-f]{40,64}", found) else ""


def _branch(
    plan: Plan, repository: str, name: str, tip: str, workspace: Workspace, content: ContentStore
) -> None:
    path, why = f"{repository}/refs/heads/{name}", "git has moved on here, so the run's commits"
    if not is_a("folder", workspace.entry(f"{repository}/refs/heads")):
        plan.left.append(Obstacle(repository, f"{why} are left out"))
    elif not workspace.entry(path):
        plan.changes.append(
            Change(path, None, Entry("file", 0o644, content.put(f"{tip}\n".encode())))
        )
        plan.notes.append(f"{why.capitalize()} are on the branch {name}, and not on yours.")
