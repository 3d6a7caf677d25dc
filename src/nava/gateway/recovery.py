"""Taking up a run whose process died. Nothing is rolled back, and nothing is run again."""

from collections.abc import Sequence

from nava.domain import events as e
from nava.domain import git
from nava.domain.files import Change, differences, listed
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Workspace
from nava.gateway import receipts
from nava.gateway.journal import Journal
from nava.gateway.kernel import Kernel
from nava.gateway.pipeline import conclude
from nava.projections.step import Step
from nava.projections.trees import tree_at

UNKNOWN = (
    "The outcome is unknown: NAVA was stopped during this call, so it may have run in full, in "
    "part or not at all. It was not repeated or rolled back. Check before you go on."
)


def take_stock(journal: Journal, workspace: Workspace, interrupt: Interrupt) -> None:
    """Record the files as they are, and give each call that was cut short its receipt."""
    state, history = journal.state, journal.state.history
    with interrupt.allowed():
        captured = workspace.captured()
    changes: list[Change] = []
    wrote = any(step.effects.changes_files for step in state.steps if step.started)
    if state.lost_track and state.captured and wrote and not history.freed_all:
        known = tree_at(state, len(history.edits), journal.content)
        changes = differences(known, workspace.tree())
    if changes:
        journal.stage(e.WorkspaceChanged(changes=tuple(changes), uncertain=True))
    journal.stage(captured)
    paths = [change.path for change in changes]
    for step in state.steps:
        if step.started and step.receipt is None and not step.waiting:
            output = UNKNOWN
            if paths and step.effects.changes_files:
                output += f" These paths have changed, by it or by the user: {listed(paths)}."
            journal.stage(
                e.CallFinished(
                    step=step.number,
                    outcome="unknown",
                    output=output,
                    unsettled=_doubt(step, paths, workspace),
                )
            )


def pick_up(kernel: Kernel, news: str, *, new_turn: bool) -> None:
    """Ready one agent to go on. A new turn from the user drops all that was under way."""
    agent, journal = kernel.agent, kernel.journal
    pending = [step for step in agent.turn if not (step.receipt or step.waiting)]
    paused = bool(pending) and pending[0].decision == "ask"
    cut_short = any(step.receipt and step.outcome == "unknown" for step in agent.turn)
    for step in agent.waits if new_turn else ():
        conclude(kernel, step)
    if new_turn or cut_short or not (paused or agent.waits):
        for step in pending:
            receipts.not_started(journal, step)
    if new_turn and agent.parent:
        journal.stage(e.AgentEnded(status="interrupted", reason="The user took the run elsewhere."))
    elif news:
        journal.stage(e.AgentTold(text=news))


def _doubt(step: Step, paths: Sequence[str], workspace: Workspace) -> str:
    if step.effects.only_reads or step.effects.foreign:  # A fetch can safely happen twice.
        return ""
    reasons = [f"It {what}, which cannot be undone." for what in step.beyond_undo]
    places = step.decided.facts.places.values() if step.decided else ()
    reasons += [f"{place.path} has no snapshot." for place in places if place.zone == "uncovered"]
    controls = [
        path
        for path in paths
        if git.is_control(path, workspace.entry) and not path.endswith(".sample")
    ]
    if controls and step.effects.command:
        reasons.append(f"Git will obey {listed(controls)}, which it may have changed.")
    return " ".join(["It may or may not have run.", *reasons]) if reasons else ""
