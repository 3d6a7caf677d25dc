"""Work out how to reverse what NAVA did to files, without touching anyone else's work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from nava.domain import git
from nava.domain.errors import NavaError
from nava.domain.files import (
    NEW_FOLDER,
    Change,
    Entry,
    Spans,
    ancestors,
    is_a,
    join,
    spans,
    split,
)
from nava.domain.ports import ContentStore, Workspace
from nava.domain.reports import Lasting, Obstacle, Plan
from nava.domain.secrets import is_secret_file
from nava.projections.history import Edit, Route
from nava.projections.run import RunState
from nava.projections.trees import require_kept, tree_at
from nava.replay import lines
from nava.replay.git_care import Repositories


class _Clash(Exception):
    pass


def route(state: RunState, *, redo: bool, keep: int | None, force: bool) -> Route | None:
    history = state.history
    found = history.redo_route(keep) if redo else history.undo_route(keep or 0, force=force)
    if found:
        require_kept(state, found.moment)
    elif redo and keep is None and history.redoable:
        undone = history.redoable[-1].head
        shared = next(step for step in history.line(history.head) if step in history.line(undone))
        raise NavaError(
            f"Run {state.id} has changed files since that undo. To leave those changes for the "
            f"earlier ones: nava undo --to {shared}, then nava redo --to {undone}."
        )
    return found


def lasting(state: RunState, keep: int) -> list[Lasting]:
    rank, kept = state.history.rank, state.history.rank(keep)
    steps = (
        step
        for step in state.steps
        if step.started and step.outcome != "denied"
        if (rank(step.number) > kept if step.receipt else step.number > keep)
    )
    return [
        Lasting(step.number, f"it {what}")
        for step in steps
        # No command of another agent's has our sandbox, so saying it of each would bury the rest.
        for what in (step.outward if step.effects.foreign else step.beyond_undo)
    ]


def plan_route(
    state: RunState, route: Route, workspace: Workspace, content: ContentStore, *, force: bool
) -> Plan:
    edits = state.history.edits[route.moment :]
    unsure = spans(c for edit in edits if edit.unsure for c in edit.changes)
    to_reverse = _to_reverse(edits, route, set(unsure), force=force)
    given_up = {
        (change.path, change.before)
        for edit in state.history.edits
        for overwritten in [set(edit.overwritten)]
        for change in (edit.changes if overwritten else ())
        if change.path in overwritten
    }
    aside = to_reverse.keys() - _on_the_way(state, route)
    if route.redo:  # Git may have pruned what the undo left without a ref.
        for path, _, made in state.own_changes():
            if made and git.is_object(path) and not workspace.entry(path):
                to_reverse.setdefault(path, [Change(path, made, None)])
    ours = (at for at, edit in enumerate(state.history.edits) if _changed_git(edit))
    as_left = partial(tree_at, state, max(ours, default=route.moment) + 1, content)
    repositories = Repositories(to_reverse, workspace, content, as_left)
    planner = Planner(
        workspace, content, force, given_up, aside, set() if route.redo else set(unsure)
    )
    plan = planner.reverse(to_reverse, repositories)
    if not route.redo and not force:
        plan.left += [
            Obstacle(path, "the run may have changed it; --force takes that back too")
            for path, series in unsure.items()
            if workspace.entry(path) != series[0].before
        ]
    return plan


def _changed_git(edit: Edit) -> bool:
    return edit.origin != "others" and any(git.repository_of(c.path) for c in edit.changes)


def _to_reverse(edits: Sequence[Edit], route: Route, unsure: set[str], *, force: bool) -> Spans:
    origins = {"run", "undo"}
    if route.redo or force:
        origins |= {"taken"} if route.redo else {"taken", "uncertain"}
    edits = [edit for edit in edits if edit.origin in origins]
    # If the goal has been in place since, that is how its files were, whatever came before.
    last = max((at for at, edit in enumerate(edits) if edit.head == route.head), default=0)
    end = last + 1
    while last and edits[last - 1].origin == "undo" and edits[last - 1].head is None:
        last -= 1  # An earlier try, which stopped partway.
    unsure -= {path for edit in edits[last:end] for path in edit.overwritten}
    return spans(
        change
        for at, edit in enumerate(edits)
        for change in edit.changes
        if at >= last or change.path in unsure
    )


def _on_the_way(state: RunState, route: Route) -> set[str]:
    """The paths that may differ between here and the goal, by NAVA's doing."""
    history = state.history
    steps = set(history.line(history.head)) ^ set(history.line(route.head))
    own = {change.path for step in steps for change in state.steps[step - 1].changes}
    paths, above = set(own), {folder for path in own for folder in ancestors(path)}
    for edit in history.edits[route.moment :]:
        if edit.head == route.head:  # Force also reaches above and below the steps' paths.
            paths |= {
                path
                for path, _, _ in edit.changes
                if path in above or not own.isdisjoint(ancestors(path))
            }
            paths.update(edit.overwritten)
        elif edit.head is None and edit.origin == "undo":
            paths |= {change.path for change in edit.changes}
    return paths | {change.path for edit in history.edits if edit.unsure for change in edit.changes}


