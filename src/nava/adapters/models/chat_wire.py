"""OpenAI's chat completions format: requests from prompts, and replies from chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from nava.adapters.models.wire import (
    EMPTY,
    Json,
    check_size,
    estimate,
    is_plausible,
    own_id,
    valid_arguments,
    with_images_apart,
)
from nava.domain.conversation import Message, Reply, ToolCall, ToolResult, Usage, UserText
from nava.domain.model_settings import ModelSettings


def opening(settings: ModelSettings) -> Json:
    fields: Json = {"stream_options": {"include_usage": True}}
    if settings.max_output_tokens:
        fields["max_tokens"] = settings.max_output_tokens
    if isinstance(effort := settings.thinking, bool):
        effort = "medium" if effort else None
    if settings.thinking is not None:
        fields["reasoning_effort"] = effort or "none"
    return fields


def to_wire(messages: Sequence[Message]) -> Iterator[Json]:
    for message, images in with_images_apart(messages):
        match message:
            case UserText(text) if images:
                urls = [{"url": f"data:{kind};base64,{data}"} for kind, data in images]
                shown = [{"type": "image_url", "image_url": url} for url in urls]
                yield {"role": "user", "content": [{"type": "text", "text": text}, *shown]}
            case UserText(text):
                yield {"role": "user", "content": text}
            case ToolResult(call_id, text):
                yield {"role": "tool", "tool_call_id": call_id, "content": text}
            case Reply(calls=()):
                yield {"role": "assistant", "content": message.text or EMPTY, **message.echo}
            case Reply():
                calls = [_wire_call(call) for call in message.calls]
                said = message.text or None
                yield {"role": "assistant", "content": said, "tool_calls": calls, **message.echo}


def _wire_call(call: ToolCall) -> Json:
    function = {"name": call.tool or "unnamed", "arguments": valid_arguments(call)}
    return {"id": call.id, "type": "function", "function": function, **call.echo}


@dataclass
class _PartialCall:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    echo: dict[str, Any] = field(default_factory=dict)


class ReplyBuilder:
    """Puts a reply together from streamed chunks, or from one whole completion.

    Data of the wrong shape raises ValueError, TypeError, LookupError or AttributeError.
    """

    def __init__(self, on_text: Callable[[str], None], on_thought: Callable[[str], None]) -> None:
        self.finish_reason: str | None = None
        self._on_text, self._on_thought = on_text, on_thought
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[_PartialCall] = []
        self._by_index: dict[object, _PartialCall] = {}
        self._usage: dict[str, Any] = {}
        self._chars = 0

    @property
    def begun(self) -> bool:
        return bool(self._chars or self._usage)

    def add(self, chunk: dict[str, Any]) -> None:
        if isinstance(usage := chunk.get("usage"), dict) and usage:
            self._usage = usage
        for choice in (chunk.get("choices") or ())[:1]:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            delta = choice.get("delta") or choice.get("message") or {}
            if reasoning := delta.get("reasoning_content"):
                self._reasoning.append(self._counted(reasoning))
                self._on_thought(reasoning)
            if text := _plain(delta.get("content") or delta.get("refusal")):
                self._text.append(self._counted(text))
                self._on_text(text)
            for piece in delta.get("tool_calls") or ():
                self._add_call(piece, whole="delta" not in choice)

    def _add_call(self, piece: dict[str, Any], *, whole: bool) -> None:
        # Some servers number every call 0, or not at all, so a new id also starts a new call.
        call, given = self._by_index.get(piece.get("index")), piece.get("id") or ""
        function = piece.get("function") or {}
        another = given != call.id if given and call else piece.get("index") is None
        if whole or call is None or (another and function.get("name")):
            call = self._by_index[piece.get("index")] = _PartialCall(self._counted(given))
            self._calls.append(call)
        call.name = call.name or self._counted(function.get("name") or "")
        arguments = function.get("arguments") or ""
        as_text = arguments if isinstance(arguments, str) else to_json(arguments).decode()
        call.arguments.append(self._counted(as_text))
        if extra := piece.get("extra_content"):  # Gemini's thought signature.
            call.echo["extra_content"] = from_json(to_json(extra, inf_nan_mode="null"))

    def _counted(self, text: object) -> str:
        if not isinstance(text, str):
            raise TypeError(f"expected text, found {type(text).__name__}")
        self._chars += len(text)
        check_size(self._chars, len(self._calls))
        return text

    def reply(self, turn: int) -> Reply:
        cut_off, calls = self.finish_reason == "length", {}
        for number, call in enumerate(self._calls):
            name = call.id if call.id and call.id not in calls else own_id(turn, number)
            calls[name] = ToolCall(
                id=name,
                tool=call.name,
                arguments="".join(call.arguments),
                cut_off=cut_off and call is self._calls[-1],
                echo=call.echo,
            )
        echo = {"reasoning_content": "".join(self._reasoning)} if self._reasoning else {}
        text = "".join(self._text)
        return Reply(text=text, calls=tuple(calls.values()), cut_off=cut_off, echo=echo)

    def usage(self, request: bytes) -> Usage:
        given, made = self._usage.get("prompt_tokens"), self._usage.get("completion_tokens")
        if isinstance(given, int) and isinstance(made, int) and is_plausible(given, made):
            details = self._usage.get("prompt_tokens_details")
            cached = details.get("cached_tokens") if isinstance(details, dict) else 0
            cached = max(0, min(cached, given)) if isinstance(cached, int) else 0
            return Usage(input_tokens=given, cached_tokens=cached, output_tokens=made)
        return estimate(request, self._chars)


def _plain(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content
