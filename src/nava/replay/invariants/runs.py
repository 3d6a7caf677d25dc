"""What the checks remember of a run. A call is forgotten at its receipt."""

from collections import Counter
from dataclasses import dataclass, field

from nava.domain import events as e
from nava.domain.effects import NO_EFFECTS, Effects, Facts, Lock, Place
from nava.domain.policy import Limits
from nava.domain.roles import Role
from nava.domain.settings import Settings

NO_SETTINGS = Settings()
NO_FACTS = Facts(elapsed_s=0)


@dataclass(slots=True)
class Agent:
    name: str
    role_name: str = ""
    limits: tuple[Limits, ...] = ()  # Its own, and those of all above it.
    role: Role | None = None
    depth: int = 0
    step: int = 0  # The call that started it.
    ended: bool = False
    # These go when the run ends:
    asked_model: int = 0  # Where, if the reply is still due.
    failures: Counter[int] = field(default_factory=Counter)  # Since files last changed.
    stuck: bool = False


@dataclass(slots=True)
class Call:
    request: e.CallRequested
    agent: Agent
    decided: e.CallDecided | None = None
    started: int = 0  # A position, as are the approvals.
    questions: dict[str, object] = field(default_factory=dict)  # What each was about, by its id.
    approvals: dict[str, int] = field(default_factory=dict)  # Until they are used.
    cancelled: set[str] = field(default_factory=set)  # Questions, until they are asked again.
    loaded_skill: bool = False
    void: bool = False  # It started on an approval that the kill switch had cancelled.
    leases: set[str] = field(default_factory=set)

    @property
    def effects(self) -> Effects:
        return (self.decided and self.decided.effects) or NO_EFFECTS

    @property
    def facts(self) -> Facts:
        return self.decided.facts if self.decided else NO_FACTS

    @property
    def places(self) -> list[tuple[Place, bool]]:
        """Each, and whether it is written."""
        return [(place, path in self.effects.writes) for path, place in self.facts.places.items()]

    @property
    def subject(self) -> object:
        """What a person would be agreeing to now, besides the arguments, which a step keeps."""
        reason = self.decided and self.decided.verdict.reason
        return reason, [(place.path, place.zone) for place in self.facts.places.values()]


@dataclass(slots=True)
class Trouble:
    """An irreversible call that went wrong, until it is settled."""

    agent: str  # Who must settle it.
    since: int  # The last step that had been requested by then.
    remedies: int = 0
    dealt_with: bool = False  # A compensation succeeded, or a person answered.


@dataclass(slots=True)
class Run:
    workspace: str = ""
    lock_root: str = ""
    guest: bool = False
    agents: dict[str, Agent] = field(default_factory=dict)
    steps: int = 0
    calls: dict[int, Call] = field(default_factory=dict)
    troubles: dict[int, Trouble] = field(default_factory=dict)
    cancelled: int = 0  # Where its approvals last were.
    # These go when it ends:
    live: bool = False
    settings: Settings = NO_SETTINGS
    jobs: dict[int, str] = field(default_factory=dict)  # Each with its agent.

    def role_of(self, agent: Agent) -> Role:
        return agent.role or self.settings.roles.get(agent.role_name) or Role()

    def forget_failures(self) -> None:
        for agent in self.agents.values():
            agent.failures.clear()

    def end(self) -> None:
        self.live, self.settings = False, NO_SETTINGS
        self.jobs.clear()
        self.forget_failures()
        for agent in self.agents.values():
            agent.asked_model, agent.stuck = 0, False


Holder = tuple[str, int]  # A run and a step, which is 0 for an undo.
Held = dict[Holder, tuple[Lock, ...]]
