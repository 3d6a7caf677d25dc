"""The shape of nava.yaml, and its defaults."""

import re
from base64 import b64decode
from hashlib import sha256
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from nava.domain.accounts import ApiSettings, GitHubSettings, MailSettings, SearchSettings
from nava.domain.browser import BrowserSettings
from nava.domain.labels import Level
from nava.domain.mcp import SUITE_PREFIX, Servers
from nava.domain.memory import MemorySettings
from nava.domain.model_settings import ModelSettings
from nava.domain.numbers import Amount, Count
from nava.domain.policy import LabelRule, Limits, Policy, host_pattern
from nava.domain.roles import Phase, Roles, Suite
from nava.domain.sandbox import OutsidePath
from nava.domain.secrets import FILTERS
from nava.domain.value import Value

MAX_DEPTH = 10
BASE64 = r"(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
MAX_WITNESSES = 15  # A verifier need not read more than 16 signatures, and one is the ledger's.


class Budget(Value):
    max_agents: Annotated[Count, Field(le=1000)] = 50  # Children, in all.
    max_depth: Annotated[Count, Field(le=MAX_DEPTH)] = MAX_DEPTH
    max_steps: Count = 1000
    max_tokens: Count = 1_000_000
    max_cost_usd: Amount = 10
    max_seconds: Amount = 7200
    max_calls_per_minute: Count | None = None


def _share_or_tokens(amount: float) -> float:
    if 1 < amount < 1000:
        raise ValueError("expected a share of the window, such as 0.8, or 1000 tokens or more")
    return amount


ContextLimit = Annotated[Amount, AfterValidator(_share_or_tokens)]


class ContextBudget(Value):
    """How full an agent's context gets before it is compacted, by its role's phase."""

    planning: ContextLimit = 0.6
    working: ContextLimit = 0.8
    review: ContextLimit = 0.7

    def tokens(self, phase: Phase, window: int) -> int:
        limit: float = getattr(self, phase)
        return int(limit * window if limit <= 1 else min(limit, 0.9 * window))


class Switches(Value):
    enable_terminal_execution: bool = True
    enable_docker_sandboxing: bool = True
    enable_desktop_gui_control: bool = True
    enable_browser_automation: bool = True
    enable_code_mutation: bool = True
    enable_external_integrations: bool = True
    enable_deep_audit_gates: bool = True
    enforce_codebase_isolation: bool = True


class Flow(Value):
    labels: tuple[LabelRule, ...] = ()
    hosts: dict[Annotated[str, AfterValidator(host_pattern)], Level] = {}  # Their clearances.


class Masking(Value):
    filters: tuple[str, ...] = ()
    patterns: dict[str, str] = {}

    @field_validator("filters")
    @classmethod
    def _are_known(cls, filters: tuple[str, ...]) -> tuple[str, ...]:
        if not set(filters) <= set(FILTERS):
            raise ValueError(f"expected some of {', '.join(FILTERS)}")
        return filters

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            try:
                if re.fullmatch(pattern, ""):
                    raise ValueError(f"{name} matches empty text")
            except re.error as error:
                raise ValueError(f"{name} is not a regular expression: {error}") from error
        return patterns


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
    readable: tuple[OutsidePath, ...] = ()
    pass_env: tuple[str, ...] = ()