@dataclass
class Planner:
    workspace: Workspace
    content: ContentStore
    force: bool
    given_up: set[tuple[str, Entry | None]]  # To an earlier --force.
    aside: set[str]  # Changed by no step on the way.
    unsure: set[str]  # Changed by the run or by someone else.
    plan: Plan = field(default_factory=Plan)
    targets: dict[str, Entry | None] = field(default_factory=dict)

    def reverse(self, to_reverse: Spans, repositories: Repositories) -> Plan:
        workspace, plan = self.workspace, self.plan
        plan.left += [Obstacle(path, "git has moved on since") for path in repositories.in_use]
        # What looks like a new file without a snapshot may be one of the user's, moved.
        moved = any(
            is_a("uncovered", series[0].before) and series[-1].after is None
            for series in to_reverse.values()
        )
        lost = {
            path
            for path, series in to_reverse.items()
            if is_a("uncovered", series[0].before)
            or (moved and is_a("uncovered", series[-1].after))
        }
        workspace.keep(to_reverse.keys() - lost)
        for path, series in to_reverse.items():
            now, first = workspace.entry(path), series[0]
            if len(series) == 1 and workspace.holds(path, first.before):
                continue
            if path in lost:
                plan.left.append(Obstacle(path, "it has no snapshot"))
            elif now and now.kind == "uncovered" and now.content:
                plan.left.append(Obstacle(path, "it cannot be kept, so it is not touched"))
            elif repository := git.repository_of(path):
                if repositories.allow(Change(path, now, first.before), repository):
                    self.targets[path] = first.before
                elif repository not in repositories.in_use and not git.is_object(path):
                    plan.left.append(Obstacle(path, "git has changed it since"))
            elif path not in self.aside:
                self._reverse_path(path, series)
        self._fit_to_folders()
        changes = (Change(p, workspace.entry(p), self.targets[p]) for p in sorted(self.targets))
        plan.changes = [change for change in changes if change.before != change.after]
        plan.left.sort()
        return plan

    def _reverse_path(self, path: str, series: Sequence[Change]) -> None:
        now, wanted = self.workspace.entry(path), series[0].before
        ours = series[-1].after if self.workspace.holds(path, series[-1].after) else now
        for attempt in (series, self._without_given_up(series)):
            target = ours
            try:
                for span in reversed(attempt):
                    target = self._merge(path, span.after, target, span.before)
            except _Clash:
                continue
            was_given_up = (path, series[-1].before) in self.given_up
            returned = (path, now) in self.given_up and not was_given_up
            if returned and target != ours and is_a("file", now):
                return self._overwrite(path, target, "it holds someone else's work again")
            self.targets[path] = now if target == ours else target
            if target != wanted:
                self.plan.merged.add(path)
            return
        if is_a("folder", now) and is_a("folder", series[-1].after) and not self.force:
            self.plan.left.append(Obstacle(path, "someone else has changed this folder"))
        elif self.force or path not in self.unsure:
            self._overwrite(path, wanted, "someone else has changed it")

    def _without_given_up(self, series: Sequence[Change]) -> list[Change]:
        """Work that --force has overwritten already is in nobody's way."""
        joined = [series[0]]
        for span in series[1:]:
            if (span.path, span.before) in self.given_up:
                span = joined.pop()._replace(after=span.after)
            joined.append(span)
        return joined

    def _merge(
        self, path: str, base: Entry | None, ours: Entry | None, theirs: Entry | None
    ) -> Entry | None:
        if ours in (base, theirs):
            return theirs
        if not (base and ours and theirs and base.kind == ours.kind == theirs.kind == "file"):
            raise _Clash
        if len({base.mode, ours.mode, theirs.mode}) == 3:
            raise _Clash
        mode = theirs.mode if ours.mode == base.mode else ours.mode
        if len({base.content, ours.content, theirs.content}) < 3:
            return Entry("file", mode, (theirs if ours.content == base.content else ours).content)
        old, left, right = (lines.read_text(side, self.content) for side in (base, ours, theirs))
        if old is None or left is None or right is None:
            raise _Clash
        if (merged := lines.merge(old, left, right)) is None:
            raise _Clash
        return Entry("file", mode, self.content.put(merged, secret=is_secret_file(path)))

    def _overwrite(self, path: str, target: Entry | None, why: str) -> None:
        """Someone's work is in the way. It gives way only to force, and only if it can be kept."""
        if self.force and is_a("uncovered", self.workspace.entry(path)):
            self.workspace.keep([path])
        if self.force and is_a("uncovered", self.workspace.entry(path)):
            self.plan.conflicts.append(Obstacle(path, f"{why}, and it has no snapshot"))
        elif self.force:
            self.targets[path] = target
            self.plan.overwritten.add(path)
        else:
            self.plan.conflicts.append(Obstacle(path, why))

    def _ends_as(self, path: str) -> Entry | None:
        return self.targets.get(path, self.workspace.entry(path))

    def _fit_to_folders(self) -> None:
        """A path can return only into a folder, and a folder can go only if it ends up empty."""
        for path, target in sorted(self.targets.items()):
            folder = split(path)[0]
            if target is None or is_a("folder", self._ends_as(folder)):
                continue
            if is_a("folder", self.workspace.entry(folder)):
                continue  # It is to go, and now cannot.
            if not self.force and not is_a("folder", self._ends_as(git.repository_of(path) or "")):
                self.plan.conflicts.append(Obstacle(path, f"its folder, {folder}, is gone"))
                continue
            for above in ancestors(path):
                if self._ends_as(above) is None:
                    self.targets[above] = NEW_FOLDER
                elif not is_a("folder", self._ends_as(above)):
                    self._overwrite(above, NEW_FOLDER, "it is no longer a folder")
        for path in sorted(self.targets, reverse=True):
            now = self.workspace.entry(path)
            if is_a("folder", now) and not is_a("folder", self.targets[path]):
                self._empty(path)

    def _empty(self, folder: str) -> None:
        if not any(self._ends_as(join(folder, name)) for name in self.workspace.names(folder)):
            return
        held = [path for path in self.workspace.below(folder) if self._ends_as(path)]
        if self.targets[folder] and self.force and not any(map(git.repository_of, held)):
            for path in held:
                self._overwrite(path, None, "it is in a folder that has to go")
        else:
            obstacles = self.plan.conflicts if self.targets.pop(folder) else self.plan.left
            obstacles.append(Obstacle(folder, "it holds files that are to stay"))
