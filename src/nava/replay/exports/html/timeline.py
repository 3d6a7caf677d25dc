"""What each agent said and did, in the ledger's order."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from nava.domain import events as e
from nava.domain.files import listed
from nava.domain.reports import AgentSummary
from nava.domain.words import counted
from nava.replay.exports.evidence import Evidence, Moment
from nava.replay.exports.html.calls import Call, changed, describe
from nava.replay.exports.html.pictures import pictures
from nava.replay.exports.html.text import Excerpt, excerpt

# Every step is listed, so the longer the run, the less is shown of each text.
PAGE_CHARS = 4_000_000
MIN_CHARS, MAX_CHARS = 400, 20_000

ENDINGS = {
    "queued": ("Waiting for a worker", "warn"),
    "running": ("Still running", "warn"),
    "done": ("Finished", "good"),
    "failed": ("Failed", "bad"),
    "waiting": ("Waiting for a person", "warn"),
    "stopped": ("Stopped", "bad"),
    "interrupted": ("Interrupted", "warn"),
}
_TODO = {"todo": "To do", "doing": "Doing", "done": "Done"}


class Note(NamedTuple):
    kind: str  # user, model, message, note, or folded: a note whose text is shown on request.
    time: str
    title: str
    text: Excerpt
    tone: str

    @property
    def notable(self) -> bool:
        return self.tone in ("warn", "bad")


class Timeline(NamedTuple):
    about: AgentSummary
    depth: int
    task: Excerpt
    ending: str
    tone: str
    models: list[str]  # In the order that it had them.
    entries: list[Call | Note]


def timelines(evidence: Evidence) -> list[Timeline]:
    """Each agent's comes before those of its children."""
    state = evidence.state
    most = min(max(PAGE_CHARS // (len(state.steps) + 1), MIN_CHARS), MAX_CHARS)
    of_step: dict[int, list[e.Record]] = defaultdict(list)
    for record in evidence.records:
        of_step[getattr(record.event, "step", 0)].append(record)
    found: dict[str, Timeline] = {}
    for agent in state.main.family():
        about = agent.summary()
        task = excerpt(about.task, most)
        found[agent.name] = Timeline(about, agent.depth, task, *ENDINGS[about.status], [], [])
    plan, shown = None, pictures(state)
    for moment in evidence.moments():
        event, timeline = moment.record.event, found[moment.agent.name]
        plan = event if isinstance(event, e.UndoPlanned) else plan
        if (model := moment.agent.model.name or "") not in timeline.models:
            timeline.models.append(model)
        if isinstance(event, e.CallRequested):
            step = state.steps[event.step - 1]
            timeline.entries.append(describe(step, of_step[step.number], most, shown[step.number]))
        for kind, title, text, tone in (*_of_the_agent(moment), *_of_the_run(event, plan)):
            cut = excerpt(text, MAX_CHARS if kind == "user" else most)
            timeline.entries.append(Note(kind, moment.record.time, title, cut, tone))
    return list(found.values())


def _of_the_agent(moment: Moment) -> Iterator[tuple[str, str, str, str]]:
    match event := moment.record.event:
        case e.ModelReplied() if event.reply.text and not moment.summarising:
            title = "The model said" + ", before it was cut off" * event.reply.cut_off
            yield "model", title, event.reply.text, ""
        case e.ModelRequested() if event.verdict.decision != "allow":
            yield "note", "A request to the model was refused", event.verdict.reason, "bad"
        case e.ModelFailed():
            what = "write a summary" if moment.summarising else "answer"
            yield "note", f"The model failed to {what}", event.error, "warn"
        case e.ModelSwitched():
            yield "note", f"It went on with the model {event.model.name}", event.reason, "warn"
        case e.ContextCompacted():
            kept = f", and the last {counted(event.kept, 'message')}" * bool(event.kept)
            yield "folded", f"To make room, the conversation became a summary{kept}", event.text, ""
        case e.ContextTruncated():
            yield "note", "The model did not read all that it was sent", event.warning, "warn"
        case e.AgentReminded() | e.AgentTold():
            yield "note", "NAVA told the model", event.text, ""
        case e.TodoSet():
            items = "\n".join(f"{_TODO[item.status]}: {item.text}" for item in event.items)
            yield "note", "Its to-do list", items or "Empty.", ""
        case e.ToolsLoaded():
            yield "note", "It got more tools", ", ".join(tool.name for tool in event.tools), ""
        case e.MessagePublished():
            yield "message", f"Its message to other agents, on {event.topic}", event.text, ""
        case e.AgentEnded():
            title, tone = ENDINGS[event.status]
            yield "note", title, event.reason, tone


def _of_the_run(event: e.Event, plan: e.UndoPlanned | None) -> Iterator[tuple[str, str, str, str]]:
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
        case e.UserSaid():
            yield "user", "The user added, while it worked", event.text, ""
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
