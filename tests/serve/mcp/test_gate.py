import asyncio
import json
import logging

import pytest
from mcp import MCPError
from websockets import ConnectionClosed, InvalidStatus

from nava.app import Nava
from nava.serve.mcp import network
from nava.serve.mcp.server import MAX_MESSAGE_BYTES
from tests.made_up import payloads
from tests.rig import outcomes, sandboxed
from tests.serve.mcp.serving import WAYS, bearer, serving, terms, text, until

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("sound")]
both_kinds = pytest.mark.parametrize("kind", ["http", "websocket"])

JSON = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
CLIENT = {"name": "raw", "version": "1"}
OPENING = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}
HELLO = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": OPENING})
PING = '{"jsonrpc": "2.0", "id": 7, "method": "ping"}'
MALFORMED = [  # Each with the id that its error has.
    ("{", None),
    ("[]", None),
    (f"[{PING}]", None),
    ('{"jsonrpc": "2.0", "id": [], "method": "ping"}', None),
    ('{"jsonrpc": "1.0", "id": 7, "method": "ping"}', 7),
    (PING[:-1] + ', "params": {"a": "\\ud800"}}', 7),
    (PING[:-1] + ', "params": {"a": ' + "[" * 100_000 + "]" * 100_000 + "}}", 7),
]


async def status_of(served, headers):
    if served.kind == "http":
        async with served.http() as link:
            del link.headers["authorization"]
            return (await link.post(served.url, content=HELLO, headers=JSON | headers)).status_code
    try:
        async with served.socket(additional_headers=headers):
            return 200
    except InvalidStatus as refused:
        return refused.response.status_code


@both_kinds
async def test_only_a_live_token_of_this_home_and_workspace_gets_in(rig, kind):
    async with serving(rig, kind) as served:
        good, revoked = served.token, served.issue()
        served.nava.tokens().revoke(revoked.id, "test")
        with (
            Nava(rig.workspace, home=rig.base / "other home") as stranger,
            Nava(rig.user_home, home=rig.home) as neighbour,
        ):
            others = [each.tokens().issue("", terms(), "test") for each in (stranger, neighbour)]
        stripped = good.narrowed(terms(tools=[]))._replace(lines=good.lines)
        for bad in [revoked, stripped, good.narrowed(terms(for_s=-1)), *others]:
            assert await status_of(served, bearer(bad)) == 401
        for headers in [{}, {"authorization": "Bearer"}, {"authorization": "Bearer nava_t1_x"}]:
            assert await status_of(served, headers) == 401
        assert await status_of(served, bearer(good)) == 200


@both_kinds
async def test_a_page_from_elsewhere_is_refused_even_with_a_token(rig, kind):
    foreign = ["https://a.test", "null", "http://localhost.a.test", "http://a.test@localhost"]
    async with serving(rig, kind) as served:
        for origin in [*foreign, "http://localhost:3000", "https://nava.example.test"]:
            status = await status_of(served, bearer(served.token) | {"origin": origin})
            assert status == (403 if origin in foreign else 200)


async def test_the_host_must_be_one_of_ours(rig):
    names = {"a.test": 421, "localhost:x": 421, "[::1]:1": 200, "NAVA.example.test": 200}
    async with serving(rig) as served:
        for name, status in names.items():
            assert await status_of(served, bearer(served.token) | {"host": name}) == status


async def test_a_browser_can_give_its_token_as_a_subprotocol(rig):
    async with serving(rig, "websocket") as served:
        offered = ["mcp", served.token.text()]
        async with served.socket(additional_headers={}, subprotocols=offered) as link:
            assert link.subprotocol == "mcp"


async def test_a_session_is_kept_to_the_token_that_opened_it(rig):
    async with serving(rig) as served, served.http() as wide:
        opened = await wide.post(served.url, content=HELLO, headers=JSON)
        session = JSON | {"mcp-session-id": opened.headers["mcp-session-id"]}
        async with served.http(served.token.narrowed(terms(tools=[]))) as narrow:
            assert (await narrow.post(served.url, content=PING, headers=session)).status_code == 404
        assert (await wide.post(served.url, content=PING, headers=session)).status_code == 200


async def test_a_call_has_to_be_within_every_narrowing(rig):
    async with serving(rig) as served:
        first = served.issue(tools=["file_write", "file_list"], write=["src"])
        token = first.narrowed(terms(tools=["file_write", "shell"], write=["."]))
        async with served.client(token=token) as client:
            assert [each.name for each in (await client.list_tools()).tools] == ["file_write"]
            for path in ("src/a", "b"):
                await client.call_tool("file_write", {"path": path, "content": ""})
            await client.call_tool("shell", {"command": "touch src/c"})
    assert outcomes(served.states()[0]) == ["done", "denied", "denied"]


