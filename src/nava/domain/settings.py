"""The shape of nava.yaml, and its defaults."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nava.domain.globs import matcher
from nava.domain.value import Value

Access = Literal["read", "write"]


def _not_yes_or_no(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\d{1,2}", value):
        return float(value)  # YAML reads 1e6 as text.
    return value


Count = Annotated[int, Field(gt=0), BeforeValidator(_not_yes_or_no)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_yes_or_no)]


class ModelSettings(Value):
    name: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    context_window: Count = 128_000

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


class Budget(Value):
    max_steps: Count = 1000
    max_tokens: Count = 1_000_000
    max_seconds: Amount = 7200


class Rule(Value):
    """Matches calls by one thing: the tool's name, a path that is read, or one that is written."""

    tool: str = ""
    read: str = ""
    write: str = ""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if sum(map(bool, (self.tool, self.read, self.write))) != 1:
            raise ValueError("a rule needs exactly one of tool, read and write")
        if pattern := self.read or self.write:
            if pattern.startswith(("!", "#", "~", "../")) or "\\" in pattern or pattern == ".":
                raise ValueError("expected a pattern inside the workspace, such as secrets/**")
            if pattern != pattern.strip() or pattern.count("[") != pattern.count("]"):
                raise ValueError("the pattern has a stray space or bracket")
            matcher(pattern)
        return self

    def __str__(self) -> str:
        return next(f"{{{key}: {value}}}" for key, value in self if value)


def matching(rules: Iterable[Rule], access: Access) -> Callable[[str], bool]:
    """A test for the paths that any of these rules names for this kind of access."""
    return matcher(*filter(None, (getattr(rule, access) for rule in rules)))


class Policy(Value):
    deny: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    allow: tuple[Rule, ...] = ()


class Snapshots(Value):
    max_file_mb: Amount = 256
    max_store_mb: Amount = 5120


class DockerSettings(Value):
    image: str | None = None
    cpus: Amount = 2
    memory_mb: Count = 2048


class SandboxSettings(Value):
    kind: Literal["auto", "bubblewrap", "landlock", "seatbelt", "docker", "none"] = "auto"
    docker: DockerSettings = Field(default_factory=DockerSettings)
    readable: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()

    @field_validator("readable")
    @classmethod
    def _are_absolute(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        if not all(os.path.isabs(path) or path.startswith("~") for path in paths):
            raise ValueError("expected absolute paths, or ones that start with ~")
        return paths


class Settings(Value):
    model: ModelSettings = Field(default_factory=ModelSettings)
    budget: Budget = Field(default_factory=Budget)
    policy: Policy = Field(default_factory=Policy)
    snapshots: Snapshots = Field(default_factory=Snapshots)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
