"""Runs, and what happens in them besides calls."""

from collections.abc import Iterable

from nava.domain import events as e
from nava.domain.conversation import Usage
from nava.domain.files import listed
from nava.domain.model_settings import is_scripted
from nava.domain.reports import Summary
from nava.domain.words import counted, dollars
from nava.projections.agent import MAIN
from nava.wording.text import Line, one_line

SHOWN_PATHS = 4


def closing_line(summary: Summary) -> str:
    line = f"Run {summary.run_id}: {summary.status}, {spent(summary.steps, summary.usage)}."
    return " ".join(filter(None, (line, summary.reason, *summary.warnings)))


def what_next(queued: Summary) -> str:
    run = queued.run_id
    if queued.schedule:
        return f"It starts a run at each {queued.schedule!r}. To end that: nava cancel {run}"
    return f"To follow it: nava watch {run}. To get its changes: nava apply {run}"


def spent(steps: int, usage: Usage) -> str:
    tokens = "about " * usage.estimated + counted(usage.input_tokens + usage.output_tokens, "token")
    cost = f", {dollars(usage.cost_usd)}" if usage.cost_usd else ""
    return f"{counted(steps, 'step')}, {tokens}{cost}"


def marked(summary: Summary) -> str:
    marks = {
        "scripted": is_scripted(summary.model),
        "undone": summary.undone,
        "schedule": bool(summary.schedule),
        "on a copy": summary.on_copy and not summary.schedule,
    }
    return "".join(f"[{mark}] " for mark, holds in marks.items() if holds) + summary.objective


def labelled(model: str) -> str:
    return f"{model} (scripted replies, not a real model)" if is_scripted(model) else model


def not_copied(missing: list[str]) -> str:
    return f"Not copied, since they have no snapshot: {listed(missing)}"


def speaker(agent: str) -> str:
    return "" if agent in ("", MAIN) else f"{agent}: "


def report_line(agent: str, status: str, changed: Iterable[str]) -> Line:
    """A child's part in the result of the call that started it."""
    paths = listed(sorted(set(changed)), SHOWN_PATHS)
    what = f"changed {paths}" if paths else "no file changed"
    return Line(one_line(f"{agent}: {status}, {what}", 200), "dim" if status == "done" else "red")


def aside(record: e.Record) -> Line | None:
    """What someone who is watching is told of an event, if it is told in one line."""
    who = speaker(record.agent)
    match event := record.event:
        case e.AgentEnded():
            said = one_line(event.reason or event.answer, 200)
            return Line(f"{who}{event.status}. {said}", "cyan" if event.status == "done" else "red")
        case e.ContextCompacted():
            return Line(f"{who}Compacted the conversation.", "dim")
        case e.ContextTruncated():
            return Line(who + event.warning, "yellow")
        case e.ModelSwitched():
            return Line(f"{who}{event.reason} Going on with {event.model.name}.", "yellow")
        case e.AgentTold():
            return Line(one_line(event.text, 300), "dim")
        case e.ModelFailed() if event.retryable or event.overflow:
            return Line(who + event.error, "yellow")
        case e.WorkspaceChanged(uncertain=True) if event.changes:
            paths = one_line(listed([change.path for change in event.changes], SHOWN_PATHS))
            return Line(f"Changed, by the run or by you: {paths}", "dim")
    return None
