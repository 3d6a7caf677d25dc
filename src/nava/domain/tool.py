"""What a tool is: its arguments, its declared effects and its body."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    Protocol,
    Self,
    TypeVar,
)

from pydantic import AfterValidator, BaseModel, Field, PrivateAttr

from nava.domain.browser import Browser
from nava.domain.conversation import Image, Todo, ToolSpec
from nava.domain.effects import Effects
from nava.domain.mcp import Json, Link
from nava.domain.memory import Remembering
from nava.domain.reports import AgentSummary, Heard
from nava.domain.sandbox import CommandResult
from nava.domain.settings import Settings
from nava.domain.value import Value
from nava.domain.web import Page, Request

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from nava.domain.review import Hindsight

T = TypeVar("T")

RESULT_TOOL = "give_result"  # A run that has it ends with a call of it, and not with text.


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("cannot hold a NUL character")
    return text


SystemText = Annotated[str, Field(min_length=1), AfterValidator(_without_nul)]
"""A path or a command: text that the operating system can take."""


SecretName = Annotated[str, Field(min_length=1, max_length=128)]


class Output(NamedTuple):
    """`saw` and `wrote` map paths, as the tool declared them, to content names."""

    text: str
    failed: bool = False
    saw: Mapping[str, str] = MappingProxyType({})
    wrote: Mapping[str, str] = MappingProxyType({})
    waited: bool = False  # It passed the time, which is no loop while a job is running.
    images: tuple[Image, ...] = ()
    unknown: bool = False  # It could not be stopped, and may still be at work.
    declined: bool = False  # It failed before it had done anything.
    answer: Json | None = None  # An MCP server's own, under `result` or `error`.
    began: float = 0  # When a foreign call really started, by the wall clock, if that is known.


class Span(NamedTuple):
    """Where a call stands in the tree of a run's agents and calls."""

    run: str
    agent: str
    step: int
    parent: int | None  # The step that started the agent.


@dataclass(frozen=True)
class Service(Generic[T]):
    """Names a port whose adapter is opened when an agent first needs it, and closed at its end."""

    name: str


class ToolContext(Protocol):
    """What the gateway lends to one admitted call."""

    @property
    def root(self) -> Path: ...

    @property
    def span(self) -> Span: ...

    @property
    def leased(self) -> Mapping[str, str]:
        """The secrets that it declared."""

    @property
    def loop(self) -> "AbstractEventLoop | None":
        """That of the program that awaits the run."""

    def time_left_s(self) -> float:
        """By the budget and the lease. It is 0 once NAVA has been asked to stop."""

    @property
    def output_limit(self) -> int:
        """How many characters of output the model will be shown."""

    def path(self, declared: str) -> Path:
        """Where a declared path led when it was checked."""

    def last_seen(self, declared: str) -> str | None:
        """The content name of the version of this file that the model last saw."""

    def may_read(self, relative: str) -> bool:
        """Whether a path that the tool came upon by itself is open to it."""

    def come_upon(self, path: str) -> Path:
        """Where an undeclared path leads. Raises ToolError unless a library may be given it."""

    def aside(self) -> AbstractContextManager[None]:
        """Around slow work that changes no file, so that other agents can go on."""

    def why_not_write(self, relative: str) -> str:
        """What keeps a call that can change files `anywhere` from this one, if anything does."""

    def masked(self, data: bytes, path: str) -> tuple[bytes, Callable[[bytes], bytes]]:
        """A file's bytes with secrets masked, and the way to put them back after an edit."""

    def fetch(self, request: Request) -> Page: ...

    def browse(self) -> AbstractContextManager[Browser]:
        """The agent's browser, whose pages can reach hosts while this lasts."""

    def ask_server(self, link: Link, method: str, params: Json) -> Json:
        """One request, which is never repeated. Raises Refusal, or Lost if it may have run."""

    def service(self, service: Service[T]) -> T: ...

    @property
    def memory(self) -> Remembering: ...

    def full_output(self, step: int) -> str: ...

    def hindsight(self) -> "Hindsight": ...

    def run_command(self, command: str, timeout_s: float) -> CommandResult:
        """No process of it outlives the call."""

    def start_job(self, command: str) -> int:
        """Run a command in the background until the run ends. Gives the job's number."""

    def start_container(self, image: str) -> int:
        """It counts as a job."""

    def run_in_container(self, job: int, command: str, timeout_s: float) -> CommandResult: ...

    def await_job(self, job: int, timeout_s: float, *, stop: bool = False) -> CommandResult: ...

    def set_todo(self, items: Sequence[Todo]) -> None: ...

    def load_suite(self, suite: str) -> list[str]:
        """Show the model a suite's tools from now on. Gives their names."""

    def load_skill(self, name: str, file: str) -> str:
        """One of its files, or its instructions, if all of it is as it was approved."""

    def publish(self, text: str) -> None:
        """On the declared topic."""

    # A call that waits for other agents is run once the wait is over, and reads how it ended.

    def children(self) -> list[AgentSummary]: ...

    def messages(self) -> list[Heard]:
        """None, if the agent's time is up or no other agent can send one."""


