"""A server in a sandbox of its own. Two named pipes carry its input and output, in any sandbox."""

import asyncio
import os
import re
import shlex
import tempfile
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import anyio

from nava.adapters.mcp import packages
from nava.adapters.mcp.connection import MAX_MESSAGE_BYTES, TOO_LONG
from nava.adapters.sandbox.best import Closable
from nava.domain.errors import ToolError
from nava.domain.interrupt import POLL_S
from nava.domain.mcp import REFERENCE, Server
from nava.domain.sandbox import Command, Confinement, Contact

SHOWN_CHARS = 2000  # Of the end of what it printed.
_ADVICE = {
    "npx": "npx cannot download in the sandbox. Write `package: npm:NAME@VERSION` in its place.",
    "uvx": "uvx cannot download in the sandbox. Write `package: pypi:NAME==VERSION` in its place.",
    "docker": "No server can reach Docker from its sandbox. Use its package or its url.",
}


class Local:
    def __init__(
        self,
        server: Server,
        root: Path,
        confinement: Confinement,
        sandbox: Callable[[Sequence[str]], Closable],
    ) -> None:
        """`sandbox` makes one that also shows these paths."""
        self._server, self._root, self._confinement = server, root, confinement
        self._sandbox = sandbox
        self._parts = ExitStack()
        self._command: Command | None = None
        self._noise: deque[str] = deque(maxlen=5)
        self._refused: set[Contact] = set()

    def start(self) -> None:
        if not hasattr(os, "mkfifo"):
            raise ToolError("A local MCP server needs Linux or macOS.")
        server = self._server
        program = str(packages.program(server)) if server.package else server.command
        own = [str(packages.folder(server.package))] if server.package else []
        sandbox = self._parts.enter_context(closing(self._sandbox([*own, *server.readable])))
        made = self._parts.enter_context(tempfile.TemporaryDirectory(prefix="nava-"))
        folder = os.path.realpath(made)
        self._pipes = []
        for name in ("in", "out"):
            os.mkfifo(f"{folder}/{name}", 0o600)
            self._pipes.append(open(f"{folder}/{name}", "r+b", 0))  # noqa: SIM115  # Never waits.
        words = shlex.join(map(os.path.expanduser, (program, *server.args)))
        # `python -m` looks in the workspace first, where an agent could put a module of that name.
        guarded = (server.secrets or server.hosts) and {"-m", "-c"} & set(server.args)
        env = {"PYTHONSAFEPATH": "1"} | server.env if guarded else server.env
        variables = " ".join(f"{name}={_quoted(value)}" for name, value in env.items())
        # The workspace's programs come last, since an agent could put one there under this name.
        path = sorted(os.get_exec_path(), key=lambda each: Path(each).is_relative_to(self._root))
        search = "" if sandbox.name == "docker" else f"PATH={shlex.quote(':'.join(path))}:$PATH;"
        pipes = f"<{shlex.quote(folder)}/in >{shlex.quote(folder)}/out"
        confinement = self._confinement._replace(writable=[*self._confinement.writable, folder])
        self._command = sandbox.start(f"{search} {variables} {words} {pipes}; exit $?", confinement)
        self._parts.callback(self._command.stop)

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        from mcp.shared.message import SessionMessage
        from mcp_types import jsonrpc_message_adapter

        loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE_BYTES)
        protocol = asyncio.StreamReaderProtocol(lines)
        reading, _ = await loop.connect_read_pipe(lambda: protocol, self._pipes[1])
        heard, incoming = anyio.create_memory_object_stream[SessionMessage](16)
        outgoing, said = anyio.create_memory_object_stream[SessionMessage](16)

        async def read() -> None:
            with heard, suppress(anyio.BrokenResourceError):
                while line := await self._line(lines):
                    try:
                        message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                    except ValueError:
                        self._noise.append(line[:SHOWN_CHARS].decode(errors="replace"))
                    else:
                        await heard.send(SessionMessage(message))

        async def write(pipe: int) -> None:
            os.set_blocking(pipe, False)
            async for each in said:
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                rest = memoryview(f"{text}\n".encode())
                while rest:
                    try:
                        rest = rest[os.write(pipe, rest) :]
                    except BlockingIOError:
                        await anyio.wait_writable(pipe)

        async def watch() -> None:
            """We hold both ends of its pipes, so its death does not close them."""
            while self.alive():
                await anyio.sleep(POLL_S)
            await anyio.sleep(POLL_S)  # For its last words.
            reading.close()

        with closing(reading), self._pipes[0], incoming, outgoing, said:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(read)
                tasks.start_soon(write, self._pipes[0].fileno())
                tasks.start_soon(watch)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()

    async def _line(self, lines: asyncio.StreamReader) -> bytes:
        try:
            return await lines.readline()
        except ValueError:
            self._noise.append(f"[{TOO_LONG}]\n")
            return b""

    def alive(self) -> bool:
        return not (self._command and self._command.exited())

    def wake(self) -> None:
        if self._command:
            self._command.hold(still=False)

    def rest(self) -> Sequence[Contact]:
        if self._command is None:
            return ()
        self._command.hold(still=True)
        contacts = [each for each in self._command.contacts() if each not in self._refused]
        self._refused.update(each for each in contacts if not each.allowed)
        return contacts

    def explain(self, error: BaseException | None) -> str:
        if self._command is None:
            return "did not start."
        ended, code = self._command.exited(), self._command.stop()
        why = f"failed: {error}." if error else "gave no answer in time, and was stopped."
        what = f"ended with exit code {code}." if ended else why
        printed = ("".join(self._noise) + self._command.read()).strip()[-SHOWN_CHARS:]
        unseen = re.search("No such file|not found|Cannot find|No module", printed)
        outside = "If that is outside the workspace, name its folder in `readable`."
        if printed:
            what += f" It printed:\n{printed}"
        if advice := _ADVICE.get(Path(self._server.command).name, outside if unseen else ""):
            what += f"\n{advice}"
        return what

    def close(self) -> None:
        self._parts.close()


def _quoted(text: str) -> str:
    """Secrets come as variables, so that none is in the command that starts the sandbox."""
    parts = enumerate(re.split(REFERENCE, text))
    quoted = (f'"${part}"' if at % 2 else shlex.quote(part) for at, part in parts if part)
    return "".join(quoted) or "''"
