"""What a person decides: approvals, the kill switch, trust, secrets, and what the rules mean."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from nava.adapters.home import FileKillSwitch
from nava.adapters.settings_files import FILE_NAME, own_layers
from nava.app.running import Running
from nava.domain import events as e
from nava.domain.built_in_roles import role_named, role_names
from nava.domain.conversation import ToolCall
from nava.domain.effects import Standing, Verdict
from nava.domain.errors import UsageError
from nava.domain.files import portable
from nava.domain.layers import dotted, merged, origins, tightening
from nava.domain.ports import Question
from nava.domain.reports import Offer, Risk, Setting
from nava.domain.roles import Role
from nava.domain.rules import Rules
from nava.domain.settings import Settings, without_password
from nava.domain.tool import Tool
from nava.domain.words import KILL_SWITCH_IS_ON
from nava.gateway.checks import case_of, parse
from nava.gateway.kernel import Kernel
from nava.gateway.pipeline import judged
from nava.gateway.risk import assess
from nava.projections.agent import MAIN
from nava.projections.approvals import NotOpen, open_questions, runs_with_questions
from nava.projections.pins import standing_approvals
from nava.projections.run import RunState, fold

if TYPE_CHECKING:
    from nava.app.facade import Nava


class Governing(Running):
    # Approvals

    def approvals(self) -> list[Question]:
        """The open questions of all runs, oldest first."""
        rows = open_questions(self._ledger.recorder)
        states = {run: fold(self._ledger.records(run)) for run in {run for _, run, _ in rows}}
        steps = (states[run].steps[number - 1] for _, run, number in rows)
        return [Question(s.run, s.call, s.question, agent=s.agent) for s in steps if s.question]

    def answer(self, question: str, *, approved: bool, by: str, always: bool = False) -> Question:
        """Answer by id, or a unique prefix of one. A live run sees it, and others when resumed."""
        found = [each for each in self.approvals() if each.request.id.startswith(question or " ")]
        if len(found) != 1:
            problem = "could mean several questions" if found else "is not waiting for an answer"
            raise UsageError(f"{question!r} {problem}. `nava approvals` lists those that are.")
        run, request = found[0].run, found[0].request
        if always and request.always is None:
            raise UsageError("This has to be approved each time. Leave out --always.")
        try:
            answered = e.CallAnswered(step=request.step, id=request.id, approved=approved, by=by)
            self._record(answered, run)
        except NotOpen:
            raise UsageError(f"{question!r} was answered or withdrawn just now.") from None
        state = fold(self._ledger.records(run))
        if always and request.always:
            workspace = state.started.workspace
            self._record(
                e.StandingChanged(workspace=workspace, standing=request.always, granted=True, by=by)
            )
        if state.started.on_copy:
            cast("Nava", self).queue()._wake(state)
        return found[0]

    def standing_approvals(self) -> list[Standing]:
        return standing_approvals(self._ledger.recorder, self._here)

    def revoke(self, standing: str, by: str) -> Standing:
        found = [each for each in self.standing_approvals() if each.id.startswith(standing or " ")]
        if len(found) != 1:
            raise UsageError(f"{standing!r} is not one id of those that `nava policy show` lists.")
        self._record(
            e.StandingChanged(workspace=self._here, standing=found[0], granted=False, by=by)
        )
        return found[0]

    @property
    def _here(self) -> str:
        return portable(self.workspace.as_posix())

    # The kill switch

    def kill(self, by: str, *, clear: bool = False) -> None:
        """Work stops before the ledger is touched, and starts again only after it has been."""
        if not clear:
            FileKillSwitch(self.home).engage()
            self._observer.notice(KILL_SWITCH_IS_ON)
            self._record(e.KillSwitched(engaged=True, by=by))
        for run in runs_with_questions(self._ledger.recorder) if self.killed() else ():
            self._record(e.ApprovalsCancelled(), run)
        if clear:
            self._record(e.KillSwitched(engaged=False, by=by))
        if clear or self._url:  # A shared ledger has it now, and any machine can clear that.
            self._kill_switch.clear()

    def killed(self) -> bool:
        return self._kill_switch.engaged()

    # Settings

    def trust(self, *, revoke: bool = False) -> list[Setting]:
        """Pin the workspace's files as they are now. Gives what in them does more than tighten."""
        layers = [] if revoke else own_layers(self.workspace)
        if not (revoke or layers):
            raise UsageError(f"There is no {self.workspace / FILE_NAME} to trust.")
        digests = " ".join(layer.digest for layer in layers)
        self._record(e.WorkspaceTrusted(workspace=self._here, digest=digests))
        return [
            Setting(key, value, [layer.source])
            for layer in layers
            for strict in [dict(dotted(tightening(Settings(), layer.values)[0]))]
            for key, value in dotted(layer.values)
            if key not in strict
        ]

    def settings(self) -> list[Setting]:
        """Each value in force, and where it came from."""
        standing, chosen = self._layers(self.workspace)
        sources, settings = origins(standing + chosen), merged(standing + chosen)
        self._staff(self.workspace, settings).role(self._role)
        given = dict(dotted(settings.model_dump(exclude_unset=True)))
        given["ledger", "url"] = settings.ledger.url and without_password(settings.ledger.url)
        return [
            Setting(key, given.get(key, value), sources.get(key, ["the defaults"]))
            for key, value in dotted(settings.model_dump())
        ]

    def tools(self) -> list[Offer]:
        """Each tool, and how the main agent would have it."""
        staff = self._staff(self.workspace, settings := self._settings(self.workspace))
        rules = Rules(settings, self._role, self._here, staff.role(self._role))
        shown = {spec.name for spec in staff.outfit(rules, depth=0, in_team=False).tools}
        return [
            Offer(tool.spec(), tool.suite, name in shown, staff.withheld(tool, rules))
            for name, tool in self._tools.items()
        ]

    def roles(self) -> dict[str, Role]:
        roles = self._settings(self.workspace).roles
        return {name: role_named(name, roles) for name in role_names(roles)}

    def explain(self, tool: str, arguments: str) -> tuple[Verdict, Risk]:
        """What the gateway would say to this as a new run's first call. Nothing is recorded."""
        call = ToolCall(id="", tool=tool, arguments=arguments)
        with self._rehearsal(self._settings(self._checked(self.workspace))) as kernel:
            if isinstance(parsed := parse(call, self._tools, kernel.agent), str):
                raise UsageError(parsed)
            if self.killed():
                why = KILL_SWITCH_IS_ON
                return Verdict(decision="deny", check="kill_switch", reason=why), Risk(0, ())
            return self._judged(kernel, call, parsed)

    def _judged(self, kernel: Kernel, call: ToolCall, parsed: Tool) -> tuple[Verdict, Risk]:
        kernel.journal.stage(e.CallRequested(step=len(kernel.state.steps) + 1, call=call))
        decided = judged(kernel, step := kernel.state.steps[-1], parsed)
        return decided.verdict, assess(case_of(kernel.agent, decided.facts, step, parsed))

    @contextmanager
    def _rehearsal(self, settings: Settings) -> Iterator[Kernel]:
        """The kernel of a run that is never recorded."""
        masker = self._masker(root := self.workspace, settings)
        started = self._describe_run("", root, settings, self._role, masker)
        journal = self._journal(RunState(e.Record(0, "", MAIN, "", started)), MAIN)
        with (
            self._reading_content(),
            self._writing_content(),
            self._kernel(journal, self._staff(root, settings), settings, masker) as kernel,
        ):
            yield kernel

    # Secrets

    def set_secret(self, name: str, value: str, hosts: Sequence[str] = ()) -> None:
        self._ledger.size()  # Fail before the vault is changed, if that cannot be recorded.
        self._vault.set(name, value, hosts)
        self._record(e.SecretChanged(secret=name, hosts=self._vault.entries()[name].hosts))

    def remove_secret(self, name: str) -> None:
        if not self._vault.remove(name):
            raise UsageError("The vault has no secret of that name. `nava secret list` lists them.")
        self._record(e.SecretChanged(secret=name, hosts=None))

    def secrets(self) -> dict[str, tuple[str, ...]]:
        """Each name, and the hosts that it is for."""
        return {name: entry.hosts for name, entry in self._vault.entries().items()}
