"""Invariants 4, 5, 6, 8, 15 and 21: the ceiling, children, critical risk, and leases."""

import posixpath
from collections.abc import Iterable, Iterator

from nava.domain import events as e
from nava.domain.files import overlap, under
from nava.domain.hosts import covered
from nava.domain.policy import Limits, names_tool
from nava.domain.reports import CRITICAL
from nava.replay.invariants.runs import Call
from nava.replay.invariants.trail import RAN, Checks, Trail

MAX_LEASE_S = 300


def _started(trail: Trail, event: e.CallStarted) -> None:
    run, call = trail.run, trail.run.calls[event.step]
    beyond = [name for top in run.settings.ceiling for name in _beyond(top, call, run.workspace)]
    trail.require(4, not beyond, f"the ceiling does not include {', '.join(beyond)}")
    if call.agent.depth:
        wider = [name for own in call.agent.limits for name in _beyond(own, call, run.workspace)]
        trail.require(5, not wider, f"{call.agent.name} was not given {', '.join(wider)}")
    risk = call.decided.verdict.risk if call.decided else 0
    trail.require(15, risk < CRITICAL, f"the call started with a risk of {risk}")
    guarded = any(place.zone == "protected" for place in call.facts.places.values())
    trail.require(15, not guarded, "the call started on keys or on NAVA's own data")


def _hired(trail: Trail, event: e.AgentStarted) -> None:
    run, call = trail.run, trail.run.calls[event.step]
    asked_for = call.agent is trail.agent and event.errand in call.effects.errands
    trail.require(5, asked_for, f"{event.agent} is not what its parent's call asked for")
    trail.require(5, event.agent not in run.agents, f"there is a {event.agent} already")
    deep = trail.agent.depth + 1
    trail.require(6, deep <= run.settings.budget.max_depth, f"{event.agent} is at depth {deep}")


def _leased(trail: Trail, event: e.LeaseGranted) -> None:
    run, call, name = trail.run, trail.run.calls[event.step], event.secret
    trail.require(8, event.term_s <= MAX_LEASE_S, f"{name} was lent for {event.term_s:g} s")
    trail.require(8, name not in run.settings.model_keys, "the model's key was lent")
    permitted = not any(
        any(_unlisted(limits, event.hosts, [name]))
        for limits in (*run.settings.ceiling, *call.agent.limits, run.role_of(call.agent))
    )
    trail.require(21, permitted, f"the lease of {name} goes beyond what the agent may use")
    own = call.facts.secrets.get(name)
    fits = not own or all(covered(host, own) for host in event.hosts)
    trail.require(21, fits, f"{name} was lent for a host that it is not for")
    trail.require(21, name in call.effects.secrets, f"the call did not ask for {name}")
    enough = set(call.effects.hosts) <= set(event.hosts)
    trail.require(21, enough, f"the call reaches hosts that the lease of {name} leaves out")


def _finished(trail: Trail, event: e.CallFinished) -> None:
    call = trail.run.calls[event.step]
    if event.outcome in RAN and call.effects.secrets:
        trail.require(21, call.leases >= set(call.effects.secrets), "a secret had no lease")
    if reached := [contact.host for contact in event.contacts if contact.allowed]:
        beyond = [host for top in trail.run.settings.ceiling for host in _unlisted(top, reached)]
        trail.require(4, not beyond, f"the call reached {', '.join(beyond)}, beyond the ceiling")


def _beyond(limits: Limits, call: Call, root: str) -> Iterator[str]:
    tool = call.request.call.tool
    named = limits.tools is None or any(names_tool(name, tool) for name in limits.tools)
    if not (named or call.effects.concludes):
        yield tool
    yield from _unlisted(limits, call.effects.hosts, call.effects.secrets)
    for place, written in call.places:
        path = whole(root, place.path)
        # A folder on the way to what can be read may be listed.
        tops = [whole(root, top) for top in limits.read or ()]
        if limits.read is not None and not any(overlap(path, t) for t in tops):
            yield f"reading {place.path}"
        tops = [whole(root, top) for top in limits.write or ()]
        if written and limits.write is not None and not under(path, tops):
            yield f"writing {place.path}"


def _unlisted(limits: Limits, hosts: Iterable[str], secrets: Iterable[str] = ()) -> Iterator[str]:
    if limits.hosts is not None:
        yield from (host for host in hosts if not covered(host, limits.hosts))
    if limits.secrets is not None:
        yield from (name for name in secrets if name not in limits.secrets)


def whole(root: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(root, path))


CHECKS: Checks = (
    (e.CallStarted, _started),
    (e.AgentStarted, _hired),
    (e.LeaseGranted, _leased),
    (e.CallFinished, _finished),
)
