"""Where a browser's pages may go. They make requests by themselves, so each is judged in turn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING

from nava.domain import hosts
from nava.domain.browser import Browser, Gate, Passage
from nava.domain.errors import ToolError
from nava.domain.labels import PUBLIC, Label, rank
from nava.domain.sandbox import Contact
from nava.domain.tool import Service
from nava.gateway.case import known_host
from nava.gateway.flow import of_places
from nava.projections.run import RunState
from nava.projections.step import Step

if TYPE_CHECKING:
    from nava.gateway.admission import Admission

BROWSER: Service[Browser] = Service("browser")


@contextmanager
def browse(call: "Admission") -> Iterator[Browser]:
    if not call.effects.browser:
        raise ToolError("This tool did not declare that it uses the browser.")
    browser = call.service(BROWSER)
    contacts: list[Contact] = []
    try:
        with browser.lent(_gate(call), call.time_left_s, contacts):
            yield browser
    finally:
        call.contacts = contacts
        if any(allowed and hosts.is_loopback(host) for host, allowed in contacts):
            with call.kernel.back():
                call.label = call.label.joined(_of_jobs(call.kernel.state))
        call.label = call.label.joined(Label("public", browser.source))


def _gate(call: "Admission") -> Gate:
    kernel, state, rules = call.kernel, call.kernel.state, call.kernel.agent.rules
    with kernel.back():
        started = [step for step in kernel.agent.steps if step.started]
        steps = _on_this_page(started)
        label = kernel.agent.label.joined(of_places(kernel.agent, call.facts))
        level, level_here = label.level, label.joined(_of_jobs(state)).level
        serving = kernel.serving and all(
            rank(level) <= rank(rules.clearance_of(host)) for host in state.job_hosts()
        )
    declared = {host for step in steps for host in step.effects.hosts}
    # To agree to a job's server is not to agree to the machine's own on that port.
    approved = {
        host
        for step in steps
        if step.approved and step.decided
        for host in step.effects.hosts
        if host not in step.decided.facts.served
    }
    asked = {host for step in steps if step.approved for host in step.effects.hosts}
    # A site can store what it was given, so this holds for its later pages too.
    given = (s.effects for s in started if s.effects.browser)
    told = {effects.hosts[0] for effects in given if effects.typed or effects.reads}
    holds_input = any(_of_the_site(a, b) or _of_the_site(b, a) for a in declared for b in told)

    def ruled(kind: str, host: str) -> str:
        found = (r for r in getattr(rules.settings.policy, kind) if hosts.covered(host, [r.host]))
        return next((f"the rule {kind} {rule} covers it" for rule in found if rule.host), "")

    def gate(host: str, from_here: bool) -> Passage:
        if not rules.scope.has_host(host):
            return Passage("it is beyond the ceiling, or this agent's role")
        if refusal := ruled("deny", host) or (host not in asked and ruled("ask", host)):
            return Passage(refusal)
        known, local = known_host(state, call.facts, host), hosts.is_local(host)
        jobs = serving and from_here and hosts.is_loopback(host)
        held = level_here if from_here and not hosts.is_loopback(host) else level
        if rank(held) > rank(cleared := rules.clearance_of(host)):
            why = f"it could be sent {held} content, and is cleared only for {cleared}"
        elif hosts.is_loopback(host) and not (from_here or host in declared):
            why = "a page from elsewhere may not reach this machine"
        elif known or host in approved:
            return Passage(chosen=True, private=known or local, jobs=jobs)
        elif local:
            why = "it is on this machine or its private network, and the user did not name it"
        elif from_here:  # The agent may have written the page, which could then send anything.
            why = "a page from this machine reaches only the hosts that the user has named"
        elif (own := any(_of_the_site(host, each) for each in declared)) or not holds_input:
            return Passage(chosen=own)
        else:
            why = "the page could pass on what was typed or uploaded, and the user did not name it"
        return Passage(why, chosen=jobs, jobs=jobs)

    return gate


def _of_jobs(state: RunState) -> Label:
    """A job's server can show whatever the job can read."""
    receipts = filter(None, (state.steps[job - 1].receipt for job in state.jobs))
    return reduce(Label.joined, (receipt.label for receipt in receipts), PUBLIC)


def _on_this_page(steps: Sequence[Step]) -> list[Step]:
    """The browser's steps since it was last given an address, with that one."""
    browsing = [step for step in reversed(steps) if step.effects.browser]
    count = next((n for n, step in enumerate(browsing, 1) if step.effects.url), None)
    return browsing[:count]


def _of_the_site(host: str, site: str) -> bool:
    return f".{host}".endswith("." + site.removeprefix("www."))
