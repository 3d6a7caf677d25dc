"""Giving runs to workers. Each is in the ledger first, and Temporal is told only its id."""

from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nava.app.opening import PERSON, new_run_id
from nava.domain import events as e
from nava.domain.errors import NavaError, UsageError
from nava.domain.extras import lacking
from nava.domain.files import copyable, is_a, listed, native
from nava.domain.reports import Summary
from nava.gateway.journal import Journal
from nava.projections.run import RunState

if TYPE_CHECKING:
    from nava.app.facade import Nava

MAX_CRON_CHARS = 200


class QueueDesk:
    def __init__(self, nava: "Nava") -> None:
        if missing := lacking("cluster"):
            raise UsageError(missing)
        if not nava._url:
            raise UsageError("Workers need a ledger on PostgreSQL. See `nava ledger move --help`.")
        from nava.adapters.temporal.client import Dispatch

        self._nava, where = nava, nava._where
        name = nava._ledger.verifier.name.replace("/", "-")
        self.dispatch = Dispatch(where.queue.address, name, where.ledger.lease_s)

    def submit(self, objective: str, *, plan: bool = False, schedule: str = "") -> Summary:
        """Queue a run on the files as they are now or, with a cron line, one at each such time."""
        nava, dispatch, run = self._nava, self.dispatch, new_run_id()
        if len(schedule) > MAX_CRON_CHARS or not schedule.isprintable():
            raise UsageError('Expected a cron line, such as "0 9 * * MON-FRI".')
        root, settings = nava._setting_out(objective)
        dispatch.ask(partial(dispatch.check, run=run, cron=schedule))  # Before all is recorded.
        try:
            summary = self._record(
                run, nava._new_run(objective, root, settings, plan=plan)[0], schedule
            )
        except BaseException:
            self._unschedule(run, schedule)
            raise
        return self._offered(summary)

    def _record(self, run: str, started: e.RunStarted, schedule: str) -> Summary:
        nava, root = self._nava, self._nava.workspace
        with (
            nava._begun(started.model_copy(update={"on_copy": True}), run) as journal,
            closing(nava._workspace_of(journal.state, root=root)) as workspace,
        ):
            with nava.interrupt.allowed():
                journal.stage(workspace.captured())
            workspace.finish()
            if missing := copyable(workspace.tree())[1]:
                nava._observer.notice(f"Not sent, since they have no snapshot: {listed(missing)}")
            if is_a("file", workspace.entry(".git")):
                nava._observer.notice(
                    "This is a git worktree or submodule, so a worker has no git."
                )
            journal.stage(e.RunQueued(schedule=schedule))
            journal.commit(settle=True)
        return journal.state.summary()

    def _again(self, journal: Journal, objective: str) -> Summary:
        nava, state = self._nava, journal.state
        order = state.order or e.RunQueued()
        if order.schedule and objective:
            raise UsageError(f"Run {state.id} is a schedule. Cancel it, and make another.")
        root = Path(native(state.started.workspace))
        recorded = order.settings or nava._still_granted(state)
        settings = nava._with_models(root, nava._settings(root, recorded))
        masker = nava._masker(root, settings, state)
        said = "\n\n".join(filter(None, (order.objective, nava._said(objective, masker))))
        settings, masks = nava._to_record(settings, masker)
        again = {"settings": settings, "objective": said, "masks": masks}
        journal.stage(order.model_copy(update=again))
        journal.commit(settle=True)
        return self._offered(state.summary())

    def _offered(self, summary: Summary) -> Summary:
        try:
            self.dispatch.ask(
                partial(self.dispatch.offer, run=summary.run_id, cron=summary.schedule)
            )
        except NavaError as error:
            raise NavaError(f"{error} To try again: nava resume {summary.run_id}") from error
        return summary

    def cancel(self, run: str, by: str) -> Summary:
        """Stop a queued run or a schedule. `gc` may then free its files, applied or not."""
        nava = self._nava
        state = nava.state(run)
        if not state.started.on_copy:
            raise UsageError(
                f"Run {state.id} was not queued. Stop its process, or use `nava kill`."
            )
        nava._ledger.append(state.id, PERSON, [e.RunCancelled(by=by), e.ApprovalsCancelled()])
        if leases := nava._connected[1]:
            leases.ask_to_stop(state.id)
        self._unschedule(state.id, state.summary().schedule)
        if state.status == "waiting":
            self._wake(state)
        return nava.state(state.id).summary()

    def _unschedule(self, run: str, schedule: str) -> None:
        with suppress(NavaError):  # Then it goes on firing, and no worker starts anything.
            if schedule:
                self.dispatch.ask(partial(self.dispatch.unschedule, run=run))

    def schedules(self) -> list[Summary]:
        return [each for each in self._nava._listings.for_workers() if each.schedule]

    def _wake(self, state: RunState) -> None:
        try:
            self.dispatch.ask(partial(self.dispatch.offer, run=state.id))
        except NavaError as error:
            self._nava._observer.notice(
                f"{error} Once it is back, a worker finds this in the ledger."
            )

    def work(self, most: int = 8) -> None:
        """Take up to `most` runs at a time, until `nava.interrupt` is requested."""
        from nava.app.working import Worker

        Worker(self._nava).serve(self.dispatch, most)
