"""Driving an agent: run, resume and fork."""

import os
import platform
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any

from nava.adapters.models import open_model
from nava.adapters.project_notes import read_notes
from nava.adapters.settings_files import FILE_NAME
from nava.adapters.workspace.restore import create_copy
from nava.agents import prompt
from nava.agents.decider import DECIDER_VERSION
from nava.agents.loop import drive
from nava.app.wiring import MAIN_AGENT, StrPath, Wiring
from nava.domain import events as e
from nava.domain.conversation import Reply, UserText, for_another_model
from nava.domain.errors import UsageError
from nava.domain.files import portable, within
from nava.domain.ports import Model
from nava.domain.reports import Fork, Summary
from nava.domain.settings import Settings, matching
from nava.gateway.checks import GATEWAY_VERSION
from nava.gateway.journal import Journal
from nava.replay.fork import past


class Running(Wiring):
    def run(self, objective: str) -> Summary:
        objective = _checked_objective(objective)
        root = self._checked(self.workspace)
        settings = self._settings(root)
        with closing(self._model(settings)) as model:
            self._finish_undos()
            with self._begun(self._describe_run(objective, root, settings)) as journal:
                return self._drive(journal, model)

    def resume(self, run: str, objective: str | None = None) -> Summary:
        """Carry on from where a run stopped. With `objective`, add a turn to it."""
        objective = "" if objective is None else _checked_objective(objective)
        self._finish_undos()
        with self._taken_over(run, MAIN_AGENT) as journal:
            state = journal.state
            answered = state.status == "done" and isinstance(state.context.messages[-1], Reply)
            if answered and not objective:
                self._observer.notice("The run is done. To add to it, use `nava run --continue`.")
                return state.summary()
            settings = self._settings(self._root_of(state), state.settings)
            with closing(self._model(settings)) as model:
                resumed = e.RunResumed(settings=settings, objective=objective)
                return self._drive(journal, model, resumed)

    def fork(self, run: str, step: int, into: StrPath, objective: str | None = None) -> Fork:
        """A new run with the files and conversation as they were after a step."""
        objective = None if objective is None else _checked_objective(objective)
        self._finish_undos()
        run, root = self.resolve(run), self._new_folder(Path(into).resolve())
        with self._reading_content():
            then = past(list(self._ledger.records(run)), step, self._ledger.content)
            settings = self._settings(root, then.state.settings)
            if objective:
                self._model(settings).close()  # Refuse a bad model before anything is made.
            create_copy(root, then.files, self._ledger.content, self.interrupt)
        messages = then.conversation
        if settings.model.name != then.state.settings.model.name:
            messages = list(map(for_another_model, messages))
        messages.append(UserText(prompt.about_the_fork(portable(str(root)), then.missing)))
        started = self._describe_run(
            objective or then.state.started.objective,
            root,
            settings,
            forked_from=e.Lineage(run=run, step=step),
            conversation=(*messages, *([UserText(objective)] if objective else [])),
            seen=then.state.seen,
        )
        with self._begun(started) as journal:
            if objective:
                with closing(self._model(settings)) as model:
                    return Fork(self._drive(journal, model), then.missing)
            with closing(self._workspace_of(journal.state)) as workspace:
                with self.interrupt.allowed():
                    journal.stage(workspace.captured())
                workspace.finish()
            reason = f"Forked from run {run} at step {step}."
            journal.stage(e.RunHalted(status="done", reason=reason))
            journal.commit(settle=True)
            return Fork(journal.state.summary(), then.missing)

    def _new_folder(self, root: Path) -> Path:
        if root.exists() and (not root.is_dir() or any(root.iterdir())):
            raise UsageError(f"{root} is in use. A fork needs a new or empty folder.")
        return self._allowed(root)

    def _model(self, settings: Settings) -> Model:
        return open_model(settings.model, self.home / FILE_NAME)

    def _drive(
        self, journal: Journal, model: Model, resumed: e.RunResumed | None = None
    ) -> Summary:
        state = journal.state
        with self._gateway(journal, model, (resumed or state).settings) as (gateway, _):
            if resumed:
                gateway.resume(resumed, prompt.what_was_missed(state))
            drive(gateway)
        return state.summary()

    def _describe_run(
        self, objective: str, root: Path, settings: Settings, **inherited: Any
    ) -> e.RunStarted:
        workspace = portable(root.as_posix())
        closed = matching(settings.policy.deny + settings.policy.ask, "read")

        def may_read(path: str) -> bool:
            protected = any(within(path, folder) for folder in self._protected)
            return not protected and not closed(os.path.relpath(path, root))

        notes, today = read_notes(root, may_read), str(date.today())
        return e.RunStarted(
            objective=objective,
            workspace=workspace,
            settings=settings,
            system_prompt=prompt.system_prompt(workspace, platform.system(), today, notes),
            tools=tuple(tool.spec() for tool in self._tools.values()),
            decider_version=DECIDER_VERSION,
            gateway_version=GATEWAY_VERSION,
            **inherited,
        )


def _checked_objective(objective: str) -> str:
    if not objective.strip():
        raise UsageError('Say what the agent should do, as in: nava run "fix the failing test"')
    return objective.encode(errors="replace").decode()
