"""The shapes of ATIF's objects."""

from nava import __version__
from nava.domain.conversation import ToolResult, Usage
from nava.projections.agent import AgentState
from nava.replay.exports.fields import Json, present


def name_of(agent: AgentState, summary: int = 0) -> Json:
    """Of its trajectory, or of that of one of its summaries."""
    run = agent.run.id
    own = f"{run}/{agent.name}" if agent.parent else run
    return {"session_id": run, "trajectory_id": f"{own}/summary-{summary}" if summary else own}


def trajectory(name: Json, agent: Json, steps: list[Json], usage: Usage) -> Json:
    """`usage` includes that of the trajectories inside it."""
    return {
        "schema_version": "ATIF-v1.8",
        **name,
        "agent": agent | {"version": __version__},
        "steps": steps,
        "final_metrics": metrics(usage, "total_") | {"total_steps": len(steps)},
    }


def observe(turn: Json, call: Json, result: Json) -> None:
    results = turn.setdefault("observation", {"results": []})["results"]
    results.append({"source_call_id": call["tool_call_id"], **result})


def result_of(result: ToolResult) -> Json:
    """ATIF's own image part must name a file or a web address, and an export is one file."""
    images = [image._asdict() for image in result.images]
    return {"content": result.text} | ({"extra": ours(images=images)} if images else {})


def metrics(usage: Usage, prefix: str = "") -> Json:
    counts = present(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        cached_tokens=usage.cached_tokens,
        cost_usd=usage.cost_usd,
    )
    named = {prefix + name: count for name, count in counts.items()}
    return named | {"extra": ours(usage_estimated=usage.estimated)}


def ours(**fields: object) -> Json:
    return {"nava": present(**fields)}
