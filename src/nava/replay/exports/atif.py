"""A run as a trajectory in Harbor's Agent Trajectory Interchange Format.

An ATIF step is a turn of the conversation, and so not one of NAVA's steps. What ATIF has no field
for is in `extra`, under `nava`.
"""

from collections import deque

from pydantic_core import to_json

from nava import __version__
from nava.domain import events as e
from nava.domain.conversation import Reply, ToolCall, ToolResult, Usage, UserText
from nava.projections.run import RunState
from nava.projections.step import Step
from nava.replay.exports.evidence import Evidence
from nava.replay.exports.fields import (
    Json,
    about_call,
    about_run,
    about_verdict,
    arguments_of,
    present,
)


def render(evidence: Evidence) -> bytes:
    state, usage = evidence.state, evidence.state.spent.usage
    turns = _Turns(state)
    for record in evidence.records:
        turns.take(record)
    tools = [{"type": "function", "function": tool.model_dump()} for tool in state.started.tools]
    trajectory = {
        "schema_version": "ATIF-v1.8",
        "session_id": state.id,
        "trajectory_id": state.id,
        "agent": {
            "name": "nava",
            "version": __version__,
            "model_name": state.started.settings.model.name,
            "tool_definitions": tools,
        },
        "steps": turns.steps,
        "final_metrics": {
            "total_prompt_tokens": usage.input_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cached_tokens,
            "total_steps": len(turns.steps),
        },
        "extra": {"nava": about_run(evidence)},
    }
    return to_json(trajectory, indent=2) + b"\n"


class _Turns:
    def __init__(self, state: RunState) -> None:
        self.steps: list[Json] = []
        self._state = state
        self._model = state.started.settings.model.name
        self._ids: set[str] = set()
        self._speaker: Json = {}  # The turn of the latest model request.
        self._unclaimed: deque[Json] = deque()  # Its calls that no step has taken up yet.
        self._calls: dict[int, Json] = {}  # By step.

    def take(self, record: e.Record) -> None:
        match event := record.event:
            case e.RunStarted():
                self._begin(record.time, event)
            case e.RunResumed():
                self._model = event.settings.model.name
                if event.objective:
                    self._add("user", event.objective, timestamp=record.time)
            case e.AgentTold() | e.AgentReminded():
                self._add("system", event.text, timestamp=record.time)
            case e.RunEnded() | e.RunHalted() if event.status != "done":
                self._notice(record.time, event.reason, {"status": event.status})
            case e.ModelRequested(verdict=verdict) if verdict.decision != "allow":
                self._notice(record.time, verdict.reason, about_verdict(verdict))
            case e.ModelRequested():
                self._speaker = self._add("agent", "", timestamp=record.time, llm_call_count=1)
                self._speaker |= {"model_name": self._model, "extra": _ours(outcome="unknown")}
            case e.ModelFailed():
                self._speaker["extra"] = _ours(outcome="failed", error=event.error)
                self._speaker |= _metrics(event.usage) if event.usage else {}
            case e.ModelReplied():
                self._speaker["extra"] = _ours(outcome="done", cut_off=event.reply.cut_off)
                self._speaker |= {"message": event.reply.text} | _metrics(event.usage)
                calls = (self._call(self._speaker, call) for call in event.reply.calls)
                self._unclaimed = deque(calls)
            case e.CallRequested():
                self._claim(record.time, self._state.steps[event.step - 1])
            case e.CallSettled():
                self._calls[event.step]["extra"]["nava"]["settled_by"] = event.by

    def _begin(self, time: str, started: e.RunStarted) -> None:
        self._add("system", started.system_prompt, timestamp=time)
        messages = started.conversation or (UserText(started.objective),)
        # A fork's own messages are the news that it is one, and then its objective if it has one.
        inherited = len(messages) - (2 if messages[-1] == UserText(started.objective) else 1)
        objectives = {*started.earlier_objectives, started.objective}
        turn: Json = {}
        calls: dict[str, Json] = {}
        for index, message in enumerate(messages):
            mark: Json = {"is_copied_context": True} if index < inherited else {"timestamp": time}
            match message:
                case UserText(text):
                    self._add("user" if text in objectives else "system", text, **mark)
                case Reply():
                    turn = self._add("agent", message.text, **mark)
                    calls = {call.id: self._call(turn, call) for call in message.calls}
                case ToolResult(call_id, text):
                    _observe(turn, calls[call_id], text)

    def _claim(self, time: str, step: Step) -> None:
        if step.compensates:  # No model asked for it.
            turn = self._add("agent", "", timestamp=time, llm_call_count=0)
            call = self._call(turn, step.call)
        else:
            turn, call = self._speaker, self._unclaimed.popleft()
        call["extra"]["nava"] |= about_call(step)
        self._calls[step.number] = call
        if step.receipt:
            _observe(turn, call, step.receipt.output)

    def _call(self, turn: Json, call: ToolCall) -> Json:
        name = call.id
        while name in self._ids:  # Some servers number the calls of each reply afresh.
            name += f"-{turn['step_id']}"
        self._ids.add(name)
        arguments = arguments_of(call)
        made = {
            "tool_call_id": name,
            "function_name": call.tool,
            "arguments": arguments or {},
            "extra": _ours(
                original_id=call.id if name != call.id else None,
                raw_arguments=call.arguments if arguments is None else None,
            ),
        }
        turn.setdefault("tool_calls", []).append(made)
        return made

    def _notice(self, time: str, text: str, about: Json) -> None:
        """The model was not shown it, so it is an observation with no message."""
        observation = {"results": [{"content": text}]}
        self._add("system", "", timestamp=time, observation=observation, extra=_ours(**about))

    def _add(self, source: str, message: str, **more: object) -> Json:
        turn = {"step_id": len(self.steps) + 1, "source": source, "message": message, **more}
        self.steps.append(turn)
        return turn


def _observe(turn: Json, call: Json, output: str) -> None:
    results = turn.setdefault("observation", {"results": []})["results"]
    results.append({"source_call_id": call["tool_call_id"], "content": output})


def _metrics(usage: Usage) -> Json:
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "cached_tokens": usage.cached_tokens,
    }
    return {"metrics": counts | {"extra": _ours(usage_estimated=usage.estimated)}}


def _ours(**fields: object) -> Json:
    return {"nava": present(**fields)}
