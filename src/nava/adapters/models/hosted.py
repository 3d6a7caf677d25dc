"""`anthropic:`, `openai:` and `gemini:`, through pydantic-ai, which keeps up with their rules."""

import os
from dataclasses import dataclass
from typing import Any, cast

import httpx2
from pydantic_ai import exceptions as failures
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings as Options
from pydantic_ai.tools import ToolDefinition

from nava.adapters.models.bridge import Bridge
from nava.adapters.models.endpoint import Endpoint, address
from nava.adapters.models.hosted_parts import History, to_reply
from nava.adapters.models.keys import ADDRESS_NAMES, Key
from nava.adapters.models.prices import priced
from nava.adapters.models.splice import Splice
from nava.adapters.models.vendors import VENDORS
from nava.adapters.models.wire import IMAGE_TYPES, check_size, estimate, is_plausible
from nava.domain.conversation import Prompt, Reply, Usage
from nava.domain.errors import ModelError
from nava.domain.interrupt import Interrupt
from nava.domain.model_settings import ModelSettings
from nava.domain.ports import Ear, unheard

STALE_THINKING = "bound to a different conversation"


@dataclass
class _Received:
    stream: StreamedResponse | None = None
    chars: int = 0


class HostedModel:
    def __init__(self, settings: ModelSettings, key: Key, interrupt: Interrupt) -> None:
        name, vendor = settings.bare_name, VENDORS[settings.provider]
        # A key that is set beside one of these variables is meant for that server.
        base_url = settings.base_url or os.environ.get(ADDRESS_NAMES[settings.provider])
        url = address(base_url or vendor.url, "", drop=vendor.drop)
        if_absent = f"Check that it has the model {name!r}, and that the address is right."
        self._settings, self._vendor = settings, vendor
        self._endpoint = Endpoint(url, key, interrupt, if_absent)
        self._splice = Splice(vendor.messages_field, vendor.message_defaults)
        self._bridge = Bridge(self._endpoint, self._splice.restored, vendor.mend)
        http = httpx2.AsyncClient(transport=self._bridge, trust_env=False, timeout=None)
        # Given no key, an SDK would look for the user's own.
        self._model = vendor.connect(name, str(url), key.value or "none", http)
        profile = self._model.profile
        sees = settings.images and profile.get("supports_image_input", True)
        visible = profile.get("supported_image_media_types", IMAGE_TYPES) if sees else ()
        self._history = History(self._model.system, visible)
        chosen = {"max_tokens": settings.max_output_tokens, "thinking": settings.thinking}
        given = {option: value for option, value in chosen.items() if value is not None}
        self._options = cast(Options, {"cache": True, **vendor.options, **given})

    def close(self) -> None:
        self._endpoint.close()

    def reply(
        self, prompt: Prompt, on_text: Ear, timeout_s: float, on_thought: Ear = unheard
    ) -> tuple[Reply, Usage]:
        received = _Received()
        try:
            with self._endpoint.attempt(timeout_s):
                response = self._exchange(
                    prompt, {"text": on_text, "thinking": on_thought}, received
                )
                binds = self._vendor.binds_thinking
                reply = to_reply(response, len(prompt.messages), binds_thinking=binds)
                check_size(received.chars, len(reply.calls))
        except ModelError as error:
            error.usage = self._usage(received, whole=False) if received.stream else None
            # As after an upgrade that words the history differently. The run need not end there.
            if STALE_THINKING in str(error) and self._history.unbind(prompt):
                error.retryable = True
            raise
        self._splice.answered()
        return reply, self._usage(received, whole=True)

    def _exchange(
        self, prompt: Prompt, ears: dict[str, Ear], received: _Received
    ) -> ai.ModelResponse:
        endpoint = self._endpoint
        try:
            self._bridge.run(lambda: self._stream(prompt, ears, received))
        except httpx2.HTTPError:
            if not (received.stream and received.stream.finish_reason):
                raise  # Otherwise the reply is whole, whatever followed it.
        except failures.ModelEmptyResponseError as error:
            raise endpoint.ended_early() from error
        except (failures.UnexpectedModelBehavior, failures.UserError, AssertionError) as error:
            raise endpoint.unusable(error) from error
        except failures.ModelAPIError as error:
            status = getattr(error, "status_code", None)
            raise endpoint.reported(error.body or error.message, status) from error
        assert received.stream
        response = received.stream.get()
        details = response.provider_details or {}
        reason = details.get("finish_reason") or details.get("block_reason")
        if response.finish_reason == "content_filter" or details.get("refusal"):
            raise endpoint.broke_off(details.get("refusal") or reason, retryable=False)
        if response.finish_reason in ("stop", "tool_call", "length"):
            return response
        raise endpoint.broke_off(reason, retryable=True) if reason else endpoint.ended_early()

    async def _stream(self, prompt: Prompt, ears: dict[str, Ear], received: _Received) -> None:
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,  # The gateway checks arguments, against the schema as it is.
            )
            for tool in prompt.tools
        ]
        messages, tools = self._splice.shortened(self._history.of(prompt), tools)
        system = [ai.InstructionPart(prompt.system)] if prompt.system else []
        parameters = ModelRequestParameters(function_tools=tools, instruction_parts=system)
        async with model_request_stream(
            self._model,
            messages,
            model_settings=self._options,
            model_request_parameters=parameters,
            instrument=False,
        ) as stream:
            received.stream = stream
            async for event in stream:
                piece, kind = _piece(event)
                received.chars += len(piece) if isinstance(piece, str) else len(str(piece))
                check_size(received.chars, 0)
                if kind and piece:
                    ears[kind](piece)

    def _usage(self, received: _Received, *, whole: bool) -> Usage:
        assert received.stream
        counted = received.stream.usage
        if not is_plausible(counted.input_tokens, counted.output_tokens):
            return priced(self._settings, estimate(self._bridge.sent, received.chars))
        # A stream that broke has told what it read, but not yet all that it wrote.
        guessed = 0 if whole else estimate(b"", received.chars).output_tokens
        usage = Usage(
            input_tokens=counted.input_tokens,
            cached_tokens=min(counted.cache_read_tokens, counted.input_tokens),
            output_tokens=max(counted.output_tokens, guessed),
            estimated=guessed > counted.output_tokens,
        )
        written = min(counted.cache_write_tokens, usage.input_tokens - usage.cached_tokens)
        return priced(self._settings, usage, written)


def _piece(event: ai.ModelResponseStreamEvent) -> tuple[Any, str]:
    """What an event adds to the reply, and whether that is text, thinking or neither."""
    match event:
        case ai.PartStartEvent(part=ai.TextPart() | ai.ThinkingPart() as part):
            return part.content, part.part_kind
        case ai.PartDeltaEvent(delta=ai.TextPartDelta() | ai.ThinkingPartDelta() as delta):
            return delta.content_delta or "", delta.part_delta_kind
        case ai.PartStartEvent(part=ai.ToolCallPart(args=arguments)):
            return arguments or "", ""
        case ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(args_delta=arguments)):
            return arguments or "", ""
    return "", ""
