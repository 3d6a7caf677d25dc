"""web_fetch, and the network for commands, through the gateway."""

import threading

import pytest

from nava.domain.events import JobEnded
from tests.adapters.sandbox.bench import put_package, serving
from tests.rig import call, outcomes, outputs, read, sandboxed, shell, yes
from tests.small_web import Person, fetch, small_web, told

PAGE = "http://docs.test/guide"


@pytest.fixture(autouse=True)
def web(rig, monkeypatch):
    with small_web(monkeypatch) as running:
        running.pages[PAGE] = "<h1>Guide</h1><script>noise()</script>"
        yield running


def test_a_fetch_is_recorded_and_replays_with_the_server_gone(rig, web):
    [step] = rig.run(fetch(PAGE)).steps
    assert "# Guide" in step.receipt.output and "noise" not in step.receipt.output
    assert step.receipt.contacts == (("docs.test", True),)
    web.end()
    with rig.nava() as nava:
        assert nava.replay("latest").divergence is None
        assert not nava.replay("latest", execute=True).files


def test_executing_a_run_again_sends_nothing_again(rig, web):
    rig.run(fetch(PAGE))
    with rig.nava() as nava:
        nava.replay("latest", execute=True)
    assert web.seen == [PAGE]


def test_a_redirect_to_another_host_is_a_new_call(rig, web):
    target = "http://other.test/moved"
    web.pages[PAGE] = lambda: (302, {"location": target}, "")
    state = rig.run(fetch(PAGE), fetch(target), approver=Person(agrees=False))
    assert target in outputs(state)[0]
    assert outcomes(state) == ["done", "denied"] and web.seen == [PAGE]


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_a_local_address_asks_unless_the_user_named_it(rig, web, name):
    url, person = f"http://{name}:{web.server_port}/", Person(agrees=False)
    assert outcomes(rig.run(fetch(url), approver=person)) == ["denied"]
    assert "on this machine" in person.asked[0].reason and not web.seen
    assert outcomes(rig.run(fetch(url), approver=yes)) == ["done"]
    assert outcomes(told(rig, f"Check {url}.", fetch(url))) == ["done"]


@pytest.mark.parametrize(
    "limit",
    [
        {"security_switches": {"enable_external_integrations": False}},
        {"policy": {"deny": [{"host": "docs.test"}], "allow": [{"host": "*.test"}]}},
        {"ceiling": {"hosts": ["other.test"]}},
    ],
    ids=["switch", "rule", "ceiling"],
)
def test_a_closed_host_is_closed_to_every_tool_and_spelling(rig, web, limit):
    tries = fetch(PAGE), fetch("http://DOCS.test.:80/"), shell("true", network=["docs.test"])
    assert outcomes(rig.run(*tries, settings=limit, approver=yes)) == ["denied"] * 3
    assert not web.seen


def test_fetches_in_one_reply_run_side_by_side(rig, web):
    urls, together = [f"http://site{n}.test/" for n in range(3)], threading.Barrier(3, timeout=10)

    def page(text):
        together.wait()
        return 200, {}, text

    web.pages |= {url: lambda url=url: page(f"I am {url[7:12]}") for url in urls}
    state = rig.run([fetch(url) for url in urls])
    assert [f"I am site{n}" in output for n, output in enumerate(outputs(state))] == [True] * 3


def test_the_kill_switch_cuts_a_fetch(rig, web):
    released = threading.Event()

    def page():
        with rig.nava() as nava:
            nava.kill("test")
        released.wait(20)
        return 200, {}, "late"

    web.pages[PAGE] = page
    state = rig.run(fetch(PAGE))
    released.set()
    assert state.status == "stopped" and "late" not in outputs(state)[0]


@sandboxed
def test_a_package_install_is_one_approval(rig):
    (folder := rig.base / "index").mkdir()
    put_package(folder)
    person = Person()
    with serving(folder) as index:
        install = (
            "PIP_CONFIG_FILE=/dev/null python3 -m pip install --disable-pip-version-check "
            f"-t lib -i http://{index.host}/ tiny"
        )
        state = rig.run(shell(install, network=[index.host]), shell("ls lib"), approver=person)
    assert "tiny.py" in outputs(state)[1], outputs(state)
    [question] = person.asked
    assert index.host in question.reason and not question.undoable
    assert state.steps[0].receipt.contacts == ((index.host, True),)
    assert any(index.host in each for each in map(str, rig.undo().lasting))
    assert not rig.exists("lib")


@sandboxed
def test_a_command_reaches_only_the_hosts_that_it_named(rig, web):
    both = f"curl -s {PAGE} http://other.test/"
    state = rig.run(shell(f"curl -sS {web.host}"), shell(both, network=["docs.test"]), approver=yes)
    assert web.seen == [PAGE]
    assert outcomes(state)[0] == "failed" and "`network`" in outputs(state)[0]
    assert state.steps[1].receipt.contacts == (("docs.test", True), ("other.test", False))
    assert "kept from other.test" in outputs(state)[1] and "`network`" in outputs(state)[1]


@sandboxed
def test_a_jobs_contacts_are_recorded(rig):
    job = shell(f"curl -s {PAGE}", network=["docs.test"], background=True)
    rig.run(job, call("shell_job", job=1, action="wait"), approver=yes)
    [ended] = [event for event in rig.events() if isinstance(event, JobEnded)]
    assert ended.contacts == (("docs.test", True),)


@sandboxed
def test_what_a_command_with_the_network_wrote_is_untrusted_when_it_is_read(rig):
    rig.put({"own": "1"})
    steps = (
        shell("echo 1 > page", network=["example.test"]),
        read("page"),
        read("own"),
        shell("cat p*"),
    )
    state = rig.run(*steps, approver=yes)
    assert ["<untrusted_content" in text for text in outputs(state)] == [True, True, False, True]
