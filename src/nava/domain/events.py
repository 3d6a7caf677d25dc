"""The event catalogue: everything that the ledger can say.

An event's name and version are part of the stored format. A new field needs a default that gives
old events their old meaning; any other change needs a new version.
"""

from typing import ClassVar, Literal, NamedTuple

from nava.domain.conversation import Message, Reply, ToolCall, ToolSpec, Usage
from nava.domain.effects import Effects, Facts, Lock, Outcome, Verdict
from nava.domain.files import Change
from nava.domain.settings import Settings
from nava.domain.value import Value

Status = Literal["running", "done", "failed", "waiting", "stopped", "interrupted"]

CATALOGUE: dict[tuple[str, int], type["Event"]] = {}


class Event(Value):
    kind: ClassVar[tuple[str, int]]

    def __init_subclass__(cls, name: str, version: int = 1) -> None:
        super().__init_subclass__()
        cls.kind = (name, version)
        CATALOGUE[cls.kind] = cls


class Record(NamedTuple):
    """An event in its place. `run` and `agent` are empty for events that belong to none."""

    position: int
    run: str
    agent: str
    time: str
    event: Event


# The ledger itself


class LedgerCreated(Event, name="ledger.created"):
    format: int
    verifier_key: str


class RestoreAccepted(Event, name="ledger.restore_accepted"):
    """A person chose to go on from a database that does not extend the last checkpoint."""

    lost_checkpoint: str


# A run


class Lineage(Value):
    run: str
    step: int


class RunStarted(Event, name="run.started"):
    """Holds all that the run depends on, so that it replays alone."""

    objective: str
    workspace: str
    settings: Settings
    system_prompt: str
    tools: tuple[ToolSpec, ...]
    decider_version: int
    gateway_version: int
    # A fork has its own copy of what it inherits.
    forked_from: Lineage | None = None
    conversation: tuple[Message, ...] = ()
    seen: dict[str, str] = {}


class RunResumed(Event, name="run.resumed"):
    settings: Settings
    objective: str = ""  # The user's next turn, if there is one.


class RunEnded(Event, name="run.ended"):
    """The decider had nothing more to do."""

    status: Status
    answer: str = ""
    reason: str = ""


class RunHalted(Event, name="run.halted"):
    """Work stopped from outside: a signal, a crash or a fault. All locks are released."""

    status: Status
    reason: str
    lost_track: bool = False  # Files may have changed in ways that were not recorded.


class AgentReminded(Event, name="agent.reminded"):
    text: str


class AgentTold(Event, name="agent.told"):
    """News from NAVA. The model reads it once the calls in hand have their results."""

    text: str


# A model call


class ModelRequested(Event, name="model.requested"):
    digest: str
    facts: Facts
    verdict: Verdict


class ModelReplied(Event, name="model.replied"):
    reply: Reply
    usage: Usage


class ModelFailed(Event, name="model.failed"):
    error: str
    retryable: bool
    retry_after_s: float
    usage: Usage | None = None  # If the server had begun to answer.


# A tool call


class CallRequested(Event, name="call.requested"):
    step: int
    call: ToolCall
    compensates: int = 0  # The failed step that this makes up for. Otherwise the model asked.


class CallDecided(Event, name="call.decided"):
    step: int
    effects: Effects | None  # None if the tool is unknown or its arguments are invalid.
    facts: Facts
    verdict: Verdict


class CallAnswered(Event, name="call.answered"):
    step: int
    approved: bool
    by: str


class CallStarted(Event, name="call.started"):
    step: int
    locks: tuple[Lock, ...]


class CallFinished(Event, name="call.finished"):
    """The receipt. It releases the call's locks."""

    step: int
    outcome: Outcome
    output: str  # As the model saw it.
    full_output: str = ""  # A content name, if the output was cut.
    saw: dict[str, str] = {}  # The version of each file that the model now knows.
    changes: tuple[Change, ...] = ()
    taken_back: tuple[Change, ...] = ()  # Changes that the gateway reverted at once.
    unsettled: str = ""  # Why the run cannot just go on. It goes to the next field, or a person.
    compensation: ToolCall | None = None


class CallEscalated(Event, name="call.escalated"):
    """An unsettled call was put to a person."""

    step: int


class CallSettled(Event, name="call.settled"):
    step: int
    by: str


# A background job, which is named by the step that started it


class JobStarted(Event, name="job.started"):
    step: int


class JobEnded(Event, name="job.ended"):
    """All that it wrote has been recorded."""

    step: int
    exit_code: int
    unread_output: str  # A content name, if there was any.


# The workspace


class WorkspaceCaptured(Event, name="workspace.captured"):
    """The files as a process found them when it took up the run."""

    tree: str  # The content name of the root folder's listing.
    files: int


class WorkspaceChanged(Event, name="workspace.changed"):
    """These paths changed between calls."""

    changes: tuple[Change, ...]
    uncertain: bool = False  # The run may have done it. Otherwise it was someone else.
    taken_back: tuple[Change, ...] = ()


class SnapshotsFreed(Event, name="workspace.freed"):
    """The run's files up to here are no longer kept, so it cannot be undone or forked."""


# Undo and redo


class UndoStarted(Event, name="undo.started"):
    locks: tuple[Lock, ...]


class UndoPlanned(Event, name="undo.planned"):
    """From here on the undo will be finished, if need be by the next process."""

    redo: bool
    head: int  # The last step whose changes will be in place.
    moment: int  # How far back in the run's edits it reaches.
    forced: bool
    changes: tuple[Change, ...]
    overwritten: tuple[str, ...]  # Where someone else's work gives way.
    closed_folders: dict[str, int]  # The modes of folders that are opened up on the way.


class UndoFinished(Event, name="undo.finished"):
    applied: bool
    reason: str = ""
    changes: tuple[Change, ...] | None = None  # What really changed, if that is not the plan.
