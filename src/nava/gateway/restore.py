"""The gateway's way for an undo or a redo: lock, plan, record, apply, record."""

import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from nava.domain import events as e
from nava.domain.effects import Lock
from nava.domain.errors import NavaError
from nava.domain.files import ROOT, Change, Entry, ancestors, is_a, listed, net, split
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Workspace
from nava.domain.reports import Plan
from nava.gateway.journal import Journal
from nava.gateway.recovery import take_stock
from nava.projections.history import Route

Opener = Callable[[], Workspace]
Planner = Callable[[Workspace], tuple[Route | None, Plan]]


def restore(
    journal: Journal, opener: Opener, interrupt: Interrupt, planner: Planner, *, forced: bool
) -> Plan:
    with _locked(journal, opener, interrupt) as workspace:
        take_stock(journal, workspace, interrupt)
        route, plan = planner(workspace)
        # An undo with nothing to do is not used up: the changes may be back later, as from a stash.
        if route is None or plan.conflicts or not (plan.changes or route.redo):
            return plan
        for change in plan.changes:  # Find damage now, and not with half of the files restored.
            interrupt.check()
            if change.after and change.after.kind == "file":
                for _ in journal.content.stream(change.after.content):
                    pass
        journal.stage(
            e.UndoPlanned(
                **route._asdict(),
                forced=forced,
                changes=tuple(plan.changes),
                overwritten=tuple(sorted(plan.overwritten)),
                closed_folders=_closed_folders(plan.changes, workspace),
            )
        )
        journal.commit()
        if raced := [change.path for change in look_at(plan.changes, workspace)]:
            reason = f"{listed(raced)} changed just now, so nothing was touched. Try again."
            journal.stage(e.UndoFinished(applied=False, reason=reason, changes=()))
            raise NavaError(reason)
        _apply(journal, workspace, plan.changes, done=())
        journal.stage(e.UndoFinished(applied=True, whole=_whole(journal, route.head)))
        return plan


def finish(
    journal: Journal, opener: Opener, interrupt: Interrupt, plan: e.UndoPlanned
) -> list[str]:
    """Carry out the rest of a plan whose process died. Gives the paths that had to be left."""
    with _locked(journal, opener, interrupt) as workspace:
        with interrupt.allowed():
            workspace.captured()
        workspace.keep(change.path for change in plan.changes)
        done, rest, left = _progress(plan, workspace)
        _apply(journal, workspace, rest, done)
        reached = tuple(change for change in plan.changes if change.path not in left)
        whole = _whole(journal, plan.head)
        journal.stage(e.UndoFinished(applied=True, changes=reached if left else None, whole=whole))
        return sorted(left)


def _whole(journal: Journal, head: int) -> bool:
    return journal.state.history.tip_from(head) == head


@contextmanager
def _locked(journal: Journal, opener: Opener, interrupt: Interrupt) -> Iterator[Workspace]:
    """The files are first looked at once the lock is held."""
    lock = Lock(path=journal.state.started.workspace, exclusive=True)
    journal.commit_locking([e.UndoStarted(locks=(lock,))], interrupt.sleep)
    workspace = None
    try:
        yield (workspace := opener())
    finally:
        if workspace:
            workspace.finish(at_once=True)
        if journal.state.undoing and journal.state.history.planned:
            journal.stage(e.RunHalted(status="interrupted", reason="The undo is not finished."))
        elif journal.state.undoing:
            journal.stage(e.UndoFinished(applied=False))
        journal.commit(settle=True)


def _apply(
    journal: Journal, workspace: Workspace, changes: Sequence[Change], done: Sequence[Change]
) -> None:
    journal.confirm()
    try:
        workspace.apply(changes, durably=True)
    except OSError as error:
        made = net([*done, *look_at(changes, workspace)])
        reason = f"Stopped partway: {error}. Put that right and give the command again."
        journal.stage(e.UndoFinished(applied=False, reason=reason, changes=tuple(made)))
        raise NavaError(reason) from error


def look_at(changes: Sequence[Change], workspace: Workspace) -> list[Change]:
    """What has happened to these paths since the workspace last saw them."""
    paths = {change.path for change in changes}
    return [change for change in workspace.look(paths) if change.path in paths]


def _closed_folders(changes: Sequence[Change], workspace: Workspace) -> dict[str, int]:
    folders = {ROOT, *(folder for change in changes for folder in ancestors(change.path))}
    return {
        folder: entry.mode
        for folder in folders
        if (entry := workspace.entry(folder)) and entry.kind == "folder"
        if entry.mode & stat.S_IRWXU != stat.S_IRWXU
    }


def _progress(
    plan: e.UndoPlanned, workspace: Workspace
) -> tuple[list[Change], list[Change], set[str]]:
    """What was done, what remains, and the paths that someone has changed in the meantime."""
    closed = {path: Entry("folder", mode) for path, mode in plan.closed_folders.items()}
    changes = {path: Change(path, entry, entry) for path, entry in closed.items()}
    changes |= {change.path: change for change in plan.changes}
    rest: dict[str, Change] = {}
    done, left = [], set()
    for path, before, after in sorted(changes.values(), key=lambda change: change.path):
        now, folder = workspace.entry(path), split(path)[0]
        parent = rest[folder].after if folder in rest else workspace.entry(folder)
        # Between a file and a folder there is nothing, and a folder gets its mode last.
        halfway = (now is None and is_a("folder", before) != is_a("folder", after)) or (
            is_a("folder", now) and (is_a("folder", before) or is_a("folder", after))
        )
        moved_on = not (workspace.holds(path, before) or halfway)
        if now != after and (moved_on or (after and not is_a("folder", parent))):
            left.add(path)
        else:
            done.append(Change(path, before, now))
            rest |= {path: Change(path, now, after)} if now != after else {}
    for path in sorted(rest, reverse=True):
        emptied = is_a("folder", rest[path].before) and not is_a("folder", rest[path].after)
        if emptied and any(f"{path}/{name}" not in rest for name in workspace.names(path)):
            left.add(rest.pop(path).path)
    return done, list(rest.values()), left
