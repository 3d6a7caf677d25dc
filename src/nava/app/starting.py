"""All that a run starts with: its settings, models, role, prompt and tools."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from nava.adapters.models import completed, key_lookup, open_model
from nava.adapters.models.keys import KeyNamed
from nava.adapters.project_notes import read_notes
from nava.adapters.settings_files import FILE_NAME, Choices, chosen_layers
from nava.agents import prompt
from nava.agents.briefing import briefing
from nava.agents.decider import DECIDER_VERSION
from nava.app.listeners import Listeners
from nava.app.opening import PERSON
from nava.app.staffing import Staffing
from nava.app.tidying import Tidying
from nava.domain import events as e
from nava.domain.built_in_roles import role_named, role_names
from nava.domain.errors import UsageError
from nava.domain.files import listed, native, portable, under, within
from nava.domain.labels import INTERNAL, PUBLIC
from nava.domain.layers import less_withdrawn, merged, over
from nava.domain.memory import new_shelf
from nava.domain.model_settings import ModelSettings
from nava.domain.ports import Model, Observer
from nava.domain.rules import Rules
from nava.domain.secrets import Masker
from nava.domain.settings import Settings
from nava.gateway.checks import GATEWAY_VERSION
from nava.projections.run import RunState


class Starting(Tidying):
    def _model(self, root: Path, settings: ModelSettings) -> Model:
        return open_model(settings, self.home / FILE_NAME, self._keys(root), self.interrupt)

    def _keys(self, root: Path) -> KeyNamed:
        if root not in self._key_lookups:
            self._key_lookups[root] = key_lookup(self._vault.entries, root, self._observer.notice)
        return self._key_lookups[root]

    @cached_property
    def _key_lookups(self) -> dict[Path, KeyNamed]:
        return {}

    def _staff(self, root: Path, settings: Settings, *, skilled: bool = True) -> Staffing:
        skills = self._skills(root) if skilled else None
        return Staffing(settings, self._tools, partial(self._model, root), skills)

    @contextmanager
    def _ready_staff(self, root: Path, settings: Settings) -> Iterator[Staffing]:
        switches = settings.security_switches
        if settings.sandbox.kind == "docker" and not switches.enable_docker_sandboxing:
            raise UsageError("sandbox.kind is docker, but enable_docker_sandboxing is off.")
        with closing(self._staff(root, settings)) as staff:
            staff.get_ready()
            yield staff

    def _for_role(self, settings: Settings, name: str) -> Settings:
        """The main agent's role can lower the budget, and gives the model unless a flag does."""
        role, budget = role_named(name, settings.roles), settings.budget
        lower = {key: min(most, getattr(budget, key)) for key, most in role.budget if most}
        own = role.model if not self._choices.model["name"] else None
        if own and settings.model.name:  # Other roles still mean the server that was set.
            settings = _with_roles_models(settings, lambda model: model)
        model = over(own, settings.model) if own else settings.model
        return settings.model_copy(
            update={"model": model, "budget": budget.model_copy(update=lower)}
        )

    def _scout(self) -> Self:
        """A twin to read settings with, on any thread and without their notices."""
        scout = self._twin()
        scout._observer = Listeners(Observer())
        return scout

    def _still_granted(self, state: RunState) -> Settings:
        """Its settings, less what the files that they came from no longer allow."""
        scout = self._scout()  # Reading them for the run gives the notices.
        scout._choices = Choices(None, None, {})
        standing, chosen = scout._layers(Path(native(state.started.workspace)))
        for config, profile in sorted(state.chosen, key=str):
            with suppress(UsageError):  # Its profile is gone, or its file is broken.
                path = Path(native(config))
                chosen += chosen_layers(
                    standing, Choices(path if path.is_file() else None, profile, {})
                )
        granted = less_withdrawn(state.settings, merged(standing + chosen))
        if lost := [key for key, value in granted if value != getattr(state.settings, key)]:
            self._observer.notice(
                f"The run loses what your files no longer allow in {listed(lost)}."
            )
        return granted

    def _chosen(self) -> dict[str, Any]:
        """For the record, so that the same files can be read again."""
        config = self._choices.config
        whole = portable(str(config.absolute())) if config else ""
        return {"config": whole, "profile": self._choices.profile}

    def _with_models(self, root: Path, settings: Settings) -> Settings:
        """With all filled in that was left to find out, so that the record has it."""
        self._key_lookups.clear()  # Each run reads them afresh.
        whole = partial(completed, key_named=self._keys(root), notice=self._observer.notice)
        return _with_roles_models(
            settings.model_copy(update={"model": whole(settings.model)}), whole
        )

    def _as_recorded(self, started: e.RunStarted, masker: Masker) -> e.RunStarted:
        settings, masks = self._to_record(started.settings, masker)
        return started.model_copy(update={"settings": settings, "masks": masks})

    def _briefed(self, started: e.RunStarted, masker: Masker) -> e.RunStarted:
        settings = started.settings
        rules = Rules(settings, started.role, started.workspace, started.terms)
        recall, window = self._memory(started.project), settings.model.context_window
        told = briefing(self._memories, recall, started.project, rules, window)
        if told is None:
            return started
        masked = told.model_copy(update={"text": masker.mask(told.text)})
        self._ledger.append(shelf := new_shelf(), PERSON, [masked])
        label = started.label.joined(INTERNAL)
        return started.model_copy(update={"briefing": shelf, "label": label})

    def _said(self, words: str, masker: Masker) -> str:
        words = words.encode(errors="replace").decode()
        if (masked := masker.mask(words)) != words:
            self._observer.notice("Part of your message was masked. See `nava secret set --help`.")
        return masked

    def _describe_run(
        self,
        objective: str,
        root: Path,
        settings: Settings,
        role: str,
        masker: Masker,
        *,
        plan: bool = False,
        **inherited: Any,
    ) -> e.RunStarted:
        staff = self._staff(root, settings, skilled=bool(objective))
        workspace = portable(root.as_posix())
        terms = staff.role(role)
        terms = terms.model_copy(update={"model": None} | ({"phase": "planning"} if plan else {}))
        rules = Rules(settings, role, workspace, terms)
        if plan and (why := staff.withheld(self._tools["plan_run"], rules)):
            raise UsageError(f"--plan needs the tool plan_run, but {why}.")
        if not staff.is_equipped(terms) and terms.tools:
            self._observer.notice(f"The role {role} is for {terms.tools[0]}, and no tool is that.")
        if objective:
            self._point_out_idle(settings)
        label = inherited.pop("label", PUBLIC)

        def may_read(path: str) -> bool:
            nonlocal label
            name = os.path.relpath(path, root) if within(path, workspace) else path
            closed = rules.closed(name) or rules.label_of(name).untrusted
            if closed or under(path, self._protected):
                return False
            label = label.joined(rules.label_of(name))
            return True

        notes, today = read_notes(root, may_read, settings.model.context_window), str(date.today())
        secrets = list(filter(rules.scope.has_secret, self._lendable(settings)))
        system = prompt.system_prompt(workspace, platform.system(), today, notes, secrets)
        brief, tools = staff.outfit(rules, depth=0, in_team=False)
        if prompt.SKILLS in brief:
            label = label.joined(INTERNAL)
        return e.RunStarted(
            objective=self._said(objective, masker),
            workspace=workspace,
            project=self._project_of(root) if objective else "",
            settings=settings,
            system_prompt=masker.mask(system),
            tools=tools,
            decider_version=DECIDER_VERSION,
            gateway_version=GATEWAY_VERSION,
            role=role,
            terms=terms.model_copy(update={"prompt": "", "description": ""}),
            brief=masker.mask(brief),
            label=label,
            **self._chosen(),
            **inherited,
        )

    def _point_out_skills(self, root: Path, settings: Settings) -> None:
        skills, suite = self._skills(root), settings.suite("skills")
        if skills and (not suite or suite.enabled) and (names := skills.withheld()):
            self._observer.notice(f"Skills that are withheld: {listed(names)}. See `nava skills`.")

    def _point_out_idle(self, settings: Settings) -> None:
        """A slip in a name would leave open what the user meant to close."""
        for rule in settings.policy.deny + settings.policy.ask:
            if rule.tool.isidentifier() and rule.tool.lower() not in self._tools:
                self._observer.notice(f"The rule {rule} names no tool. `nava tools` lists them.")
        for name, role in settings.roles.items():
            if lost := [
                t for t in role.tools or () if t.isidentifier() and t.lower() not in self._tools
            ]:
                self._observer.notice(
                    f"The role {name} names {', '.join(lost)}, and no tool is that."
                )
        for name in self._unapproved:
            self._observer.notice(
                f"The MCP server {name} is not in use until: nava mcp approve {name}"
            )
        roles = role_names(settings.roles)
        for name, each in (*settings.suites.items(), *settings.mcp_servers.items()):
            if lost := [role for role in each.assigned_roles or () if role not in roles]:
                self._observer.notice(
                    f"The assigned_roles of {name} name {', '.join(lost)}, and no role is that. "
                    "`nava roles` lists them."
                )
        for suite in settings.suites.keys() - {tool.suite for tool in self._tools.values()}:
            self._observer.notice(f"No tool is in suites.{suite}. `nava tools` lists the suites.")


def _with_roles_models(
    settings: Settings, finish: Callable[[ModelSettings], ModelSettings]
) -> Settings:
    roles = {
        name: role.model_copy(
            update={"model": role.model and finish(over(role.model, settings.model))}
        )
        for name, role in settings.roles.items()
    }
    return settings.model_copy(update={"roles": roles})
