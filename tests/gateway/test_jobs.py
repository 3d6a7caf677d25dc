import os

import pytest

from nava.domain import events as e
from tests.rig import call, outcomes, outputs, processes_with, sandboxed, shell, wait_for, with_git

SERVE = "python -m http.server 8731 --bind 127.0.0.1"
FETCH = (
    'for try in $(seq 200); do python -c "import urllib.request as r; '
    "print(r.urlopen('http://127.0.0.1:8731/page').read())\" 2>/dev/null && break; sleep 0.05; done"
)


def job(number, action="read", **more):
    return call("shell_job", job=number, action=action, **more)


@sandboxed
def test_a_server_is_reached_read_and_stopped(rig):
    rig.put({"page": "served"})
    state = rig.run(
        shell(SERVE, background=True),
        shell(FETCH),
        job(1),
        job(1, "stop"),
        shell("echo > /dev/tcp/127.0.0.1/8731"),
        job(9),
    )
    started, fetched, log, stopped, refused, unknown = outputs(state)
    assert outcomes(state) == ["done"] * 4 + ["failed"] * 2
    assert "Job 1 is running" in started and "served" in fetched and "GET /page" in log
    assert "GET" not in stopped and "Job 1 ended" in stopped
    assert "Connection refused" in refused and "no job 9" in unknown


@sandboxed
def test_a_job_has_no_way_to_the_hosts_loopback(rig, server):
    knock = f"echo > /dev/tcp/127.0.0.1/{server.server_port}"
    state = rig.run(shell(knock, background=True), job(1, "wait"), shell(knock))
    assert "Connection refused" in "".join(outputs(state)[:2])
    assert "Connection refused" in outputs(state)[2]


@sandboxed
def test_what_a_job_writes_is_recorded_as_uncertain(rig):
    waits = shell("until [ -e go ]; do sleep 0.02; done; echo 1 > built; exit 3", background=True)
    state = rig.run(
        waits, job(1, "wait", timeout_s=0.05), lambda: rig.put({"go": ""}), job(1, "wait")
    )
    assert "is running" in outputs(state)[1] and "exit code 3" in outputs(state)[2]
    [found] = [event for event in rig.events() if isinstance(event, e.WorkspaceChanged)]
    assert found.uncertain and [change.path for change in found.changes] == ["built", "go"]
    assert not rig.undo().changes and rig.exists("built")
    rig.undo(force=True)
    assert rig.tree() == {}


@sandboxed
@with_git
def test_a_job_plants_no_hook_and_the_users_git_settings_stay(rig):
    rig.repository({"a": "1"})
    plant = "echo 1 > .git/hooks/pre-commit; mkdir -p new/.git/hooks; echo 1 > new/.git/hooks/x"

    def go_on():
        rig.sh("git remote add origin ../elsewhere; touch go")

    waits = shell(f"until [ -e go ]; do sleep 0.02; done; {plant}", background=True)
    state = rig.run(waits, go_on, job(1, "wait"), job(1))
    assert not rig.exists(".git/hooks/pre-commit") and not rig.exists("new/.git/hooks/x")
    assert "took back" in outputs(state)[2]
    assert rig.sh("git remote") == "origin\n"


@sandboxed
@pytest.mark.long
def test_jobs_end_with_the_run_and_with_a_killed_nava(rig):
    marker = f"sleep 300.{os.getpid()}"
    state = rig.run(shell(f"{marker} & {marker}", background=True))
    assert state.jobs[1].exit_code and not processes_with(marker)
    script = rig.script(shell(marker, background=True), shell("touch begun; sleep 60"))
    with rig.start("run", "x", "--model", script) as process:
        wait_for(lambda: rig.exists("begun"))
        process.kill()
    wait_for(lambda: not processes_with(marker))
    assert "jobs have been stopped" in str(rig.resume().main.context.messages)
