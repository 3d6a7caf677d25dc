"""A run's records, as what an editor shows. Editors render Markdown, so all but the model's own
words is fenced or escaped."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from acp import schema

from nava.app import Nava
from nava.app.conversing import Texts
from nava.domain import events as e
from nava.domain import git
from nava.domain.conversation import Reply, ToolCall, UserText
from nava.domain.errors import NavaError
from nava.domain.files import Change, is_a, listed
from nava.domain.words import fence_for
from nava.projections.agent import MAIN
from nava.wording.calls import arguments_of, headline
from nava.wording.runs import aside, speaker
from nava.wording.text import safe

MOST_DIFFS = 20  # Of one call.
MAX_DIFF_CHARS = 500_000

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.UsageUpdate
)
Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
Kind = Literal["read", "edit", "search", "execute", "think", "fetch", "other"]

_KINDS: dict[str, Kind] = {
    "file_read": "read",
    "file_write": "edit",
    "file_edit": "edit",
    "file_list": "search",
    "file_search": "search",
    "shell": "execute",
    "shell_job": "execute",
    "container_run": "execute",
    "web_fetch": "fetch",
    "todo_write": "think",
    "plan_run": "think",
}
_TODO: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "todo": "pending",
    "doing": "in_progress",
    "done": "completed",
}


def said(text: str) -> Update:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


def note(text: str) -> Update:
    """A line from NAVA, and not from the model."""
    escaped = re.sub(r"[\\`*_\[\]<>&~|$]", r"\\\g<0>", " ".join(safe(text).split()))
    return said(f"\n\n*{escaped}*\n\n")


def fenced(text: str, language: str = "") -> str:
    fence = fence_for(text)
    return f"{fence}{language}\n{safe(text).rstrip()}\n{fence}\n"


def plain(text: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(text)))


def call_id(step: int) -> str:
    return f"step-{step}"


def title(call: ToolCall, agent: str) -> str:
    return speaker(agent) + headline(call)


class Teller:
    """With `past`, it also tells what is otherwise typed or streamed."""

    def __init__(self, nava: Nava, run: str, folder: Path, *, past: bool = False) -> None:
        self._nava, self._run, self._folder, self._past = nava, run, folder, past
        self._texts: Texts | None = None
        self._open: set[int] = set()
        self._window = 0
        self._summarising = False

    async def of(self, record: e.Record) -> list[Update]:
        if isinstance(record.event, e.CallFinished) and record.event.changes:  # It reads files.
            return await asyncio.to_thread(list, self._updates(record))
        return list(self._updates(record))

    def _updates(self, record: e.Record) -> Iterator[Update]:
        main = record.agent == MAIN
        if not isinstance(record.event, e.AgentTold | e.AgentEnded) and (line := aside(record)):
            yield note(line.text)
        if self._past and main:
            yield from self._spoken(record.event)
        match event := record.event:
            case e.RunStarted() | e.RunResumed():
                self._window = event.settings.model.context_window
            case e.ModelRequested() if main:
                self._summarising = event.summarising
            case e.ModelReplied(usage=usage) if main and usage.input_tokens and not self._past:
                used = usage.input_tokens + usage.output_tokens
                yield schema.UsageUpdate(used=used, size=self._window)
            case e.TodoSet() if main:
                entries = [
                    schema.PlanEntry(
                        content=item.text, priority="medium", status=_TODO[item.status]
                    )
                    for item in event.items
                ]
                yield schema.AgentPlanUpdate(entries=entries)
            case e.CallRequested(call=call):
                self._open.add(event.step)
                yield schema.ToolCallStart(
                    tool_call_id=call_id(event.step),
                    title=title(call, record.agent),
                    kind=_KINDS.get(call.tool, "other"),
                    status="pending",
                    raw_input=arguments_of(call),
                )
            case e.CallDecided() if event.facts.places and event.verdict.decision != "deny":
                places = [self._place(place.path) for place in event.facts.places.values()]
                yield schema.ToolCallProgress(tool_call_id=call_id(event.step), locations=places)
            case e.CallStarted():
                self._open.add(event.step)
                yield schema.ToolCallProgress(
                    tool_call_id=call_id(event.step), status="in_progress"
                )
            case e.CallFinished():
                self._open.discard(event.step)
                yield self._finished(event)
            case e.RunEnded() | e.RunHalted() if event.status != "waiting":
                while self._open:
                    yield schema.ToolCallProgress(
                        tool_call_id=call_id(self._open.pop()), status="failed"
                    )

    def _spoken(self, event: e.Event) -> Iterator[Update]:
        messages: list[UserText | Reply] = []
        match event:
            case e.RunStarted():  # A fork begins with its parent's conversation.
                own = (*event.earlier_objectives, event.objective)
                kept = [m for m in event.conversation if isinstance(m, UserText | Reply)]
                messages = [m for m in kept if isinstance(m, Reply) or m.text in own]
                messages[:0] = [UserText(text) for text in own[:1] if (text,) not in messages]
            case e.RunResumed(objective=text) | e.UserSaid(text=text):
                messages = [UserText(text)]
            case e.ModelReplied() if not self._summarising:
                messages = [event.reply]
        for message in (message for message in messages if message.text):
            if isinstance(message, UserText):
                yield schema.UserMessageChunk(content=schema.TextContentBlock(text=message.text))
            else:
                yield said(message.text)

    def _finished(self, receipt: e.CallFinished) -> Update:
        changes = [c for c in receipt.changes if not git.repository_of(c.path)]
        files = [c for c in changes if not (is_a("folder", c.before) or is_a("folder", c.after))]
        diffs = {c.path: diff for c in files[:MOST_DIFFS] if (diff := self._diff(c))}
        rest = [f"{c.path} ({c.verb})" for c in files if c.path not in diffs]
        text = receipt.output + f"\nNot shown: {listed(rest)}" * bool(rest)
        output = [plain(text)] if text.strip() else []
        return schema.ToolCallProgress(
            tool_call_id=call_id(receipt.step),
            status="completed" if receipt.outcome == "done" else "failed",
            content=[*output, *diffs.values()],
            locations=[self._place(change.path) for change in files[:MOST_DIFFS]] or None,
        )

    def _diff(self, change: Change) -> Content | None:
        with suppress(NavaError, OSError):  # It is then listed as not shown.
            self._texts = self._texts or self._nava.texts(self._run)
            if (texts := self._texts(change)) and len(texts[0] or "") + len(
                texts[1]
            ) <= MAX_DIFF_CHARS:
                path = self._place(change.path).path
                return schema.FileEditToolCallContent(
                    path=path, old_text=texts[0], new_text=texts[1]
                )
        return None

    def _place(self, path: str) -> schema.ToolCallLocation:
        return schema.ToolCallLocation(path=str(self._folder / path))
