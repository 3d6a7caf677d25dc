"""Showing a run as it happens."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TextIO

import click

from nava.app import Nava
from nava.cli.meter import Meter
from nava.cli.terminal import print_json, style_of
from nava.domain import events as e
from nava.domain.effects import Effects
from nava.domain.ports import Observer
from nava.domain.roles import Stages
from nava.domain.words import counted
from nava.wording.calls import headline, output_of
from nava.wording.runs import aside, labelled, report_line, speaker
from nava.wording.text import one_line, safe

SHOWN_LINES = 4


def event_json(record: e.Record) -> dict[str, Any]:
    name, version = record.event.kind
    data: dict[str, Any] | None = record.event.model_dump(mode="json")
    if isinstance(record.event, e.Blank):
        name, data = record.event.was, None
    place = {"position": record.position, "run": record.run, "agent": record.agent}
    return {**place, "time": record.time, "type": name, "version": version, "data": data}


@dataclass
class _Child:
    step: int
    parent: str
    status: str = "unfinished"
    changed: set[str] = field(default_factory=set)  # By it and all below it.


class Progress(Observer):
    def __init__(self, *, events: bool = False, stream: TextIO | None = None) -> None:
        self._events = events
        stream = stream or sys.stderr
        self.meter = Meter(stream)
        self._colour = stream.isatty() and not os.environ.get("NO_COLOR")
        self._said: list[str] = []
        self._calls: dict[int, str] = {}
        self._commands: set[int] = set()
        self._shown_step = 0
        self._planned: dict[int, int] = {}  # How many children each call asked for.
        self._children: dict[str, _Child] = {}

    def text(self, piece: str) -> None:
        self._said.append(piece)
        self.meter.write(safe(piece))

    def has_shown(self, answer: str) -> bool:
        return "".join(self._said).rstrip().endswith(answer.strip())

    def progress(self, what: str, done: int, total: int | None) -> None:
        self.meter.update(what, done, total)

    def notice(self, message: str) -> None:
        self._line(message, fg="yellow")

    def recorded(self, record: e.Record) -> None:
        if self._events:
            with suppress(OSError):
                print_json(event_json(record))
        if line := aside(record):
            self._line(line.text, **style_of(line.tone))
        match event := record.event:
            case e.RunStarted() if event.guest:
                self._shown_step = 0
                self._line(f"Run {record.run}: {one_line(event.objective)}", dim=True)
            case e.RunStarted() | e.RunResumed():
                goes_on = " goes on" * isinstance(event, e.RunResumed)
                model = labelled(event.settings.model.name or "")
                self._line(f"Run {record.run}{goes_on} with {model}", dim=True)
            case e.CallRequested():
                self._said.clear()
                self._calls[event.step] = speaker(record.agent) + headline(event.call)
            case e.CallDecided(effects=Effects() as effects) if effects.command or effects.job:
                self._commands.add(event.step)
            case e.CallDecided(effects=Effects() as effects) if len(effects.errands) > 1:
                self._planned[event.step] = len(effects.errands)
                self._show_plan(event.step, effects.stages)
            case e.AgentStarted():
                self._children[event.agent] = _Child(event.step, record.agent)
            case e.AgentEnded() if child := self._children.get(record.agent):
                child.status = event.status
                if parent := self._children.get(child.parent):
                    parent.changed |= child.changed
            case e.TodoSet():
                for item in event.items:
                    self._line(f"    [{item.status}] {one_line(item.text)}", dim=True)
            case e.CallStarted():
                self._announce(event.step)
            case e.CallFinished():
                if child := self._children.get(record.agent):
                    child.changed.update(change.path for change in event.changes)
                self._finished(event)
            case e.RunEnded() | e.RunHalted():
                self.meter.write("")
                self.meter.end_line()

    def _show_plan(self, step: int, stages: Stages) -> None:
        self._announce(step)
        for number, stage in enumerate(stages, 1):
            self._line(f"    Stage {number}", bold=True)
            for errand in stage:
                role = errand.role + " (a new role)" * bool(errand.prompt)
                self._line(f"      {role}: {one_line(errand.task, 400)}")

    def _announce(self, step: int) -> None:
        if step != self._shown_step:
            self._line(
                f"[{step}] {self._calls.get(step, '(the call that was in hand)')}", bold=True
            )
            self._shown_step = step

    def _finished(self, receipt: e.CallFinished) -> None:
        self._announce(receipt.step)
        lines = output_of(receipt).strip().split("\n")
        if children := {k: v for k, v in self._children.items() if v.step == receipt.step}:
            self._show_reports(children, self._planned.get(receipt.step, 1))
            if receipt.output.startswith(("{", "<")):  # Or it first says what went wrong.
                return
            lines = lines[:1]
        failed = receipt.outcome != "done"
        if not failed and receipt.step not in self._commands:
            lines = [counted(len(lines), "line")] if len(lines) > 1 and not receipt.changes else []
        for line in filter(None, lines[-SHOWN_LINES:]):
            self._line(f"    {one_line(line, 200)}", fg="red" if failed else None, dim=not failed)
        for change in receipt.changes[:SHOWN_LINES]:
            self._line(f"    {change.verb} {one_line(change.path)}", fg="green")
        if (more := len(receipt.changes) - SHOWN_LINES) > 0:
            self._line(f"    and {more:,} more", fg="green")

    def _show_reports(self, children: dict[str, _Child], planned: int) -> None:
        for name, child in children.items():
            line = report_line(name, child.status, child.changed)
            self._line(f"    {line.text}", **style_of(line.tone))
        if (left := planned - len(children)) > 0:
            self._line(f"    {counted(left, 'task')} not started", fg="red")

    def _line(self, text: str, **style: Any) -> None:
        self.meter.end_line()
        self.meter.write((click.style(safe(text), **style) if self._colour else safe(text)) + "\n")


@contextmanager
def at_work(task: str, **options: Any) -> Iterator[Nava]:
    """For a command that can take long. Print its result after the block."""
    progress = Progress()
    with progress.meter.timing(task), Nava(observer=progress, **options) as nava:
        yield nava
