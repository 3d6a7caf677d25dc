"""After a call: what it really changed, and what of that cannot stay."""

from collections.abc import Sequence

from nava.domain.files import Change, is_a, listed, net, overlap
from nava.domain.tool import Output
from nava.gateway import between, foreign
from nava.gateway.admission import Admission
from nava.gateway.forbidden import forbidden, out_of_reach, take_back


def review(call: Admission) -> None:
    if call.effects.foreign:
        return _review_foreign(call)
    call.changes = call.kernel.workspace.look(call.watched, own=True)
    if call.effects.command:
        _disown_what_it_could_not_touch(call)
    else:
        _verify_writes(call)
        if call.output.failed and not call.output.unknown:
            _take_back(call, _declared(call), "the call failed")
    for find, because in forbidden(call.kernel, [call.grants]):
        _take_back(call, find(call.changes), because)


def _review_foreign(call: Admission) -> None:
    """Another agent answers for what it leaves to be run later, but not for the user's rules."""
    call.changes = foreign.claim(call)
    find, because = forbidden(call.kernel, [call.grants, *foreign.grants(call.kernel)])[0]
    found = find(call.changes)
    _take_back(call, own := foreign.plainly_its_own(call, found), because)
    if left := listed(sorted({c.path for c in found} - {c.path for c in own})):
        note = f"[NAVA left the changes to {left}, which may be the user's, although {because}.]"
        call.output = call.output._replace(text=f"{call.output.text}\n{note}")


def _declared(call: Admission) -> list[Change]:
    """A change elsewhere may be the user's own, saved during the call."""
    tops = [call.facts.places[path].path for path in call.effects.writes]
    return [
        change
        for change in call.changes
        if not is_a("uncovered", change.before)
        if any(overlap(change.path, top) for top in tops)
    ]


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
        call.output = call.output._replace(text=f"{call.output.text}\n{note}", saw={})
