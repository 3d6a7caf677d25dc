"""A small process, outside the sandbox, that starts one command and ends all that it leaves.

Orphans become its children, so none gets away by `setsid`. It stops when the command exits, on
SIGTERM, and when its input closes because NAVA has died.
"""

import ctypes
import os
import select
import signal
import socket
import struct
import time
from contextlib import suppress

from nava.adapters.sandbox.landlock.kernel import system_call
from nava.adapters.sandbox.landlock.referee import Referee, processes

CANNOT_START = 126
_SUBREAPER, _NO_NEW_PRIVILEGES, _RESTRICT_SELF = 36, 38, 446
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5


def main(
    argv: list[str],
    env: dict[str, str],
    ruleset: int,
    program: bytes,
    numbers: dict[str, int],
    writable: list[str],
    proxy_port: int,
) -> None:
    for option in (_SUBREAPER, _NO_NEW_PRIVILEGES):
        system_call(numbers["prctl"], option, 1, 0, 0, 0)
    # The referee acts for the command, so it too gives up what root may do.
    version = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    system_call(numbers["capset"], version, ctypes.create_string_buffer(24))
    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    ours, theirs = socket.socketpair()
    if (command := os.fork()) == 0:
        try:
            _confine(ruleset, program, numbers, theirs)
            os.execve(argv[0], argv, env)
        except Exception as error:
            os.write(2, f"Cannot start the command: {error}\n".encode())
        finally:
            os._exit(CANNOT_START)
    code = CANNOT_START
    try:
        theirs.close()
        if sent := socket.recv_fds(ours, 1, 1)[1]:
            code = _attend(
                command, signals, sent[0], Referee(sent[0], numbers, writable, proxy_port)
            )
    finally:
        _end_all()
    os._exit(code)


def _confine(ruleset: int, program: bytes, numbers: dict[str, int], parent: socket.socket) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which is inherited.
        signal.signal(number, signal.SIG_DFL)
    system_call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    steps = ctypes.create_string_buffer(program)
    described = ctypes.c_char_p(struct.pack("HP", len(program) // 8, ctypes.addressof(steps)))
    listener = system_call(
        numbers["seccomp"], _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, described
    )
    socket.send_fds(parent, [b"."], [listener])
    os.close(listener)


def _attend(command: int, signals: int, listener: int, referee: Referee) -> int:
    """Until the command ends or has to. Gives its exit code as a shell would."""
    events = select.poll()
    for each in (0, signals, listener):
        events.register(each, select.POLLIN)
    while True:
        ready = dict(events.poll())
        if 0 in ready or (signals in ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}):
            return 128 + signal.SIGKILL
        if ready.get(listener, 0) & select.POLLIN:
            referee.answer()
        elif listener in ready:
            events.unregister(listener)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code


def _end_all() -> None:
    """Only children are signalled, since no other process can take the id of an unreaped one."""
    with suppress(ChildProcessError):
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            children = {
                p: group for p, (parent, group) in processes().items() if parent == os.getpid()
            }
            for pid, group in children.items():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
                    if group > 1 and group != os.getpgrp():
                        os.killpg(group, signal.SIGKILL)
            time.sleep(0.001)  # Not a blocking wait: a tracer that still lives could hold that up.
