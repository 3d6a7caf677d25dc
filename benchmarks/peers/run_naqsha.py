"""naqsha, with its JSON Lines trace (never fsynced), no memory and no approvals."""

import os
import sys
from collections.abc import Callable

from file_tools import file_read, file_write
from naqsha import CoreRuntime, RuntimeConfig
from naqsha.core.budgets import BudgetLimits
from naqsha.core.policy import ToolPolicy
from naqsha.models.openai_compat import OpenAiCompatModelClient
from naqsha.tools.base import FunctionTool, ToolObservation, ToolSpec
from naqsha.tracing.jsonl import JsonlTraceStore


def as_tool(function: Callable[..., str], *parameters: str) -> FunctionTool:
    """Not naqsha's decorator, which inspects the function's signature again on every call."""
    properties = {name: {"type": "string"} for name in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    spec = ToolSpec(name=function.__name__, description=function.__doc__, parameters=schema)
    return FunctionTool(spec, lambda given: ToolObservation(ok=True, content=function(**given)))


def main(objective: str, base_url: str, state: str, steps: str) -> None:
    os.environ["OPENAI_API_KEY"] = "unused"
    tools = [as_tool(file_read, "path"), as_tool(file_write, "path", "content")]
    by_name = {tool.spec.name: tool for tool in tools}
    turns = int(steps) + 1
    config = RuntimeConfig(
        model=OpenAiCompatModelClient(base_url=base_url, model="bench"),
        tools=by_name,
        trace_store=JsonlTraceStore(state),
        policy=ToolPolicy(frozenset(by_name), approval_required_tiers=frozenset()),
        budgets=BudgetLimits(max_steps=turns, max_tool_calls=turns, wall_clock_seconds=3600),
    )
    print(CoreRuntime(config).run(objective).answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
