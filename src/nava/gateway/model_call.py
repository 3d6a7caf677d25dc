"""The way of a model call. It is one attempt, and durable before it is sent."""

from nava.domain import events as e
from nava.domain.conversation import Prompt, Reply, Usage
from nava.domain.effects import NO_EFFECTS
from nava.domain.errors import ModelError, UsageError
from nava.domain.ports import Observer
from nava.gateway.budget import has_room
from nava.gateway.case import Case
from nava.gateway.checks import MODEL_CHECKS, judge
from nava.gateway.kernel import Kernel

LEAST_REAL_WINDOW = 1024  # A lower count is more likely a server's placeholder, so it only warns.


def ask(kernel: Kernel, prompt: Prompt, delay_s: float) -> None:
    journal, agent = kernel.journal, kernel.agent
    kernel.check_stop()
    kernel.sleep(delay_s)
    while not has_room(agent, kernel.staff.prices):
        kernel.pause()
    if agent.run.exhausted or kernel.crew.closing:  # Another agent has found that out meanwhile.
        return
    facts = kernel.facts(NO_EFFECTS)
    verdict = judge(Case(agent, facts), MODEL_CHECKS)
    journal.stage(
        e.ModelRequested(
            digest=prompt.digest, facts=facts, verdict=verdict, summarising=prompt.summarising
        )
    )
    if verdict.decision != "allow":
        return
    try:
        with kernel.away():
            journal.confirm()
            kernel.check_stop()
            with kernel.interrupt.allowed():
                reply, usage = _send(kernel, prompt)
    except ModelError as error:
        journal.stage(
            e.ModelFailed(
                error=kernel.masker.mask(str(error)),
                retryable=error.retryable,
                retry_after_s=error.retry_after_s,
                usage=error.usage,
                overflow=error.overflow,
            )
        )
        return
    if not prompt.summarising and agent.context.was_truncated(usage):
        warning, read = _truncation(usage, agent.context.tokens), usage.input_tokens
        if read >= LEAST_REAL_WINDOW:  # What was lost may be the user's own words.
            journal.stage(e.ContextTruncated(warning=warning, read_tokens=read))
            journal.stage(
                e.ModelFailed(
                    error=warning, retryable=False, retry_after_s=0, usage=usage, overflow=True
                )
            )
            return
        if not agent.run.warnings:
            journal.stage(e.ContextTruncated(warning=warning))
    journal.stage(e.ModelReplied(reply=reply, usage=usage, elapsed_s=kernel.clock.elapsed_s()))


def _send(kernel: Kernel, prompt: Prompt) -> tuple[Reply, Usage]:
    agent = kernel.agent
    if agent.model not in kernel.models:
        try:
            kernel.models[agent.model] = kernel.staff.model(agent.model)
        except UsageError as error:
            raise ModelError(str(error)) from error
    if kernel.briefing and not agent.parent:
        prompt = prompt._replace(system=f"{prompt.system}\n\n{kernel.briefing}")
    aloud = not (agent.parent or prompt.summarising)
    heard = kernel.journal.observer if aloud else Observer()
    return kernel.models[agent.model].reply(prompt, heard.text, kernel.remaining_s(), heard.thought)


def _truncation(usage: Usage, sent: int) -> str:
    return (
        f"The server read only {usage.input_tokens:,} tokens of a prompt of about {sent:,}, so the "
        "model has not seen all of it. Raise the server's context size, or set "
        "model.context_window to the real one, so that NAVA compacts in time."
    )
