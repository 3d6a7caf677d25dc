"""The seams between NAVA and the world."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

from pydantic_core import from_json

from nava.domain.conversation import Prompt, Reply, ToolCall, ToolSpec, Usage
from nava.domain.effects import Place
from nava.domain.events import ApprovalRequested, Record, WorkspaceCaptured
from nava.domain.files import Change, Entry, Tree
from nava.domain.model_settings import ModelSettings, Prices
from nava.domain.roles import Role
from nava.domain.rules import Rules

Ear = Callable[[str], None]


def unheard(piece: str) -> None:
    """For what nobody is listening to."""


class Closable(Protocol):
    def close(self) -> None: ...


class Model(Protocol):
    def reply(
        self, prompt: Prompt, on_text: Ear, timeout_s: float, on_thought: Ear = unheard
    ) -> tuple[Reply, Usage]:
        """Make one attempt, or raise ModelError."""

    def close(self) -> None: ...


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed(self, texts: Sequence[str]) -> bytes:
        """A signed byte for each dimension of each."""


class Outfit(NamedTuple):
    brief: str
    tools: tuple[ToolSpec, ...]


class Staff(Protocol):
    """What agents are made of. All that it gives is recorded before it is used."""

    def role(self, name: str) -> Role:
        """With its prompt read. Raises NavaError if that cannot be done."""

    def outfit(self, rules: Rules, *, depth: int, in_team: bool) -> Outfit: ...

    def suite(self, name: str, rules: Rules) -> list[ToolSpec]:
        """Those of its tools that these rules leave. Raises ToolError if there are none."""

    def model(self, settings: ModelSettings) -> Model:
        """Raises UsageError if it cannot be used."""

    def prices(self, settings: ModelSettings) -> Prices:
        """For a guess at what a request will cost. They are 0 where none is known."""


class ContentStore(Protocol):
    """Bytes named by their BLAKE3 hash. What is put becomes durable with the next commit."""

    def put(self, data: bytes, *, secret: bool = False) -> str:
        """What is `secret` is stored encrypted."""

    def put_file(self, file: BinaryIO) -> str: ...

    def has(self, name: str) -> bool: ...

    def get(self, name: str) -> bytes: ...

    def stream(self, name: str) -> Iterator[bytes]: ...

    def size(self) -> int: ...

    def room(self) -> float:
        """The free bytes on its disk."""

    def remember(self, key: str, data: bytes) -> None:
        """Keep a disposable note that is valid only together with this store."""

    def recall(self, key: str) -> bytes | None: ...


class Workspace(Protocol):
    """The user's folder, and what it held when it was last looked at."""

    @property
    def root(self) -> Path: ...

    def cancel_capture(self) -> None:
        """Have a first capture that is under way give up, without waiting for that."""

    def captured(self) -> WorkspaceCaptured:
        """Wait for the first capture. All that follows needs it, except `locate` for reading."""

    def finish(self, *, at_once: bool = False) -> WorkspaceCaptured | None:
        """Stop looking. Gives the first capture, unless that is still far from done."""

    def protects(self, path: str) -> bool:
        """Whether this path holds keys or NAVA's own data."""

    def runs_later(self, path: str) -> bool:
        """Whether something other than git would obey this path, outside any sandbox."""

    def own_code(self) -> Sequence[str]:
        """Where NAVA itself lies in the workspace."""

    def locate(self, path: str, *, writing: bool) -> Place: ...

    def look(
        self, paths: Iterable[str] | None = None, *, own: bool = False, thorough: bool = False
    ) -> list[Change]:
        """Snapshot these paths, or all, and say what changed since they were last seen.

        `own` says that the changes are the run's, whose files stay writable at any size.
        `thorough` checks every file, even if the system reports that few have changed.
        """

    def keep(self, paths: Iterable[str]) -> None:
        """Snapshot these paths even past the caps, since they are about to be overwritten."""

    def entry(self, path: str) -> Entry | None: ...

    def holds(self, path: str, entry: Entry | None) -> bool:
        """Whether the path is in this state, which may have been recorded with no snapshot."""

    def tree(self) -> Tree: ...

    def names(self, folder: str) -> list[str]: ...

    def below(self, folder: str) -> list[str]: ...

    def find(self, matches: Callable[[str], bool]) -> list[str]:
        """The topmost paths that match. A folder is offered with a trailing slash.

        The answer is kept up to date, so asking again with the same function is cheap.
        """

    def histories(self, matches: Callable[[str], bool]) -> list[str]:
        """The git folders that hold a version of a path that matches, and do not match as well."""

    def unrestorable(self) -> Sequence[str]:
        """The paths at or below which a change could not be undone."""

    def channels(self) -> list[str]:
        """Sockets, pipes and devices: ways out that a read-only mount would leave open."""

    def apply(self, changes: Sequence[Change], *, durably: bool = False) -> None:
        """Bring each path from its `before` to its `after`."""


class Presence(Protocol):
    """Tells a run that a live process is driving from one whose process is gone."""

    def claim(self, run: str) -> AbstractContextManager[bool]:
        """Hold the run while the block lasts. Gives False if a live process holds it."""

    def is_held(self, run: str) -> bool: ...

    def confirm(self) -> None:
        """Raises Replaced if another process has taken over what this one claimed."""


class Claims(Protocol):
    """Names that one holder has at a time, for as long as its process lives."""

    def take(self, name: str) -> bool: ...

    def drop(self, name: str) -> None: ...

    def is_held(self, name: str) -> bool: ...

    def sort_out(self) -> tuple[list[str], list[str]]:
        """The names of the living, and those of the dead, which it frees."""

    def gate(self) -> AbstractContextManager[object]:
        """While it lasts, other holders wait to take anything."""

    def confirm(self) -> None: ...


class KillSwitch(Protocol):
    def engaged(self) -> bool: ...


class Secret(Protocol):
    @property
    def value(self) -> str: ...

    @property
    def hosts(self) -> Sequence[str]:
        """Where it may be sent. With none, to any host that the user has named or allowed."""


class Question(NamedTuple):
    run: str
    call: ToolCall
    request: ApprovalRequested
    withdrawn: Callable[[], bool] = bool  # True once it was answered elsewhere. Ask it often.
    agent: str = ""

    @property
    def id(self) -> str:
        return self.request.id

    @property
    def tool(self) -> str:
        return self.call.tool

    @property
    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = from_json(self.call.arguments_json)
        return arguments

    @property
    def reason(self) -> str:
        return self.request.reason


class Answer(NamedTuple):
    approved: bool
    by: str
    always: bool = False


Approver = Callable[[Question], Answer | None]
"""Asks a person. None means that there is nobody to ask, and the run pauses."""


class Observer:
    """Watches a run as it happens. Override what you need."""

    def recorded(self, record: Record) -> None:
        """An event has become durable."""

    def text(self, piece: str) -> None:
        """The main agent's model has said a little more."""

    def thought(self, piece: str) -> None:
        """It has shown a little more of its thinking."""

    def notice(self, message: str) -> None:
        """Something that a person may want to know, and that is no event."""

    def progress(self, what: str, done: int, total: int | None) -> None:
        """Long work has got this far. It is called often, and last with `done` equal to `total`."""
