"""The vault, and the lending of its secrets to calls."""

import json
import os
import subprocess
import threading

import pytest

from nava.domain.events import LeaseGranted, RunHalted
from nava.gateway import admission
from tests.chat_server import calls, says
from tests.made_up import leaked, plain, stored
from tests.minds import audited, delegate, team
from tests.rig import outcomes, outputs, processes_with, sandboxed, shell, wait_for, yes
from tests.small_web import Person, fetch, small_web, told

VALUE = plain("vault")


@pytest.fixture
def web(rig, monkeypatch):
    with small_web(monkeypatch) as running:
        yield running


def keep(rig, name="TOKEN", *hosts):
    with rig.nava() as nava:
        nava.set_secret(name, VALUE, hosts)


def leases(rig):
    return [event for event in rig.events() if isinstance(event, LeaseGranted)]


def test_a_secret_is_set_listed_and_removed_and_never_shown(rig):
    with rig.start("secret", "set", "TOKEN", "--host", "a.test", stdin=subprocess.PIPE) as setting:
        assert setting.communicate(f"{VALUE}\n") == ("Stored TOKEN.\n", "")
    assert rig.json("secret", "list") == [{"name": "TOKEN", "hosts": ["a.test"]}]
    assert not leaked(stored(rig), VALUE)
    rig.cli("secret", "remove", "TOKEN")
    assert "no secret" in rig.cli("secret", "remove", "TOKEN", code=2).stderr


@sandboxed
def test_a_lease_asks_is_recorded_and_ends_with_its_call(rig):
    keep(rig)
    person, show = Person(), 'echo "${#TOKEN} $TOKEN"; printf %s "$TOKEN" | base64'
    state = rig.run(shell(show, secrets=["TOKEN"]), shell(show), approver=person)
    assert "TOKEN" in state.started.system_prompt
    assert [question.reason for question in person.asked] == ["It gets the real value of TOKEN."]
    assert f"{len(VALUE)} NAVA_MASKED_TOKEN" in outputs(state)[0]
    assert outputs(state)[0].count("NAVA_MASKED") == 2 and outputs(state)[1].strip() == "0"
    assert [(each.step, each.secret, each.term_s) for each in leases(rig)] == [(1, "TOKEN", 300)]
    assert not leaked(stored(rig), VALUE)


@sandboxed
def test_a_command_ends_when_its_lease_does(rig, monkeypatch):
    keep(rig)
    monkeypatch.setattr(admission, "LEASE_S", 0.2)
    state = rig.run(shell("sleep 20; touch late", secrets=["TOKEN"]), approver=yes)
    assert outcomes(state) == ["failed"] and not rig.exists("late")


def test_a_request_ends_when_its_lease_does(rig, web, monkeypatch):
    keep(rig, "TOKEN", web.host)
    monkeypatch.setattr(admission, "LEASE_S", 0.2)
    over, web.handle_error = threading.Event(), lambda *_: None  # Its client hangs up.
    web.pages[f"http://{web.host}/"] = lambda: (200, {}, str(over.wait(20)))
    state = rig.run(fetch(f"http://{web.host}/", secret="TOKEN"), approver=yes)
    over.set()
    assert outcomes(state) == ["failed"]


@sandboxed
def test_a_call_is_lent_only_what_it_names_and_a_child_only_what_its_parent_has(rig):
    keep(rig)
    keep(rig, "OTHER")
    show = "echo ${TOKEN:+token} ${OTHER:+other}"
    state = team(
        rig,
        {"roles": {"half": {"secrets": ["TOKEN"]}}},
        options={"approver": yes},
        main=[shell(show, secrets=["OTHER"]), delegate("x", "half")],
        half=[delegate("y")],
        general=[shell(show, secrets=["OTHER"]), shell(show, secrets=["TOKEN"])],
    )
    assert outcomes(state)[3:] == ["denied", "done"]
    assert "\nother\n" in outputs(state)[0] and "\ntoken\n" in outputs(state)[4]
    assert [(each.step, each.secret) for each in leases(rig)] == [(1, "OTHER"), (5, "TOKEN")]


