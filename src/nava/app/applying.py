"""Bringing a queued run's changes into a folder. They pass its rules, as any write does."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nava.app.own_calls import OwnRun
from nava.app.wiring import StrPath
from nava.domain.errors import ToolError, UsageError
from nava.domain.events import ChangesApplied
from nava.domain.files import ROOT, Change, ancestors, listed, native, portable
from nava.domain.ports import Workspace
from nava.domain.reports import Applied
from nava.gateway.restore import look_at
from nava.projections.run import RunState, fold
from nava.replay.apply import plan_apply
from nava.tools.placing import ChangesApply

if TYPE_CHECKING:
    from nava.app.facade import Nava


def apply(
    nava: "Nava", run: str, by: str, into: StrPath | None, *, dry_run: bool, force: bool
) -> Applied:
    with nava._taken_over(run) as journal:
        state = journal.state
        if not state.started.on_copy:
            raise UsageError(f"Run {state.id} was not queued: it changed its own folder.")
        root = nava._checked(Path(into).resolve() if into else _own_folder(nava, state))
        here, settings = portable(root.as_posix()), nava._settings(root)
        with closing(nava._workspace_of(state, settings, root)) as workspace:
            with nava.interrupt.allowed():
                workspace.captured()
            since = _last_applied(nava, state, here)
            plan = plan_apply(state, since, workspace, journal.content, force=force)
            if state.status != "done":
                plan.notes.append(f"The run is not done, but {state.status}. {state.reason}")
            if dry_run or plan.conflicts:
                return Applied(plan)
            applier = ""
            if plan.changes:
                call = ChangesApply(of_run=state.id, paths=_tops(plan.changes))
                own = OwnRun(nava, f"Apply run {state.id}", state.main.label, [state.id])
                applier = own.place(root, call.by(partial(_write, workspace, plan.changes)), by)
        journal.stage(ChangesApplied(by_run=applier, workspace=here, whole=not plan.left))
        journal.commit(settle=True)
    return Applied(plan, applier)


def _own_folder(nava: "Nava", state: RunState) -> Path:
    if not nava.workspace.is_relative_to(root := Path(native(state.started.workspace))):
        raise UsageError(
            f"Run {state.id} was queued in {root}. If this is that project too, say so with "
            "--workspace ."
        )
    return root


def _last_applied(nava: "Nava", state: RunState, here: str) -> int:
    """The latest moment of the run that this machine has brought in here, and not undone."""
    ledger = nava._ledger
    for moment, applied in reversed(state.applications):
        if applied.by_run and applied.workspace == here and not ledger.is_erased(applied.by_run):
            done = fold(ledger.records(applied.by_run))
            if done.history.head and ledger.signer_id(done.first.position) in ledger.own_ids():
                return moment
    return 1


def _tops(changes: list[Change]) -> tuple[str, ...]:
    """The fewest paths that cover them. A call cannot hold a name that is not UTF-8."""
    paths = {
        next(each for each in (path, *ancestors(path), ROOT) if "\0" not in each)
        for path, _, _ in changes
    }
    tops = (path for path in sorted(paths) if paths.isdisjoint(ancestors(path)))
    return (ROOT,) if ROOT in paths else tuple(tops)


def _write(workspace: Workspace, changes: list[Change]) -> None:
    if moved := [change.path for change in look_at(changes, workspace)]:
        raise ToolError(f"These have changed in the meantime: {listed(moved)}.")
    workspace.apply(changes, durably=True)
