"""Going back over a run: undo, redo, replay, and freeing what they need."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from nava.adapters.settings_files import read_layer
from nava.adapters.workspace import restore as files
from nava.adapters.workspace.local import MB
from nava.app.assembly import Assembly
from nava.app.reading import Reading
from nava.app.staffing import Staffing
from nava.app.wiring import StrPath
from nava.domain.errors import NavaError, UsageError
from nava.domain.files import native, portable
from nava.domain.layers import merged
from nava.domain.ports import Workspace
from nava.domain.progress import tracked
from nava.domain.reports import Collection, FileDifference, Plan, Replay
from nava.domain.settings import Budget, Settings
from nava.gateway.gateway import Gateway
from nava.gateway.recovery import take_stock
from nava.gateway.restore import restore
from nava.projections.history import Route
from nava.projections.run import fold
from nava.replay import undo
from nava.replay.collect import collect
from nava.replay.execute import Rerun
from nava.replay.fork import require_step
from nava.replay.replay import replay

KEPT_SHARE = 0.5  # Of the store's cap, which gc leaves in use.


def adjuster(config: StrPath | None) -> Callable[[Settings], Settings] | None:
    return partial(merged, [read_layer(Path(config))]) if config else None


class Travelling(Reading):
    def undo(self, run: str, *, to: int = 0, dry_run: bool = False, force: bool = False) -> Plan:
        """Take back the steps after `to` or, if someone's work is in the way, nothing."""
        return self._travel(run, to, redo=False, dry_run=dry_run, force=force)

    def redo(
        self, run: str, *, to: int | None = None, dry_run: bool = False, force: bool = False
    ) -> Plan:
        """Take back the last undo or, with `to`, bring back the steps up to that one."""
        return self._travel(run, to, redo=True, dry_run=dry_run, force=force)

    def _travel(self, run: str, to: int | None, *, redo: bool, dry_run: bool, force: bool) -> Plan:
        self._finish_undos()
        with self._taken_over(run, insist=not dry_run) as journal:
            state, content = journal.state, self._ledger.content
            require_step(state, to or 0)
            if state.history.planned:
                raise NavaError(f"The last undo of run {state.id} has to be finished first.")
            find_route = partial(undo.route, state, redo=redo, keep=to, force=force)

            def planner(workspace: Workspace) -> tuple[Route | None, Plan]:
                if (route := find_route()) is None:
                    return None, Plan()
                return route, undo.plan_route(state, route, workspace, content, force=force)

            if not (find_route() or state.lost_track):
                plan = Plan()
            elif dry_run:
                with closing(self._workspace_of(state)) as workspace:
                    take_stock(journal, workspace, self.interrupt)  # Staged, and never committed.
                    _, plan = planner(workspace)
            else:
                self._root_of(state)
                opener = partial(self._workspace_of, state)
                plan = restore(journal, opener, self.interrupt, planner, forced=force)
        plan.lasting = [] if redo else undo.lasting(state, to or 0)
        return plan

    def replay(self, run: str, config: StrPath | None = None, *, execute: bool = False) -> Replay:
        """With `config`, the run is judged as if that file had been added to its settings.

        With `execute`, its tools also run again for real, in a scratch copy of its starting files.
        """
        report = self._observer.progress
        records = list(tracked(self._ledger.records(self.resolve(run)), "Reading events", report))
        adjust = adjuster(config)
        result = replay(records, self._tools, adjust, report)
        if not execute:
            return result
        with self._reading_content(), tempfile.TemporaryDirectory(prefix="nava-") as scratch:
            state = fold(records)
            self._load_tools(state.settings)
            rerun = Rerun(state, self._ledger.content)
            settings = adjust(state.settings) if adjust else state.settings
            found = self._execute(rerun, settings, Path(scratch).resolve())
        return result._replace(notes=(*result.notes, *rerun.notes), files=tuple(found))

    def _execute(self, rerun: Rerun, settings: Settings, scratch: Path) -> list[FileDifference]:
        started, content = rerun.recorded.started, self._ledger.content
        root, seen_as = scratch / "files", Path(native(started.workspace))
        files.create_copy(root, rerun.files, content, self.interrupt, self._observer.progress)
        budget = Budget(max_steps=len(rerun.recorded.steps) + 1)
        settings = settings.model_copy(update={"budget": budget})
        masker = self._masker(root, settings, rerun.recorded)
        started = started.model_copy(
            update={"workspace": portable(str(root)), "settings": settings, "on_copy": False}
        )
        with Assembly(root, home=scratch / "home", approver=rerun.answer) as copy:
            copy.interrupt, copy._tools = self.interrupt, self._tools
            staff = Staffing(settings, self._tools, lambda _: rerun)
            copy._skill_sets[root] = self._skills(seen_as)
            copy._kill_switch = self._kill_switch
            copy._protected = [*copy._protected, *self._protected]
            with (
                copy._begun(started) as journal,
                copy._kernel(journal, staff, settings, masker, seen_as) as kernel,
            ):
                kernel.await_capture()
                put = partial(files.apply, location=files.locator(root), store=content)
                return rerun.play(Gateway(kernel), kernel.workspace.tree, put)

    def gc(self, keep_mb: float | None = None, *, dry_run: bool = False) -> Collection:
        """Free the oldest runs' snapshots, until the store is down to `keep_mb`.

        Without it, the store goes down to half its cap, and the latest run is always spared.
        """
        if keep_mb is not None and not keep_mb >= 0:
            raise UsageError(f"Expected a number of megabytes to keep, and not {keep_mb}.")
        cap_mb = self._settings(self.workspace).snapshots.max_store_mb
        keep_bytes = (cap_mb * KEPT_SHARE if keep_mb is None else keep_mb) * MB
        with self._alone():
            return collect(
                self._ledger,
                keep_bytes,
                spare_latest=keep_mb is None,
                dry_run=dry_run,
                report=self._observer.progress,
            )
