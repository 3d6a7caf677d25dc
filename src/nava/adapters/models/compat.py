"""`compat:NAME` talks to any OpenAI-compatible server."""

from collections.abc import Iterator

import httpx2
from pydantic_core import from_json

from nava.adapters.models.chat import ChatModel, read_to_the_end
from nava.adapters.models.chat_wire import opening, to_wire
from nava.adapters.models.endpoint import MAX_BODY_BYTES, Endpoint, address, whole_body
from nava.adapters.models.keys import Key
from nava.adapters.models.wire import Json, Requests
from nava.domain.interrupt import Interrupt
from nava.domain.model_settings import ModelSettings

PATH = "/chat/completions"


def open_compat(settings: ModelSettings, key: Key, interrupt: Interrupt) -> ChatModel:
    if_absent = (
        f"Check that it has the model {settings.bare_name!r}, and that the address is right "
        "(most end in /v1)."
    )
    url = address(settings.base_url or "", PATH, drop=(PATH,))
    endpoint = Endpoint(url, key, interrupt, if_absent)
    return ChatModel(settings, endpoint, Requests(settings, opening(settings), to_wire), _read)


def _read(endpoint: Endpoint, response: httpx2.Response) -> Iterator[Json]:
    if "text/event-stream" not in response.headers.get("content-type", "").lower():
        body = whole_body(response)
        if b'"choices"' not in body and b'"error"' not in body:
            start = body[:80].decode(errors="replace")
            raise ValueError(f"expected a chat completion, found {start!r}. Check --base-url")
        yield _chunk(endpoint, body)
        return
    response.encoding = "utf-8"  # As a stream of events always is.
    events, finished = iter(httpx2.EventSource(response, MAX_BODY_BYTES)), False
    for event in events:
        if event.data.strip() == "[DONE]":
            read_to_the_end(response, events)
            return
        if event.data and event.event not in ("ping", "keepalive"):
            yield (chunk := _chunk(endpoint, event.data))
            finished |= any(choice.get("finish_reason") for choice in chunk.get("choices") or ())
    if not finished:
        raise endpoint.ended_early()


def _chunk(endpoint: Endpoint, data: str | bytes) -> Json:
    chunk: Json = from_json(data, allow_inf_nan=False)
    if error := chunk.get("error") or (chunk.get("object") == "error" and chunk):
        code = str(error.get("code") if isinstance(error, dict) else "")
        raise endpoint.reported(chunk, int(code) if code.isdigit() else None)
    return chunk
