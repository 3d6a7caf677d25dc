"""`script:FILE` plays a YAML list of replies. It stands in for a model in demos and tests."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter
from pydantic_core import to_json

from nava.adapters.yaml_file import YamlFile
from nava.domain.conversation import Prompt, Reply, ToolCall, Usage
from nava.domain.errors import ModelError
from nava.domain.value import Value

MAX_BYTES = 16 * 1024 * 1024


class ScriptedCall(Value):
    tool: str
    arguments: dict[str, Any] = {}


class ScriptedReply(Value):
    text: str = ""
    calls: tuple[ScriptedCall, ...] = ()


def _expand(item: Any) -> Any:
    """A bare text or a bare call is short for a reply with only that."""
    if isinstance(item, str):
        return {"text": item}
    return {"calls": [item]} if isinstance(item, dict) and "tool" in item else item


class ScriptModel:
    def __init__(self, path: Path) -> None:
        self._path = path
        file = YamlFile(path, MAX_BYTES)
        shape = TypeAdapter(list[Annotated[ScriptedReply, BeforeValidator(_expand)]])
        keys = [*ScriptedReply.model_fields, *ScriptedCall.model_fields]
        self._replies = file.validated(shape, file.data, keys)

    def close(self) -> None:
        """There is nothing to release."""

    def reply(
        self, prompt: Prompt, on_text: Callable[[str], None], timeout_s: float
    ) -> tuple[Reply, Usage]:
        # The conversation says where we are, so a script goes on rightly in another process.
        replies = (message for message in reversed(prompt.messages) if isinstance(message, Reply))
        played = next(replies, Reply()).echo.get("played", 0)
        if played >= len(self._replies):
            raise ModelError(
                f"The script {self._path} ran out after {len(self._replies)} replies. "
                "End it with a reply that is only text."
            )
        scripted = self._replies[played]
        calls = tuple(
            ToolCall(
                id=f"call_{len(prompt.messages)}_{number}",
                tool=call.tool,
                arguments=to_json(call.arguments, bytes_mode="base64").decode(),
            )
            for number, call in enumerate(scripted.calls, 1)
        )
        on_text(scripted.text)
        return Reply(text=scripted.text, calls=calls, echo={"played": played + 1}), Usage()
