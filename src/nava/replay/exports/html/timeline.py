"""What each agent said and did, in the ledger's order."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from nava.domain import events as e
from nava.domain.files import listed
from nava.replay.exports.evidence import Evidence
from nava.replay.exports.html.calls import Call, changed, describe
from nava.replay.exports.html.text import Excerpt, excerpt

# Every step is listed, so the longer the run, the less is shown of each text.
PAGE_CHARS = 4_000_000
MIN_CHARS, MAX_CHARS = 400, 20_000

ENDINGS = {
    "running": ("Still running", "warn"),
    "done": ("Finished", "good"),
    "failed": ("Failed", "bad"),
    "waiting": ("Waiting for a person", "warn"),
    "stopped": ("Stopped", "bad"),
    "interrupted": ("Interrupted", "warn"),
}


class Note(NamedTuple):
    kind: str  # user, model or note.
    time: str
    title: str
    text: Excerpt
    tone: str

    @property
    def notable(self) -> bool:
        return self.tone in ("warn", "bad")


def timelines(evidence: Evidence) -> dict[str, list[Call | Note]]:
    """What no agent caused, such as an undo, goes with the first agent."""
    records, steps = evidence.records, evidence.state.steps
    most = min(max(PAGE_CHARS // (len(steps) + 1), MIN_CHARS), MAX_CHARS)
    of_step: dict[int, list[e.Record]] = defaultdict(list)
    for record in records:
        of_step[getattr(record.event, "step", 0)].append(record)
    first = next((record.agent for record in records if record.agent), "main")
    found: dict[str, list[Call | Note]] = defaultdict(list)
    plan = None
    for _, _, agent, time, event in records:
        entries = found[agent or first]
        plan = event if isinstance(event, e.UndoPlanned) else plan
        if isinstance(event, e.CallRequested):
            entries.append(describe(steps[event.step - 1], of_step[event.step], most))
        for kind, title, text, tone in _notes(event, plan):
            cut = excerpt(text, MAX_CHARS if kind == "user" else most)
            entries.append(Note(kind, time, title, cut, tone))
    return found


def _notes(event: e.Event, plan: e.UndoPlanned | None) -> Iterator[tuple[str, str, str, str]]:
    match event:
        case e.RunStarted():
            if parent := event.forked_from:
                origin = f"From run {parent.run}, as it was after step {parent.step}."
                yield "note", "Forked", origin, ""
            for earlier in event.earlier_objectives:
                yield "user", "The user had asked, before the fork", earlier, ""
            yield "user", "The user asked", event.objective, ""
        case e.RunResumed():
            yield "note", "Resumed", f"With the model {event.settings.model.name}.", ""
            if event.objective:
                yield "user", "The user asked", event.objective, ""
        case e.ModelReplied() if event.reply.text:
            title = "The model said" + ", before it was cut off" * event.reply.cut_off
            yield "model", title, event.reply.text, ""
        case e.ModelRequested() if event.verdict.decision != "allow":
            yield "note", "A request to the model was refused", event.verdict.reason, "bad"
        case e.ModelFailed():
            yield "note", "The model failed to answer", event.error, "warn"
        case e.AgentReminded() | e.AgentTold():
            yield "note", "NAVA told the model", event.text, ""
        case e.RunEnded() | e.RunHalted():
            title, tone = ENDINGS[event.status]
            lost = isinstance(event, e.RunHalted) and event.lost_track
            doubt = " Files may have changed in ways that were not recorded." * lost
            yield "note", title, event.reason + doubt, tone
        case e.ApprovalsCancelled():
            yield "note", "The kill switch cancelled all open approvals", "", "bad"
        case e.WorkspaceChanged():
            who = "the run or by someone else" if event.uncertain else "someone else"
            if event.changes:
                yield "note", f"Files changed by {who}", changed(event.changes), "warn"
            if event.taken_back:
                yield "note", "Changes taken back at once", changed(event.taken_back), "warn"
        case e.SnapshotsFreed():
            yield (
                "note",
                "Saved copies of files were freed",
                "Steps up to here cannot be undone.",
                "",
            )
        case e.UndoFinished():
            yield "note", *_undo(event, plan), "warn"


def _undo(event: e.UndoFinished, plan: e.UndoPlanned | None) -> tuple[str, str]:
    if not (plan and event.applied):
        return "An undo or redo was not completed", f"{event.reason} {changed(event.changes or ())}"
    title = f"Undone{f' back to step {plan.head}' * bool(plan.head)}"
    if plan.redo:
        title = f"Redone up to step {plan.head}"
    text = changed(plan.changes if event.changes is None else event.changes)
    if plan.overwritten:
        text += f"\nIt overwrote someone else's work in {listed(plan.overwritten)}."
    return title + ", by force" * plan.forced, text
