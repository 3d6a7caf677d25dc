"""The report of an undo, a redo or an apply."""

from collections.abc import Iterator

from nava.domain.files import Change
from nava.domain.reports import Plan
from nava.domain.words import counted
from nava.wording.text import Line, Tone, one_line

SHOWN_PATHS = 40
_DONE = {"undo": "Undid", "redo": "Redid", "apply": "Applied"}
_VERBS = {
    "undo": {"added": "restored", "changed": "reverted"},
    "redo": {"added": "restored", "changed": "redone"},
    "apply": {},
}


def plan_lines(
    run: str, plan: Plan, verb: str = "undo", *, dry_run: bool = False, prefix: str = "nava "
) -> Iterator[Line]:
    """`prefix` is what stands before a command's name where this is shown."""
    back = prefix + ("redo" if verb == "undo" else "undo")
    if plan.conflicts:
        refusal = f"Nothing was changed: the {verb} of run {run} would overwrite other work."
        yield Line(refusal, "red")
        yield from some([f"{one_line(path)}: {reason}" for path, reason in plan.conflicts])
        yield Line(f"--force overwrites it, and `{back}` then brings it back.")
        return
    notable = plan.overwritten | plan.merged
    changes = sorted(plan.changes, key=lambda change: change.path not in notable)
    yield from some([_line(change, plan, verb) for change in changes])
    yield from some([f"{'left':<11}  {one_line(path)}: {why}" for path, why in plan.left], "yellow")
    lasting = [f"cannot undo  step {step}: {one_line(why, 200)}" for step, why in plan.lasting]
    yield from some(lasting, "yellow")
    yield from (Line(one_line(note, 300), "yellow") for note in plan.notes)
    paths = counted(len(plan.changes), "path")
    if not plan.changes:
        yield Line(f"Run {run} has nothing {'else ' * bool(plan.left)}to {verb}.")
        yield Line(f"For another run: {prefix}runs, then {prefix}{verb} RUN", "dim")
    elif dry_run:
        yield Line(f"A dry run: the {verb} of run {run} would change {paths}.")
    else:
        yield Line(f"{_DONE[verb]} run {run}: {paths}. `{back}` takes that back.", "green")


def _line(change: Change, plan: Plan, verb: str) -> str:
    done = _VERBS[verb].get(change.verb, change.verb)
    if change.path in plan.overwritten or change.path in plan.merged:
        done = "merged" if change.path in plan.merged else "overwritten"
    return f"{done:<11}  {one_line(change.path)}"


def some(lines: list[str], tone: Tone = "") -> Iterator[Line]:
    yield from (Line(f"  {line}", tone) for line in lines[:SHOWN_PATHS])
    if len(lines) > SHOWN_PATHS:
        yield Line(f"  and {len(lines) - SHOWN_PATHS:,} more; --json lists all", tone)


def plan_json(run: str, plan: Plan, *, dry_run: bool) -> dict[str, object]:
    return {
        "run_id": run,
        "ok": not plan.conflicts,
        "dry_run": dry_run,
        "changed": [] if plan.conflicts else [change.path for change in plan.changes],
        "merged": sorted(plan.merged),
        "overwritten": sorted(plan.overwritten),
        "conflicts": [conflict._asdict() for conflict in plan.conflicts],
        "left": [left._asdict() for left in plan.left],
        "lasting": [lasting._asdict() for lasting in plan.lasting],
    }
