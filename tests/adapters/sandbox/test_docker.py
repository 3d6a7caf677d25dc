import io
import os
import subprocess
import sys
import tarfile
import threading
import uuid
from contextlib import ExitStack, closing

import pytest

from nava.adapters.sandbox import docker_engine
from nava.adapters.sandbox.docker import OWNER_LABEL, Docker, problem, seems_present
from nava.adapters.sandbox.mounts import View
from nava.domain.errors import ToolError
from nava.domain.files import portable
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Confinement
from nava.domain.settings import SandboxSettings
from tests.docker_engine import IMAGE, use_engine, with_docker
from tests.rig import processes_with, wait_for

pytestmark = with_docker
OPEN = Confinement()


class Dock:
    def __init__(self, rig, stack):
        self.rig, self.stack = rig, stack
        self.home = uuid.uuid4().hex
        self.interrupt = Interrupt()
        self.api = stack.enter_context(docker_engine.connect().api)
        self.nap = f"9{uuid.uuid4().int % 10**8}"  # Seconds that name this test's sleepers.

    def sandbox(self, protected=(), seen=None, readable=(), **docker):
        settings = SandboxSettings(docker={"image": IMAGE} | docker, readable=readable)
        view = View(self.rig.workspace, seen or self.rig.workspace)
        made = Docker(view, list(map(str, protected)), settings, self.interrupt, f"{self.home}/1")
        return self.stack.enter_context(closing(made))

    def run(self, command, sandbox=None, **confinement):
        return finish((sandbox or self.sandbox()).start(command, Confinement(**confinement)))[1]

    def containers(self, owner=None):
        label = f"{OWNER_LABEL}={owner or self.home + '/1'}"
        return self.api.containers(all=True, filters={"label": label})

    def sleepers(self):
        return len(processes_with(f"sleep\0{self.nap}"))


@pytest.fixture
def dock(rig, monkeypatch):
    use_engine(monkeypatch)
    monkeypatch.setattr("tempfile.tempdir", str(rig.base))
    with ExitStack() as stack:
        dock = Dock(rig, stack)
        yield dock
    with docker_engine.connect().api as dock.api:
        assert dock.containers() == []
    assert list(rig.base.glob("nava-*")) == []


def finish(command):
    assert command.wait(30) == "exited"
    return command.stop(), command.read()


def which_work(*attempts):
    """A script that prints each of these commands that succeeds."""
    return "\n".join(f"({attempt}) >/dev/null 2>&1 && echo '{attempt}'" for attempt in attempts)


def test_a_command_runs_as_the_user_in_the_workspace(dock, rig):
    command = dock.sandbox().start("pwd; cat; echo é >&2; echo x > made; exit 3", OPEN)
    assert finish(command) == (3, f"{rig.workspace}\né\n")
    assert (command.stop(), command.read(), dock.containers()) == (3, "", [])
    made = (rig.workspace / "made").stat()
    assert (made.st_uid, made.st_gid) == (os.getuid(), os.getgid())


def test_a_command_has_no_privileges_and_only_a_loopback(dock):
    sandbox, confinement = dock.sandbox(), Confinement(hosts=["example.test"])
    assert sandbox.lacks(confinement) == ("proxy",)
    assert not sandbox.lacks(Confinement(hidden=["a"], read_only=["b"], stand_ins={"c": b""}))
    script = "grep -E 'CapBnd|NoNewPrivs' /proc/self/status; ls /sys/class/net"
    _, output = finish(sandbox.start(script, confinement))
    assert output.split() == ["CapBnd:", "0" * 16, "NoNewPrivs:", "1", "lo"]


def test_limits_hold_and_a_container_survives_them(dock):
    container = dock.sandbox(memory_mb=32, cpus=0.5).create(IMAGE, OPEN)
    script = "cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_quota_us pids.max pids/pids.max 2>&-"
    assert {"50000", "1024"} <= set(finish(container.execute(script))[1].split())
    assert finish(container.execute("dd if=/dev/zero of=/dev/null bs=200M count=1"))[0] == 137
    assert finish(container.execute("echo on")) == (0, "on\n")