class Tool(Value):
    """A subclass is a tool, and an instance is one call. The model reads the docstring."""

    name: ClassVar[str]
    suite: ClassVar[str] = ""  # For the setting `suites`, and for loading it when it is needed.
    switches: ClassVar[tuple[str, ...]] = ()  # The security switches that turn it off.
    extra: ClassVar[str] = ""  # Of the package, if its body needs one.

    @abstractmethod
    def effects(self) -> Effects: ...

    @abstractmethod
    def run(self, context: ToolContext) -> Output: ...

    def preview(self, context: ToolContext) -> tuple[str, str] | None:
        """A file's text before and after the call, for a person who is asked about it."""
        return None

    def compensation(self) -> "Tool | None":
        """The call that makes up for this one, if it is irreversible and fails."""
        return None

    def under(self, settings: Settings) -> Self:
        """The gateway gives it the run's settings before anything else."""
        return self

    @classmethod
    def parsed(cls, arguments: dict[str, Any]) -> Self:
        """Raises ValueError. Models send null for what they mean to leave out."""
        required = cls.spec().parameters.get("required", ())
        given = {
            key: each for key, each in arguments.items() if each is not None or key in required
        }
        return cls.model_validate(given)

    @classmethod
    def spec(cls) -> ToolSpec:
        return _spec(cls)


class ConfiguredTool(Tool):
    """Its effects or its body depend on the run's settings, such as which server has the mail."""

    _settings: Settings = PrivateAttr()

    def under(self, settings: Settings) -> Self:
        self._settings = settings
        return self


@cache
def _spec(tool: type[Tool]) -> ToolSpec:
    schema = plain_schema(tool)
    description = " ".join(schema.pop("description", "").split())
    return ToolSpec(name=tool.name, description=description, parameters=schema)


def plain_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    plain: dict[str, Any] = _plain(schema, schema.pop("$defs", {}))
    return plain


_NULL = {"type": "null"}


def _plain(schema: Any, definitions: dict[str, Any], within: tuple[str, ...] = ()) -> Any:
    """With no titles, which cost tokens, and no references, which some servers cannot follow."""
    if isinstance(schema, list):
        return [_plain(each, definitions, within) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if name := schema.get("$ref", "").removeprefix("#/$defs/"):
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        whole = {"type": "object"} if name in within else definitions[name]
        return _plain(whole | rest, definitions, (*within, name))
    if schema.get("default", 0) is None and (forms := schema.get("anyOf", ()))[1:] == [_NULL]:
        rest = {key: value for key, value in schema.items() if key not in ("anyOf", "default")}
        return _plain(forms[0] | rest, definitions, within)  # It is simply optional.
    plain = {}
    for key, value in schema.items():
        if key == "properties":
            plain[key] = {field: _plain(each, definitions, within) for field, each in value.items()}
        elif key in ("default", "const", "enum", "examples"):  # These hold data, not schemas.
            plain[key] = value
        elif key != "title":
            plain[key] = _plain(value, definitions, within)
    return plain
