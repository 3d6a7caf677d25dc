"""What a model is shown and what it answers, in no vendor's format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import Field

from nava.domain.value import Value


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Value):
    id: str
    tool: str
    arguments: str  # The JSON text as the model wrote it, valid or not.
    cut_off: bool = False
    echo: dict[str, Any] = Field(
        default_factory=dict
    )  # Opaque fields that the server wants back with this call.


class Usage(Value):
    input_tokens: int = 0  # Cached ones included.
    cached_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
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


class UserText(NamedTuple):
    text: str


class ToolResult(NamedTuple):
    call_id: str
    text: str


Message = UserText | Reply | ToolResult


def for_another_model(message: Message) -> Message:
    """Without the opaque fields that only the server that sent them would take."""
    if not isinstance(message, Reply):
        return message
    calls = tuple(call.model_copy(update={"echo": {}}) for call in message.calls)
    return message.model_copy(update={"echo": {}, "calls": calls})


class Prompt(NamedTuple):
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    digest: str  # Names all of the above.
