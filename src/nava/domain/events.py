"""The event catalogue: everything that the ledger can say.

An event's name and version are part of the stored format. A new field needs a default that gives
old events their old meaning; any other change needs a new version.
"""

from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from nava.domain.conversation import Image, Message, Reply, Todo, ToolCall, ToolSpec, Usage
from nava.domain.effects import Effects, Facts, Lock, Outcome, Standing, Verdict
from nava.domain.files import Change
from nava.domain.labels import PUBLIC, Label
from nava.domain.mcp import Offer
from nava.domain.memory import Cell, Chunk
from nava.domain.model_settings import ModelSettings
from nava.domain.policy import Limits
from nava.domain.roles import DEFAULT_ROLE, Errand, Role, Share
from nava.domain.sandbox import Contact
from nava.domain.settings import Settings
from nava.domain.value import Value

Status = Literal["queued", "running", "done", "failed", "waiting", "stopped", "interrupted"]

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


class KeyRetired(Event, name="key.retired"):
    """The last that the old key signs. It vouches for the new one."""

    successor: str


class KeyAdopted(Event, name="key.adopted"):
    verifier_key: str


class WriterAdmitted(Event, name="writer.admitted"):
    """From the next commit on, this key may sign too."""

    verifier_key: str
    name: str
    shared_keys: str  # Those of snapshots and masks, sealed for this key.
    by: str


class WriterRevoked(Event, name="writer.revoked"):
    verifier_key: str
    by: str


class Blank(Event, name="erased"):
    """Never stored. It is what a reader gets for an event whose payload was erased."""

    was: str


# What a person decides outside any run


class KillSwitched(Event, name="kill.switched"):
    engaged: bool
    by: str


class WorkspaceTrusted(Event, name="trust.changed"):
    workspace: str
    digest: str  # Of each of its settings files, with spaces between. Empty if withdrawn.


class StandingChanged(Event, name="standing.changed"):
    workspace: str
    standing: Standing
    granted: bool
    by: str


class ServerApproved(Event, name="mcp.approved"):
    server: str
    launch: str  # The digest of how it is started or reached.
    pinned: Offer
    changed: tuple[str, ...]  # The tools whose differences were not approved.
    by: str


class ServerChanged(Event, name="mcp.changed"):
    """It was seen to differ from its approval in these tools."""

    server: str
    launch: str
    changed: tuple[str, ...]


class SkillApproved(Event, name="skill.approved"):
    folder: str
    digest: str  # Of all that is in it. Empty if withdrawn.
    label: Label
    by: str


class SecretChanged(Event, name="secret.changed"):
    secret: str  # Its name.
    hosts: tuple[str, ...] | None  # None if it was removed.


class TokenIssued(Event, name="token.issued"):
    """What a token for `nava serve` is good for. It cannot be made again from this."""

    id: str
    name: str
    workspace: str
    expires: int  # In seconds since 1970.
    limits: Limits
    by: str


class TokenRevoked(Event, name="token.revoked"):
    id: str
    by: str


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
    role: str = DEFAULT_ROLE
    terms: Role | None = None  # The role as it was then.
    guest: str = ""  # The other agent whose calls these are. Such a run has no model.
    aside: bool = False  # NAVA's own work on another run, which `latest` passes over.
    brief: str = ""  # The main agent's own part of its system prompt.
    project: str = ""  # Whose memory it has, if not its workspace's own.
    briefing: str = ""  # The shelf with what it was told from memory.
    masks: str = ""  # How to know its secrets again, and the user's patterns. It is encrypted.
    on_copy: bool = False  # Workers run it, each on its own copy of the workspace.
    config: str = ""  # The file and the profile that were chosen, to be read again on resume.
    profile: str | None = None
    # A fork has its own copy of what it inherits.
    forked_from: Lineage | None = None
    conversation: tuple[Message, ...] = ()
    seen: dict[str, str] = Field(default_factory=dict)
    label: Label = PUBLIC
    earlier_objectives: tuple[str, ...] = ()
    todo: tuple[Todo, ...] = ()


class RunResumed(Event, name="run.resumed"):
    settings: Settings
    objective: str = ""  # The user's next turn, if there is one.
    masks: str = ""
    config: str = ""  # As at its start.
    profile: str | None = None


