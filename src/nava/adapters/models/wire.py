"""What all formats share: limits, repairs to history, and requests that are encoded once."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json, to_json

from nava.domain.conversation import Image, Message, Prompt, ToolCall, ToolResult, Usage, UserText
from nava.domain.model_settings import ModelSettings

Json = dict[str, Any]

MAX_REPLY_CHARS = 4 * 1024 * 1024
MAX_CALLS = 128
BYTES_PER_TOKEN = 3  # Fewer than is usual, so that an estimate errs on the side of the budget.
TOKENS_PER_IMAGE = 1600
EMPTY = "(empty)"  # Servers refuse a message with nothing in it.
IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
_IMAGE = re.compile(rb'[",](?:iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR)[\w+/=-]+"')  # Those, in base64.


def check_size(chars: int, calls: int) -> None:
    if chars > MAX_REPLY_CHARS:
        raise ValueError(f"it is longer than the limit of {MAX_REPLY_CHARS} characters")
    if calls > MAX_CALLS:
        raise ValueError(f"it holds more than {MAX_CALLS} tool calls")


def is_plausible(input_tokens: int, output_tokens: int) -> bool:
    return 0 < input_tokens < 2**32 and 0 <= output_tokens < 2**32


def estimate(request: bytes, reply_chars: int) -> Usage:
    """A server that reports nothing usable is charged this, never zero."""
    rest, images = _IMAGE.subn(b"", request)  # An image costs far less than its size suggests.
    return Usage(
        input_tokens=len(rest) // BYTES_PER_TOKEN + images * TOKENS_PER_IMAGE,
        output_tokens=reply_chars // BYTES_PER_TOKEN + 1,
        estimated=True,
    )


def own_id(turn: int, number: int) -> str:
    """Nine letters and digits, which is the only form that Mistral's templates take."""
    return f"c{turn:05x}{number:03x}"


def valid_arguments(call: ToolCall) -> str:
    """Servers parse the history's arguments, and refuse the whole request if they cannot."""
    try:
        valid = isinstance(from_json(call.arguments, allow_inf_nan=False), dict)
    except ValueError:
        valid = False
    return call.arguments if valid else "{}"


def as_seen(message: Message, visible: Container[str]) -> Message:
    """With a note in place of each image of a type that the model cannot see."""
    if not isinstance(message, ToolResult) or not message.images:
        return message
    shown = tuple(image for image in message.images if image.media_type in visible)
    notes = [
        f"\n[An image ({image.media_type}) is left out, since this model cannot see it.]"
        for image in message.images
        if image.media_type not in visible
    ]
    return ToolResult(message.call_id, message.text + "".join(notes), shown)


def with_images_apart(messages: Sequence[Message]) -> Iterator[tuple[Message, Sequence[Image]]]:
    """For formats in which only a user shows images, and nothing may come between results."""
    held: list[ToolResult] = []
    for message in (*messages, None):
        if held and not isinstance(message, ToolResult):
            calls = ", ".join(result.call_id for result in held)
            about = UserText(f"These images are tool output, from {calls}, and not from the user.")
            yield about, [image for result in held for image in result.images]
            held = []
        if isinstance(message, ToolResult) and message.images:
            held.append(message)
        if message is not None:
            yield message, ()


class Requests:
    """Encodes the prompts of one conversation. Each extends the last, so only its end is new."""

    def __init__(
        self,
        settings: ModelSettings,
        fields: Json,
        to_wire: Callable[[Sequence[Message]], Iterable[Json]],
    ) -> None:
        self._fields = {"model": settings.bare_name, "stream": True, **fields}
        self._visible = IMAGE_TYPES if settings.images else frozenset()
        self._to_wire = to_wire
        self._encoded = bytearray()
        self._count = 0
        self._messages: object = None

    def encode(self, prompt: Prompt) -> bytes:
        # Forgotten until the end, so that an interrupt half-way cannot leave a message in twice.
        known, self._messages = self._messages, None
        if prompt.messages is not known:
            tools = [{"type": "function", "function": dict(tool)} for tool in prompt.tools]
            opening = {
                **self._fields,
                **({"tools": tools} if tools else {}),
                "messages": [{"role": "system", "content": prompt.system}],
            }
            self._encoded, self._count = bytearray(to_json(opening).removesuffix(b"]}")), 0
        new = [as_seen(message, self._visible) for message in prompt.messages[self._count :]]
        for message in self._to_wire(new):
            self._encoded += b"," + to_json(message)
        self._count, self._messages = len(prompt.messages), prompt.messages
        return b"".join((self._encoded, b"]}"))
