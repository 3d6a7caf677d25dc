"""What the trace formats say in the same way."""

from math import isfinite
from typing import Any

from pydantic_core import from_json

from nava.domain.conversation import ToolCall
from nava.domain.effects import Verdict
from nava.projections.agent import AgentState
from nava.projections.step import Step
from nava.replay.exports.evidence import Evidence

Json = dict[str, Any]

MAX_NESTING = 32  # Of a call's arguments. Readers refuse a whole document that is too deep.


def about_run(evidence: Evidence) -> Json:
    summary = evidence.state.summary()
    origin = summary.forked_from
    return present(
        warnings=list(summary.warnings),
        undone=summary.undone,
        forked_from=origin and origin.run,
        forked_at_step=origin and origin.step,
        checkpoint=evidence.checkpoint,
        verifier_key=evidence.key,
    )


def about_agent(agent: AgentState) -> Json:
    summary = agent.summary()
    return present(
        agent=summary.agent,
        role=summary.role,
        parent=summary.parent,
        started_by_step=summary.step,
        status=summary.status,
        reason=summary.reason,
        compactions=summary.compactions,
        own_cost_usd=summary.usage.cost_usd,
    )


def about_call(step: Step) -> Json:
    answer = step.answered
    return (about_verdict(step.decided.verdict) if step.decided else {}) | present(
        step=step.number,
        agent=step.agent,
        outcome=step.outcome,
        finished=step.receipt is not None,
        approved=answer and answer.approved,
        approver=answer and answer.by,
        compensates=step.compensates or None,
        changed=[change.path for change in step.changes],
        agents=[child.name for child in step.children],
    )


def about_verdict(verdict: Verdict) -> Json:
    return present(
        decision=verdict.decision, check=verdict.check, reason=verdict.reason, risk=verdict.risk
    )


def present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def arguments_of(call: ToolCall) -> Json | None:
    """None unless the model wrote an object that any JSON reader can take."""
    try:
        parsed = from_json(call.arguments_json)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) and _readable(parsed, MAX_NESTING) else None


def _readable(value: object, room: int) -> bool:
    if isinstance(value, dict | list):
        held = value.values() if isinstance(value, dict) else value
        return room > 0 and all(_readable(each, room - 1) for each in held)
    return not isinstance(value, float) or isfinite(value)