class WitnessKey(NamedTuple):
    name: str
    key_id: bytes
    public_key: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the C2SP verifier key of an Ed25519 cosigner, or raise ValueError."""
        found = re.fullmatch(rf"([^\s+]+)\+([0-9a-f]{{8}})\+({BASE64})", text.strip())
        if not found or not found[1].isprintable():
            raise ValueError("expected the witness's verifier key, as NAME+ID+KEY")
        name, key_id, key = found[1], bytes.fromhex(found[2]), b64decode(found[3])
        if sha256(name.encode() + b"\n" + key).digest()[:4] != key_id:
            raise ValueError("the key does not match its name and id; copy it again, whole")
        if key[0] != 4 or len(key) != 33:
            kind = {1: "a log's key", 6: "an ML-DSA-44 key"}.get(key[0], "another kind of key")
            raise ValueError(f"this is {kind}; expected an Ed25519 cosigning key (type 0x04)")
        return cls(name, key_id, key[1:])


class Witness(Value):
    url: str  # Its submission prefix.
    key: str

    @field_validator("url")
    @classmethod
    def _is_prefix(cls, url: str) -> str:
        parts = urlsplit(url)
        plain = url.isprintable() and " " not in url and parts.port != 0
        if parts.scheme not in ("http", "https") or not parts.hostname or not plain:
            raise ValueError("expected an address such as https://witness.example.org")
        if "@" in parts.netloc or "?" in url or "#" in url:
            raise ValueError("a witness's address has no user, password, query or fragment")
        return url

    @field_validator("key")
    @classmethod
    def _is_key(cls, key: str) -> str:
        WitnessKey.parse(key)
        return key.strip()


def _is_postgres(url: str) -> str:
    if url and not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("expected an address such as postgresql://USER@HOST:5432/DATABASE")
    return url


def without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(//[^:/@]*:).*@", r"\1***@", url))


class LedgerSettings(Value):
    url: Annotated[str, AfterValidator(_is_postgres), Field(repr=False)] = ""  # Never recorded.
    lease_s: Annotated[Amount, Field(ge=1, le=3600)] = 20
    witnesses: tuple[Witness, ...] = ()

    @field_validator("witnesses")
    @classmethod
    def _fit_in_a_note(cls, witnesses: tuple[Witness, ...]) -> tuple[Witness, ...]:
        if len(witnesses) > MAX_WITNESSES:
            raise ValueError(f"expected at most {MAX_WITNESSES}")
        if len({each.key for each in witnesses}) < len(witnesses):
            raise ValueError("the same key is given twice")
        return witnesses


class QueueSettings(Value):
    address: Annotated[str, Field(pattern=r"^([\w.-]+:\d+|\[[\da-fA-F:]+\]:\d+|)$")] = ""


Command = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=10_000)]


def _as_commands(value: object) -> object:
    return (value,) if isinstance(value, str) else value


class Reflection(Value):
    tests: Annotated[tuple[Command, ...], BeforeValidator(_as_commands)] = ()
    timeout_s: Annotated[Amount, Field(le=3600)] = 600  # For each of them.
    auto_merge: bool = False


def _as_layers(value: object) -> object:
    return (value,) if isinstance(value, dict) else value


class Settings(Value):
    model: ModelSettings = Field(default_factory=ModelSettings)
    budget: Budget = Field(default_factory=Budget)
    policy: Policy = Field(default_factory=Policy)
    ceiling: Annotated[tuple[Limits, ...], BeforeValidator(_as_layers)] = ()  # One from each file.
    roles: Roles = {}
    plugins: tuple[str, ...] = ()  # Entry points in the group nava.tools.
    suites: dict[str, Suite] = {}
    mcp_servers: Servers = {}
    memory: MemorySettings = Field(default_factory=MemorySettings)
    reflection: Reflection = Field(default_factory=Reflection)
    search: SearchSettings = Field(default_factory=SearchSettings)
    arxiv: ApiSettings = Field(default_factory=ApiSettings)
    github: GitHubSettings = Field(default_factory=GitHubSettings)
    mail: MailSettings = Field(default_factory=MailSettings)
    context: ContextBudget = Field(default_factory=ContextBudget)
    security_switches: Switches = Field(default_factory=Switches)
    flow: Flow = Field(default_factory=Flow)
    masking: Masking = Field(default_factory=Masking)
    snapshots: Snapshots = Field(default_factory=Snapshots)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    browser: BrowserSettings = Field(default_factory=BrowserSettings)
    ledger: LedgerSettings = Field(default_factory=LedgerSettings)
    queue: QueueSettings = Field(default_factory=QueueSettings)

    def suite(self, name: str) -> Suite | None:
        server = name.removeprefix(SUITE_PREFIX)
        return self.suites.get(name) if server == name else self.mcp_servers.get(server)

    @property
    def model_keys(self) -> set[str]:
        """The names of the keys that no agent may see."""
        models = [self.model, *(role.model for role in self.roles.values() if role.model)]
        return {name for model in models for each in model.chain() for name in each.key_names}