@sandboxed
@pytest.mark.long
@pytest.mark.parametrize("ending", ["kill switch", "crash"])
def test_an_end_from_outside_is_recorded_and_takes_back_the_lease_and_the_lock(rig, ending):
    keep(rig)
    marker = f"300.{os.getpid()}7"
    first = rig.run(shell(f"sleep {marker}", secrets=["TOKEN"], timeout_s=60))
    rig.cli("approve", rig.json("approvals")[0]["id"])
    with rig.start("resume") as process:
        wait_for(lambda: processes_with(f"sleep\0{marker}"))
        assert rig.sql("SELECT count(*) FROM locks") == [(1,)]
        if ending == "crash":
            process.kill()
        else:
            rig.cli("kill")
        assert process.wait(20) == (-9 if ending == "crash" else 4)
    wait_for(lambda: not processes_with(marker))
    rig.cli("kill", "--clear")
    assert len(leases(rig)) == 1
    rig.run()  # The next to start records a death.
    assert isinstance(rig.events(first.id)[-1], RunHalted)
    assert rig.sql("SELECT count(*) FROM locks") == [(0,)]
    audited(rig)


@sandboxed
def test_nothing_is_lent_without_approval_or_beyond_the_ceiling(rig):
    keep(rig)
    use = shell("touch ran", secrets=["TOKEN"])
    assert outcomes(rig.run(use, approver=Person(agrees=False))) == ["denied"]
    assert not leases(rig)
    assert "ceiling" in rig.output(use, settings={"ceiling": {"secrets": []}}, approver=yes)
    assert "nava secret set OTHER" in rig.output(shell("true", secrets=["OTHER"]), approver=yes)
    assert not rig.exists("ran")


@sandboxed
def test_a_job_gets_no_lease_and_nobody_is_asked_for_one(rig):
    keep(rig)
    person = Person()
    state = rig.run(shell("touch ran", secrets=["TOKEN"], background=True), approver=person)
    assert "background job cannot have it" in outputs(state)[0]
    assert not (rig.exists("ran") or leases(rig) or person.asked)


@sandboxed
def test_a_secret_goes_only_to_its_own_hosts(rig, web):
    keep(rig, "TOKEN", web.host)
    web.pages[f"http://{web.host}/"] = f"You sent {VALUE}."
    state = told(
        rig,
        "Compare it with other.test.",
        fetch("https://other.test/", secret="TOKEN"),
        shell("true", secrets=["TOKEN"], network=[web.host, "other.test"]),
        fetch(f"http://{web.host}/", secret="TOKEN"),
        fetch(f"http://{web.host}/again"),
        approver=yes,
    )
    assert outcomes(state) == ["denied", "denied", "done", "done"]
    assert web.tokens == [f"Bearer {VALUE}", None]
    assert [lease.hosts for lease in leases(rig)] == [(web.host,)]
    assert not leaked(stored(rig), VALUE)


def test_a_secret_for_any_host_never_goes_to_one_that_the_user_did_not_name(rig, web):
    keep(rig)
    assert "critical" in rig.output(fetch(f"http://{web.host}/", secret="TOKEN"), approver=yes)
    assert not web.seen


@pytest.mark.parametrize("its_own", [True, False])
def test_allowing_a_host_lends_it_only_the_secrets_that_are_for_it(rig, web, its_own):
    keep(rig, "TOKEN", *[web.host] * its_own)
    allowed = {"policy": {"allow": [{"host": web.host}]}}
    use = fetch(f"http://{web.host}/", secret="TOKEN")
    rig.run(use, settings=allowed, approver=Person(agrees=False))
    assert web.tokens == [f"Bearer {VALUE}"] * its_own


@sandboxed
def test_the_models_key_comes_from_the_vault_and_is_never_lent(rig, server):
    keep(rig, "NAVA_API_KEY")
    borrow = calls(("shell", {"command": "env", "secrets": ["NAVA_API_KEY"]}))
    state = rig.run(**server.plays(borrow, says("Done.")), approver=yes)
    assert server.headers[0]["authorization"] == f"Bearer {VALUE}"
    assert outcomes(state) == ["denied"] and not leases(rig)
    assert not leaked(json.dumps(server.requests) + stored(rig), VALUE)


@sandboxed
def test_the_models_key_cannot_be_passed_to_commands(rig, monkeypatch):
    monkeypatch.setenv("NAVA_API_KEY", VALUE)
    passed = {"sandbox": {"pass_env": ["NAVA_API_KEY"]}}
    assert rig.output(shell('echo "${#NAVA_API_KEY}"'), settings=passed) == "0"


@pytest.mark.parametrize("url", ["http://site.test/", "HTTP://wiki.internal/", "http://wiki/"])
def test_a_secret_never_crosses_a_network_in_clear_text(rig, web, url):
    keep(rig, "TOKEN", "site.test", "wiki.internal", "wiki")
    assert "only over https" in rig.output(fetch(url, secret="TOKEN"), approver=yes)
    assert not web.seen
