"""What a model sees. Until it is compacted it only grows, so each message is hashed once."""

import re
from collections.abc import Iterable, Iterator, Sequence

from blake3 import blake3
from pydantic_core import to_json

from nava.domain.conversation import (
    Message,
    Prompt,
    Reply,
    ToolResult,
    ToolSpec,
    Usage,
    UserText,
    clipped,
)
from nava.domain.events import ContextCompacted

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1600
LEAST_WINDOW = 256  # A server that reports less than this is not counting.
NO_RESULT = "[No room for this result. Ask for less at once.]"
NO_IMAGE = "\n[No room for its images. Ask for fewer at once.]"


class Context:
    def __init__(self, system: str, tools: Sequence[ToolSpec], messages: Iterable[Message]) -> None:
        self.system = system
        self.tools = tools
        self.messages: list[Message] = []
        opening = to_json((system, [(t.name, t.description, t.parameters) for t in tools]))
        self._hasher = blake3(opening)
        self.fixed_tokens = self._guess = len(opening) // BYTES_PER_TOKEN
        self._counted = self._guess_when_counted = 0
        self._new_turn = False  # Since the last count.
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self._hasher.update(to_json(_canonical(message)))
        self._guess += weight(message)
        self._new_turn |= isinstance(message, UserText)

    def prompt(self, agent: str, *, summarising: bool = False) -> Prompt:
        digest = self._hasher.hexdigest()
        return Prompt(self.system, self.tools, self.messages, digest, agent, summarising)

    def counted(self, usage: Usage) -> None:
        """The server has said how long all this is."""
        if not usage.estimated:
            self._counted, self._guess_when_counted = usage.input_tokens, self._guess
            self._new_turn = False

    @property
    def tokens(self) -> int:
        """The server's last count, and a generous guess at the rest."""
        since = self._guess - (self._guess_when_counted or self.fixed_tokens)
        return max((self._counted or self.fixed_tokens) + since * 5 // 4, self._guess)

    def was_truncated(self, usage: Usage) -> bool:
        """Whether a count of this prompt is far too low, or stood still while the prompt grew."""
        read = usage.input_tokens
        stood_still = read <= self._counted and self._guess - self._guess_when_counted > 250
        if self._new_turn and read < self._counted * 0.98:  # Some drop earlier thinking there.
            stood_still = False
        if read >= self._guess * (1 if stood_still else 0.4) or read < LEAST_WINDOW:
            return False
        # Padding weighs much and takes few tokens, but no word takes less than one.
        texts = [self.system, *(each.text for each in self.messages)]
        return not usage.estimated and (stood_still or read < sum(map(_words, texts)))


def _words(text: str) -> int:
    return len(re.findall(r"[^\W_]{1,12}", text))


def weight(message: Message) -> int:
    """About how many tokens it takes."""
    size = len(message.text.encode(errors="replace")) + 16
    if isinstance(message, Reply):
        size += sum(len(call.arguments.encode(errors="replace")) + 48 for call in message.calls)
    images = len(message.images) if isinstance(message, ToolResult) else 0
    return size // BYTES_PER_TOKEN + images * IMAGE_TOKENS


def shortened(kept: Iterable[Message], compacted: ContextCompacted) -> Iterator[Message]:
    results, images = compacted.results_left_out, compacted.images_left_out
    for each in kept:
        if isinstance(each, ToolResult):
            text, shown = clipped(each.text, compacted.result_chars), each.images[images:]
            if results and len(each.text) > len(NO_RESULT):
                text, results = NO_RESULT, results - 1
            lost = len(each.images) - len(shown)
            each, images = (
                ToolResult(each.call_id, text + NO_IMAGE * bool(lost), shown),
                images - lost,
            )
        yield each


def _canonical(message: Message) -> tuple[object, ...]:
    """Spelled out, so that a new field in a message does not change the digests of old runs."""
    match message:
        case UserText(text):
            return ("user", text)
        case ToolResult(call_id, text, images):
            return ("result", call_id, text, *images)
        case Reply():
            calls = [(call.id, call.tool, call.arguments, call.echo) for call in message.calls]
            return ("reply", message.text, calls, message.echo)
