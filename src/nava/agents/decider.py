"""The agent: a pure function from a run's state to its next command.

Time, replies, results and people's answers reach it only as events. So running it again over a
record is replay, and needs no other machinery.
"""

from typing import NamedTuple

from nava.domain.conversation import Prompt, Reply, ToolCall
from nava.domain.events import RunEnded
from nava.projections.run import RunState
from nava.projections.step import Step

DECIDER_VERSION = 1  # Raise it when the same events can lead to another command.

MAX_ATTEMPTS = 5
MAX_REMINDERS = 2
CUT_OFF = "Your reply was cut off at the output limit. Go on, more briefly."
EMPTY = "Your reply was empty. Call a tool, or give your final answer."


class AskModel(NamedTuple):
    prompt: Prompt
    delay_s: float = 0


class CallTools(NamedTuple):
    calls: tuple[ToolCall, ...]


class Remind(NamedTuple):
    text: str


class Settle(NamedTuple):
    step: Step


Command = AskModel | CallTools | Remind | Settle | RunEnded


def decide(state: RunState) -> Command:
    if state.spent.exhausted:
        return RunEnded(status="stopped", reason=state.spent.exhausted)
    if (step := state.paused) and (question := step.question):
        needs = "a look" if question.afterwards else "approval"
        reason = f"Step {step.number} needs {needs}. {question.reason}"
        return RunEnded(status="waiting", reason=reason)
    if state.unsettled:
        return Settle(state.unsettled[0])
    if state.calls:
        return CallTools(state.calls)
    if state.failures:
        return _retry(state)
    last = state.context.messages[-1]
    if isinstance(last, Reply):
        return _conclude(state, last)
    return AskModel(state.context.prompt())


def _retry(state: RunState) -> Command:
    failure, attempts = state.failures[-1], len(state.failures)
    if not failure.retryable:
        return RunEnded(status="failed", reason=failure.error)
    if attempts >= MAX_ATTEMPTS:
        return RunEnded(status="failed", reason=f"{failure.error} Tried {attempts} times.")
    return AskModel(state.context.prompt(), failure.retry_after_s or 0.25 * 2**attempts)


def _conclude(state: RunState, reply: Reply) -> Command:
    if reply.text.strip() and not reply.cut_off:
        return RunEnded(status="done", answer=reply.text)
    if state.reminders < MAX_REMINDERS:
        return Remind(CUT_OFF if reply.cut_off else EMPTY)
    fault = "cut off" if reply.cut_off else "empty"
    reason = f"The model's reply was {fault} {MAX_REMINDERS + 1} times in a row."
    return RunEnded(status="failed", answer=reply.text, reason=reason)
