"""Upstream MCP servers: how one is set up, what it offers, and the port to it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Protocol, Self
from urllib.parse import parse_qsl

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import to_json

from nava.domain import hosts
from nava.domain.accounts import check_safe
from nava.domain.errors import ToolError
from nava.domain.files import content_name
from nava.domain.numbers import Amount
from nava.domain.policy import host_pattern
from nava.domain.roles import Suite
from nava.domain.sandbox import Confinement, Contact, OutsidePath
from nava.domain.secrets import Masker
from nava.domain.value import Value

Json = dict[str, Any]

SUITE_PREFIX = "mcp:"
SEPARATOR = "__"  # Between a server's name and a tool's. No other tool's name holds it.
REFERENCE = r"\$\{([A-Za-z_]\w*)\}"  # To a secret in the vault.
PACKAGE = r"(?:npm:(?:@[\w.-]+/)?\w[\w.-]*(?:@\w[\w.+-]*)?|pypi:\w[\w.-]*(?:==\w[\w.+-]*)?)"


def _as_typed(value: object) -> object:
    """YAML reads 8080 as a number, and true as a flag."""
    return to_json(value).decode() if isinstance(value, int | float) else value


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"expected {expected}")
        return text

    return AfterValidator(check)


Word = Annotated[str, BeforeValidator(_as_typed), _matching(r"[^\0]*", "text with no NUL")]
Variable = Annotated[str, _matching(r"[A-Za-z_]\w*", "the name of a variable")]
HeaderName = Annotated[str, _matching(r"[\w-]+", "the name of a header")]
HeaderValue = Annotated[Word, _matching(r"[ -~]*", "one line of ASCII")]
Package = Annotated[str, _matching(f"{PACKAGE}?", "npm:NAME@VERSION or pypi:NAME==VERSION")]
ServerName = Annotated[
    str, _matching(r"[A-Za-z][\w-]{0,31}", "a name of up to 32 letters, digits, - and _")
]


class Launch(Value):
    """What an approval is tied to. A file may give only part of it."""

    command: Word = ""
    args: tuple[Word, ...] = ()
    env: dict[Variable, Word] = {}
    package: Package = ""  # It is installed when the server is approved.
    readable: tuple[OutsidePath, ...] = ()
    network: tuple[Annotated[str, AfterValidator(host_pattern)], ...] = ()
    url: Annotated[str, _matching(r"(https?://\S+)?", "an address such as https://HOST/mcp")] = ""
    headers: dict[HeaderName, HeaderValue] = {}

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.url and self.hosts:  # Reading its host refuses an address that has none.
            check_safe(self.url, "".join(self.secrets))
        arguments = list(self._arguments())
        if any(re.search(REFERENCE, value) or holds_secret(at, value) for at, value in arguments):
            raise ValueError(
                "args holds a secret, which `ps` would show to all on the machine. Store it with "
                "`nava secret set NAME`, and pass it in env, as VARIABLE: ${NAME}"
            )
        for where, value in self._values():
            if holds_secret(where, value):  # Settings are recorded with each run.
                raise ValueError(
                    f"{where} holds a secret. Store it with `nava secret set NAME`, and write "
                    "${NAME} in its place"
                )
        return self

    def _values(self) -> Iterator[tuple[str, str]]:
        yield from (("url", self.url), *self.env.items(), *self.headers.items())
        yield from parse_qsl(self.url.partition("?")[2])

    def _arguments(self) -> Iterator[tuple[str, str]]:
        for before, argument in zip(("", *self.args), self.args, strict=False):
            flag, _, value = argument.partition("=")
            if flag.startswith("--") and value:
                yield flag, value
            else:
                yield before if before.startswith("--") else "args", argument

    @property
    def hosts(self) -> tuple[str, ...]:
        return (hosts.destination(self.url),) if self.url else self.network

    @property
    def secrets(self) -> tuple[str, ...]:
        named = (name for _, value in self._values() for name in re.findall(REFERENCE, value))
        return tuple(sorted(set(named)))

    @property
    def digest(self) -> str:
        given = self.model_dump(include=set(Launch.model_fields), exclude_defaults=True)
        ordered = {k: sorted(v.items()) if isinstance(v, dict) else v for k, v in given.items()}
        return content_name(to_json(ordered))

    @property
    def problem(self) -> str:
        if self.url and (self.command or self.package or self.args or self.env or self.network):
            return "it has a url, and also the keys of a local server"
        if not (self.url or self.command or self.package):
            return "it has no command, package or url"
        return ""


class Server(Launch, Suite):
    timeout_s: Annotated[Amount, Field(le=3600)] = 120  # For one call.


Servers = dict[ServerName, Annotated[Server, BeforeValidator(lambda keys: keys or {})]]


def holds_secret(name: str, value: str) -> bool:
    if not value or re.search(REFERENCE, value):
        return False
    masker = Masker(bytes(32))
    masker.learn_environment({name.lstrip("-"): value})
    return any(masker.mask(text) != text for text in (value, f"{name}: {value}"))


def filled(text: str, secrets: Mapping[str, str]) -> str:
    return re.sub(REFERENCE, lambda found: secrets[found[1]], text)


class Offer(Value):
    """All that a server can put before a model unasked."""

    tools: dict[str, Json] = {}  # Each one's definition, by the server's own name for it.
    resources: bool = False
    prompts: bool = False

    def differing(self, other: "Offer") -> list[str]:
        names = self.tools | other.tools
        return [name for name in names if self.tools.get(name) != other.tools.get(name)]


class Link(NamedTuple):
    """A server that a person has approved."""

    name: str
    server: Server
    pinned: Offer
    changed: tuple[str, ...] = ()  # The tools that have been seen to differ since.


class Progress(NamedTuple):
    done: float
    total: float | None
    message: str


class Refusal(ToolError):
    """The server answered with an error of the protocol's."""

    def __init__(self, error: Json) -> None:
        super().__init__(f"The server refused it: {error['message']}")
        self.error = error


class Lost(ToolError):
    """No answer will come."""


class Connection(Protocol):
    """Each wait ends, with Lost, when `time_left_s` gives nothing more."""

    def offer(self, time_left_s: Callable[[], float]) -> Offer:
        """As it is now. The first use connects."""

    def send(
        self,
        method: str,
        params: Json,
        time_left_s: Callable[[], float],
        on_progress: Callable[[Progress], None],
    ) -> Json: ...

    def alive(self) -> bool: ...

    def rest(self) -> Sequence[Contact]:
        """Keep a local server still until its next use. Gives where it has tried to go."""

    def close(self) -> None: ...


Connect = Callable[[str, Server, Confinement], Connection]
"""Secrets come in the confinement's `env`."""
