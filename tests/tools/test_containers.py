"""The container tools and the Docker sandbox, through the gateway, on a real engine."""

from contextlib import closing

import pytest

from nava.adapters.sandbox import docker_engine
from nava.adapters.sandbox.docker import OWNER_LABEL
from nava.domain.errors import UsageError
from tests.docker_engine import IMAGE, use_engine, with_docker
from tests.made_up import plain
from tests.rig import call, outcomes, outputs, shell, wait_for, write
from tests.small_web import Person

pytestmark = with_docker
CREATE, DESTROY = call("container_create", image=IMAGE), call("container_destroy", container=1)
IN_DOCKER = {"sandbox": {"kind": "docker", "docker": {"image": IMAGE}}}
OFF = {"security_switches": {"enable_docker_sandboxing": False}}


def inside(command, **more):
    return call("container_run", container=1, command=command, **more)


@pytest.fixture(autouse=True)
def api(rig, monkeypatch):
    use_engine(monkeypatch)
    with closing(docker_engine.connect().api) as client:
        yield client


def containers(rig, api):
    with rig.nava() as nava:
        run = nava.resolve("latest")
    found = api.containers(all=True, filters={"label": OWNER_LABEL})
    return [each for each in found if each["Labels"][OWNER_LABEL].endswith(f"/{run}")]


def test_a_container_is_made_used_and_destroyed_unasked_and_its_work_is_undone(rig, api):
    rig.put({"a": "1", ".env": f"DB_PASSWORD={plain('env')}\n", "closed/b": "hidden"})
    before, counts = rig.tree(), []

    def count():
        counts.append(len(containers(rig, api)))

    state = rig.run(
        CREATE,
        inside("echo 2 > a; mkdir made; echo kept > /tmp/note"),
        inside("cat /tmp/note closed/b; rev .env; exit 3"),
        count,
        DESTROY,
        count,
        inside("true"),
        settings={"policy": {"deny": [{"read": "closed/**"}]}},
    )
    assert outcomes(state) == ["done", "done", "failed", "done", "failed"]
    shown = outputs(state)[2]
    assert "kept" in shown and "DEKSAM" in shown and "Exit code 3" in shown
    assert "hidden" not in shown and counts == [1, 0]
    assert {change.path for change in state.steps[1].changes} == {"a", "made"}
    rig.undo()
    assert rig.tree() == before


def test_rules_hold_in_a_container_and_it_goes_with_the_run(rig, api):
    state = rig.run(
        CREATE,
        inside("true && rm -r ."),
        inside("sleep 60", timeout_s=0.1),
        lambda: rig.put({".env": f"DB_PASSWORD={plain('late')}\n"}),
        inside("rev .env"),
        call("container_create", image="no-such-image"),
        settings={"policy": {"deny": [{"shell": "rm *"}]}},
    )
    assert outcomes(state) == ["done", "denied", "failed", "failed", "failed"]
    assert "Create another" in outputs(state)[3] and "never pulls" in outputs(state)[4]
    assert not containers(rig, api)


def test_commands_run_in_the_docker_sandbox_and_are_undone(rig, api):
    person = Person()
    steps = write("a", "1"), shell("readlink /bin/sh; mv a b")
    state = rig.run(*steps, settings=IN_DOCKER, approver=person)
    assert outputs(state)[1] == "busybox" and state.steps[1].decided.facts.sandbox == "docker"
    assert rig.exists("b") and not person.asked and not containers(rig, api)
    rig.undo()
    assert not rig.tree()


def test_the_switch_turns_containers_off(rig):
    state = rig.run(CREATE, settings=OFF)
    assert outcomes(state) == ["denied"]
    assert not any(tool.name.startswith("container") for tool in state.started.tools)
    with pytest.raises(UsageError, match="enable_docker_sandboxing"):
        rig.run(shell("true"), settings=IN_DOCKER | OFF)


def test_the_kill_switch_ends_a_container(rig, api):
    script = rig.script(CREATE, inside("touch begun; sleep 60"))
    with rig.start("run", "Go.", "--model", script) as running:
        wait_for(lambda: rig.exists("begun"))
        with rig.nava() as nava:
            nava.kill("test")
        assert running.wait(20) == 4
    assert not containers(rig, api)


def test_a_killed_runs_containers_are_purged(rig, api):
    script = rig.script(CREATE, inside("touch begun; sleep 60"))
    with rig.start("run", "Go.", "--model", script) as running:
        wait_for(lambda: rig.exists("begun"))
        [live] = containers(rig, api)
        running.kill()
    wait_for(lambda: not containers(rig, api))
    # As when the process dies between making a container and starting it.
    api.create_container(IMAGE, "true", labels=live["Labels"])
    state = rig.resume()
    assert outcomes(state) == ["done", "unknown"] and not containers(rig, api)
