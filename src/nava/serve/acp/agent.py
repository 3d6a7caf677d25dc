"""The protocol's methods."""

import asyncio
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent
from pydantic import BaseModel

from nava import __version__
from nava.app import Nava
from nava.domain.errors import NavaError, UsageError
from nava.domain.files import native
from nava.domain.reports import Summary
from nava.serve.acp import commands, prompts
from nava.serve.acp.session import Session
from nava.wording.runs import marked
from nava.wording.text import one_line

PAGE = 50
INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002


class NavaAgent:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._sessions: dict[str, Session] = {}
        self._editor = "the editor"

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(
        self, client_info: schema.Implementation | None = None, **_: Any
    ) -> schema.InitializeResponse:
        if client_info:
            self._editor = one_line(client_info.title or client_info.name, 40)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="nava", title="NAVA", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                mcp_capabilities=schema.McpCapabilities(http=True),
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _explained(), Nava(_folder(cwd)) as nava:
            return schema.NewSessionResponse(
                session_id=self._open(nava.new_id(), cwd, mcp_servers).id
            )

    async def heard(self, event: StreamEvent) -> None:
        """An editor can be told of a new session's commands only once it has the session's id."""
        result = (
            event.message.get("result") if event.direction is StreamDirection.OUTGOING else None
        )
        if isinstance(result, dict) and (
            session := self._sessions.get(result.get("sessionId", ""))
        ):
            await session.send(commands.offered())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _explained():
            await (await self._reopen(session_id, cwd, mcp_servers)).retell()
        return schema.LoadSessionResponse()

    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        with _explained():
            await self._reopen(session_id, cwd, mcp_servers)
        return schema.ResumeSessionResponse()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        def listed() -> list[Summary]:
            with Nava() as nava:
                return nava.runs()

        with _explained():
            here, runs = cwd and _folder(cwd), await asyncio.to_thread(listed)
            runs = [run for run in runs if not here or Path(native(run.workspace)) == here]
            if cursor and cursor not in (ids := [run.run_id for run in runs]):
                raise UsageError("That cursor is not one that session/list gave.")
        rest = runs[ids.index(cursor) :] if cursor else runs
        page = [
            schema.SessionInfo(
                session_id=run.run_id,
                cwd=cwd or run.workspace,
                title=one_line(marked(run)),
                updated_at=run.started,
            )
            for run in rest[:PAGE]
        ]
        following = rest[PAGE].run_id if len(rest) > PAGE else None
        return schema.ListSessionsResponse(sessions=page, next_cursor=following)

    async def prompt(
        self, session_id: str, prompt: Sequence[prompts.Block], **_: Any
    ) -> schema.PromptResponse:
        session = self._session(session_id)
        with _explained():
            async with session.at_work():
                words, attached = prompts.read(prompt, session.folder)
                if commands.is_order(words):
                    await commands.obey(session, words)
                else:
                    await session.turn(words, attached)
                return schema.PromptResponse(stop_reason=session.stop_reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def close_session(self, session_id: str, **_: Any) -> None:
        (session := self._session(session_id)).cancel()
        async with session.at_work():
            self._sessions.pop(session_id, None)

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise RequestError(NOT_FOUND, f"The session {session_id!r} is not open.")
        return self._sessions[session_id]

    def _open(self, run: str, cwd: str, servers: Sequence[Any] | None) -> Session:
        if run not in self._sessions:
            self._sessions[run] = Session(run, Path(cwd), self._client, self._editor, self._options)
        self._sessions[run].servers = {server.name: _as_listed(server) for server in servers or ()}
        return self._sessions[run]

    async def _reopen(self, run: str, cwd: str, servers: Sequence[Any] | None) -> Session:
        def workspace() -> Path | None:
            with Nava() as nava:
                return (
                    Path(native(nava.state(run).started.workspace)) if nava.has_run(run) else None
                )

        if not (own := await asyncio.to_thread(workspace)):
            if run not in self._sessions:
                raise RequestError(NOT_FOUND, f"There is no run {run!r}. `nava runs` lists them.")
        elif own != _folder(cwd):
            raise UsageError(f"Run {run} works in {own}, and not in {cwd}.")
        await (session := self._open(run, cwd, servers)).send(commands.offered())
        return session


def _as_listed(server: BaseModel) -> dict[str, Any]:
    """As in `.mcp.json`, which has a mapping where the protocol has a list of pairs."""
    keys = server.model_dump(mode="json")
    pairs = keys.keys() & {"env", "headers"}
    return keys | {key: {each["name"]: each["value"] for each in keys[key]} for key in pairs}


def _folder(cwd: str) -> Path:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise UsageError(f"Expected a folder's absolute path, and not {cwd!r}.")
    return Path(cwd).resolve()


@contextmanager
def _explained() -> Iterator[None]:
    """Editors show an error's message, and often no more of it."""
    try:
        yield
    except (NavaError, OSError) as error:
        code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
        raise RequestError(code, str(error)) from error


def serve(options: dict[str, Any]) -> None:
    """Until the editor hangs up. Runs that are in hand are then interrupted, and can be resumed."""
    asyncio.run(_serve(NavaAgent(options)))


async def _serve(agent: NavaAgent) -> None:
    reader, writer = await acp.stdio_streams()
    # The protocol now has its own copies of these, so nothing that a plugin prints can reach it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    serving = asyncio.create_task(
        acp.run_agent(cast(acp.Agent, agent), writer, reader, observers=[agent.heard])
    )
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, reader.feed_eof)
    with suppress(ConnectionError):
        await serving
