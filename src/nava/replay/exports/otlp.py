"""A run as one OpenTelemetry trace: an ExportTraceServiceRequest in OTLP/JSON.

Names follow the GenAI conventions. What those have no name for is under `nava.`.
"""

from pydantic_core import to_json

from nava.domain import events as e
from nava.domain.conversation import Reply, ToolCall, Usage, UserText
from nava.domain.model_settings import ModelSettings
from nava.projections.agent import AgentState
from nava.projections.step import Step
from nava.replay.exports.evidence import Evidence, Moment
from nava.replay.exports.fields import (
    Json,
    about_agent,
    about_call,
    about_run,
    about_verdict,
    arguments_of,
    present,
)
from nava.replay.exports.otlp_wire import CLIENT, INTERNAL, Span, ids, nanoseconds, ours, written

PROVIDERS = {"gemini": "gcp.gemini"}  # Where the conventions have another name.

# The fields that a span event keeps of each of these.
AGENT_EVENTS: dict[type[e.Event], set[str]] = {
    e.RunResumed: set(),
    e.RunEnded: {"status", "reason"},
    e.RunHalted: {"status", "reason"},
    e.UserSaid: {"text"},
    e.AgentEnded: {"status", "reason"},
    e.ContextCompacted: {"text", "kept"},
    e.ContextTruncated: {"warning"},
    e.MessagePublished: {"topic", "text"},
}
CALL_EVENTS: dict[type[e.Event], set[str]] = {
    e.ApprovalRequested: {"reason", "afterwards"},
    e.CallAnswered: {"approved", "by"},
    e.ApprovalDeferred: set(),
    e.CallStarted: set(),
    e.CallFinished: {"outcome", "unsettled"},
    e.CallSettled: {"by"},
    e.JobEnded: {"exit_code"},
}


def render(evidence: Evidence) -> bytes:
    return written(evidence.state.id, _spans(evidence))


def _spans(evidence: Evidence) -> list[Span]:
    state = evidence.state
    spans: dict[str, Span] = {}  # By place, each after its parent.
    attempts: dict[str, Span] = {}  # The latest of each agent.
    for number, moment in enumerate(evidence.moments()):
        record, name, span = moment.record, moment.agent.name, None
        match event := record.event:
            case e.RunStarted():
                span = _agent(record, state.main, moment.agent.model, about_run(evidence))
            case e.AgentStarted():
                model = moment.agent.run.agents[event.agent].model
                span = _agent(record, state.agents[event.agent], model, {})
            case e.ModelRequested():
                span = attempts[name] = _attempt(moment, number, event)
            case e.ModelReplied() | e.ModelFailed():
                _answered(attempts[name], moment, event)
            case e.CallRequested():
                span = _call(record, state.steps[event.step - 1])
        if span:
            spans[span.place] = span
        if (fields := _noted(event)) is not None:
            spans[_place(name)].note(record, fields)
        elif (kept := CALL_EVENTS.get(type(event))) is not None:
            spans[f"step {vars(event)['step']}"].note(record, event.model_dump(include=kept))
    return list(spans.values())


def _noted(event: e.Event) -> Json | None:
    """What its agent's span keeps of it."""
    match event:
        case e.ModelSwitched():
            return {"model": event.model.name, "reason": event.reason}
        case e.TodoSet():
            return {"items": [f"[{item.status}] {item.text}" for item in event.items]}
        case e.ToolsLoaded():
            return {"tools": [tool.name for tool in event.tools]}
    kept = AGENT_EVENTS.get(type(event))
    return None if kept is None else event.model_dump(include=kept)


def _place(agent: str) -> str:
    return f"agent {agent}"


