"""Make a script's calls by one way in: `run_ways.py WAY SETTINGS`. It prints how many were done."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

PROGRAM = str(Path(sys.executable).with_name("nava"))


def calls_in(settings: Path) -> list[dict[str, Any]]:
    replies = json.loads(settings.with_name("replies.yaml").read_text())
    return [reply for reply in replies if isinstance(reply, dict)]


def python(settings: Path) -> int:
    from nava import Nava

    with Nava(config=settings) as nava:
        stream = nava.stream("Tidy up")
        return sum(getattr(record.event, "outcome", "") == "done" for record in stream)


def mcp(settings: Path) -> int:
    """By hand, so that the figures are the server's and not a client library's."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([PROGRAM, "serve"], text=True, **pipes) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(number: int, method: str, **params: object) -> dict[str, Any]:
            send(id=number, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        who = {"name": "bench", "version": "1"}
        ask(0, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=who)
        send(method="notifications/initialized")
        return sum(
            not ask(number, "tools/call", name=call["tool"], arguments=call["arguments"])["isError"]
            for number, call in enumerate(calls_in(settings), 1)
        )


def hook(settings: Path) -> int:
    """As an agent that runs each command itself, and reports all that it printed."""

    def tell(name: str, **more: object) -> bool:
        event = {"hook_event_name": name, "session_id": "bench", "cwd": str(Path.cwd()), **more}
        return not subprocess.check_output(
            [PROGRAM, "hook", "claude"], input=json.dumps(event).encode()
        )

    done = 0
    try:
        for number, call in enumerate(calls_in(settings)):
            step = {
                "tool_name": "Bash",
                "tool_input": call["arguments"],
                "tool_use_id": str(number),
            }
            allowed = tell("PreToolUse", **step)
            printed = subprocess.check_output(call["arguments"]["command"], shell=True, text=True)
            done += allowed and tell("PostToolUse", **step, tool_response={"stdout": printed})
    finally:
        tell("SessionEnd")
    return done


if __name__ == "__main__":
    print({"python": python, "mcp": mcp, "hook": hook}[sys.argv[1]](Path(sys.argv[2])))
