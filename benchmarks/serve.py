"""Time a call to an MCP server through `nava serve`, beside the same call made direct."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import median

import httpx2
from environments import PEERS, nava_program, peer_python
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from report import Results, Target, render
from rounds import conditions, parser_for, positive
from workload import expect

FILES = 500
WARM_UP_CALLS = 5
CALLS = {  # Each one's server, tool and arguments, and a piece of its result.
    "git_status": ("git", "git_status", {"repo_path": "."}, "modified:"),
    "git_log": ("git", "git_log", {"repo_path": "."}, "Commit 9"),
    "git_diff": ("git", "git_diff_unstaged", {"repo_path": "."}, "+changed"),
    "echo": ("echo", "echo", {"text": "hello"}, "hello"),
    "echo_250kb": (
        "echo",
        "echo",
        {"text": (Path(argparse.__file__).read_text() * 3)[:250_000]},
        "def",
    ),
}
WAYS = ("direct", "nava", "nava --http")


def make_repository(root: Path) -> None:
    def git(*arguments: str) -> None:
        who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.test")
        subprocess.run(["git", *who, *arguments], cwd=root, check=True, capture_output=True)

    git("init")
    for number in range(FILES):
        (path := root / f"part{number % 20}" / f"{number}.txt").parent.mkdir(exist_ok=True)
        path.write_text(f"line of {number}\n" * 150)
        if (number + 1) % (FILES // 10) == 0:
            git("add", "--all")
            git("commit", "-m", f"Commit {number * 10 // FILES}")
    path.write_text("changed\n")


@asynccontextmanager
async def clients(base: Path) -> AsyncIterator[dict[tuple[str, str], Client]]:
    """By way and server. NAVA is at its defaults, so its servers are in the sandbox."""
    root, python, program = base / "project", peer_python("mcp-server-git"), str(nava_program())
    env = os.environ | {"NAVA_HOME": str(base / "home")}
    readable = [str(PEERS), str(python.parent.parent), sys.prefix, sys.base_prefix]
    servers = {
        "git": {"command": str(python), "args": ["-m", "mcp_server_git"]},
        "echo": {"command": sys.executable, "args": [str(PEERS / "echo_server.py")]},
    }
    root.mkdir()
    make_repository(root)
    (base / "home").mkdir()
    settings = {name: keys | {"readable": readable} for name, keys in servers.items()}
    (base / "home/nava.yaml").write_text(json.dumps({"mcp_servers": settings}))

    def nava(*arguments: str) -> str:
        return subprocess.check_output([program, *arguments], cwd=root, env=env, text=True).strip()

    for name in servers:
        nava("mcp", "approve", name)
    headers = {"authorization": f"Bearer {json.loads(nava('token', 'issue', '--json'))['token']}"}
    async with AsyncExitStack() as stack:

        async def over_stdio(**keys: object) -> Client:
            launch = StdioServerParameters(cwd=root, env=env, **keys)
            return await stack.enter_async_context(Client(launch))

        command = [program, "serve", "--http", "0"]
        process = subprocess.Popen(command, cwd=root, env=env, stderr=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.terminate)
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=60))
        transport = streamable_http_client(process.stderr.readline().split()[-1], http_client=http)
        ours = {
            "nava": await over_stdio(command=program, args=["serve"]),
            "nava --http": await stack.enter_async_context(Client(transport)),
        }
        found = {(way, name): client for way, client in ours.items() for name in servers}
        yield found | {("direct", name): await over_stdio(**keys) for name, keys in servers.items()}
    expect("a sound ledger", True, json.loads(nava("audit", "verify", "--json"))["ok"])


async def call_ms(client: Client, way: str, name: str) -> float:
    server, tool, arguments, piece = CALLS[name]
    start = time.perf_counter()
    result = await client.call_tool(tool if way == "direct" else f"{server}__{tool}", arguments)
    taken_ms = (time.perf_counter() - start) * 1000
    expect(f"{piece!r} in the result of {name}", True, piece in result.content[0].text)
    return taken_ms


async def measure(scratch: Path, rounds: int, calls: int) -> Results:
    """The ways take turns call by call."""
    results = Results()
    for _ in range(rounds):
        samples: dict[str, dict[str, float]] = {way: {} for way in WAYS}
        with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder:
            async with clients(Path(folder)) as opened:
                for name, (server, *_) in CALLS.items():
                    turns = [
                        [await call_ms(opened[way, server], way, name) for way in WAYS]
                        for _ in range(WARM_UP_CALLS + calls)
                    ]
                    for way, times in zip(WAYS, zip(*turns, strict=True), strict=True):
                        samples[way][name] = median(times[WARM_UP_CALLS:])
                        samples[way].setdefault("first", times[0])
        for way, sample in samples.items():
            results.samples[way, calls].append(sample)
    return results


def targets(calls: int) -> list[Target]:
    title = "`nava serve`, {}: under 1.5x direct"
    return [Target(title.format(name), calls, name, ("direct",), 1.5, False) for name in CALLS]


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=positive, default=100, help="of each kind in a round")
    options = parser.parse_args()
    results = asyncio.run(measure(options.scratch, options.rounds, n := options.calls))
    columns = [(f"{name}, ms", n, name) for name in (*CALLS, "first")]
    print(conditions(options.rounds), end="\n\n")
    print(render(results, list(WAYS), columns, targets(n)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
