"""What a server's error means: whether it may pass, when, and whether the prompt was too long."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

MAX_RETRY_AFTER_S = 120

_OVERFLOW = "|".join(
    (
        r"prompt is too long|exceed context limit",  # Anthropic
        r"context_length_exceeded|exceeds the context window",  # OpenAI
        r"maximum context length|maximum model length|context length is only",  # OpenAI, vLLM
        r"input token count.{0,40} exceeds the maximum",  # Gemini
        r"too much media|too many images and documents",  # Anthropic, of pictures
        r"request payload size exceeds the limit",  # Gemini, likewise
        r"exceed_context_size|exceeds the available context size",  # llama.cpp
        r"exceeds the context length|exceeded max context length",  # Ollama
        r"longer than the (model's )?context length",  # Ollama, SGLang
        r"greater than the context length",  # LM Studio
        r"reduce the length of the messages|maximum prompt length|input is too long",  # Others
    )
)
_SPENT = r"insufficient_quota|billing_hard_limit|_spend_limit_|RequestsPerDay"


def overflows(status: int | None, body: str) -> bool:
    """A rate limit may speak of tokens too. A request of too many bytes needs the same cure."""
    return status == 413 or (status != 429 and bool(re.search(_OVERFLOW, body, re.IGNORECASE)))


def may_pass(status: int | None, body: str) -> bool:
    """An error inside a stream may have no status."""
    passing = status is None or status in (408, 409, 429) or status >= 500
    return passing and not re.search(_SPENT, body) and not overflows(status, body)


def message_in(error: Any) -> str:
    if isinstance(error, list) and error:
        error = error[0]
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return str(error)


def retry_after_s(headers: Mapping[str, str], body: str) -> float:
    in_body = re.search(r'"retryDelay": *"([\d.]+)s"', body)  # Gemini sends no header.
    after = headers.get("retry-after", in_body[1] if in_body else "0")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in after:
            seconds = parsedate_to_datetime(after).timestamp() - time.time()
        else:
            seconds = float(after)
    except (ValueError, OverflowError):
        return 0
    return min(seconds, MAX_RETRY_AFTER_S) if seconds > 0 else 0