def test_only_leased_variables_arrive_and_the_engine_does_not_store_them(dock, rig, monkeypatch):
    monkeypatch.setenv("LANG", "from-the-host")
    (rig.user_home / ".docker").mkdir()
    proxies = '{"proxies": {"default": {"httpProxy": "from-the-host"}}}'
    (rig.user_home / ".docker/config.json").write_text(proxies)
    container = dock.sandbox(cpus=10_000).create(IMAGE, Confinement(env={"TOKEN": "le ased"}))
    _, output = finish(container.execute("env"))
    assert "TOKEN=le ased\n" in output and "from-the-host" not in output
    assert "le ased" not in str(dock.api.inspect_container(dock.containers()[0]))


def test_only_tmp_lasts_and_nothing_else_outside_is_open(dock, rig):
    (rig.user_home / "diary").write_text("private")
    sandbox = dock.sandbox()
    tries = which_work("touch ../x", "touch /x", f"cat {rig.user_home}/diary", "echo a > /tmp/a")
    assert dock.run(tries, sandbox) == "echo a > /tmp/a\n"
    assert dock.run("cat /tmp/a", sandbox) == "a\n"
    assert "No such file" in dock.run("cat /tmp/a")


def test_guards_hold_where_the_workspace_is_seen(dock, rig):
    names = ["a/b/key", "a/b/plain", "c/d/fixed", "e/.env", "shut/x", "f/home/ledger", "g:h, i"]
    rig.put(dict.fromkeys(names, "real"))
    before = rig.tree()
    sandbox = dock.sandbox(protected=[rig.workspace / "f/home"], seen=rig.base / "elsewhere")
    tries = which_work(
        *(f"grep -r real {path}" for path in ("a/b/key", "shut", "f", "e/.env", '"g:h, i"')),
        *(f"echo x > {path}" for path in ("a/b/key", "c/d/fixed", "c/d/new", "e/.env", "shut/y")),
        *(f"mv {path} moved" for path in ("a", "a/b", "a/b/key", "c", "c/d", "e", "f", "f/home")),
        *("chmod 700 a/b/key", "chmod 700 /.nava-pins", "ls /.nava-pins/*/", "touch f/home/x"),
    )
    output = dock.run(
        f"{tries}\nln a/b/plain same-mount && rm same-mount; cat e/.env c/d/fixed; pwd",
        sandbox,
        hidden=["a/b/key", "shut", "shut/x", str(rig.base / "elsewhere/g:h, i")],
        read_only=["c/d"],
        writable=["shut/x", "f/home"],
        stand_ins={"e/.env": b"masked ", "a/b/key": b"real"},
    )
    assert output == f"masked real{rig.base}/elsewhere\n"
    assert rig.tree() == before


def test_grants_open_only_what_they_name(dock, rig):
    rig.put({"open/a": "", "open/fixed": "", "b": ""})
    for name in ("out/keys/k", "docs/d", "note"):
        (rig.base / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.base / name).write_text("x")
    allowed = ["touch open/new", "touch ../out/new", "echo y > ../note", "cat ../docs/d"]
    refused = ["touch b", "touch c", "touch open/fixed", "cat ../out/keys/k", "touch ../docs/d"]
    output = dock.run(
        which_work(*allowed, *refused),
        dock.sandbox(protected=[rig.base / "out/keys"], readable=[str(rig.base / "docs")]),
        read_only=[".", "open/fixed"],
        writable=["open", *(str(rig.base / name) for name in ("out", "note", "out/keys/k"))],
    )
    assert output.splitlines() == allowed
    assert (rig.base / "out/new").exists() and (rig.base / "note").read_text() == "y\n"


