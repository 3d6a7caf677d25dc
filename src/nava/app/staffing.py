"""What each agent is given: its role, its own part of the prompt, its tools and its model."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from nava.adapters.models.prices import usual_prices
from nava.adapters.role_files import read_prompt
from nava.adapters.sandbox import docker_engine
from nava.agents import prompt
from nava.domain.built_in_roles import role_named, role_names
from nava.domain.conversation import ToolSpec
from nava.domain.errors import ToolError, UsageError
from nava.domain.model_settings import ModelSettings, Prices
from nava.domain.policy import names_tool
from nava.domain.ports import Model, Outfit
from nava.domain.roles import Role
from nava.domain.rules import Rules
from nava.domain.settings import Settings
from nava.domain.tool import RESULT_TOOL, Tool
from nava.tools import COMMON, NEED_DOCKER, RARE_SUITES
from nava.tools.own import SkillLoad

if TYPE_CHECKING:
    from nava.domain.skills import Skills

TO_LEAD = ("file_read", "file_list", "file_search", "todo_write", "memory_search", "skill_load")


class Staffing:
    def __init__(
        self,
        settings: Settings,
        tools: Mapping[str, type[Tool]],
        open_model: Callable[[ModelSettings], Model],
        skills: "Skills | None" = None,
    ) -> None:
        self._skills = skills
        self._settings = settings
        self._tools = tools
        self._open_model = open_model
        self._ready: dict[ModelSettings, Model] = {}

    # Models

    def get_ready(self) -> None:
        """Open the run's model now, so that a bad one is refused before anything is recorded."""
        self._ready[self._settings.model] = self._open_model(self._settings.model)

    def model(self, settings: ModelSettings) -> Model:
        return self._ready.pop(settings, None) or self._open_model(settings)

    def prices(self, settings: ModelSettings) -> Prices:
        return usual_prices(settings)

    def close(self) -> None:
        while self._ready:
            self._ready.popitem()[1].close()

    # Roles

    def role(self, name: str) -> Role:
        known = role_names(self._settings.roles)
        if name not in known:
            raise UsageError(f"There is no role {name!r}. The roles are: {', '.join(known)}.")
        role = role_named(name, self._settings.roles)
        if lost := [member for member in role.members if member not in known]:
            raise UsageError(f"The team {name} has the member {lost[0]!r}, which is no role.")
        parts = (role.prompt, role.prompt_file and read_prompt(role.prompt_file))
        assigned = [tool.name for tool in self._tools.values() if self._assigned(tool, name)]
        tools = role.tools and (*role.tools, *assigned)
        return role.model_copy(update={"prompt": "\n\n".join(filter(None, parts)), "tools": tools})

    def _assigned(self, tool: type[Tool], role: str) -> bool:
        suite = self._settings.suite(tool.suite)
        return suite is not None and role in (suite.assigned_roles or ())

    def is_equipped(self, role: Role) -> bool:
        """Whether the tool that it is no use without exists here."""
        return not role.tools or any(names_tool(role.tools[0], name) for name in self._tools)

    # Tools

    def withheld(self, tool: type[Tool], rules: Rules) -> str:
        """Why the agent cannot have the tool, if it cannot."""
        if switch := rules.switched_off(tool.switches):
            return f"security_switches.{switch} is off"
        if not (rules.scope.has_tool(tool.name) or tool.name == RESULT_TOOL):
            return "it is beyond the ceiling or the role"
        if rules.read_only and "enable_code_mutation" in tool.switches:
            return "the workspace is read-only for this role"
        if closed := rules.suite_closed(tool.suite):
            return closed
        if tool is SkillLoad and not (self._skills and self._skills.listing(rules)):
            return "no skill is approved"
        if tool in NEED_DOCKER and not docker_engine.seems_present():
            return "it needs a Docker engine, and NAVA's docker extra"
        return ""

    def suite(self, name: str, rules: Rules) -> list[ToolSpec]:
        tools = [tool for tool in self._tools.values() if tool.suite == name]
        if specs := [tool.spec() for tool in tools if not self.withheld(tool, rules)]:
            return specs
        why = self.withheld(tools[0], rules) if tools else "there is no such suite"
        raise ToolError(f"You cannot have {name!r}: {why}.")

    def outfit(self, rules: Rules, *, depth: int, in_team: bool) -> Outfit:
        role, held = rules.role, self._held(rules, depth)
        planner = role.phase == "planning" and "plan_run" in held
        if planner or role.members:  # It holds what its children need, and is shown what it does.
            own = (*TO_LEAD, RESULT_TOOL, "plan_run" if planner else "delegate")
            held = {name: tool for name, tool in held.items() if name in own}
        first = role.tools[0] if role.tools else ""
        its_own = {tool.suite for tool in held.values() if names_tool(first, tool.name)}
        later = {
            tool.suite: RARE_SUITES[tool.suite]
            for tool in held.values()
            if tool.suite in RARE_SUITES and "tools_load" in held and tool not in COMMON
            if not (self._assigned(tool, rules.role_name) or (in_team and tool.suite == "bus"))
            if tool.suite not in its_own
        }
        shown = [tool for tool in held.values() if tool.suite not in later or tool in COMMON]
        specs = tuple(tool.spec() for tool in shown if later or tool.name != "tools_load")
        leading = prompt.LEADER if role.members else ""
        parts = (prompt.PLANNER if planner else leading, role.prompt)
        brief = prompt.brief(
            rules.role_name,
            "\n\n".join(filter(None, parts)),
            child=depth > 0,
            roles=self._colleagues(role) if {"delegate", "plan_run"} & held.keys() else {},
            suites=later,
            skills=self._skills.listing(rules) if self._skills and SkillLoad in shown else {},
        )
        return Outfit(brief, specs)

    def _held(self, rules: Rules, depth: int) -> dict[str, type[Tool]]:
        deepest = depth >= self._settings.budget.max_depth
        return {
            name: tool
            for name, tool in self._tools.items()
            if not (self.withheld(tool, rules) or (deepest and tool.suite in ("team", "planning")))
            if not (depth and name == RESULT_TOOL)
        }

    def _colleagues(self, role: Role) -> dict[str, str]:
        roles = self._settings.roles
        found = {name: role_named(name, roles) for name in role.members or role_names(roles)}
        return {name: each.description for name, each in found.items() if self.is_equipped(each)}
