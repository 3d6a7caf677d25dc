"""The seccomp filter, which closes what Landlock leaves open or passes it to referee.py."""

import errno
import struct
from collections.abc import Iterator
from functools import cache

from nava.adapters.sandbox.landlock import referee
from nava.adapters.sandbox.landlock.numbers import PROCESSORS
from nava.adapters.sandbox.landlock.rules import SCOPE_ABI, UNIX_ABI

ALLOW, ASK, FAIL, KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_WHOLE = 0xFFFFFFFF
_UNIX, _INET, _INET6, _STREAM, _SEQPACKET, _TCP, _FASTOPEN = 1, 2, 10, 1, 5, 6, 0x20000000

# Programs fall back on something else when a kernel lacks these.
_ABSENT = """
    io_uring_setup io_uring_enter io_uring_register utime utimes futimesat file_setattr shmget shmat
    shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink add_key
    request_key keyctl bpf perf_event_open userfaultfd syslog
"""
_ATTRIBUTES = """
    setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat
"""
# FS_IOC_SETFLAGS, FSSETXATTR, SETVERSION, ENABLE_VERITY and SET_ENCRYPTION_POLICY change a file
# through a descriptor that is only open for reading.
_FILE_IOCTLS = (0x40086602, 0x401C5820, 0x40087602, 0x40806685, 0x800C6613)

Test = tuple[int, int, int]  # An argument's place, a mask, and what the masked argument equals.
Rule = tuple[str, int, list[Test]]  # The names of calls, what happens, and when.


def _is(place: int, value: int) -> Test:
    return place, _WHOLE, value


def _rules(abi: int, proxied: bool) -> Iterator[Rule]:
    """The first that matches decides. A call that none matches is allowed."""
    yield _ABSENT, FAIL | errno.ENOSYS, []
    yield _ATTRIBUTES, FAIL | errno.EOPNOTSUPP, []
    yield from (("ioctl", FAIL | errno.EPERM, [_is(1, request)]) for request in _FILE_IOCTLS)
    yield " ".join(referee.FILE_CALLS), ASK, []
    yield referee.TUNING, ALLOW, [_is(0, 0)]
    yield f"{referee.TUNING} setpriority ioprio_set", ASK, []
    if abi < SCOPE_ABI:
        yield referee.SIGNALS, ASK, []
        yield "pidfd_send_signal", FAIL | errno.ENOSYS, []
        # Each of these names a process that is to get a signal when a descriptor is ready.
        for call, request in (("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902)):
            yield call, FAIL | errno.EPERM, [_is(1, request)]

    if abi >= UNIX_ABI:
        yield "socket socketpair", ALLOW, [_is(0, _UNIX)]
    for kind in (_STREAM, _SEQPACKET):  # One of a pair of datagram sockets can send anywhere.
        yield "socketpair", ALLOW, [_is(0, _UNIX), (1, 0xF, kind)]
    if proxied:
        for protocol in (0, _TCP):
            yield "socket", ALLOW, [_is(0, _INET), (1, 0xF, _STREAM), _is(2, protocol)]
        yield "connect", ASK, []
        yield "listen", FAIL | errno.EACCES, []
        for call, place in (("sendto sendmmsg", 3), ("sendmsg", 2)):  # These connect as well.
            yield call, FAIL | errno.EOPNOTSUPP, [(place, _FASTOPEN, _FASTOPEN)]
    yield from (("socket", FAIL | errno.ENETUNREACH, [_is(0, each)]) for each in (_INET, _INET6))
    yield "socket socketpair", FAIL | errno.EACCES, []


@cache
def program(processor: str, abi: int, proxied: bool) -> bytes:
    """Classic BPF over struct seccomp_data. Every argument that is tested is 32 bits wide."""
    architecture, numbers = PROCESSORS[processor]
    # 32-bit programs have other numbers, and a call newer than this filter may do anything.
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, KILL)]
    code += [(_LOAD, 0, 0, 0), (_IF_ABOVE, 0, 1, max(numbers.values()))]
    code += [(_RETURN, 0, 0, FAIL | errno.ENOSYS)]
    for names, action, tests in _rules(abi, proxied):
        block = [(_RETURN, 0, 0, action)]
        for place, mask, value in tests:
            load = [(_LOAD, 0, 0, 16 + 8 * place), (_AND, 0, 0, mask)]
            block = [*load, (_IF_EQUAL, 0, len(block), value), *block]
        for name in filter(numbers.__contains__, names.split()):
            code += [(_LOAD, 0, 0, 0), (_IF_EQUAL, 0, len(block), numbers[name]), *block]
    return b"".join(struct.pack("HBBI", *step) for step in [*code, (_RETURN, 0, 0, ALLOW)])
