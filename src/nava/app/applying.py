"""Bringing a queued run's changes into a folder. They pass its rules, as any write does."""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from nava.app.own_calls import OwnRun
from nava.domain.errors import ToolError, UsageError
from nava.domain.events import ChangesApplied
from nava.domain.files import Change, ancestors, listed, native
from nava.domain.ports import Workspace
from nava.domain.reports import Applied
from nava.replay.undo import plan_forward
from nava.tools.placing import ChangesApply

if TYPE_CHECKING:
    from nava.app.facade import Nava


def apply(nava: "Nava", run: str, by: str, *, dry_run: bool, force: bool) -> Applied:
    root = nava._checked(nava.workspace)
    with nava._taken_over(run) as journal:
        state = journal.state
        if not state.started.on_copy:
            raise UsageError(f"Run {state.id} was not queued: it changed its own folder.")
        settings = nava._settings(root)
        with closing(nava._workspace_of(state, settings, root)) as workspace:
            with nava.interrupt.allowed():
                workspace.captured()
            plan = plan_forward(state, workspace, journal.content, force=force)
            if dry_run or plan.conflicts:
                return Applied(plan)
            applier = ""
            if plan.changes:
                paths = {change.path for change in plan.changes}
                tops = (native(path) for path in sorted(paths) if paths.isdisjoint(ancestors(path)))
                call = ChangesApply(of_run=state.id, paths=tuple(tops))
                own = OwnRun(nava, f"Apply run {state.id}", state.main.label, [state.id])
                applier = own.place(root, call.by(partial(_write, workspace, plan.changes)), by)
        journal.stage(ChangesApplied(by_run=applier))
        journal.commit(settle=True)
    return Applied(plan, applier)


def _write(workspace: Workspace, changes: list[Change]) -> None:
    paths = {change.path for change in changes}
    if moved := [change.path for change in workspace.look(paths) if change.path in paths]:
        raise ToolError(f"These have changed in the meantime: {listed(moved)}.")
    workspace.apply(changes, durably=True)
