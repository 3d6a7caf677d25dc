"""review_think. The thoughts are a fold over the agent's earlier calls, and are kept nowhere."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pydantic_core import from_json

from nava.domain.conversation import ToolCall
from nava.domain.errors import ToolError
from nava.tools.review import ReviewThink

MAIN = "main"


class Thought(NamedTuple):
    text: str
    branch: str
    revises: int | None


def think(earlier: Iterable[ToolCall], call: ReviewThink) -> str:
    thinking = Thinking()
    for each in earlier:
        with suppress(ToolError):  # It is in the same reply, and fails in the same way.
            thinking.add(ReviewThink.parsed(from_json(each.arguments_json)))
    said = thinking.add(call)
    if not said:
        return "\n".join(map(thinking.shown, thinking.lines))
    return f"{said}\n{thinking.shown(thinking.current)}" if call.concludes else said


class Thinking:
    def __init__(self) -> None:
        self.thoughts: dict[int, Thought] = {}
        self.lines: dict[str, list[int]] = {MAIN: []}  # Each branch's standing thoughts, in order.
        self.current = MAIN

    def add(self, call: ReviewThink) -> str:
        """Changes nothing if it raises."""
        if not call.thought.strip():
            if call.revises or call.branch_from:
                raise ToolError("A revision or a new branch needs a thought.")
            return ""
        branch = call.branch or self._branch_of(call.revises)
        line, number = self._line(branch, call.branch_from), len(self.thoughts) + 1
        said = f"Thought {number}, on {branch}."
        if call.revises is None:
            line = [*line, number]
        elif call.revises in line:
            at = line.index(call.revises)
            later, line = ", ".join(map(str, line[at + 1 :])), [*line[:at], number, *line[at + 1 :]]
            said += f" It replaces {call.revises}." + f" Look again at {later}." * bool(later)
        else:
            standing = ", ".join(map(str, line)) or "none"
            raise ToolError(
                f"Thought {call.revises} does not stand on {branch}. These do: {standing}."
            )
        self.thoughts[number] = Thought(call.thought, branch, call.revises)
        self.lines[branch], self.current = line, branch
        return said

    def _branch_of(self, number: int | None) -> str:
        elsewhere = number in self.thoughts and number not in self.lines[self.current]
        return self.thoughts[number].branch if number and elsewhere else self.current

    def _line(self, branch: str, start: int | None) -> list[int]:
        if (branch in self.lines) == (start is not None):
            known = ", ".join(self.lines)
            raise ToolError(f"A new branch needs a new name and branch_from. So far: {known}.")
        if start is None:
            return self.lines[branch]
        line = self.lines[self._branch_of(start)]
        if start not in line:
            raise ToolError(f"Thought {start} does not exist, or has been revised.")
        return line[: line.index(start) + 1]

    def shown(self, branch: str) -> str:
        lines = [f"{branch}:" if self.lines[branch] else "There are no thoughts yet."]
        for number in self.lines[branch]:
            thought = self.thoughts[number]
            note = f" (replaces {thought.revises})" * bool(thought.revises)
            lines.append(f"  {number}{note}. {thought.text}")
        return "\n".join(lines)
