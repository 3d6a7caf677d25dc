"""After a call: what it really changed, and what of that cannot stay."""

from collections.abc import Sequence

from nava.domain.events import WorkspaceChanged
from nava.domain.files import Change, ancestors, is_a, net
from nava.domain.settings import matching
from nava.domain.tool import Output
from nava.gateway.admission import Admission
from nava.gateway.git_guard import control_changes

SHOWN_PATHS = 10


def review(call: Admission) -> None:
    call.changes = call.kernel.workspace.look(call.watched, own=True)
    if call.effects.command:
        _disown_what_it_could_not_touch(call)
        _take_back(call, _against_rules(call), "a rule in the settings covers them")
    else:
        _verify_writes(call)
        if call.output.failed:
            undoable = [change for change in call.changes if not is_a("uncovered", change.before)]
            _take_back(call, undoable, "the call failed")
    controls = control_changes(call.changes, call.kernel.workspace, call.kernel.journal.content)
    _take_back(
        call,
        [change for change in controls if not call.granted(change.path)],
        "git would obey them later, outside the sandbox. To ask the user for such a change, run "
        "the command again with these paths in `paths`",
    )


def _verify_writes(call: Admission) -> None:
    for declared, name in call.output.wrote.items():
        found = call.kernel.workspace.entry(call.facts.places[declared].path)
        if found is None or (found.kind == "file" and found.content != name):
            call.output = Output(f"{declared} does not hold what was written.", failed=True)


def _disown_what_it_could_not_touch(call: Admission) -> None:
    closed = {*call.confinement.hidden, *call.confinement.read_only}
    if not closed or call.facts.sandbox is None:
        return
    others = {
        change
        for change in call.changes
        if not closed.isdisjoint((change.path, *ancestors(change.path)))
        and not call.granted(change.path)
    }
    if others:
        call.kernel.journal.stage(WorkspaceChanged(changes=tuple(net(others))))
        call.changes = [change for change in call.changes if change not in others]


def _against_rules(call: Admission) -> list[Change]:
    """A mount guards only what exists, so a command can still create a path that a rule names."""
    policy = call.kernel.state.settings.policy
    denied, asked = matching(policy.deny, "write"), matching(policy.ask, "write")
    return [
        change
        for change in call.changes
        for path in [change.path + "/" * is_a("folder", change.after)]
        if change.before is None and (denied(path) or (asked(path) and not call.granted(path)))
    ]


def _take_back(call: Admission, changes: Sequence[Change], because: str) -> None:
    if not changes:
        return
    workspace, paths = call.kernel.workspace, [change.path for change in changes]
    workspace.apply([change.reversed() for change in changes])
    call.changes = net([*call.changes, *workspace.look(paths, own=True)])
    call.taken_back = [*call.taken_back, *changes]
    listed = ", ".join(paths[:SHOWN_PATHS]) + ", ..." * (len(paths) > SHOWN_PATHS)
    note = f"[NAVA took back the changes to {listed}, because {because}.]"
    call.output = Output(f"{call.output.text}\n{note}", failed=call.output.failed)