def _agent(start: e.Record, agent: AgentState, model: ModelSettings, more: Json) -> Span:
    """Its usage includes that of all below it. `model` is the one that it began with."""
    started, summary, said = agent.run.started, agent.summary(), agent.words
    if not agent.parent:
        said = said[len(started.earlier_objectives) :]
        if started.conversation and started.conversation[-1] != UserText(started.objective):
            del said[0]  # A fork that was given no objective bears its parent's.
    tools = [{"type": "function", **tool.model_dump()} for tool in agent.context.tools]
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.id": agent.name,
        "gen_ai.agent.name": summary.role,
        "gen_ai.system_instructions": _json([_text(agent.context.system)]),
        "gen_ai.tool.definitions": _json(tools),
        "gen_ai.input.messages": _json([{"role": "user", "parts": [_text(t)]} for t in said]),
        **(_output(Reply(text=summary.answer)) if summary.answer else {}),
        **_model(model),
        **_usage(summary.total_usage),
        **ours(about_agent(agent) | more),
    }
    name = f"invoke_agent {summary.role}"
    parent = f"step {summary.step}" if agent.parent else ""
    span = Span(_place(agent.name), parent, name, INTERNAL, attributes, nanoseconds(start))
    if not agent.parent and (origin := started.forked_from):
        span.links.append(ids(origin.run, f"step {origin.step}" if origin.step else span.place))
    if summary.status in ("failed", "stopped", "interrupted"):
        span.fail(summary.status, summary.reason)
    return span


def _attempt(moment: Moment, number: int, request: e.ModelRequested) -> Span:
    agent, verdict = moment.agent, request.verdict
    about = {"agent": agent.name, "outcome": "unknown", "summarising": request.summarising}
    attributes = {
        "gen_ai.operation.name": "chat",
        **_model(agent.model),
        **ours(about_verdict(verdict) | about),
    }
    name, start = f"chat {agent.model.bare_name}", nanoseconds(moment.record)
    span = Span(f"event {number}", _place(agent.name), name, CLIENT, attributes, start)
    if verdict.decision != "allow":
        span.attributes["nava.outcome"] = "denied"
        span.fail("denied", verdict.reason)
    return span


def _answered(span: Span, moment: Moment, event: e.ModelReplied | e.ModelFailed) -> None:
    span.end = nanoseconds(moment.record)
    span.attributes |= _usage(event.usage) if event.usage else {}
    if isinstance(event, e.ModelFailed):
        span.attributes |= ours({"outcome": "failed", "retryable": event.retryable})
        span.fail("failed", event.error)
    elif moment.summarising:  # Viewers would show an output message as the agent's answer.
        span.attributes |= ours({"outcome": "done", "summary": event.reply.text})
    else:
        span.attributes |= _output(event.reply) | {"nava.outcome": "done"}


def _call(record: e.Record, step: Step) -> Span:
    # A collector takes a few megabytes at a time, so a picture is only named by its type.
    images = [image.media_type for image in step.receipt.images] if step.receipt else []
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": step.call.tool,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": step.call.id,
        "gen_ai.tool.call.arguments": step.call.arguments,
        **ours(about_call(step) | present(images=images)),
    }
    name, start = f"execute_tool {step.call.tool}", nanoseconds(record)
    span = Span(f"step {step.number}", _place(step.agent), name, INTERNAL, attributes, start)
    if step.compensates:
        span.links.append(ids(step.run, f"step {step.compensates}"))
    if step.receipt and step.outcome == "done":  # The conventions keep `result` for a success.
        attributes["gen_ai.tool.call.result"] = step.receipt.output
    elif step.receipt:
        span.fail(step.outcome, step.receipt.output)
    return span


def _model(model: ModelSettings) -> Json:
    provider = PROVIDERS.get(model.provider, model.provider)
    return {"gen_ai.provider.name": provider, "gen_ai.request.model": model.bare_name}


def _usage(usage: Usage) -> Json:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        **ours(present(usage_estimated=usage.estimated, cost_usd=usage.cost_usd)),
    }


def _output(reply: Reply) -> Json:
    reason = "length" if reply.cut_off else "tool_call" if reply.calls else "stop"
    parts = [_text(reply.text)] if reply.text else []
    parts += [_request(call) for call in reply.calls]
    message = {"role": "assistant", "parts": parts, "finish_reason": reason}
    return {"gen_ai.output.messages": _json([message]), "gen_ai.response.finish_reasons": [reason]}


def _request(call: ToolCall) -> Json:
    parsed = arguments_of(call)
    arguments = call.arguments if parsed is None else parsed
    return {"type": "tool_call", "id": call.id, "name": call.tool, "arguments": arguments}


def _text(text: str) -> Json:
    return {"type": "text", "content": text}


def _json(value: object) -> str:
    """As text: a model can write numbers and nesting that protobuf cannot hold."""
    return to_json(value).decode()
