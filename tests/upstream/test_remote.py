"""Against the SDK's own server and its OAuth endpoints, which speak the 2026 revision."""

import json
import os
import pty
import secrets
import select
import socket
import threading
import time
from contextlib import contextmanager

import anyio
import httpx2
import pytest
import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthToken

from nava.domain.errors import NavaError
from nava.domain.ports import Answer
from tests.gateway.test_kill import kill, on_a_thread, stopped
from tests.rig import Between, call, no, outcomes, outputs, wait_for, yes

KEY = "made-up-7Qx91LmZ4vTb83Rw"
ALLOWED = {"policy": {"allow": [{"tool": "far__*"}]}}


class Issuer:
    """It agrees to every login."""

    def __init__(self):
        self.clients, self.codes, self.tokens, self.refreshed = {}, {}, {KEY: "fixed"}, 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code, kept = secrets.token_hex(16), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **kept
        )
        return f"{params.redirect_uri}?code={code}&state={params.state}"

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        self.tokens[token := secrets.token_hex(16)] = client.client_id
        return OAuthToken(access_token=token, refresh_token=f"r{token}", expires_in=3600)

    async def load_refresh_token(self, client, token):
        return RefreshToken(token=token, client_id=client.client_id, scopes=[])

    async def exchange_refresh_token(self, client, token, scopes):
        self.refreshed += 1
        return await self.exchange_authorization_code(client, None)

    async def load_access_token(self, token):
        client = self.tokens.get(token)
        return client and AccessToken(token=token, client_id=client, scopes=[])

    async def revoke_token(self, token):
        self.tokens.clear()


@contextmanager
def serving():
    listener, issuer, heard = socket.create_server(("127.0.0.1", 0)), Issuer(), []
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    auth = AuthSettings(
        issuer_url=origin,
        validate_token_resource=False,
        resource_server_url=f"{origin}/mcp",
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("far", auth=auth, auth_server_provider=issuer, log_level="CRITICAL")

    @server.tool()
    def tokens() -> str:
        return " ".join(issuer.tokens)

    @server.tool()
    async def wait(context: Context) -> str:
        await context.report_progress(1, 2)
        try:
            await anyio.sleep(60)
        finally:
            heard.append("cancelled")

    running = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical"))
    thread = threading.Thread(target=running.run, args=[[listener]], daemon=True)
    thread.start()
    wait_for(lambda: running.started)
    running.url, running.issuer, running.heard = f"{origin}/mcp", issuer, heard
    try:
        yield running
    finally:
        running.should_exit = True
        thread.join()


@pytest.fixture
def far(rig):
    with serving() as running:
        yield running


def set_up(rig, url, **keys):
    rig.home.mkdir(exist_ok=True)
    (rig.home / "nava.yaml").write_text(json.dumps({"mcp_servers": {"far": {"url": url, **keys}}}))


def approve(rig):
    with rig.nava() as nava:
        return nava.approve_mcp(nava.inspect_mcp("far"), "test")


def with_token(rig, far, **keys):
    set_up(rig, far.url, headers={"Authorization": "Bearer ${FAR_KEY}"}, **keys)
    with rig.nava() as nava:
        nava.set_secret("FAR_KEY", KEY)
    return approve(rig)


def test_each_call_asks_unless_a_rule_or_a_standing_approval_allows_it(rig, far):
    assert {tool.decision for tool in with_token(rig, far).tools} == {"ask"}
    assert outcomes(rig.run(call("far__tokens"), approver=no)) == ["denied"]
    state = rig.run(call("far__tokens"), call("far__tokens"), settings=ALLOWED)
    assert outcomes(state) == ["done", "done"] and KEY not in repr(rig.events())
    assert "untrusted_content" in outputs(state)[0]
    rig.run(call("far__tokens"), approver=lambda _: Answer(True, "test", always=True))
    assert outcomes(rig.run(call("far__tokens"))) == ["done"]
    off = ALLOWED | {"security_switches": {"enable_external_integrations": False}}
    assert outcomes(rig.run(call("far__tokens"), settings=off)) == ["denied"]


@pytest.mark.long
def test_a_call_with_no_answer_is_cancelled_and_its_repeat_goes_to_a_person(rig, far):
    with_token(rig, far)
    settings = ALLOWED | {"mcp_servers": {"far": {"timeout_s": 3}}}
    state = rig.run(call("far__wait"), call("far__tokens"), call("far__wait"), settings=settings)
    assert outcomes(state) == ["unknown", "done", "not_started"] and state.status == "waiting"
    assert "may have done this already" in state.steps[2].question.reason
    assert "far__wait: 1 of 2" in rig.notices and wait_for(lambda: far.heard)


@pytest.mark.long
def test_the_kill_switch_cancels_a_call_and_its_repeat_goes_to_a_person(rig, far):
    with_token(rig, far)
    observer, script = Between({}), rig.script(call("far__wait"), call("far__wait"))
    with on_a_thread(rig, model=script, config=rig.yaml(ALLOWED), observer=observer):
        wait_for(lambda: "far__wait: 1 of 2" in observer.notices)
        kill(rig)
    assert outcomes(stopped(rig)) == ["unknown"] and wait_for(lambda: far.heard)
    kill(rig, clear=True)
    assert rig.resume().status == "waiting"


def test_a_server_that_is_down_or_refuses_the_token_is_named(rig):
    with serving() as far:
        with_token(rig, far)
        far.issuer.tokens.clear()
        assert "401" in rig.output(call("far__tokens"), approver=yes)
    output = rig.output(call("far__tokens"), approver=yes)
    assert "was not sent" in output and "127.0.0.1" in output


def test_oauth_login_refresh_and_logout(rig, far):
    set_up(rig, far.url)
    with pytest.raises(NavaError, match="nava mcp login far"):
        approve(rig)

    def browse(address):
        get = threading.Thread(target=httpx2.get, args=[address], kwargs={"follow_redirects": True})
        get.start()

    with rig.nava() as nava:
        nava.log_in_mcp("far", browse)
    approve(rig)
    far.issuer.tokens.clear()
    output = rig.output(call("far__tokens"), approver=yes)
    [token] = far.issuer.tokens
    assert far.issuer.refreshed == 1 and "MCP_TOKEN" in output
    assert not any(token.encode() in p.read_bytes() for p in rig.home.rglob("*") if p.is_file())
    rig.cli("mcp", "login", "far", "--revoke")
    assert "nava mcp login far" in rig.output(call("far__tokens"), approver=yes)


def test_a_person_sees_where_a_secret_would_go_before_it_is_sent(rig):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        set_up(rig, url, headers={"X-Key": "${FAR_KEY}"})
        with rig.nava() as nava:
            nava.set_secret("FAR_KEY", KEY)
        ours, theirs = pty.openpty()
        with rig.start("mcp", "approve", "far", stdin=theirs, stderr=theirs) as process:
            os.close(theirs)
            shown = b""
            while b"[y/N]" not in shown:
                shown += os.read(ours, 4096)
            os.write(ours, b"n\n")
            assert process.wait(20) != 0
        os.close(ours)
        assert f"{url}, with FAR_KEY".encode() in shown
        assert not select.select([listener], [], [], 0)[0]
