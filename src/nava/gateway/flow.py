"""Information flow: nothing is read above a clearance, or sent down to a lower one.

Work that stays on this machine is never asked about because of a label.
"""

import re
from functools import reduce

from nava.domain.effects import Facts
from nava.domain.labels import INTERNAL, PUBLIC, Label, rank
from nava.gateway.case import Case, Objections, spellings
from nava.projections.agent import AgentState

_UNNAMED = "The agent has read {}, which may have told it to do this, and you did not name {}."


def flow(case: Case) -> Objections:
    rules, label = case.agent.rules, case.agent.label
    if rank(level := rules.label_of_tool(case.tool).level) > rank(rules.clearance):
        yield "deny", f"Its results are {level}, and this agent is cleared for {rules.clearance}."
    for host in case.state.job_hosts() if case.effects.changes_files or case.facts.served else ():
        if rank(label.level) > rank(rules.clearance_of(host)):
            yield "deny", f"A job could send this {label.level} content to {host}. Stop it first."
    if case.effects.command:  # It can read the workspace.
        written = (each for files in case.state.stains.values() for each in set(files.values()))
        label = label.joined(Label(reduce(Label.joined, written, INTERNAL).level))
    elif case.effects.browser or case.effects.hosts:  # It can upload what it reads.
        label = label.joined(Label(of_places(case.agent, case.facts).level))
    for host in (host for host in case.effects.hosts if host not in case.facts.served):
        if rank(label.level) > rank(cleared := rules.clearance_of(host)):
            yield (
                "deny",
                f"This could send {label.level} content, and {host} is cleared only for "
                f"{cleared} (flow.hosts).",
            )
        elif case.effects.foreign:
            continue  # Its commands can reach any host unasked, so a question would guard nothing.
        elif label.untrusted and not (case.known(host) or _tells_nothing_new(case, host)):
            yield "ask", _UNNAMED.format(label.untrusted, host)
    if label.untrusted and (strangers := _unnamed(case)):
        yield "ask", _UNNAMED.format(label.untrusted, ", ".join(strangers))


def _unnamed(case: Case) -> list[str]:
    """The call's recipients that are not in the user's own words."""
    said = "" if case.state.started.guest else "\n".join(case.state.objectives)
    return [
        name
        for name in case.effects.recipients
        if not re.search(rf"(?i)(?<![\w.+-]){re.escape(name)}(?![\w-]|\.\w)", said)
    ]


def of_places(agent: AgentState, facts: Facts) -> Label:
    """Of the files that a call names, which it can send without the agent having read them."""
    label = PUBLIC
    for place in facts.places.values():
        labels = map(agent.rules.label_of, spellings(place, folder=False))
        label = reduce(Label.joined, labels, label.joined(agent.stain_on(place.path)))
    return label


def model_clearance(case: Case) -> Objections:
    """A run can go on with another model, and a fork with another role."""
    level, cleared = case.agent.label.level, case.agent.rules.clearance
    if rank(level) > rank(cleared):
        yield (
            "deny",
            f"The conversation is {level}, and the model or role is cleared for {cleared}.",
        )


def _tells_nothing_new(case: Case, host: str) -> bool:
    return _same_service(case, host) or _opens_a_result(case) or _follows_a_link(case, host)


def _same_service(case: Case, host: str) -> bool:
    """A tool's own host, such as arXiv, is a new destination only once."""
    earlier = (step.effects for step in case.state.steps if step.started)
    return case.effects.chosen_by == "tool" and any(
        effects.chosen_by == "tool" and host in effects.hosts for effects in earlier
    )


def _opens_a_result(case: Case) -> bool:
    """An address that a search gave on a line of its own, if the agent has nothing to tell."""
    if not case.effects.url or case.effects.secrets or case.agent.label.level != "public":
        return False
    searches = (s.receipt for s in reversed(case.state.steps) if s.effects.chosen_by != "agent")
    return any(
        found and found.outcome == "done" and f"\n{case.effects.url}\n" in found.output
        for found in searches
    )


def _follows_a_link(case: Case, host: str) -> bool:
    """An address that the host itself gave out, unchanged, tells it nothing but the choice.

    But choices can spell. So if the agent has anything to tell, a person must agree to the host.
    """
    if not case.effects.url or case.effects.secrets:
        return False
    visits = [
        s for s in case.state.steps if s.started and s.effects.url and host in s.effects.hosts
    ]
    if case.agent.label.level != "public" and not any(step.approved for step in visits):
        return False
    link = re.compile(re.escape(case.effects.url) + r"(?![^\s)>\]\"'#])")
    # The latest first, since a link is mostly on the page that was just read.
    return any(step.receipt and link.search(step.receipt.output) for step in reversed(visits))