def test_links_are_not_followed_and_missing_paths_are_not_made(dock, rig):
    rig.put({"plain": "plain\n"})
    (rig.user_home / "diary").write_text("private")
    (rig.workspace / "out").symlink_to(rig.user_home)
    (rig.workspace / "alias").symlink_to("plain")
    before = rig.tree()
    output = dock.run(
        f"cat out/diary {rig.user_home}/diary 2>&-; cat plain",
        dock.sandbox(protected=[rig.workspace / "no/home"]),
        hidden=["alias", "no/a"],
        read_only=["out", "out/diary", "no/b"],
        writable=["out", "out/diary", "no/c", str(rig.base / "absent")],
        stand_ins={"alias": b"other", "no/d": b"other"},
    )
    assert output == "plain\n"
    assert rig.tree() == before and not (rig.base / "absent").exists()


def test_a_guard_that_the_engine_cannot_name_stops_the_command(dock, rig):
    name = os.fsdecode(b"caf\xe9")
    rig.put({name: "real"})
    with pytest.raises(ToolError, match="not UTF-8"):
        dock.run("cat caf*", hidden=[portable(name)])


def test_an_image_cannot_put_a_volume_in_the_workspace(dock, rig):
    tarfile.open(fileobj=(empty := io.BytesIO()), mode="w").close()
    changes = [f"VOLUME {rig.workspace}/data"]
    dock.api.import_image_from_data(empty.getvalue(), f"volume-{dock.home}", changes=changes)
    dock.stack.callback(dock.api.remove_image, f"volume-{dock.home}")
    with pytest.raises(ToolError, match="has a volume in the way"):
        dock.sandbox().create(f"volume-{dock.home}", OPEN)
    assert rig.tree() == {}


def test_output_is_bounded_and_keeps_both_ends(dock, monkeypatch):
    monkeypatch.setattr("nava.adapters.sandbox.output.KEPT_BYTES", 1000)
    output = dock.run("echo first; yes | head -c 3000000; echo last")
    assert output.startswith("first\n") and output.endswith("last\n")
    assert "bytes were not kept" in output and len(output) < 100_000


def test_nothing_outlives_a_command(dock):
    sandbox = dock.sandbox()
    assert dock.run(f"sleep {dock.nap} & echo ok", sandbox) == "ok\n"
    assert not dock.sleepers()
    command = sandbox.start(f"setsid env -i sleep {dock.nap} & yes", OPEN)
    wait_for(dock.sleepers)
    assert command.wait(0.1) == "timed_out" and not command.exited()
    assert command.stop() == 137
    assert not dock.sleepers() and command.read().startswith("y\n")


def test_later_commands_reach_a_job(dock, rig):
    rig.put({"page": "served"})
    sandbox = dock.sandbox()
    sandbox.start("httpd -f -p 127.0.0.1:8123", OPEN, serving=True)
    fetch = "printf 'GET /page HTTP/1.0\\r\\n\\r\\n' | nc 127.0.0.1 8123"
    wait_for(lambda: dock.run(fetch, sandbox).endswith("served"))
    assert "refused" in dock.run(fetch)


def test_stopping_a_command_leaves_its_container_and_other_commands(dock):
    container = dock.sandbox().create(IMAGE, OPEN)
    other = container.execute(f"sleep {dock.nap}")
    sleep = f"/bin/sleep {dock.nap}"
    command = container.execute(f"(setsid {sleep} &); (env -i {sleep} &); echo on; {sleep}")
    wait_for(lambda: dock.sleepers() == 4)
    assert (command.stop(), command.read()) == (137, "on\n")
    assert dock.sleepers() == 1 and not other.exited()
    assert finish(container.execute(f"{sleep} & kill 0"))[0] == 143
    assert finish(container.execute("ps -o stat | grep -c Z"))[1] == "0\n"
    container.stop()
    assert (other.stop(), dock.sleepers(), dock.containers()) == (137, 0, [])
    with pytest.raises(ToolError, match="has ended"):
        container.execute("true")


