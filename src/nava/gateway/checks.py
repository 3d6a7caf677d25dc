"""The gateway's checks. Each is a pure function of the call, the run and the recorded facts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from nava.domain.conversation import ToolCall
from nava.domain.effects import ALLOW, NO_EFFECTS, Decision, Effects, Facts, Verdict
from nava.domain.globs import matcher
from nava.domain.settings import Rule, matching
from nava.domain.tool import Tool
from nava.projections.run import RunState
from nava.projections.step import Step

GATEWAY_VERSION = 1  # Raise it when the same call and facts can get another verdict.


class Case(NamedTuple):
    """A call to be judged. For a model call, only the first two are given."""

    state: RunState
    facts: Facts
    step: Step | None = None
    effects: Effects = NO_EFFECTS
    problem: str = ""  # Why the call could not be parsed.

    @property
    def tool(self) -> str:
        return self.step.call.tool if self.step else ""


Objections = Iterator[tuple[Decision, str]]


def schema(case: Case) -> Objections:
    if case.problem:
        yield "deny", case.problem


def scope(case: Case) -> Objections:
    effects, allowed = case.effects, matching(case.state.settings.policy.allow, "write")
    for given, place in case.facts.places.items():
        name = given if given == place.path else f"{given} (which is {place.path})"
        if place.zone == "protected":
            yield "deny", f"{name} holds keys or NAVA's own data, and is closed to every tool."
        elif place.zone == "outside" and not effects.command:
            yield "deny", f"{name} is outside the workspace, {case.state.started.workspace}."
        elif place.zone == "outside":
            yield "ask", f"{name} is outside the workspace, so changes there cannot be undone."
        elif place.zone == "uncovered" and (effects.command or not allowed(place.path)):
            yield "ask", f"{name} has no full snapshot, so changes to it cannot be undone."
        elif place.zone == "git_control":
            yield "ask", f"{name} tells git what to run later, outside any sandbox."
    if effects.command and case.facts.sandbox is None:
        yield (
            "ask",
            "There is no sandbox here (install bubblewrap), so the command can do all that you "
            "can. Only its changes in the workspace can be undone.",
        )


def reversibility(case: Case) -> Objections:
    if not (what := case.effects.irreversible):
        return
    if not any(fnmatchcase(case.tool, rule.tool) for rule in case.state.settings.policy.allow):
        yield "ask", f"It {what}, which cannot be undone."
    for step in case.state.steps:
        if step.call.tool == case.tool and step.receipt and step.outcome == "unknown":
            yield "ask", f"Step {step.number} may have done this already."


def policy(case: Case) -> Objections:
    rules = case.state.settings.policy
    for rule in rules.deny:
        if _matches(rule, case):
            yield "deny", f"The rule deny {rule} forbids this."
    for rule in rules.ask:
        if _matches(rule, case):
            yield "ask", f"The rule ask {rule} covers this."


def budget(case: Case) -> Objections:
    limits, tokens = case.state.settings.budget, case.state.spent.tokens
    if case.step and case.step.number > limits.max_steps:
        yield "deny", f"The run has used its {limits.max_steps} steps (budget.max_steps)."
    if tokens >= limits.max_tokens:
        yield (
            "deny",
            f"The run has used {tokens} of {limits.max_tokens} tokens (budget.max_tokens).",
        )
    if case.facts.elapsed_s >= limits.max_seconds:
        yield "deny", f"The run has used its {limits.max_seconds:g} seconds (budget.max_seconds)."


Check = Callable[[Case], Objections]

# The budget comes first, so that calls that would be refused anyway still use it up.
TOOL_CHECKS: Sequence[Check] = (budget, schema, scope, reversibility, policy)
MODEL_CHECKS: Sequence[Check] = (budget,)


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
        return Verdict(decision="ask", check=asks[0][0], reason=" ".join(why for _, why in asks))
    return ALLOW


def parse(call: ToolCall, tools: Mapping[str, type[Tool]]) -> Tool | str:
    """The call, ready to run, or what is wrong with it."""
    if call.tool not in tools:
        return f"There is no tool {call.tool!r}. The tools are {', '.join(tools)}."
    if call.cut_off:
        return "The reply was cut off in this call. Send it again, in smaller pieces."
    try:
        arguments = from_json(call.arguments.strip() or "{}")
    except ValueError as error:
        return f"The arguments are not valid JSON: {error}."
    if not isinstance(arguments, dict):
        return f"The arguments must be a JSON object, not {to_json(arguments).decode()[:40]}."
    try:
        given = {key: value for key, value in arguments.items() if value is not None}
        return tools[call.tool].model_validate(given)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()[:10])
        expected = ", ".join(tools[call.tool].model_fields)
        return f"Bad arguments. {'; '.join(faults)}. {call.tool} takes {expected}."


def declared(parsed: Tool | str) -> tuple[Effects | None, str]:
    """A parsed call's effects, or its problem."""
    return (None, parsed) if isinstance(parsed, str) else (parsed.effects(), "")


def _matches(rule: Rule, case: Case) -> bool:
    if rule.tool:
        return fnmatchcase(case.tool, rule.tool)
    matches = matcher(rule.read or rule.write)
    # Writing a file can disclose it, so a rule on reading covers writing too.
    paths = case.effects.writes + (case.effects.reads if rule.read else ())
    places = (case.facts.places[path] for path in paths)
    return any(
        matches(path)
        for place in places
        if place.zone not in ("outside", "protected")
        for path in (place.path, place.alias)
        if path
    )
