"""The answers that a reader wants first."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from nava.domain import events as e
from nava.domain.conversation import Usage
from nava.domain.model_settings import is_scripted
from nava.domain.words import counted
from nava.projections.run import RunState
from nava.projections.step import Step
from nava.replay.exports.evidence import Evidence
from nava.replay.exports.html.calls import title
from nava.replay.exports.html.diffs import Diffs
from nava.replay.exports.html.text import Excerpt, excerpt, short
from nava.replay.exports.html.timeline import ENDINGS, MAX_CHARS, Timeline

# An answer from one of these was given by a rule, with no question put to anybody.
_RULES = ("the standing approval of ", "--on-ask ")


class Mention(NamedTuple):
    step: int
    action: str
    subject: str
    why: str


class Summary(NamedTuple):
    title: str
    objectives: list[Excerpt]
    answer: Excerpt
    ending: str
    tone: str
    cautions: list[tuple[str, str]]
    changed: str
    asked: int  # Questions that were for a person.
    questions: list[Mention]
    refused: list[Mention]
    lasting: list[Mention]
    models: list[str]
    requests: int
    unpriced: int  # Those of them that used tokens at no known price.
    tools: list[tuple[str, int]]


def summarise(evidence: Evidence, diffs: Diffs, timelines: list[Timeline]) -> Summary:
    state, events = evidence.state, [record.event for record in evidence.records]
    models = list(dict.fromkeys(model for each in timelines for model in each.models))
    answers = [each for each in events if isinstance(each, e.ModelReplied | e.ModelFailed)]
    questions = _questions(events)
    ending, tone = ENDINGS[state.status]
    return Summary(
        title=short(" ".join(state.started.objective.split()), 200),
        objectives=[excerpt(each, MAX_CHARS) for each in state.objectives if each],
        answer=excerpt(state.answer, MAX_CHARS),
        ending=ending,
        tone=tone,
        cautions=list(_cautions(state, models)),
        changed=_changed(diffs),
        asked=sum(not (answer and answer.by.startswith(_RULES)) for _, answer in questions),
        questions=[_mention(state.steps[step - 1], _said(answer)) for step, answer in questions],
        refused=[_mention(step, why) for step in state.steps if (why := _refusal(step))],
        lasting=[
            _mention(step, f"It {'; it '.join(step.beyond_undo)}.")
            for step in state.steps
            if step.started and step.beyond_undo
        ],
        models=models,
        requests=len(answers),
        unpriced=sum(_unpriced(each.usage) for each in answers if each.usage),
        tools=Counter(short(step.call.tool, 60) for step in state.steps).most_common(),
    )


def _unpriced(usage: Usage) -> bool:
    return usage.cost_usd is None and bool(usage.input_tokens or usage.output_tokens)


def _mention(step: Step, why: str) -> Mention:
    return Mention(step.number, *title(step), short(why))


def _questions(events: list[e.Event]) -> list[tuple[int, e.CallAnswered | None]]:
    """A question that is put again after a pause counts once. Once answered, it counts anew."""
    found: list[tuple[int, e.CallAnswered | None]] = []
    waiting: dict[str, int] = {}
    for event in events:
        if isinstance(event, e.ApprovalRequested) and event.id not in waiting:
            waiting[event.id] = len(found)
            found.append((event.step, None))
        elif isinstance(event, e.CallAnswered) and event.id in waiting:
            found[waiting.pop(event.id)] = (event.step, event)
    return found


def _said(answer: e.CallAnswered | None) -> str:
    if answer is None:
        return "Not answered."
    return f"{'Approved' if answer.approved else 'Refused'} by {answer.by}."


def _refusal(step: Step) -> str:
    if step.outcome != "denied":
        blocked = step.receipt and [host for host, let in step.receipt.contacts if not let]
        return f"It ran, but was kept from {', '.join(blocked)}." if blocked else ""
    if step.answered and not step.approved:
        return _said(step.answered)
    return (step.decided and step.decided.verdict.reason) or "Refused."


def _changed(diffs: Diffs) -> str:
    parts = [f"{counted(number, 'file')} {verb}" for verb, number in sorted(diffs.files.items())]
    if diffs.folders:
        parts.append(f"{counted(diffs.folders, 'change')} to folders")
    if diffs.in_git:
        parts.append(f"{counted(diffs.in_git, 'change')} to git's own records")
    return ", ".join(parts) + "." if parts else "The run left no file in its folder changed."


def _cautions(state: RunState, models: list[str]) -> Iterator[tuple[str, str]]:
    history = state.history
    if scripted := [model for model in models if is_scripted(model)]:
        which = "The" if scripted == models else "Some of the"
        yield "Scripted", f"{which} replies were played from a file, not written by a real model."
    if parent := state.started.forked_from:
        origin = f"It began as a copy of run {parent.run} after step {parent.step}."
        yield "Forked", f"{origin} That run's steps are not on this page."
    if history.head != history.tip:
        after = f" after step {history.head}" * bool(history.head)
        yield "Undone", f"The changes that the run made to its folder{after} were taken back."
    elif any(edit.origin == "undo" and edit.changes for edit in history.edits):
        yield "Undo used", "Some changes were taken back along the way. The timeline says when."
    if history.freed:
        yield "Copies freed", "Saved copies of its files are gone, so undo cannot bring them back."
    if state.lost_track or any(edit.origin == "uncertain" for edit in history.edits):
        yield "Uncertain", "Some files may have been changed by the run or by someone else."
    for warning in dict.fromkeys(state.warnings):
        yield "Not all was read", short(warning)
    if doubts := state.in_doubt:
        numbers = ", ".join(str(step.number) for step in doubts)
        yield "In doubt", f"It is not known whether these steps took effect: {numbers}."
