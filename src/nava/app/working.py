"""A worker. Given a run's id, it reads the rest in the ledger, and works on a copy of its own."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.home import FileKillSwitch
from nava.adapters.temporal import worker
from nava.adapters.temporal.client import Dispatch
from nava.adapters.workspace.restore import create_copy
from nava.app import copies
from nava.domain import events as e
from nava.domain.errors import Erased, InUse, LedgerError, NavaError, NotAdmitted
from nava.domain.files import copyable, listed, native
from nava.domain.interrupt import Interrupted
from nava.domain.layers import tightening
from nava.domain.progress import unwatched
from nava.domain.reports import Summary
from nava.domain.settings import Settings
from nava.gateway.journal import Journal
from nava.projections.agent import MAIN
from nava.projections.approvals import open_questions
from nava.projections.pins import is_killed
from nava.projections.run import RunState, fold
from nava.projections.trees import tree_at

if TYPE_CHECKING:
    from nava.app.facade import Nava

GONE = "gone"  # The ledger has no such run, or it was erased.


class Worker:
    def __init__(self, nava: "Nava") -> None:
        self._nava = nava
        self._fatal: NotAdmitted | None = None

    def serve(self, dispatch: Dispatch, most: int) -> None:
        nava = self._nava
        nava._ledger.require_admitted()
        nava._settings(nava.home)  # A fault in them stops it now, and fails no run.

        async def main() -> None:
            temporal = await dispatch.connect()
            await dispatch.asking(dispatch.check(temporal, "", ""))
            for each in unfinished:  # Temporal may have lost them, or never have been told.
                await dispatch.asking(dispatch.offer(temporal, each.run_id, each.schedule))
            nava._observer.notice(f"Taking up to {most} runs at a time.")
            await worker.serve(temporal, dispatch, self, most)

        unfinished = nava._listings.for_workers()
        asyncio.run(main())
        if self._fatal:
            raise self._fatal

    def stopping(self) -> bool:
        return self._nava.interrupt.requested

    def failed(self, run: str, error: Exception) -> None:
        cause = error if isinstance(error, NavaError | OSError) else repr(error)
        self._nava._observer.notice(f"Run {run} goes back to the queue. {cause}")
        if isinstance(error, NotAdmitted):
            self._fatal = error
            self._nava.interrupt.request()

    @contextmanager
    def _hand(self) -> Iterator["Nava"]:
        with self._nava._twin() as nava, self._nava.interrupt.cutting(nava.interrupt.request):
            yield nava

    def _held_back(self) -> bool:
        """A switch that was thrown here while the ledger was away is recorded, so all see it."""
        if FileKillSwitch(self._nava.home).engaged() and not is_killed(self._nava._ledger.recorder):
            with self._hand() as nava:
                nava.kill("a worker, for the switch on its machine")
        return self._nava.killed()

    def take(self, run: str) -> str | None:
        if self._held_back() or self._nava._presence.is_held(run):
            return None
        with self._hand() as nava, suppress(InUse, Interrupted):
            if not nava._ledger.runs(run, limit=1) or nava._ledger.is_erased(run):
                return GONE
            with nava._taken_over(run, MAIN) as journal:
                journal.commit()
                if _is_due(nava, journal.state):
                    summary = self._carry_on(nava, journal)
                    nava._observer.notice(f"Run {run}: {summary.status}. {summary.reason}".strip())
                return None if (status := journal.state.status) == "interrupted" else status
        return None

    def _carry_on(self, nava: "Nava", journal: Journal) -> Summary:
        state, order = journal.state, journal.state.order or e.RunQueued()
        original = Path(native(state.started.workspace))
        try:
            with copies.scratch(nava.home) as folder:
                nava._copies[original] = root = folder / original.name
                files, missing = copyable(tree_at(state, len(state.history.edits), journal.content))
                create_copy(root, files, journal.content, nava.interrupt, unwatched)
                if missing:
                    journal.stage(e.AgentTold(text=f"[Not in this copy: {listed(missing)}.]"))
                settings = _on_this_machine(
                    order.settings or state.settings, nava._merged(folder, None)
                )
                return nava._go_on(journal, settings, order.objective)
        except NavaError as error:
            if isinstance(error, LedgerError) or journal.broken:
                raise
            journal.stage(e.RunHalted(status="failed", reason=str(error)))  # So would the next try.
            journal.commit(settle=True)
            return state.summary()

    def spawn(self, schedule: str, run: str) -> str | None:
        with self._hand() as nava, nava._presence.claim(run) as free:
            ledger = nava._ledger
            if not free or self._held_back():
                return None
            if ledger.runs(run, limit=1):
                return "queued"
            try:
                model = fold(ledger.records(schedule)) if ledger.runs(schedule, limit=1) else None
            except Erased:
                model = None
            if not (model and model.order and model.summary().schedule):
                return GONE
            ledger.append(run, MAIN, _another(nava, model, model.order), settle=True)
            return "queued"


def _on_this_machine(given: Settings, own: Settings) -> Settings:
    """Only a worker's own settings say what commands see of its machine. They can cap a budget."""
    box = own.sandbox
    if given.sandbox.kind == "docker" and box.kind == "auto":
        box = box.model_copy(update={"kind": "docker", "docker": given.sandbox.docker})
    capped = own.budget.model_dump(exclude_unset=True)
    lower = tightening(given, {"budget": capped})[0].get("budget", {})
    return given.model_copy(
        update={"sandbox": box, "budget": given.budget.model_copy(update=lower)}
    )


def _is_due(nava: "Nava", state: RunState) -> bool:
    if state.status != "waiting":
        return state.status in ("queued", "interrupted") and not state.summary().schedule
    still_open = {question for question, _, _ in open_questions(nava._ledger.recorder)}
    paused = [agent.paused.question for agent in state.live if agent.paused]
    return any(question and question.id not in still_open for question in paused)


def _another(nava: "Nava", model: RunState, order: e.RunQueued) -> list[e.Event]:
    """The start of a run like a schedule's own, with today's date and memories."""
    started, root = model.started, Path(native(model.started.workspace))
    dated = re.sub(r"(?m)^Date: \S+$", f"Date: {date.today()}", started.system_prompt, count=1)
    started = started.model_copy(update={"system_prompt": dated, "briefing": "", "aside": True})
    started = nava._briefed(started, nava._masker(root, started.settings, model))
    files = next(
        r.event for r in nava._ledger.records(model.id) if type(r.event) is e.WorkspaceCaptured
    )
    return [started, files, order.model_copy(update={"schedule": ""})]
