"""delegate and plan_run"""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator
from pydantic_core import to_json

from nava.domain.effects import Effects
from nava.domain.policy import Limits
from nava.domain.reports import AgentSummary
from nava.domain.roles import Errand, RoleName
from nava.domain.tool import Output, Tool, ToolContext
from nava.domain.value import Value

MAX_TASK_CHARS = 100_000
SHOWN_PATHS = 50


class Goal(Value):
    role: RoleName
    task: str = Field(min_length=1, max_length=MAX_TASK_CHARS)
    tools: tuple[str, ...] | None = Field(None, description="Only these.")
    write: tuple[str, ...] | None = Field(None, description="Only these files and folders.")
    timeout_s: float | None = Field(None, gt=0, allow_inf_nan=False)

    @field_validator("write")
    @classmethod
    def _are_paths(cls, paths: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return Limits(write=paths).write


class Delegate(Goal, Tool):
    """Give a task to a new agent, and get its report. It sees nothing of your conversation, so
    pass on all that it needs, the user's rules too. Those in one reply run at once.
    """

    name = "delegate"
    suite = "team"

    def effects(self) -> Effects:
        return Effects(stages=((Errand(**dict(self)),),))

    def run(self, context: ToolContext) -> Output:
        return _outcome(context.children(), 1, one=True)


class NewRole(Value):
    name: RoleName
    prompt: str = Field(min_length=1, max_length=MAX_TASK_CHARS)
    tools: tuple[str, ...]


class PlanRun(Tool):
    """Carry out a plan. Each sub-goal gets a new agent, which sees only its task and the reports
    of earlier stages. The sub-goals of a stage run at once. A failure ends the plan after its
    stage, and you get every report.
    """

    name = "plan_run"
    suite = "planning"

    stages: tuple[Annotated[tuple[Goal, ...], Field(min_length=1)], ...] = Field(min_length=1)
    roles: tuple[NewRole, ...] = Field((), description="New roles, if none that exists will do.")

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len({role.name for role in self.roles}) < len(self.roles):
            raise ValueError("two new roles have the same name")
        for number, stage in enumerate(self.stages, 1):
            if len({(goal.role, goal.task) for goal in stage}) < len(stage):
                raise ValueError(f"stage {number} has the same sub-goal twice")
        return self

    def effects(self) -> Effects:
        return Effects(stages=tuple(tuple(map(self._errand, stage)) for stage in self.stages))

    def _errand(self, goal: Goal) -> Errand:
        errand = Errand(**dict(goal))
        if new := next((role for role in self.roles if role.name == goal.role), None):
            tools = new.tools if goal.tools is None else goal.tools
            return errand.model_copy(update={"prompt": new.prompt, "tools": tools})
        return errand

    def run(self, context: ToolContext) -> Output:
        return _outcome(context.children(), sum(map(len, self.stages)), one=False)


def _outcome(children: list[AgentSummary], planned: int, *, one: bool) -> Output:
    failed = len(children) < planned or any(child.status != "done" for child in children)
    reports = [_report(child) for child in children]
    whole = {
        "status": "failed" if failed else "done",
        "reports": reports,
        "not_started": planned - len(children),
    }
    return Output(to_json(reports[0] if one and reports else whole, indent=1).decode(), failed)


def _report(child: AgentSummary) -> dict[str, object]:
    changed = list(child.changed[:SHOWN_PATHS])
    if (more := len(child.changed) - SHOWN_PATHS) > 0:
        changed.append(f"and {more} more")
    details = {"reason": child.reason, "changed": changed, "answer": child.answer}
    return {"agent": child.agent, "status": child.status} | {k: v for k, v in details.items() if v}
