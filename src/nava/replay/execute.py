"""Run a run's tool calls again for real, in a copy of its starting files, and compare the results.

The copy is driven through a gateway of its own, so it is confined like any run.
"""

import os
import re
from collections.abc import Callable, Iterable

from pydantic_core import to_json

from nava.domain import git
from nava.domain.conversation import Prompt, Reply, ToolCall, Usage
from nava.domain.errors import NavaError
from nava.domain.events import RunEnded
from nava.domain.files import Change, Entry, Tree, advance, differences, is_a, split, within
from nava.domain.ports import Answer, ContentStore, Question
from nava.domain.reports import FileDifference
from nava.gateway.gateway import Gateway
from nava.projections.run import RunState
from nava.projections.step import Step
from nava.projections.trees import load_tree, tree_at

SKIP = ToolCall(id="skipped", tool="", arguments="")  # Refused, and keeps the steps' numbers.
_STEP_NAMED = re.compile(r'((?<!\\)"(?:(?:job|container)":\s*|output:))(\d{1,9})')


class Rerun:
    """Stands in for the model and the person: it gives the recorded calls and answers."""

    def __init__(self, recorded: RunState, content: ContentStore) -> None:
        self.files = tree_at(recorded, 1, content)  # As the copy has them.
        self.notes: list[str] = []
        self.recorded = recorded
        self._content = content
        self._expected = dict(self.files)
        self._parted: dict[str, int] = {}
        self._call = SKIP
        self._numbers: dict[int, int] = {}  # Each step's number in the copy.

    def reply(
        self, prompt: Prompt, on_text: object, timeout_s: float, on_thought: object = None
    ) -> tuple[Reply, Usage]:
        return Reply(calls=(self._call,)), Usage()

    def close(self) -> None:
        """There is nothing to release."""

    def answer(self, question: Question) -> Answer:
        step = self._gateway.state.steps[question.request.step - 1]
        if step.unconfined or (step.decided and step.decided.facts.lacks):
            raise NavaError(
                "Commands are run again only in a sandbox that holds. Install bubblewrap."
            )
        return Answer(approved=not _reaches_out(step), by="the record")

    def play(
        self, gateway: Gateway, scan: Callable[[], Tree], put: Callable[[list[Change]], None]
    ) -> list[FileDifference]:
        """`scan` reads the copy, and `put` changes it as someone other than the run."""
        self._gateway, self._put = gateway, put
        edits, rank, moment = self.recorded.history.edits, self.recorded.history.rank, 1
        for step in sorted(self.recorded.steps, key=lambda step: rank(step.number)):
            for edit in edits[moment : step.moment - bool(step.changes)] if step.receipt else ():
                tree = edit.tree and load_tree(edit.tree, self._content)
                self._impose(differences(self._expected, tree) if tree else edit.changes)
            moment = max(moment, step.moment)
            self._take(step)
        gateway.end(RunEnded(status="done"))
        return self._compare(scan())

    def _take(self, step: Step) -> None:
        gateway, agent, effects = self._gateway, self._gateway.agent, step.effects
        repeatable = step.outcome in ("done", "failed") and not (effects.waits or effects.publishes)
        if len(self.recorded.agents) > 1:
            # One agent plays them all, in the order of their effects.
            agent.rules = self.recorded.agents[step.agent].rules_under(gateway.state.settings)
            agent.seen.clear()
            repeatable &= step.outcome == "done" or not effects.writes or bool(effects.command)
        self._numbers[step.number] = len(gateway.state.steps) + 1
        if repeatable and (why := _reaches_out(step)):
            self.notes.append(f"Step {step.number} was not run again, since it {why}.")
            repeatable = False
        self._call = self._relocated(step) if repeatable else SKIP
        agent.repeats.forget()  # The loop guard has had its say on this run.
        gateway.ask_model(agent.context.prompt(agent.name))
        gateway.call_tools(agent.calls)
        if self._call is SKIP:
            self._impose(step.changes)
            return
        again = gateway.state.steps[-1]
        advance(self._expected, step.changes)
        advance(self.files, again.changes)
        for path in (change.path for change in (*step.changes, *again.changes)):
            if self._expected.get(path) == self.files.get(path):
                self._parted.pop(path, None)
            else:
                self._parted.setdefault(path, step.number)
        if again.outcome != step.outcome:
            self.notes.append(f"Step {step.number} was {step.outcome}, and is now {again.outcome}.")

    def _relocated(self, step: Step) -> ToolCall:
        """Commands see the copy at the workspace's own path. File tools need a relative one."""
        root, arguments = self.recorded.started.workspace, step.call.arguments
        for path in (*step.effects.reads, *step.effects.writes):
            if within(path, root):
                old, new = (to_json(p).decode() for p in (path, os.path.relpath(path, root)))
                arguments = arguments.replace(old, new)
        arguments = _STEP_NAMED.sub(self._renumbered, arguments)
        return step.call.model_copy(update={"arguments": arguments})

    def _renumbered(self, found: re.Match[str]) -> str:
        return f"{found[1]}{self._numbers.get(int(found[2]), found[2])}"

    def _impose(self, changes: Iterable[Change]) -> None:
        """Make the changes that were not the run's, where the copy still has room for them."""
        changes = sorted(changes, key=lambda change: change.path)
        advance(self._expected, changes)
        made = []
        for path, _, after in changes:
            now, folder = self.files.get(path), split(path)[0]
            reachable = folder == "." or is_a("folder", self.files.get(folder))
            if path != "." and not is_a("uncovered", after) and (reachable or after is None):
                made.append(Change(path, now, after))
                advance(self.files, made[-1:])
        self._put([change for change in made if change.before != change.after])

    def _compare(self, files: Tree) -> list[FileDifference]:
        found, last = [], len(self.recorded.steps)
        unsure = {
            change.path
            for edit in self.recorded.history.edits
            if edit.unsure
            for change in edit.changes
        }
        passed_over = 0
        for path, recorded, now in differences(self._expected, files):
            if path == "." or is_a("uncovered", recorded):
                continue
            if git.repository_of(path) or path in unsure:
                passed_over += 1
            else:
                step = self._parted.get(path, last)
                found.append(FileDifference(step, path, _described(recorded), _described(now)))
        if passed_over:
            self.notes.append(
                f"Not compared: {passed_over} paths in .git, which hold times, or that changed "
                "beside a job or across a crash."
            )
        return found


def _reaches_out(step: Step) -> str:
    """Why the step must not be repeated. Having had no sandbox is no reason, if it has one now."""
    if step.effects.foreign:
        return "was carried out by another agent"
    if reasons := step.outward:
        return reasons[0]
    return "uses a secret" if step.effects.secrets else ""


def _described(entry: Entry | None) -> str:
    if entry is None:
        return "absent"
    if entry.kind == "link":
        return f"a link to {entry.content}"
    return f"{entry.kind} {entry.mode:o} {entry.content[:12]}".strip()
