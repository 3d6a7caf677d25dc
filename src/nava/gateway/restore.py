"""The gateway's way for an undo: lock, plan, record, apply, record."""

from collections.abc import Callable

from nava.domain import events as e
from nava.domain.effects import Lock
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Workspace
from nava.domain.reports import Plan
from nava.gateway.journal import Journal


def restore(
    journal: Journal, workspace: Workspace, interrupt: Interrupt, make_plan: Callable[[], Plan]
) -> Plan:
    lock = Lock(path=journal.state.started.workspace, exclusive=True)
    journal.commit_locking([e.UndoStarted(locks=(lock,))], interrupt)
    finished = e.UndoFinished(applied=False, reason="It did not finish.")
    try:
        with interrupt.allowed():
            workspace.captured()
        plan = make_plan()
        if plan.conflicts:
            finished = e.UndoFinished(applied=False, reason="Files have changed since the run.")
            return plan
        for change in plan.changes:  # Find damage now, and not with half of the files restored.
            if change.after and change.after.kind == "file":
                for _ in journal.content.stream(change.after.content):
                    pass
        journal.stage(e.UndoPlanned(changes=tuple(plan.changes)))
        journal.commit()
        workspace.apply(plan.changes)
        finished = e.UndoFinished(applied=True)
        return plan
    finally:
        workspace.finish()
        journal.stage(finished)
        journal.commit(settle=True)
