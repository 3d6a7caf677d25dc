"""Which model, and how to reach it."""

import re
from typing import Literal
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from nava.domain.labels import Level
from nava.domain.numbers import Count, Price
from nava.domain.value import Value

USUAL_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "ollama": ("OLLAMA_API_KEY",),
}


def is_scripted(model: str) -> bool:
    return model.startswith("script:")


class Prices(Value):
    """In dollars for a million tokens."""

    input: Price
    output: Price
    cached: Price | None = None  # As `input`, if not given.


class ModelSettings(Value):
    name: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    context_window: Count = 128_000
    max_output_tokens: Count | None = None
    thinking: Literal[True, False, "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    images: bool = True
    price: Prices | None = None
    clearance: Level = "confidential"
    fallback: "ModelSettings | None" = None  # It takes over when this one has failed for good.

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str) else given

    @property
    def provider(self) -> str:
        provider = (self.name or "").partition(":")[0]
        return "gemini" if provider == "google" else provider

    @property
    def bare_name(self) -> str:
        """What its provider calls it."""
        return (self.name or "").partition(":")[2]

    @property
    def key_names(self) -> tuple[str, ...]:
        """Where its key may be."""
        if self.api_key_env:
            return (self.api_key_env,)
        return USUAL_KEYS.get(self.provider, ("NAVA_API_KEY",))

    def chain(self) -> list["ModelSettings"]:
        return [self, *(self.fallback.chain() if self.fallback else ())]

    @field_validator("name", "base_url")
    @classmethod
    def _is_text(cls, text: str | None) -> str | None:
        if text and not text.isprintable():
            raise ValueError("it holds characters that cannot be printed")
        return text

    @field_validator("base_url")
    @classmethod
    def _is_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("expected an address such as http://127.0.0.1:8080/v1")
        if "@" in parts.netloc or re.search(r"(?i)(key|token|secret|password|sig)=", parts.query):
            raise ValueError("the address is recorded, so it cannot hold a key; use api_key_env")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_variable(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("expected the name of an environment variable, not the key itself")
        return name
