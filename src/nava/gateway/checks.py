"""The gateway's checks. Each is a pure function of the call, the run and the recorded facts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from nava.domain import hosts, shell
from nava.domain.conversation import ToolCall
from nava.domain.effects import ALLOW, Decision, Effects, Facts, Verdict
from nava.domain.files import check_length
from nava.domain.mcp import SUITE_PREFIX
from nava.domain.policy import Rule, names_tool
from nava.domain.sandbox import CAN_NARROW
from nava.domain.secrets import has_mask
from nava.domain.tool import Tool
from nava.gateway.budget import budget, share
from nava.gateway.case import Case, Objections
from nava.gateway.errands import errands
from nava.gateway.flow import flow, model_clearance
from nava.gateway.risk import assess, risk
from nava.projections.agent import AgentState
from nava.projections.step import Step

GATEWAY_VERSION = 4  # Raise it when the same call and facts can get another verdict.


def schema(case: Case) -> Objections:
    if case.problem:
        yield "deny", case.problem
    effects = case.effects
    named = "".join((effects.outgoing, *effects.reads, *effects.writes))
    if case.state.started.guest and not effects.foreign and has_mask(named):
        yield (
            "deny",
            "What it runs, sends or names holds a secret, which must not be recorded, or a mask "
            "for one. Name the secret in `secrets`, or its file in `paths`.",
        )
    if has_mask(case.effects.outgoing) and not case.effects.foreign:
        yield (
            "deny",
            "It holds a mask, which is not the secret and must not be saved or sent as one. Use "
            "file_edit, or ask for the secret's file in `paths`.",
        )
    for name in case.effects.secrets:
        if name not in case.facts.secrets:
            yield "deny", f"The vault has no {name}. The user can add it: nava secret set {name}"


def scope(case: Case) -> Objections:
    effects, rules = case.effects, case.agent.rules
    switches = list(case.switches)
    if effects.command:
        switches.append("enable_terminal_execution")
    if effects.hosts:
        switches.append("enable_external_integrations")
    if switch := rules.switched_off(switches):
        yield "deny", f"The user has turned this off (security_switches.{switch})."
    if effects.anywhere and rules.read_only:
        yield "deny", "It changes files, and the workspace is read-only for this agent."
    if closed := rules.suite_closed(
        SUITE_PREFIX + effects.server if effects.server else case.suite
    ):
        yield "deny", f"The user has closed this to the agent: {closed}."
    if "proxy" in case.facts.lacks:
        yield "deny", f"The sandbox here, {case.facts.sandbox}, cannot reach any host."
    if case.state.started.guest and effects.command and not effects.foreign:
        yield from _limits_hold(case)
    beyond = [host for host in effects.hosts if not rules.scope.has_host(host)]
    beyond += [name for name in effects.secrets if not rules.scope.has_secret(name)]
    if beyond or not (rules.scope.has_tool(case.tool) or effects.concludes):
        yield "deny", f"{(*beyond, case.tool)[0]} is beyond the ceiling, or this agent's role."
    for given, place in case.facts.places.items():
        if place.zone == "outside" and not (effects.command or effects.foreign):
            name = given if given == place.path else f"{given} (which is {place.path})"
            yield "deny", f"{name} is outside the workspace, {case.state.started.workspace}."


def _limits_hold(case: Case) -> Objections:
    """A guest may answer its own questions, so no answer can stand in for what a sandbox lacks."""
    rules, facts = case.agent.rules, case.facts
    unconfined = facts.sandbox is None
    if (
        (rules.readable_tops() is not None and facts.sandbox not in CAN_NARROW)
        or (rules.scope.lists("write") and (unconfined or "guard" in facts.lacks))
        or (rules.scope.lists("hosts") and unconfined)
    ):
        yield (
            "deny",
            "No sandbox here can hold a command to this client's limits. See `nava doctor`.",
        )


def policy(case: Case) -> Objections:
    rules = case.agent.rules
    for path, access in case.paths() if rules.restricts("read") or rules.restricts("write") else ():
        # A folder may be listed if it is on the way to what can be read.
        on_the_way = access == "read" and rules.on_the_way(path)
        if not on_the_way and (refusal := rules.refusal(path, access)):
            yield "deny", refusal
        if rule := rules.rule("ask", access, path):
            yield "ask", f"The rule ask {rule} covers this."
    for place in case.facts.places.values():  # Nothing out there is searched or taken back.
        if place.zone == "outside" and (rule := rules.denied_within(place.path)):
            yield "deny", f"The rule deny {rule} may cover part of {place.path}. Ask for less."
    kinds: Sequence[tuple[Decision, str]] = (("deny", "forbids"), ("ask", "covers"))
    for kind, verb in kinds:
        for rule in getattr(case.state.settings.policy, kind):
            if (found := _matches(rule, case)) == "yes":
                yield kind, f"The rule {kind} {rule} {verb} this."
            elif found == "maybe":
                yield "ask", f"The rule {kind} {rule} may cover this: the command is not plain."


def loop_guard(case: Case) -> Objections:
    if case.agent.repeats.stuck:
        yield "deny", case.agent.repeats.stuck


Check = Callable[[Case], Objections]

# The budget comes first, so that calls that would be refused anyway still use it up.
TOOL_CHECKS: Sequence[Check] = (
    budget,
    share,
    loop_guard,
    schema,
    scope,
    errands,
    policy,
    flow,
    risk,
)
MODEL_CHECKS: Sequence[Check] = (budget, share, loop_guard, model_clearance)


def judge(case: Case, checks: Sequence[Check]) -> Verdict:
    """Deny wins over ask, and ask over allow. A check that raises denies."""
    asks: list[tuple[str, str]] = []
    for check in checks:
        try:
            objections = list(check(case))
        except Exception as error:
            objections = [("deny", f"The {check.__name__} check failed: {error!r}.")]
        for decision, reason in objections:
            if decision == "deny":
                return Verdict(decision="deny", check=check.__name__, reason=reason)
            asks.append((check.__name__, reason))
    if asks:
        reason = " ".join(dict.fromkeys(why for _, why in asks))
        return Verdict(decision="ask", check=asks[0][0], reason=reason)
    return ALLOW


def judge_call(case: Case) -> Verdict:
    verdict = judge(case, TOOL_CHECKS)
    with suppress(Exception):  # Then the risk check has denied it.
        if score := assess(case).score:
            return verdict.model_copy(update={"risk": score})
    return verdict


def case_of(agent: AgentState, facts: Facts, step: Step, parsed: Tool | str) -> Case:
    if isinstance(parsed, str):
        return Case(agent, facts, step, problem=parsed)
    return Case(agent, facts, step, parsed.effects(), "", parsed.switches, parsed.suite)


def parse(call: ToolCall, tools: Mapping[str, type[Tool]], agent: AgentState) -> Tool | str:
    """The call, ready to run, or what is wrong with it."""
    if call.tool not in tools:
        offered = ", ".join(spec.name for spec in agent.context.tools)
        return f"There is no tool {call.tool!r}. The tools are {offered}."
    if call.cut_off:
        return "The reply was cut off in this call. Send it again, in smaller pieces."
    try:
        arguments = from_json(call.arguments_json)
    except ValueError as error:
        return f"The arguments are not valid JSON: {error}."
    if not isinstance(arguments, dict):
        return f"The arguments must be a JSON object, not {to_json(arguments).decode()[:40]}."
    try:
        parsed = tools[call.tool].parsed(arguments).under(agent.run.settings)
        effects = parsed.effects()  # A user's tool works them out with the user's own code.
        for path in (*effects.reads, *effects.writes):
            check_length(path)
        return parsed
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()[:10])
        expected = ", ".join(tools[call.tool].spec().parameters.get("properties", ()))
        return f"Bad arguments. {'; '.join(faults)}. {call.tool} takes {expected}."
    except Exception as error:
        return f"The arguments cannot be used: {error}"


def declared(parsed: Tool | str) -> Effects | None:
    return None if isinstance(parsed, str) else parsed.effects()


def _matches(rule: Rule, case: Case) -> str:
    effects = case.effects
    if rule.shell and effects.command:
        return shell.parse(effects.command).touches(rule.shell)
    # A host that is asked for may be a pattern itself, and so include the rule's.
    host = rule.host and any(
        hosts.covered(each, [rule.host]) or ("*" in each and hosts.covered(rule.host, [each]))
        for each in effects.hosts
    )
    return "yes" if host or names_tool(rule.tool, case.tool) else "no"