class RunEnded(Event, name="run.ended"):
    """The decider had nothing more to do."""

    status: Status
    answer: str = ""
    reason: str = ""
    label: Label = Label("secret", "an agent")  # Of its answer.


class RunHalted(Event, name="run.halted"):
    """Work stopped from outside: a signal, a crash or a fault. All locks are released."""

    status: Status
    reason: str
    lost_track: bool = False  # Files may have changed in ways that were not recorded.


class RunQueued(Event, name="run.queued"):
    """It waits for a worker, which resumes it with these."""

    settings: Settings | None = None
    objective: str = ""
    masks: str = ""
    schedule: str = ""  # With this cron line it is never taken, and each time a new run copies it.


class RunCancelled(Event, name="run.cancelled"):
    """No worker goes on with it, unless it is queued again."""

    by: str


class ChangesApplied(Event, name="run.applied"):
    """What it changed in its copy has been brought into a folder, by another run."""

    by_run: str
    workspace: str
    whole: bool  # Nothing was left out.


class RunSealed(Event, name="run.sealed"):
    """Made for a bundle. Its envelope has the count of the run's events and the last hash."""

    with_content: bool
    listing: str  # The digest of the list of the bundle's attachments.


class RunErased(Event, name="run.erased"):
    """The payloads of all the run's earlier events are gone, and so is its content."""

    by: str


class UserSaid(Event, name="user.said"):
    """While the run was going. The model reads it once the calls in hand have their results."""

    text: str


# An agent


class AgentStarted(Event, name="agent.started"):
    """Recorded by its parent. It holds all that the child depends on, besides the run's start."""

    agent: str
    step: int
    errand: Errand
    terms: Role  # Its role as it was then.
    brief: str
    message: str  # Its first: the task, and the results of earlier stages.
    tools: tuple[ToolSpec, ...]
    share: Share
    elapsed_s: float


class AgentEnded(Event, name="agent.ended"):
    """A child's end. It holds no lock or lease, and its jobs are over."""

    status: Status
    answer: str = ""
    reason: str = ""


class TodoSet(Event, name="agent.todo"):
    items: tuple[Todo, ...]


class ToolsLoaded(Event, name="agent.tools_loaded"):
    tools: tuple[ToolSpec, ...]


class SkillLoaded(Event, name="skill.loaded"):
    step: int
    folder: str
    digest: str  # Of the folder as the call read it.


class ContextCompacted(Event, name="context.compacted"):
    """The context is now this text, and then the last few messages."""

    text: str
    kept: int
    result_chars: int  # Longer results among those are cut to this.
    results_left_out: int = 0  # So many of the first long ones give way to a note.
    images_left_out: int = 0  # Likewise.


class ContextTruncated(Event, name="context.truncated"):
    """The server's own figures show that it did not read all of the prompt."""

    warning: str
    read_tokens: int = 0


class MessagePublished(Event, name="bus.published"):
    topic: str
    text: str
    label: Label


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
    summarising: bool = False  # The reply is for a compaction, and is no turn of the conversation.


class ModelReplied(Event, name="model.replied"):
    reply: Reply
    usage: Usage
    elapsed_s: float = 0


class ModelFailed(Event, name="model.failed"):
    error: str
    retryable: bool
    retry_after_s: float
    usage: Usage | None = None  # If the server had begun to answer.
    overflow: bool = False  # The prompt did not fit the model's window.


class ModelSwitched(Event, name="model.switched"):
    """The agent goes on with its model's fallback, until the run is next resumed."""

    model: ModelSettings
    reason: str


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


class ApprovalRequested(Event, name="approval.requested"):
    """A question for a person, who can answer it from any process."""

    step: int
    id: str  # A digest of the call and of all that the question says about it.
    reason: str
    afterwards: bool = False  # The call has run, badly. May the agent try it again?
    undoable: bool = False
    preview: str = ""
    always: Standing | None = None  # What the answer "always" would cover.


class CallAnswered(Event, name="approval.answered"):
    step: int
    id: str
    approved: bool
    by: str


class ApprovalDeferred(Event, name="approval.deferred"):
    """There was nobody to answer, so the run pauses."""

    step: int


