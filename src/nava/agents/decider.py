"""The agent: a pure function from its state to its next command.

Time, replies, results and people's answers reach it only as events. So running it again over a
record is replay, and needs no other machinery.
"""

import re
from typing import NamedTuple

from nava.agents import compaction
from nava.domain import events as e
from nava.domain.conversation import Prompt, Reply, ToolCall
from nava.domain.tool import RESULT_TOOL
from nava.projections import team
from nava.projections.agent import AgentState
from nava.projections.step import Step

DECIDER_VERSION = 3  # Raise it when the same events can lead to another command.

MAX_ATTEMPTS = 5
MAX_OVERFLOWS = 4
MAX_REMINDERS = 2
GAVE_UP = "FAILED:"  # How a child's last message begins if it could not do its task.
REMINDERS = {
    "not the result": f"Give your answer by calling {RESULT_TOOL}.",
    "cut off": "Your reply was cut off at the output limit. Go on, more briefly.",
    "empty": "Your reply was empty. Call a tool, or give your final answer.",
    "a call written as text": "You wrote a tool call as text, so nothing was run. Make it as a "
    "real tool call. If you are done, give your final answer without one.",
}


class AskModel(NamedTuple):
    prompt: Prompt
    delay_s: float = 0


class CallTools(NamedTuple):
    calls: tuple[ToolCall, ...]


class Settle(NamedTuple):
    step: Step


class Advance(NamedTuple):
    """A wait for other agents is over: start the call's next stage, or give it its result."""

    step: Step


class Wait(NamedTuple):
    """Only another agent can change what comes next."""


Note = e.AgentReminded | e.ContextCompacted | e.ModelSwitched
Command = AskModel | CallTools | Settle | Advance | Wait | Note | e.AgentEnded | e.RunEnded


def decide(agent: AgentState) -> Command:
    if agent.run.exhausted:  # A child is left as it is, to go on if the run is given more.
        return Wait() if agent.parent else e.RunEnded(status="stopped", reason=agent.run.exhausted)
    if step := team.ripe(agent):
        return Advance(step)
    if agent.exhausted and not agent.waits:
        return _end(agent, "stopped", reason=agent.exhausted)
    if agent.unsettled and not agent.paused:
        return Settle(agent.unsettled[0])
    if agent.paused or agent.waits:
        return _wait(agent)
    if agent.calls:
        return CallTools(agent.calls)
    if agent.result:
        return _end(agent, "done", agent.result)
    if agent.failures:
        return _recover(agent)
    last = agent.context.messages[-1]
    return _conclude(agent, last) if isinstance(last, Reply) else _ask(agent)


def _end(agent: AgentState, status: e.Status, answer: str = "", reason: str = "") -> Command:
    return (e.AgentEnded if agent.parent else e.RunEnded)(
        status=status, answer=answer, reason=reason
    )


def _wait(agent: AgentState) -> Command:
    """The run pauses for a person only when no agent has anything else to do."""
    paused = (each.paused.question for each in agent.run.live if each.paused)
    if agent.parent or not (question := next(paused, None)) or not team.at_a_standstill(agent.run):
        return Wait()
    needs = "a look" if question.afterwards else "approval"
    reason = f"Step {question.step} needs {needs}. {question.reason}"
    return e.RunEnded(status="waiting", reason=reason)


def _ask(agent: AgentState, delay_s: float = 0) -> Command:
    if agent.summary_reply:
        return compaction.compacted(agent, agent.summary_reply)
    if compaction.is_due(agent):
        return AskModel(compaction.summary_prompt(agent), delay_s)
    return AskModel(agent.context.prompt(agent.name), delay_s)


def _recover(agent: AgentState) -> Command:
    failure, attempts = agent.failures[-1], len(agent.failures)
    reason = failure.error
    if failure.overflow:
        if agent.overflows <= MAX_OVERFLOWS and compaction.is_due(agent):
            return _ask(agent)
        reason += " Compaction cannot make it fit. Raise the server's context size, and "
        reason += "model.context_window with it, or choose another model."
    elif failure.retryable:
        if attempts < MAX_ATTEMPTS:
            return _ask(agent, failure.retry_after_s or 0.25 * 2**attempts)
        reason += f" Tried {attempts} times."
    if agent.model.fallback:
        return e.ModelSwitched(model=agent.model.fallback, reason=reason)
    return _end(agent, "failed", reason=reason)


def _conclude(agent: AgentState, reply: Reply) -> Command:
    if not (fault := _fault(agent, reply)):
        if agent.parent and reply.text.lstrip(" \n*#").startswith(GAVE_UP):
            return _end(agent, "failed", reply.text, "It could not do its task.")
        return _end(agent, "done", reply.text)
    if agent.reminders < MAX_REMINDERS:
        return e.AgentReminded(text=REMINDERS[fault])
    reason = f"The model's reply was {fault} {MAX_REMINDERS + 1} times in a row."
    return _end(agent, "failed", reply.text, reason)


def _fault(agent: AgentState, reply: Reply) -> str:
    if reply.cut_off:
        return "cut off"
    if not (text := reply.text.strip()):
        return "empty"
    if RESULT_TOOL in (tools := [tool.name for tool in agent.context.tools]):
        return "not the result"
    return "a call written as text" if _ends_in_a_call(text, tools) else ""


def _ends_in_a_call(text: str, tools: list[str]) -> bool:
    """In the forms that small models' templates use. An answer that goes on is only quoting one."""
    if not tools or not text.removesuffix("```").rstrip().endswith(("}", "]", ">", ")")):
        return False
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    forms = (
        rf"""["'](?:name|tool)["']\s*:\s*["']{name}["']\s*,\s*["'](?:arg\w*|param\w*|input)["']""",
        rf"""<(?:function=|invoke name=["']|tool_call>\s*){name}\b""",
        rf"\[TOOL_CALLS\]\s*{name}\b",
        rf"\A(?:```\w*\s*)?\[?{name}\(",
    )
    return re.search("|".join(forms), text) is not None
