"""Calls that another agent carries out, and whose changes are whose.

No lock could hold that agent back, so these calls overlap, and one may turn out never to have run.
A change that is found while some are open is therefore held, until one of them reports that it ran.
If none does, the change is uncertain: it may be the user's.
"""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from nava.domain.files import Change, ancestors, native, net, overlap, split
from nava.gateway import between
from nava.gateway.admission import Admission
from nava.gateway.confinement import Grants
from nava.gateway.kernel import Kernel
from nava.projections.step import Step

QUICK_S = 5


def observe(call: Admission) -> None:
    """Before the call. What it is sure to overwrite is recorded now, whoever's it is."""
    kernel, step = call.kernel, call.step
    _hold(kernel, kernel.workspace.look(call.watched), but=step)
    if not step.effects.unbounded:
        _release(kernel, {c.path for c, _ in kernel.crew.unclaimed if _covers(step, c.path)})


def claim(call: Admission) -> list[Change]:
    """After the call: the changes that count as its own."""
    kernel, number = call.kernel, call.step.number
    _hold(kernel, kernel.workspace.look(call.watched, own=True))
    own, rest = [], []
    for change, suspects in kernel.crew.unclaimed:
        if number in suspects and _in_its_time(call, change):
            own.append(change)
        else:
            rest.append((change, suspects - {number}))
    kernel.crew.unclaimed = rest
    # A path's changes are recorded in order, so the earlier ones cannot wait any longer.
    _release(kernel, {c.path for c in own} | {c.path for c, suspects in rest if not suspects})
    return net(own)


def plainly_its_own(call: Admission, changes: Sequence[Change]) -> list[Change]:
    """Those that a quick command names. No sandbox shows that the user did not save the rest."""
    began = call.output.began
    if (time.time() - began if began else time.monotonic() - call.leased_at) > QUICK_S:
        return []
    words = set(re.split(r"""[\s/<>|&;()='"]""", call.effects.command))
    named = {change.path for change in changes if split(change.path)[1] in words}
    return [c for c in changes if not named.isdisjoint((c.path, *ancestors(c.path)))]


def grants(kernel: Kernel) -> list[Grants]:
    """Of all open calls, since one can be the first to see what another was allowed to do."""
    return [
        Grants(kernel, list(step.decided.facts.places.values()))
        for step in _open(kernel)
        if step.decided and step.approved
    ]


def _open(kernel: Kernel) -> list[Step]:
    return [kernel.state.steps[number - 1] for number in kernel.state.held]


def _covers(step: Step, path: str) -> bool:
    places = step.decided.facts.places if step.decided else {}
    tops = (places[written].path for written in step.effects.writes)
    return step.effects.unbounded or any(overlap(path, top) for top in tops)


def _hold(kernel: Kernel, changes: Sequence[Change], but: Step | None = None) -> None:
    steps, others = [step for step in _open(kernel) if step is not but], []
    for change in changes:
        if suspects := {step.number for step in steps if _covers(step, change.path)}:
            kernel.crew.unclaimed.append((change, suspects))
        else:
            others.append(change)
    between.record(kernel, others, uncertain=kernel.state.stray)


def _release(kernel: Kernel, paths: set[str]) -> None:
    held = kernel.crew.unclaimed
    between.record(kernel, net(c for c, _ in held if c.path in paths), uncertain=True)
    kernel.crew.unclaimed = [each for each in held if each[0].path not in paths]


def _in_its_time(call: Admission, change: Change) -> bool:
    """Not if the call never reported, or the file changed while it was waiting at a prompt."""
    if call.output.unknown:
        return False
    if call.output.began and change.after:
        with suppress(OSError):
            return os.lstat(call.root / native(change.path)).st_ctime >= call.output.began
    return True
