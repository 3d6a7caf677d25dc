"""What a model is shown and what it answers, in no vendor's format."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field

from nava.domain.value import Value

MAX_MESSAGE_CHARS = 1_000_000  # No compaction drops a user's words.
TOO_LONG = f"A message can have {MAX_MESSAGE_CHARS:,} characters. Put this in a file, and name it."

BOUND = "bound"
"""The key in a reply's `echo` for what its model takes back only behind the very same history."""


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Value):
    id: str
    tool: str
    arguments: str  # The JSON text as the model wrote it, valid or not.
    cut_off: bool = False
    # Opaque fields that the server wants back with this call.
    echo: dict[str, Any] = Field(default_factory=dict)

    @property
    def arguments_json(self) -> str:
        """Some models write nothing for a call with no arguments."""
        return self.arguments.strip() or "{}"


class Usage(Value):
    input_tokens: int = 0  # Cached ones included.
    cached_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    cost_usd: float | None = None  # None if no price is known.

    @property
    def charged_tokens(self) -> int:
        """Output and uncached input."""
        return self.input_tokens - self.cached_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            cost_usd=round(sum(costs), 9) if costs else None,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            estimated=self.estimated or other.estimated,
        )


class Reply(Value):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    echo: dict[str, Any] = Field(default_factory=dict)


class Todo(Value):
    text: str = Field(min_length=1, max_length=500)
    status: Literal["todo", "doing", "done"] = "todo"


class UserText(NamedTuple):
    text: str


class Image(NamedTuple):
    media_type: str
    base64: str


class ToolResult(NamedTuple):
    call_id: str
    text: str
    images: tuple[Image, ...] = ()


Message = UserText | Reply | ToolResult


def for_another_model(message: Message) -> Message:
    """Without the opaque fields that only the server that sent them would take."""
    if not isinstance(message, Reply):
        return message
    calls = tuple(call.model_copy(update={"echo": {}}) for call in message.calls)
    return message.model_copy(update={"echo": {}, "calls": calls})


def rebased(message: Message) -> Message:
    """For a place behind another system prompt, other tools or other messages."""
    if not isinstance(message, Reply) or BOUND not in message.echo:
        return message
    echo = {key: value for key, value in message.echo.items() if key != BOUND}
    return message.model_copy(update={"echo": echo})


class Prompt(NamedTuple):
    """While `messages` is the same list, it has only grown, and all else is as it was."""

    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    digest: str  # Names all of the above.
    agent: str = ""
    summarising: bool = False  # It is no turn of the conversation, but asks for a summary of it.


def clipped(text: str, chars: int) -> str:
    """With its middle left out, so that tags around it stay whole."""
    if len(text) <= chars:
        return text
    half = chars // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters are left out.]\n{text[-half:]}"
