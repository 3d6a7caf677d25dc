"""What is particular to Landlock, beyond the contract."""

import os
import resource
import subprocess
import sys
from contextlib import closing

import pytest

from tests.adapters.sandbox.bench import Bench, older_landlock, python, with_landlock
from tests.rig import processes_with, wait_for

pytestmark = with_landlock


@pytest.fixture(params=[3, 4, 6, 99])
def box(rig, request):
    with closing(Bench(rig, older_landlock(request.param))) as bench:
        yield bench


def succeeding(box, calls, **confinement):
    program = f"""
import ctypes, fcntl, os, resource, signal, socket
libc = ctypes.CDLL(None)
for call in {calls!r}:
    try:
        if eval(call) != -1: print(call)
    except OSError: pass
"""
    return box.output(python(program), **confinement).splitlines()


def test_a_file_that_can_be_read_cannot_be_changed_in_any_way(rig, box):
    rig.put({"a": "1"})
    before = (rig.workspace / "a").stat().st_ctime_ns
    opened = "os.open('a', 0)"
    calls = [
        f"os.chmod({opened}, 0o600)",
        f"os.chmod('/proc/self/fd/%d' % {opened}, 0o600)",
        "os.chmod('a', 0o600, dir_fd=os.open('.', 0))",
        f"os.chown({opened}, -1, -1)",
        "os.lchown('a', -1, -1)",
        f"os.utime({opened})",
        "os.utime('a', (1, 1), follow_symlinks=False)",
        "os.truncate('a', 0)",
        "os.open('a', os.O_TRUNC)",
    ]
    never = ["os.setxattr('a', 'user.a', b'')", f"fcntl.ioctl({opened}, 0x40086602, bytes(8))"]
    assert succeeding(box, calls + never, read_only=["."]) == []
    assert (rig.workspace / "a").stat().st_ctime_ns == before
    assert succeeding(box, calls + never) == calls


def test_only_its_own_processes_can_be_touched(box):
    calls = [
        "os.kill({}, 0)",
        "os.killpg({}, 0)",
        "resource.prlimit({}, resource.RLIMIT_NOFILE, (99, 99))",
        "os.setpriority(os.PRIO_PROCESS, {}, 19)",
        "os.sched_setaffinity({}, os.sched_getaffinity(0))",
        "open('/proc/%d/environ' % {}).read()",
    ]
    own = [call.format("os.getpgrp()") for call in calls]
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as other:
        try:
            outside = [call.format(other.pid) for call in [*calls, "libc.ptrace(0x4206, {}, 0, 0)"]]
            launcher = ["os.kill(os.getppid(), 0)", "open('/proc/%d/mem' % os.getppid())"]
            assert succeeding(box, outside + launcher + own) == own
            assert resource.prlimit(other.pid, resource.RLIMIT_NOFILE) != (99, 99)
        finally:
            other.kill()


@pytest.mark.parametrize("hosts", [[], ["granted.test"]])
def test_there_is_no_other_kind_of_socket_and_no_io_uring(box, hosts):
    calls = [
        "libc.syscall(425, 1, ctypes.create_string_buffer(120))",
        "socket.socket(socket.AF_INET6)",
        "socket.socket(socket.AF_INET, socket.SOCK_STREAM, 262)",
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)",
        "socket.create_server(('127.0.0.1', 0))",
        "socket.socketpair()",
    ]
    assert succeeding(box, calls, hosts=hosts) == ["socket.socketpair()"]
    assert "CapEff:\t0000000000000000" in box.output("cat /proc/self/status")


def test_a_protected_path_in_the_workspace_is_declared(rig, box):
    rig.put({"keys/key": ""})
    assert (box.lacks(), box.lacks(read_only=["."])) == (["hide"], [])


def test_no_process_outlives_a_killed_nava_even_in_a_session_of_its_own(rig, marker):
    program = """
import os, pathlib
from tests.adapters.sandbox.bench import *
sandbox = of_kind("landlock")(pathlib.Path(sys.argv[1]), [], Interrupt())
sandbox.start("(setsid sleep $M &); sleep $M; :", Confinement(env={"M": os.environ["M"]})).wait(60)
"""
    argv = [sys.executable, "-c", program, rig.workspace]
    with subprocess.Popen(argv, env=os.environ | {"M": marker}) as nava:
        try:
            wait_for(lambda: len(processes_with(marker)) == 2)
        finally:
            nava.kill()
    wait_for(lambda: not processes_with(marker))