def test_an_interrupt_from_another_thread_kills_everything(dock):
    sandbox, sleep = dock.sandbox(), f"sleep {dock.nap}"
    job = sandbox.start(sleep, OPEN, serving=True)
    inside = sandbox.create(IMAGE, OPEN).execute(sleep)
    wait_for(lambda: dock.sleepers() == 2)
    threading.Thread(target=dock.interrupt.request).start()
    wait_for(lambda: not dock.sleepers() and not dock.containers())
    late = sandbox.start("touch late", OPEN)
    assert {(c.wait(5), c.stop()) for c in (job, inside, late)} == {("interrupted", 137)}
    dock.interrupt.clear()
    assert finish(sandbox.start("ls", OPEN, serving=True)) == (0, "")


def test_containers_end_by_themselves_when_nava_is_killed(dock, rig):
    program = f"""
import pathlib
from nava.adapters.sandbox.docker import Confinement, Docker, Interrupt, SandboxSettings, View
here, settings = pathlib.Path.cwd(), SandboxSettings(docker={{"image": "{IMAGE}"}})
sandbox = Docker(View(here, here), [], settings, Interrupt(), "{dock.home}/1")
sandbox.start("sleep {dock.nap}", Confinement(), serving=True)
held = sandbox.start("touch up; exec sleep {dock.nap}", Confinement())
while not (here / "up").exists():
    held.wait(0.01)
held.wait(0.2)
held.hold(still=True)
sandbox.create("{IMAGE}", Confinement()).execute("sleep {dock.nap}").wait(60)
"""
    env = os.environ | {"TMPDIR": str(rig.user_home)}
    with subprocess.Popen([sys.executable, "-c", program], cwd=rig.workspace, env=env) as nava:
        try:
            wait_for(lambda: dock.sleepers() == 3)
        finally:
            nava.kill()
    wait_for(lambda: not dock.sleepers() and not dock.containers())


def test_a_command_that_is_held_does_nothing_until_it_is_let_go(dock, rig):
    command = dock.sandbox().start("while :; do echo >> ticks; usleep 2000; done", OPEN)
    wait_for(lambda: rig.exists("ticks"))
    command.hold(still=True)
    command.wait(0.05)
    ticks = rig.text("ticks")
    assert command.wait(0.2) == "timed_out" and rig.text("ticks") == ticks
    command.hold(still=False)
    wait_for(lambda: rig.text("ticks") != ticks)
    command.hold(still=True)
    command.stop()
    assert not dock.containers()


def test_purge_removes_only_the_dead_of_its_own_home(dock):
    owners = [f"{dock.home}/dead", f"{dock.home}/live", f"{dock.home}x/dead"]
    for owner in owners:
        made = dock.api.create_container(IMAGE, ["sleep", "60"], labels={OWNER_LABEL: owner})
        dock.stack.callback(docker_engine.remove, dock.api, made["Id"])
    dock.api.start(dock.containers(owners[0])[0])
    assert dock.sandbox().purge(lambda owner: owner != owners[1]) == 1
    assert [len(dock.containers(owner)) for owner in owners] == [0, 1, 1]


@pytest.mark.parametrize(
    ("image", "message"),
    [("absent", "never pulls"), ("Not a name", "invalid reference"), (None, "docker.image")],
)
def test_a_bad_image_is_explained(dock, image, message):
    with pytest.raises(ToolError, match=message):
        dock.sandbox(image=image).start("true", OPEN)


def test_problems_are_explained(dock, rig, monkeypatch):
    assert problem() == "" and seems_present()
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"unix://{rig.base}/none")
        assert "No Docker engine answers" in problem() and "No such file" in problem()
        for remote in ("tcp://engine.invalid:2375", "ssh://engine.invalid"):
            patch.setenv("DOCKER_HOST", remote)
            assert "remote engine" in problem()
        patch.setitem(sys.modules, "docker", None)
        assert "needs the docker extra" in problem() and not seems_present()


def test_the_guess_does_not_import_the_sdk(dock):
    program = """
import sys
from nava.adapters.sandbox.docker import seems_present
assert seems_present() and "docker" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
