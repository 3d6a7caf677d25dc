"""What NAVA remembers. Each memory points to the event that made it, and has that event's label."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Protocol

from pydantic import AfterValidator, Field

from nava.domain.labels import Label
from nava.domain.value import Value

if TYPE_CHECKING:
    from nava.domain.rules import Rules

SHELF = "~"
"""A stream whose name starts with this is no run. It holds one memory, to be erased alone."""

MAX_NOTE_CHARS = 2000
MAX_FACT_CHARS = 300
CHUNK_BITS = 16  # A chunk's id is its event's position and its number, the same after a rebuild.

Claiming = Callable[[], AbstractContextManager[None]]  # Nothing is erased while it is held.
Kind = Literal["document", "note", "episode"]
Trust = Literal["verified", "inferred", "conflict"]
Cell = int | float | str | tuple[Literal["bytes", "float"], str] | None  # As JSON can hold it.


def new_shelf() -> str:
    return SHELF + os.urandom(6).hex()


def is_run(stream: str) -> bool:
    return stream[:1] not in ("", SHELF)


def _as_key(text: str) -> str:
    key = "_".join(text.casefold().replace("-", " ").split())
    if not (0 < len(key) <= 60 and key.replace("_", "").replace(".", "").isalnum()):
        raise ValueError("expected a short key of letters, digits, _ and ., such as editor")
    return key


def _as_line(text: str) -> str:
    if not (line := " ".join(text.split())):
        raise ValueError("it is empty")
    return line


FactKey = Annotated[str, AfterValidator(_as_key)]
FactValue = Annotated[str, Field(max_length=MAX_FACT_CHARS), AfterValidator(_as_line)]
NoteText = Annotated[str, Field(max_length=MAX_NOTE_CHARS), AfterValidator(_as_line)]


class MemorySettings(Value):
    brief: bool = True  # Whether a new run is told of recent ones, their notes and the profile.
    embeddings: str = ""  # A folder, or a repository on the Hugging Face hub, with an ONNX model.


class Chunk(NamedTuple):
    line: int
    heading: str
    text: str


class Hit(NamedTuple):
    source: str  # A document's path, `note:POSITION` or `run:ID`.
    text: str
    score: float
    kind: Kind
    position: int  # Of the event that made it.
    stream: str
    label: Label
    time: str
    undone: bool
    line: int
    heading: str
    entities: tuple[str, ...]


def within_budget(hits: Sequence[Hit], max_tokens: int) -> list[Hit]:
    """The best that fit, at four bytes to a token. If the best does not, its start."""
    left, kept = 4 * max_tokens, []
    for hit in hits:
        if (size := len(f"{hit.source}{hit.heading}{hit.text}".encode()) + 80) <= left:
            left -= size
            kept.append(hit)
    best = hits[:1] if not kept or kept[0] is not hits[0] else []
    return [hit._replace(text=hit.text[: 2 * max_tokens]) for hit in best] or kept


class Links(NamedTuple):
    """What memory has about one entity."""

    sources: dict[str, int]  # With how often each mentions it.
    entities: dict[str, int]  # With how often each is mentioned beside it.


class Claim(NamedTuple):
    value: str
    position: int
    stream: str
    label: Label
    stated: bool  # By a person.


class Fact(NamedTuple):
    key: str
    held: Claim  # What a person stated or, failing that, the first that an agent proposed.
    against: tuple[Claim, ...]

    @property
    def trust(self) -> Trust:
        return "conflict" if self.against else "verified" if self.held.stated else "inferred"


class Project(NamedTuple):
    id: str  # The folder in which it began.
    name: str
    runs: int
    documents: int
    notes: int


class Added(NamedTuple):
    indexed: list[str]
    unchanged: list[str]
    dropped: list[str]  # Gone from the folder.
    skipped: dict[str, str]  # With why.


class Forgetting(NamedTuple):
    what: list[str]
    streams: list[str]
    runs: list[str]  # Those among the streams. Each is erased whole.
    recalled_by: list[str]  # Runs that have it in a result of theirs.


class Rows(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    more: bool = False
    changed: int = 0


class Recall(Protocol):
    """One project's memory, and the profile."""

    def search(self, query: str, limit: int, keep: Callable[[Hit], bool]) -> list[Hit]: ...

    def facts(self) -> list[Fact]: ...

    def predates(self, stream: str, rules: "Rules") -> bool:
        """Whether it is a run that could read files which these rules close."""


class Remembering(Protocol):
    """Memory, as one call has it. What it writes carries the agent's label, and so does a read."""

    def search(self, query: str, kind: Kind | None, max_tokens: int) -> list[Hit]: ...

    def facts(self) -> list[Fact]: ...

    def note(self, text: str) -> None: ...

    def propose(self, key: str, value: str) -> Fact: ...

    def pad(self, *, private: bool) -> list[str]:
        """The keys on the team's scratchpad, or the agent's own."""

    def read(self, key: str, *, private: bool) -> str:
        """Raises KeyError."""

    def write(self, key: str, text: str | None, *, private: bool) -> None: ...

    def deliverables(self) -> list[str]: ...

    def sql(self, statement: str, *, private: bool) -> Rows:
        """`private` is for a table that it creates. With no statement, gives the schemas."""
