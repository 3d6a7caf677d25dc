"""The gateway's public face: all that an agent can do."""

import time
from collections.abc import Sequence
from itertools import takewhile

from nava.domain import events as e
from nava.domain.conversation import Prompt, ToolCall
from nava.domain.effects import NO_EFFECTS
from nava.domain.errors import ModelError, NavaError
from nava.domain.tool import Tool
from nava.gateway import between, recovery
from nava.gateway.checks import MODEL_CHECKS, Case, judge, parse
from nava.gateway.kernel import Kernel
from nava.gateway.pipeline import pass_through
from nava.gateway.settlement import settle
from nava.projections.run import RunState


class Gateway:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._journal = kernel.journal

    @property
    def state(self) -> RunState:
        return self._journal.state

    def ask_model(self, prompt: Prompt, delay_s: float = 0) -> None:
        """One attempt. The request is durable before it is sent."""
        kernel, journal = self._kernel, self._journal
        self._require_settled()
        kernel.interrupt.check()
        if delay_s:
            journal.commit()
            with kernel.interrupt.allowed():
                time.sleep(min(delay_s, kernel.remaining_s()))
        facts = kernel.facts(NO_EFFECTS)
        verdict = judge(Case(self.state, facts), MODEL_CHECKS)
        journal.stage(e.ModelRequested(digest=prompt.digest, facts=facts, verdict=verdict))
        if verdict.decision != "allow":
            return
        journal.commit()
        try:
            with kernel.interrupt.allowed():
                reply, usage = kernel.model.reply(
                    prompt, journal.observer.text, kernel.remaining_s()
                )
        except ModelError as error:
            journal.stage(
                e.ModelFailed(
                    error=str(error),
                    retryable=error.retryable,
                    retry_after_s=error.retry_after_s,
                    usage=error.usage,
                )
            )
        else:
            journal.stage(e.ModelReplied(reply=reply, usage=usage))

    def call_tools(self, calls: Sequence[ToolCall]) -> None:
        """Record the requests, and take the next calls that can run together to their receipts.

        Calls that only read run side by side. One that changes files runs alone and in its turn,
        since those after it may depend on it.
        """
        self._require_settled()
        for call in calls[len(self.state.turn) :]:
            self._journal.stage(e.CallRequested(step=len(self.state.steps) + 1, call=call))
        self._kernel.interrupt.check()
        pending = (
            (step, parse(step.call, self._kernel.tools))
            for step in self.state.turn
            if step.receipt is None
        )
        together = [next(pending)]
        if _only_reads(together[0][1]):
            together += takewhile(lambda request: _only_reads(request[1]), pending)
        pass_through(self._kernel, together)

    def settle(self) -> None:
        self._kernel.interrupt.check()
        settle(self._kernel, self.state.unsettled[0])

    def remind(self, text: str) -> None:
        self._journal.stage(e.AgentReminded(text=text))

    def resume(self, resumed: e.RunResumed, news: str) -> None:
        """Take up the run again. `news` is what the model has missed."""
        kernel, journal, state = self._kernel, self._journal, self.state
        stock = None
        if state.lost_track:
            recovery.take_stock(journal, kernel.workspace, kernel.interrupt)
            stock = kernel.workspace.captured()
        next_up = next((step for step in state.turn if step.receipt is None), None)
        paused = next_up is not None and next_up.decision == "ask"
        if resumed.objective or not paused or any(s.outcome == "unknown" for s in state.turn):
            recovery.close_unstarted(journal)
        if news:
            journal.stage(e.AgentTold(text=news))
        journal.stage(resumed)
        if stock:
            journal.stage(stock)
        journal.commit()

    def end(self, ending: e.RunEnded | e.RunHalted) -> None:
        kernel, halted = self._kernel, isinstance(ending, e.RunHalted)
        if self.state.captured and not getattr(ending, "lost_track", False):
            between.observe_at_end(kernel)
        if (captured := kernel.workspace.finish(at_once=halted)) and not self.state.captured:
            self._journal.stage(captured)
        self._journal.stage(ending)
        self._journal.commit(settle=True)

    def close(self) -> None:
        for job in self._kernel.jobs.values():
            job.command.stop()

    def _require_settled(self) -> None:
        if self.state.unsettled:
            raise NavaError(f"Step {self.state.unsettled[0].number} has to be settled first.")


def _only_reads(parsed: Tool | str) -> bool:
    return isinstance(parsed, str) or parsed.effects().only_reads
