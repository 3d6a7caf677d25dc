"""Invariants 7, 11, 12 and 13: what follows when a call fails."""

from nava.domain import events as e
from nava.domain.files import is_a, listed, under
from nava.replay.invariants.trail import Checks, Trail

MAX_REMEDIES = 5


def _count(trail: Trail, event: e.CallFinished) -> None:
    """Only failures that are the same to the letter, and any change starts the count again."""
    run, call = trail.run, trail.run.calls[event.step]
    agent, request = call.agent, call.request
    if event.changes:
        run.forget_failures()
    elif event.outcome in ("failed", "denied") and not (
        request.compensates or event.waited or run.guest
    ):
        same = hash((request.call.tool, request.call.arguments, event.output))
        agent.failures[same] += 1
        agent.stuck |= agent.failures[same] > run.role_of(agent).max_retries


def _changed(trail: Trail, _: e.WorkspaceChanged) -> None:
    trail.run.forget_failures()


def _judged(trail: Trail, event: e.CallDecided | e.ModelRequested) -> None:
    if (agent := trail.agent).failures or agent.stuck:
        halts = not agent.stuck or event.verdict.decision == "deny"
        trail.require(7, halts, "the agent went on after too many identical failures")


def _rolled_back(trail: Trail, event: e.CallFinished) -> None:
    effects = trail.run.calls[event.step].effects
    if event.outcome == "failed" and effects.writes and not (effects.command or effects.foreign):
        tops = [place.path for place, written in trail.run.calls[event.step].places if written]
        left = [
            path
            for path, before, after in event.changes
            if not effects.anywhere or under(path, tops)
            # A new folder stays if someone else has put something in it.
            if not (is_a("uncovered", before) or (before is None and is_a("folder", after)))
        ]
        trail.require(11, not left, f"the call failed, and its changes to {listed(left)} stayed")


def _handed_on(trail: Trail, event: e.CallFinished) -> None:
    call = trail.run.calls[event.step]
    outside = any(written and place.zone == "outside" for place, written in call.places)
    ours = not call.effects.foreign  # Another agent deals with its own calls' failures.
    if event.outcome in ("failed", "unknown") and ours and (call.effects.irreversible or outside):
        trail.require(12, event.unsettled, "an irreversible call went wrong, and was passed over")


def _went_on(trail: Trail, event: e.CallStarted | e.ModelRequested) -> None:
    run = trail.run
    # A guest's calls overlap, so one may have been under way before the failure.
    asked = event.step if run.guest and isinstance(event, e.CallStarted) else run.steps + 1
    troubles = ((step, each) for step, each in run.troubles.items() if each.since < asked)
    if own := [step for step, trouble in troubles if trouble.agent == trail.record.agent]:
        remedy = isinstance(event, e.CallStarted) and run.calls[event.step].request.compensates
        why = f"the agent went on before step {min(own)} was settled"
        trail.require(12, remedy in own, why)


def _requested(trail: Trail, event: e.CallRequested) -> None:
    if event.compensates:
        trouble = trail.run.troubles.get(event.compensates)
        trail.require(12, trouble, f"it makes up for step {event.compensates}, which needs nothing")
        few = not trouble or trouble.remedies < MAX_REMEDIES
        trail.require(13, few, f"step {event.compensates} has had {MAX_REMEDIES} compensations")


def _settled(trail: Trail, event: e.CallSettled) -> None:
    trouble = trail.run.troubles.get(event.step)
    dealt_with = trouble and trouble.dealt_with
    trail.require(12, dealt_with, "it was settled by neither a compensation nor a person")


CHECKS: Checks = (
    (e.CallFinished, _count),
    (e.WorkspaceChanged, _changed),
    (e.CallDecided, _judged),
    (e.ModelRequested, _judged),
    (e.CallFinished, _rolled_back),
    (e.CallFinished, _handed_on),
    (e.CallStarted, _went_on),
    (e.ModelRequested, _went_on),
    (e.CallRequested, _requested),
    (e.CallSettled, _settled),
)
