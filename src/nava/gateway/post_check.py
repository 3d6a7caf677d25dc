"""After a call: what it really changed, and what of that cannot stay."""

from collections.abc import Sequence

from nava.domain.files import Change, is_a, net
from nava.domain.tool import Output
from nava.gateway import between
from nava.gateway.admission import Admission
from nava.gateway.forbidden import forbidden, out_of_reach, take_back


def review(call: Admission) -> None:
    call.changes = call.kernel.workspace.look(call.watched, own=True)
    if call.effects.command:
        _disown_what_it_could_not_touch(call)
    else:
        _verify_writes(call)
        if call.output.failed:
            undoable = [change for change in call.changes if not is_a("uncovered", change.before)]
            _take_back(call, undoable, "the call failed")
    for find, because in forbidden(call.kernel, [call.grants]):
        _take_back(call, find(call.changes), because)


def _verify_writes(call: Admission) -> None:
    for declared, name in call.output.wrote.items():
        found = call.kernel.workspace.entry(call.facts.places[declared].path)
        if found is None or (found.kind == "file" and found.content != name):
            call.output = Output(f"{declared} does not hold what was written.", failed=True)


def _disown_what_it_could_not_touch(call: Admission) -> None:
    if call.facts.sandbox is None or call.facts.lacks:
        return
    beside_grants = [c for c in call.changes if not call.grants.unrestorable(c.path)]
    if others := out_of_reach(beside_grants, call.confinement.closed):
        between.record(call.kernel, net(others))
        call.changes = [change for change in call.changes if change not in others]


def _take_back(call: Admission, changes: Sequence[Change], because: str) -> None:
    if changes:
        undone, note = take_back(call.kernel, changes, because)
        call.changes = net([*call.changes, *undone])
        call.taken_back = [*call.taken_back, *changes]
        call.output = Output(f"{call.output.text}\n{note}", failed=call.output.failed)
