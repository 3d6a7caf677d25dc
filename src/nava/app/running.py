"""Driving an agent: run, resume and fork."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nava.adapters.workspace.restore import create_copy
from nava.agents import prompt
from nava.agents.loop import drive
from nava.app.attachments import Attachment, as_told, may_show
from nava.app.starting import Starting
from nava.app.wiring import StrPath
from nava.domain import events as e
from nava.domain.conversation import (
    MAX_MESSAGE_CHARS,
    TOO_LONG,
    Reply,
    UserText,
    for_another_model,
    rebased,
)
from nava.domain.errors import UsageError
from nava.domain.files import portable
from nava.domain.ports import Staff
from nava.domain.reports import Fork, Summary
from nava.domain.roles import DEFAULT_ROLE
from nava.domain.secrets import Masker
from nava.domain.settings import Settings
from nava.domain.tool import RESULT_TOOL
from nava.gateway.gateway import Gateway
from nava.gateway.journal import Journal
from nava.projections.agent import MAIN
from nava.projections.pins import patches
from nava.replay.fork import past, working_memory

if TYPE_CHECKING:
    from nava.app.facade import Nava


class Running(Starting):
    def _run(
        self,
        objective: str,
        *,
        plan: bool,
        run: str | None = None,
        attached: Sequence[Attachment] = (),
    ) -> Summary:
        self._empty_inbox()
        root, settings = self._setting_out(objective)
        with self._ready_staff(root, settings) as staff:
            started, masker = self._new_run(objective, root, settings, plan=plan)
            with self._begun(started, run) as journal:
                return self._drive(journal, staff, masker, attached=attached)

    def _setting_out(self, objective: str) -> tuple[Path, Settings]:
        root = self._checked(self.workspace)
        _require(objective)
        self._end_probation(root)
        settings = self._with_models(root, self._for_role(self._settings(root), self._role))
        self._point_out_skills(root, settings)
        return root, settings

    def _new_run(
        self, objective: str, root: Path, settings: Settings, *, plan: bool
    ) -> tuple[e.RunStarted, Masker]:
        self._close_dead_runs()
        masker = self._masker(root, settings)
        started = self._describe_run(objective, root, settings, self._role, masker, plan=plan)
        with self._reading_content():  # So that nothing that it quotes is erased meanwhile.
            started = self._briefed(started, masker)
        return self._as_recorded(started, masker), masker

    def _end_probation(self, root: Path) -> None:
        """Of the patches that were merged since the last start. Most starts have none."""
        waiting = self._has_ledger and patches(
            self._ledger.recorder, portable(root.as_posix()), "on probation"
        )
        if waiting:
            cast("Nava", self).patches().probe(root)

    def say(self, words: str) -> None:
        """From any thread, add to the run in hand. Its main agent reads it at its next turn."""
        _require(words)
        self._inbox.append(words)

    def unsaid(self) -> list[str]:
        """Once a run has ended, take back what `say` was given and the run did not read."""
        late, self._too_late = self._too_late or [], self._too_late and []
        return late + [self._inbox.popleft() for _ in range(len(self._inbox))]

    def _empty_inbox(self) -> None:
        """What was meant for one run never reaches the next."""
        self._too_late = [] if self._too_late is None else self.unsaid()

    def _resume(
        self, run: str, objective: str | None, attached: Sequence[Attachment] = ()
    ) -> Summary:
        self._empty_inbox()
        _require(objective)
        self._close_dead_runs()
        with self._taken_over(run, MAIN) as journal:
            state = journal.state
            if state.started.guest:
                raise UsageError(
                    f"Run {state.id} is {state.started.guest}'s, and only it can go on."
                )
            answered = state.main.result or isinstance(state.main.context.messages[-1], Reply)
            if state.status == "done" and answered and not objective:
                self._observer.notice("The run is done. To add to it, use `nava run --continue`.")
                return state.summary()
            if state.started.on_copy:
                return cast("Nava", self).queue()._again(journal, objective or "")
            return self._go_on(journal, self._still_granted(state), objective or "", attached)

    def _go_on(
        self,
        journal: Journal,
        recorded: Settings,
        objective: str,
        attached: Sequence[Attachment] = (),
    ) -> Summary:
        root = self._root_of(state := journal.state)
        settings = self._with_models(root, self._settings(root, recorded))
        offered = {tool.name for agent in state.live for tool in agent.context.tools}
        if (RESULT_TOOL in offered) != (RESULT_TOOL in self._tools):
            how = (
                "a result_type. Resume it from Python, with that"
                if RESULT_TOOL in offered
                else "no result_type. Resume it with none"
            )
            raise UsageError(f"Run {state.id} was started with {how}.")
        if lost := sorted(offered - self._tools.keys()):
            self._observer.notice(f"The run had tools that are not here: {', '.join(lost)}.")
        masker = self._masker(root, settings, state)
        objective = self._said(objective, masker)
        settings, masks = self._to_record(settings, masker)
        resumed = e.RunResumed(
            settings=settings, objective=objective, masks=masks, **self._chosen()
        )
        with self._ready_staff(root, settings) as staff:
            return self._drive(journal, staff, masker, resumed, attached)

    def fork(self, run: str, step: int, into: StrPath, objective: str | None = None) -> Fork:
        """A new run with the files and conversation as they were after a step."""
        self._empty_inbox()
        _require(objective)
        self._close_dead_runs()
        run, root = self.resolve(run), self._new_folder(Path(into).resolve())
        with self._reading_content():
            then = past(list(self._ledger.records(run)), step, self._ledger.content)
            main, role = then.state.main, then.state.started.role
            settings = self._settings(root, self._still_granted(then.state))
            if then.state.started.guest:  # It had no limit of steps or time, and our agent must.
                settings = settings.model_copy(update={"budget": self._merged(root, None).budget})
            if self._role != DEFAULT_ROLE:
                settings = self._for_role(settings, role := self._role)
            settings = self._with_models(self.workspace, settings)
            self._staff(root, settings).role(role)  # Refuse these before anything is made.
            if objective:
                self._model(self.workspace, settings.model).close()
            create_copy(
                root, then.files, self._ledger.content, self.interrupt, self._observer.progress
            )
        messages = list(map(rebased, then.conversation))
        masker = self._masker(root, settings, then.state)
        objective = objective and self._said(objective, masker)
        if settings.model.name != main.model.name:
            messages = list(map(for_another_model, messages))
        at_work = [child.name for child in then.state.live[1:]]
        messages.append(UserText(prompt.about_the_fork(portable(str(root)), then.missing, at_work)))
        started = self._describe_run(
            objective or then.state.started.objective,
            root,
            settings,
            role,
            masker,
            forked_from=e.Lineage(run=run, step=step),
            conversation=(*messages, *([UserText(objective)] if objective else [])),
            plan=role == main.rules.role_name and main.rules.role.phase == "planning",
            seen=main.seen,
            todo=main.todo,
            label=then.label,
            earlier_objectives=then.state.objectives,
        )
        kept = {"project": then.state.project, "briefing": then.state.started.briefing}
        kept |= then.state.started.model_dump(
            include=set() if started.config else {"config", "profile"}
        )
        with self._begun(self._as_recorded(started.model_copy(update=kept), masker)) as journal:
            for event in working_memory(then.state):
                journal.stage(event)
            if objective:
                with self._ready_staff(root, settings) as staff:
                    return Fork(self._drive(journal, staff, masker), then.missing)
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

    def _drive(
        self,
        journal: Journal,
        staff: Staff,
        masker: Masker,
        resumed: e.RunResumed | None = None,
        attached: Sequence[Attachment] = (),
    ) -> Summary:
        state = journal.state
        with self._kernel(journal, staff, (resumed or state).settings, masker) as kernel:
            gateway = Gateway(kernel)
            if resumed:
                gateway.resume(resumed, prompt.what_was_missed(state))
            for each in attached:
                if may_show(each, state, self._protected):
                    journal.stage(e.AgentTold(text=self._said(as_told(each), masker)))
                else:
                    self._observer.notice(f"{each.name} is guarded, so only its name was sent.")
            drive(gateway)
        self.interrupt.clear()  # It was for this run.
        return state.summary()


def _require(objective: str | None) -> None:
    if objective is not None and not objective.strip():
        raise UsageError('Say what the agent should do, as in: nava run "fix the failing test"')
    if len(objective or "") > MAX_MESSAGE_CHARS:
        raise UsageError(TOO_LONG)