class ApprovalHeard(Event, name="approval.heard"):
    """A deferred question was answered while other agents kept the run going."""

    step: int


class ApprovalsCancelled(Event, name="approval.cancelled"):
    """The kill switch voided the run's open questions, and its approvals not yet used."""


class CallStarted(Event, name="call.started"):
    step: int
    locks: tuple[Lock, ...]


class LeaseGranted(Event, name="lease.granted"):
    """A secret is lent to one call, until its receipt or the end of the term."""

    step: int
    secret: str
    hosts: tuple[str, ...]
    term_s: float


class CallFinished(Event, name="call.finished"):
    """The receipt. It releases the call's locks."""

    step: int
    outcome: Outcome
    output: str  # As the model saw it.
    full_output: str = ""  # A content name, if the output was cut.
    # The version of each file that the model now knows:
    saw: dict[str, str] = Field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    taken_back: tuple[Change, ...] = ()  # Changes that the gateway reverted at once.
    label: Label = PUBLIC
    contacts: tuple[Contact, ...] = ()
    waited: bool = False  # It passed the time while a job ran.
    unsettled: str = ""  # Why the run cannot just go on. It goes to the next field, or a person.
    compensation: ToolCall | None = None
    images: tuple[Image, ...] = ()
    answer: str = ""  # For a guest: an MCP server's own `result` or `error`, as masked JSON.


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
    contacts: tuple[Contact, ...] = ()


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
    whole: bool = False  # It leaves none of the run's steps undone.


# Reflection


PatchState = Literal["failed", "ready", "on probation", "merged", "rolled back", "rejected"]


class PatchCheck(NamedTuple):
    name: str
    passed: bool
    detail: str = ""


class PatchProposed(Event, name="patch.proposed"):
    """It follows the end of the run that made it, and is erased with that run."""

    workspace: str  # Of which the run had a copy.
    about: str  # The run that it reflected on.
    changes: tuple[Change, ...]
    label: Label
    checks: tuple[PatchCheck, ...]
    config: str  # With the next, the choices under which the evals held.
    profile: str


class PatchMoved(Event, name="patch.moved"):
    state: PatchState
    by: str
    merge: str = ""  # The run that writes it into the workspace.
    reason: str = ""


# Memory. An agent's events are in its run, and a person's each on a shelf of its own.


class DocumentKept(Event, name="memory.document"):
    """It takes the place of the shelf's earlier version."""

    project: str
    path: str
    digest: str  # Of its bytes, its label and the embedding model.
    modified: str
    label: Label
    chunks: tuple[Chunk, ...]
    model: str = ""
    vectors: str = ""  # In base64: a signed byte for each dimension of each chunk.


class DocumentDropped(Event, name="memory.dropped"):
    """Its file is gone. It is no longer found, but has not been erased."""


class NoteLeft(Event, name="memory.note"):
    project: str
    text: str
    label: Label


class FactProposed(Event, name="profile.proposed"):
    key: str
    value: str
    label: Label


class FactStated(Event, name="profile.stated"):
    """It settles all that was proposed for the key."""

    key: str
    value: str
    by: str


class ProposalsRejected(Event, name="profile.rejected"):
    positions: tuple[int, ...]
    by: str


class Briefed(Event, name="memory.briefed"):
    """The end of a run's system prompt. It quotes other runs, so it is no part of that run."""

    text: str
    sources: tuple[str, ...]  # Streams. It is erased with any of them.


class Recalled(Event, name="memory.recalled"):
    """The call in hand has read these streams' memories."""

    sources: tuple[str, ...]


class ProjectNamed(Event, name="project.named"):
    project: str
    name: str


class ProjectJoined(Event, name="project.joined"):
    workspace: str
    project: str


class PadWritten(Event, name="pad.written"):
    key: str
    text: str | None  # None removes it.
    private: bool
    label: Label


class TableChanged(Event, name="table.changed"):
    """What a statement did, and not the statement, which may have used the time or chance."""

    table: str
    private: bool
    schema_change: str
    rows: dict[int, tuple[Cell, ...] | None]  # By rowid. None is a deleted one.
    label: Label
