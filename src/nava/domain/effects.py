"""What a call says that it will do, what the gateway found out, and what it ruled."""

from typing import Literal

from pydantic import Field

from nava.domain.files import content_name, overlap
from nava.domain.labels import Level
from nava.domain.roles import Errand, Stages
from nava.domain.sandbox import Power
from nava.domain.secrets import is_secret_file
from nava.domain.shell import parse
from nava.domain.value import Value

Decision = Literal["allow", "ask", "deny"]
Outcome = Literal["done", "failed", "denied", "unknown", "not_started"]
Zone = Literal[
    "workspace",  # Covered by snapshots.
    "uncovered",  # In the workspace, but a change to it could not be undone.
    "runs_later",  # Git, an editor, a shell or NAVA itself obeys it, outside any sandbox.
    "outside",
    "protected",  # NAVA's own data, or credentials.
]


class Effects(Value):
    """Paths are as the caller wrote them. A command can also touch the whole workspace."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()  # Names in the vault.
    command: str = ""
    anywhere: bool = False  # It runs no command, yet can change any file in the workspace.
    server: str = ""  # The MCP server that carries it out. `command` is a local one's program.
    foreign: bool = False  # Another agent carries it out, so no sandbox of NAVA's confines it.
    scratch: tuple[str, ...] = ()  # Those of its writes that are that agent's own notes.
    container: bool = False  # The command runs in one.
    url: str = ""
    chosen_by: Literal["agent", "tool", "user"] = "agent"  # Who picks its hosts and secrets.
    level: Level = "public"  # Of what its hosts send back.
    # It uses the agent's browser, whose page reaches what `gateway/browsing.py` lets it. The first
    # of `hosts` is the page's own.
    browser: Literal["", "looks", "acts"] = ""
    typed: str = ""  # What it types into a page or a program.
    screen: bool = False  # It shows the model the user's screen.
    job: bool = False  # It reads, awaits or stops a background job. A foreign call starts one.
    irreversible: str = ""  # What it does that no snapshot can take back, as in "sends a mail".
    recipients: tuple[str, ...] = ()  # Who gets it beyond the host: addresses, or a repository.
    always_asks: bool = False  # Of an irreversible call: no rule or earlier answer lets it run.
    stages: Stages = ()  # The children that it starts, and waits for.
    publishes: str = ""  # A topic on the bus.
    receives: tuple[str, ...] = ()  # It waits for a message on one of these.
    remembers: bool = False  # It changes memory, so later calls may depend on it.
    concludes: bool = False  # Its arguments are the agent's answer.

    @property
    def changes_files(self) -> bool:
        return bool(self.unbounded or self.writes)

    @property
    def outgoing(self) -> str:
        """The model's own text that it runs or sends."""
        return self.command + self.url + self.typed

    @property
    def unbounded(self) -> bool:
        """Whether it can change paths that it has not declared."""
        return bool(self.command or self.anywhere)

    @property
    def only_reads(self) -> bool:
        acts = self.changes_files or self.job or self.irreversible or self.server or self.browser
        return not (acts or self.remembers or self.publishes or self.concludes or self.waits)

    @property
    def waits(self) -> bool:
        """For other agents. Such a call holds nothing, and stays open from process to process."""
        return bool(self.stages or self.receives)

    @property
    def errands(self) -> list[Errand]:
        return [errand for stage in self.stages for errand in stage]


NO_EFFECTS = Effects()


class Place(Value):
    """Where a path leads once links are followed: relative in the workspace, else absolute."""

    path: str
    zone: Zone
    alias: str = ""  # The workspace path that was written, if a link led elsewhere.

    @property
    def holds_secrets(self) -> bool:
        return is_secret_file(self.path) or is_secret_file(self.alias)


class Facts(Value):
    """All that the checks know of the world. It is recorded, so that they can run again."""

    elapsed_s: float
    places: dict[str, Place] = Field(default_factory=dict)
    sandbox: str | None = None  # What would confine the call's command.
    lacks: tuple[Power, ...] = ()  # What that sandbox would have to enforce, and cannot.
    # The hosts of each that the vault has:
    secrets: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    homes: tuple[str, str] = ("", "")  # The user's and NAVA's, for a command.
    served: tuple[str, ...] = ()  # The hosts that lead the browser to the run's own jobs.

    def agree_with(self, other: "Facts") -> bool:
        return (self.places, self.lacks) == (other.places, other.lacks)


def unseen_effects(effects: Effects, facts: Facts) -> list[str]:
    """What a call sets out to do beyond the workspace, where NAVA can neither look nor undo."""
    written = (facts.places[path] for path in effects.writes)
    outside = [f"can change {place.path}" for place in written if place.zone == "outside"]
    connected = effects.command and (effects.hosts or facts.sandbox is None)
    published = parse(effects.command).publishes() if connected else ""
    return list(filter(None, [effects.irreversible, published and f"runs {published}", *outside]))


class Verdict(Value):
    decision: Decision
    check: str = ""
    reason: str = ""
    risk: int = 0


ALLOW = Verdict(decision="allow")


class Standing(Value):
    """What "always" covers: the calls that are the same in all of these."""

    tool: str
    what: str = ""  # A command, a pattern of commands, or the arguments.
    paths: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return content_name(self.model_dump_json().encode())[:32]

    def __str__(self) -> str:
        parts = (("on", self.paths), ("to", self.hosts), ("with", self.secrets))
        reach = [f"{word} {', '.join(names)}" for word, names in parts if names]
        return " ".join(filter(None, [self.tool, self.what, *reach]))


def lock_root(run: str, workspace: str, *, on_copy: bool) -> str:
    """What a run's locks call its folder. No other run can reach a worker's copy."""
    return f"/(copy for run {run})" if on_copy else workspace


class Lock(Value):
    """A claim on an absolute path and everything below it."""

    path: str
    exclusive: bool

    def clashes(self, path: str, exclusive: bool) -> bool:
        return overlap(path, self.path) and (exclusive or self.exclusive)
