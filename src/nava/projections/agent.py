"""One agent of a run: its conversation, what it holds, and what it has in hand."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import TYPE_CHECKING, Any

from nava.domain import events as e
from nava.domain.conversation import (
    Message,
    Reply,
    Todo,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
    UserText,
    for_another_model,
    rebased,
)
from nava.domain.files import within
from nava.domain.labels import PUBLIC, Label
from nava.domain.model_settings import ModelSettings
from nava.domain.reports import AgentSummary
from nava.domain.rules import Rules
from nava.domain.settings import Settings
from nava.projections.budget import Spending
from nava.projections.context import Context, shortened
from nava.projections.repeats import Repeats
from nava.projections.step import Step

if TYPE_CHECKING:
    from nava.projections.run import RunState

MAIN = "main"
WINDOW_AFTER_OVERFLOW = 0.8  # Of the prompt that did not fit.


class AgentState:
    def __init__(
        self,
        run: "RunState",
        hired: e.AgentStarted | None = None,
        parent: "AgentState | None" = None,
    ) -> None:
        self.run, self.hired, self.parent = run, hired, parent
        self.name = hired.agent if hired else MAIN
        self.line: list[AgentState] = [self, *(parent.line if parent else ())]  # Up to the main.
        start, started = hired or run.started, run.started
        self.words = [hired.message] if hired else run.objectives  # No compaction drops these.
        inherited = () if hired else started.conversation
        system = "\n\n".join(filter(None, (started.system_prompt, start.brief)))
        self.context = Context(system, start.tools, inherited or [UserText(self.words[-1])])
        self.label: Label = parent.label if parent else started.label
        self.seen: dict[str, str] = dict(parent.seen if parent else started.seen)
        self.todo: tuple[Todo, ...] = () if hired else started.todo
        self.spent = Spending(elapsed_s=hired.elapsed_s if hired else 0)
        self.usage = Usage()  # Its own, where `spent` includes its children's.
        self.steps: list[Step] = []
        self.repeats = Repeats()
        self.calls: tuple[ToolCall, ...] = ()  # Of the last reply, until all have results.
        self.turn: list[Step] = []  # Those of `calls` that have been requested.
        self.unsettled: list[Step] = []  # Irreversible calls that went wrong.
        self.read_up_to: dict[str, int] = {}  # By topic, as a count of the run's messages.
        self.first_message = len(run.bus)
        self.summary_reply: Reply | None = None  # Until the compaction that it is for.
        self.compactions = 0
        self.compact = False  # Nothing has been said since the last one.
        self.result = ""  # The arguments of the call that gave its answer, if one has.
        self.ended: e.AgentEnded | None = None
        self._news: list[Message] = []
        self.model = self._own_model()
        self.take_up()

    def take_up(self) -> None:
        """A process begins to drive it."""
        self.failures: list[e.ModelFailed] = []  # Since the last reply.
        self.reminders = 0  # Since the last reply that called a tool.
        self.overflows = 0  # Since the last turn.
        self.asking: e.ModelRequested | None = None
        self.paused: Step | None = None  # At a question that nobody was there to answer.
        self.exhausted = ""  # Why it can make no more calls, once that is so.
        self.use(self._own_model())

    def _own_model(self) -> ModelSettings:
        if self.hired and self.parent:
            return self.hired.terms.model or self.parent.model
        return self.run.settings.model

    def use(self, model: ModelSettings) -> None:
        if model.name != self.model.name:
            self._rebuild(map(for_another_model, self.context.messages))
        self.model, self.window = model, model.context_window
        self.adopt()

    def adopt(self) -> None:
        self.rules: Rules = self.rules_under(self.run.settings)

    def rules_under(self, settings: Settings) -> Rules:
        parent = self.parent.rules_under(settings) if self.parent else None
        hired, started = self.hired, self.run.started
        role, terms = (hired.errand.role, hired.terms) if hired else (started.role, started.terms)
        root, model, asked = started.workspace, self.model, hired.errand if hired else None
        return Rules(settings, role, root, terms, model=model, parent=parent, asked=asked)

    def _rebuild(self, messages: Iterable[Message], more: Iterable[ToolSpec] = ()) -> None:
        tools = (*self.context.tools, *more)
        self.context = Context(self.context.system, tools, map(rebased, messages))

    # Reading

    @property
    def depth(self) -> int:
        return len(self.line) - 1

    @property
    def waits(self) -> list[Step]:
        """Its calls that are waiting for other agents."""
        return [step for step in self.turn if step.waiting]

    def stain_on(self, top: str) -> Label:
        """The label of what other agents have written at or below a path."""
        labels = {
            label
            for writer, files in self.run.stains.items()
            for path, label in (files.items() if writer != self.name else ())
            if within(path, top)
        }
        return reduce(Label.joined, sorted(labels), PUBLIC)

    def family(self) -> Iterator["AgentState"]:
        """It and all below it, each before its children."""
        yield self
        for step in self.steps:
            for child in step.children:
                yield from child.family()

    def summary(self) -> AgentSummary:
        hired, end = self.hired, self.ended or self.run
        steps = (step for agent in self.family() for step in agent.steps)
        return AgentSummary(
            agent=self.name,
            role=self.rules.role_name,
            parent=self.parent.name if self.parent else None,
            step=hired.step if hired else None,
            task=hired.errand.task if hired else self.run.started.objective,
            model=self.model.name or "",
            status=end.status,
            answer=end.answer if self.ended or not hired else "",
            reason=end.reason,
            steps=len(self.steps),
            usage=self.usage,
            total_usage=self.spent.usage,
            changed=tuple(sorted({change.path for step in steps for change in step.changes})),
            compactions=self.compactions,
            began_s=hired.elapsed_s if hired else 0,
            ended_s=self.spent.elapsed_s,
        )

    # Folding

    def judged(self, event: e.ModelRequested | e.CallDecided) -> None:
        self._worked_until(event.facts.elapsed_s)
        check, reason = event.verdict.check, event.verdict.reason
        if check in ("budget", "share", "loop_guard", "model_clearance"):
            holder = self.run if check == "budget" else self
            holder.exhausted = holder.exhausted or reason

    def _worked_until(self, elapsed_s: float) -> None:
        for agent in self.line:
            agent.spent.elapsed_s = max(agent.spent.elapsed_s, elapsed_s)

    def say(self, text: str) -> None:
        """Nothing may come between a call and its result."""
        (self._news.append if self.calls else self.context.add)(UserText(text))

    def finished(self, step: Step, receipt: e.CallFinished, *, job_lives: bool) -> None:
        self.seen.update(receipt.saw)
        self.label = self.label.joined(receipt.label)
        if receipt.outcome == "done":
            self.read_up_to |= dict.fromkeys(step.effects.receives, len(self.run.bus))
        if receipt.outcome == "done" and step.effects.concludes:
            self.result = step.call.arguments_json
        if step.compensates:
            return
        if receipt.unsettled:
            self.unsettled.append(step)
        if self.run.started.guest:  # It keeps its own conversation, and minds its own loops.
            self.turn, self.paused = [each for each in self.turn if each is not step], None
            return
        self.repeats.finished(step.call, receipt, self.rules.role.max_retries, job_lives=job_lives)
        results: list[Message] = [
            ToolResult(s.call.id, s.receipt.output, s.receipt.images)
            for s in self.turn
            if s.receipt
        ]
        if len(results) == len(self.calls):  # In the order of the calls, however they finished.
            for message in results + self._news:
                self.context.add(message)
            self.calls, self.turn, self._news = (), [], []

    def _charge(self, usage: Usage) -> None:
        self.usage += usage
        for agent in self.line:
            agent.spent.add(usage)

    def _model_requested(self, event: e.ModelRequested) -> None:
        self.judged(event)
        self.asking = event if event.verdict.decision == "allow" else None

    def _model_failed(self, event: e.ModelFailed) -> None:
        self.asking = None
        self.failures.append(event)
        if event.usage:
            self._charge(event.usage)
        if event.overflow:
            self.window = int(min(self.window, self.context.tokens) * WINDOW_AFTER_OVERFLOW)
            self.overflows, self.compact = self.overflows + 1, False

    def _model_replied(self, event: e.ModelReplied) -> None:
        request, self.asking, self.failures = self.asking, None, []
        self._charge(event.usage)
        self._worked_until(event.elapsed_s)
        if request and request.summarising:
            self.summary_reply = event.reply
            return
        self.context.counted(event.usage)
        self.context.add(event.reply)
        self.calls, self.turn, self.overflows, self.compact = event.reply.calls, [], 0, False
        if self.calls:
            self.reminders = 0

    def _model_switched(self, event: e.ModelSwitched) -> None:
        self.failures, self.overflows = [], 0
        self.use(event.model)

    def _compacted(self, event: e.ContextCompacted) -> None:
        kept = self.context.messages[len(self.context.messages) - event.kept :]
        self._rebuild([UserText(event.text), *shortened(kept, event)])
        self.summary_reply, self.compact = None, True
        self.compactions += 1

    def _truncated(self, event: e.ContextTruncated) -> None:
        self.window = min(self.window, event.read_tokens or self.window)
        self.run.warnings.append(event.warning)

    def _tools_loaded(self, event: e.ToolsLoaded) -> None:
        self._rebuild(self.context.messages, event.tools)

    def _todo_set(self, event: e.TodoSet) -> None:
        self.todo = event.items

    def _reminded(self, event: e.AgentReminded) -> None:
        self.context.add(UserText(event.text))
        self.reminders += 1

    def _told(self, event: e.AgentTold) -> None:
        self.say(event.text)

    def _ended(self, event: e.AgentEnded) -> None:
        self.ended = event
        if self.parent:  # What it could not settle must still reach a compensation or a person.
            self.parent.unsettled += self.unsettled
            self.unsettled = []


FOLDS: dict[type[e.Event], Callable[[AgentState, Any], None]] = {
    e.ModelRequested: AgentState._model_requested,
    e.ModelFailed: AgentState._model_failed,
    e.ModelReplied: AgentState._model_replied,
    e.ModelSwitched: AgentState._model_switched,
    e.ContextCompacted: AgentState._compacted,
    e.ContextTruncated: AgentState._truncated,
    e.ToolsLoaded: AgentState._tools_loaded,
    e.TodoSet: AgentState._todo_set,
    e.AgentReminded: AgentState._reminded,
    e.AgentTold: AgentState._told,
    e.AgentEnded: AgentState._ended,
}
