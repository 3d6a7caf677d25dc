"""Reading runs."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from nava.app.opening import PERSON
from nava.app.recalling import FOLDER
from nava.app.tidying import Tidying
from nava.domain.errors import UsageError
from nava.domain.events import Record, RunQueued
from nava.domain.files import Change, portable
from nava.domain.reports import Summary
from nava.gateway.journal import PROCESS_DIED
from nava.projections.run import RunState, fold
from nava.projections.trees import require_kept
from nava.replay.diff import masked_reader, patches
from nava.replay.fork import require_step

if TYPE_CHECKING:
    from nava.projections.listings import Listings

Patches = Iterator[tuple[Change, bytes]]


class Reading(Tidying):
    @cached_property
    def _listings(self) -> "Listings":
        from nava.projections.listings import Listings  # SQLAlchemy is slow to import.

        return Listings(self._ledger, self.home / "listings.db")

    def last_to_change_files(self, *, undone: bool = False) -> str:
        """The latest run that changed files, or was undone, in this workspace or one above it."""
        folders = [portable(path.as_posix()) for path in (self.workspace, *self.workspace.parents)]
        if undone:
            self._finish_undos()
        found = undone and self._listings.last_in(folders, "undone_at")
        if found := found or self._listings.last_in(folders, "changed_at"):
            return found.run_id
        raise UsageError(
            f"No run has changed files in {self.workspace}. Name one from `nava runs`."
        )

    def runs(self, limit: int | None = None) -> list[Summary]:
        self._finish_undos()
        if gap := self._ledger.gap():
            self._observer.notice(f"The ledger is not whole: {gap}. Run `nava audit verify`.")
        return [
            self.state(run.run_id).summary() if run.status == "running" else run
            for run in self._listings.newest_first(limit)
        ]

    def state(self, run: str) -> RunState:
        self._finish_undos()
        run = self.resolve(run)
        state = fold(self._ledger.records(run))
        if state.status == "running" and not self._presence.is_held(run):
            again = fold(self._ledger.records(run))  # It may have ended just now.
            if not self._presence.is_held(run):
                again.apply(PERSON, PROCESS_DIED)
            return again
        return state

    def follow(self, run: str) -> Callable[[], list[Record]]:
        """Each call of it gives the run's new records, whichever process wrote them."""
        return self._ledger.follower(self.resolve(run))

    def is_live(self, run: str) -> bool:
        """Whether some process is at work on it, or it waits for a worker."""
        run = self.resolve(run)
        return self._ledger.ends_with(run, RunQueued) or self._presence.is_held(run)

    def diff(self, run: str | RunState, step: int | None = None) -> Patches:
        """A run's net changes, or one step's, each with its patch."""
        yield from self.differ(self.state(run) if isinstance(run, str) else run)(step)

    def differ(self, state: RunState) -> Callable[[int | None], Patches]:
        """For many diffs of a state that stays as it is. What to mask is worked out once."""
        masker = cache(lambda: self._masker_of(state))

        def diff(step: int | None) -> Patches:
            if step is not None:
                require_step(state, step)
            own = state.steps[step - 1] if step else None
            if changes := state.own_changes() if step is None else [*(own.changes if own else ())]:
                require_kept(state, own.moment - 1 if own else 0)
            with self._reading_content():
                yield from patches(changes, masked_reader(self._ledger.content, masker()))

        return diff

    def rebuild(self) -> int:
        """Drop every projection and fold it again. Gives the number of runs."""
        self._ledger.rebuild_projections()
        for path in (self.home / FOLDER).glob("*.db*"):  # Each is built when it is next searched.
            path.unlink()
        return self._listings.rebuild()
