"""MCP servers, and how their tools differ from what was approved."""

import json
import shlex
from collections.abc import Iterator
from difflib import unified_diff

from nava.domain.mcp import Json, Server
from nava.domain.reports import Imported, ServerReport, ServerTool, tier
from nava.domain.words import counted
from nava.wording.text import Line, Tone, one_line

NONE = "There are none. Add them under mcp_servers in nava.yaml, or try: nava mcp import"
_TONES: dict[str, Tone] = {"approved": "green", "off": "dim", "failed": "red"}
_SIGNS: dict[str, Tone] = {"+": "green", "-": "red"}
_VERDICTS = {"allow": "runs unasked", "ask": "asks", "deny": "refused", "": ""}


def launch(server: Server) -> str:
    words = shlex.join(filter(None, (server.package, server.command, *server.args)))
    text = server.url or words
    if server.network:
        text += f", which can reach {', '.join(server.network)}"
    if server.secrets:
        text += f", with {', '.join(server.secrets)}"
    return text


def listing(report: ServerReport, prefix: str = "nava ") -> Iterator[Line]:
    tools = f", {counted(len(report.tools), 'tool')}" * bool(report.tools)
    yield Line(f"{report.name}: {report.state}{tools}", _TONES.get(report.state, "yellow"))
    yield Line(f"  {launch(report.server)}", "dim")
    yield from (Line(f"  {line}", "red") for line in report.problem.splitlines())
    width = max((len(tool.name) for tool in report.tools), default=0)
    for tool in report.tools:
        in_use = f"{_VERDICTS[tool.decision]}, {tier(tool.risk)} risk"
        state = in_use if tool.state == "approved" else f"withheld: {tool.state}"
        about = (tool.pinned or tool.offered or {}).get("description", "")
        line = f"  {tool.name:<{width}}  {state:<25}  {one_line(about, 50)}"
        yield Line(line.rstrip(), "" if tool.state == "approved" else "yellow")
    if report.state in ("changed", "not approved"):
        yield Line(f"  To look at it and approve: {prefix}mcp approve {report.name}", "dim")


def differences(report: ServerReport, tool: str | None) -> list[Line]:
    """What a person would be approving."""
    chosen = (each for each in report.tools if tool in (None, each.name, each.own_name))
    return [line for each in chosen if each.state != "approved" for line in difference(each)]


def difference(tool: ServerTool) -> Iterator[Line]:
    """All of it, since any word of a definition can be an instruction to a model."""
    yield Line(f"{tool.name}: {tool.state}", "bold")
    if tool.state == "new":
        yield from (Line(f"  {line}") for line in _lines(tool.offered))
    elif tool.state == "changed":
        for line in list(unified_diff(_lines(tool.pinned), _lines(tool.offered), lineterm=""))[2:]:
            if not line.startswith("@@"):
                yield Line(f"  {line}", _SIGNS.get(line[0], "dim"))


def _lines(definition: Json | None) -> list[str]:
    rest = dict(definition or {})
    schema, lines = dict(rest.pop("inputSchema", {})), str(rest.pop("description", "")).split("\n")
    parameters = {f"{name}=": each for name, each in schema.pop("properties", {}).items()}
    others = {
        f"{key}: ": value for key, value in (rest | {"input": schema}).items() if key != "name"
    }
    shown = (*sorted(parameters.items()), *sorted(others.items()))
    return lines + [
        key + json.dumps(value, sort_keys=True, ensure_ascii=False) for key, value in shown
    ]


def imported(result: Imported) -> Iterator[Line]:
    name, source, problem, stored, missing = result
    if problem:
        yield Line(f"{name}, in {source}, was left out: {problem}.", "yellow")
        return
    yield Line(f"Imported {name} from {source}.")
    yield from (Line(f"  {secret} is now in the vault.") for secret in stored)
    yield from (Line(f"  It needs: nava secret set {secret}") for secret in missing)
    yield Line(f"  To use it: nava mcp approve {name}")
