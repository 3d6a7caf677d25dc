"""Closing what dead processes left open. Each command that acts or lists does this first."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from nava.app.masking import Masking
from nava.domain.errors import NavaError
from nava.domain.events import UndoPlanned
from nava.domain.extras import lacking
from nava.domain.files import listed
from nava.gateway import restore
from nava.gateway.journal import Journal
from nava.projections.run import RunState
from nava.projections.undos import unfinished_undos


class Tidying(Masking):
    def _finish_undos(self) -> None:
        """Carry out the rest of each undo or redo whose process died."""
        for run in filter(self._undone_here, unfinished_undos(self._ledger.recorder)):
            try:
                with self._taken_over(run) as journal:
                    self._finish_undo(journal)
            except NavaError as error:
                self._observer.notice(f"An undo of run {run} is not finished. {error}")

    def _undone_here(self, run: str) -> bool:
        """Another machine may have a folder of the same name."""
        records = self._ledger.records(run) if self._url else ()
        plans = [each.position for each in records if isinstance(each.event, UndoPlanned)]
        return not plans or self._ledger.signer_id(plans[-1]) in self._ledger.own_ids()

    def _finish_undo(self, journal: Journal) -> None:
        state = journal.state
        if (plan := state.history.planned) is None:
            return
        self._root_of(state)
        left = restore.finish(journal, lambda: self._workspace_of(state), self.interrupt, plan)
        self._observer.notice(
            f"Finished the interrupted {'redo' if plan.redo else 'undo'} of run {state.id}."
            + f" Left, since they have changed in the meantime: {listed(left)}." * bool(left)
        )

    def _close_dead_runs(self) -> None:
        """Record each one's end, which frees its locks and leases, and purge its containers."""
        self._finish_undos()
        for run in self._presence.abandoned():
            with suppress(NavaError), self._taken_over(run) as journal:
                journal.commit()
                self._purge_containers(journal.state)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """For what deletes or replaces. No other process is at work, or starts, while it lasts."""
        self._close_dead_runs()
        self._presence.ask_idle()
        with self._presence.alone() as live:
            if live:
                raise NavaError(f"The ledger is in use, by {listed(live)}. Try again afterwards.")
            yield

    def _purge_containers(self, state: RunState) -> None:
        used = any(step.decided and step.decided.facts.sandbox == "docker" for step in state.steps)
        if used and not lacking("docker"):  # It may have been another machine's run.
            from nava.adapters.sandbox.docker import Docker
            from nava.adapters.sandbox.mounts import View

            view, owner = View(self.home, self.home), self._owner(state.id)
            with closing(Docker(view, (), state.settings.sandbox, self.interrupt, owner)) as docker:
                docker.purge(owner.__eq__)