@sandboxed
@pytest.mark.parametrize(("kind", "mode"), WAYS[:3])
async def test_revoking_a_token_ends_the_calls_of_all_that_came_from_it(rig, kind, mode):
    async with serving(rig, kind) as served:
        async with served.client(mode, token=served.token.narrowed(terms())) as client:
            call = asyncio.create_task(client.call_tool("shell", {"command": "touch a; sleep 60"}))
            await until(lambda: rig.exists("a"))
            served.nava.tokens().revoke(served.token.id, "test")
            with pytest.raises(MCPError):
                await asyncio.wait_for(call, 30)
        await until(lambda: served.states()[0].status == "done")
        assert outcomes(served.states()[0]) == ["failed"]


@pytest.mark.long
async def test_expiry_closes_a_connection(rig):
    async with serving(rig, "websocket") as served:
        async with served.socket(served.issue(for_s=2)) as link:
            await link.wait_closed()
        assert (link.close_code, link.close_reason) == (1008, "The token is expired.")


async def test_a_token_reaches_neither_the_ledger_nor_a_log(rig, caplog):
    caplog.set_level(logging.INFO)
    async with serving(rig) as served:
        secret = served.token.text()
        rig.put({"notes": f"I use {secret} here."})
        async with served.client("legacy", name=secret) as client:
            assert secret not in text(await client.call_tool("file_read", {"path": "notes"}))
            with pytest.raises(MCPError, match="holds a NAVA token"):
                await client.call_tool("shell", {"command": f"echo {secret}"})
    recorded = payloads(rig)
    assert served.token.id in recorded
    assert secret[16:40] not in recorded + caplog.text + "".join(served.notices)


async def test_http_refuses_what_is_too_large_or_malformed(rig):
    async with serving(rig) as served, served.http() as link:
        for headers in (JSON, JSON | {"mcp-protocol-version": "2026-07-28"}):
            large = await link.post(
                served.url, content=b" " * (MAX_MESSAGE_BYTES + 1), headers=headers
            )
            assert large.status_code == 413
            for body, _ in MALFORMED:
                refused = await link.post(served.url, content=body, headers=headers)
                assert refused.status_code == 400 and "error" in refused.json()
        assert (await link.post(served.url, content=HELLO, headers=JSON)).status_code == 200


async def test_a_websocket_answers_what_is_malformed_and_closes_on_what_is_too_large(rig):
    async with serving(rig, "websocket") as served, served.socket() as link:
        for body, id in MALFORMED:
            await link.send(body)
            reply = json.loads(await link.recv())
            assert (reply["id"], reply["error"]["code"] in (-32700, -32600)) == (id, True)
        await link.send(HELLO)
        assert "result" in json.loads(await link.recv())
        with pytest.raises(ConnectionClosed):
            await link.send(" " * (MAX_MESSAGE_BYTES + 1))
            await link.recv()
        assert link.close_code in (1009, 1006)  # It may be cut while it is still sending.


async def test_an_idle_websocket_is_closed_but_not_while_a_call_is_in_hand(rig):
    settings = {"policy": {"ask": [{"tool": "file_list"}]}}
    async with serving(rig, "websocket", settings, idle_s=1) as served, served.client() as client:
        call = asyncio.create_task(client.call_tool("file_list"))
        [question] = await until(served.nava.approvals)
        async with served.socket() as idle:
            await idle.wait_closed()
        assert idle.close_reason == "It was idle for 1 s."
        served.nava.answer(question.request.id, approved=True, by="test")
        assert not (await call).is_error


async def test_a_websocket_that_stops_answering_pings_is_dropped(rig, monkeypatch):
    monkeypatch.setattr(network, "PING_S", 0.5)
    async with serving(rig, "websocket") as served, served.socket() as link:
        await link.send(HELLO)
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "file_list"}}
        await link.send(json.dumps(call))
        await link.recv(), await link.recv()
        link.transport.pause_reading()
        await until(lambda: served.states()[0].status == "done")
        link.transport.resume_reading()


async def test_the_run_of_a_client_with_no_session_ends_when_it_is_idle(rig):
    async with serving(rig, idle_s=0.2) as served, served.client() as client:
        await client.call_tool("file_list")
        await until(lambda: served.states()[0].status == "done")
