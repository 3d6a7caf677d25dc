"""Answers the system calls that neither Landlock nor a filter can judge. Runs in the launcher.

A command can change its memory after it has been read. So a call that takes a path or an address
is never let through: the referee makes it, on the very file that it checked.
"""

import ctypes
import errno
import fcntl
import os
import socket
import struct
from contextlib import ExitStack, suppress

from nava.adapters.sandbox.landlock.kernel import checked, libc

# What each changes, and its arguments: descriptor, path, value and flags. "!" is "do not follow".
FILE_CALLS = {
    "chmod": ("mode", "pv"),
    "fchmod": ("mode", "dv"),
    "fchmodat": ("mode", "dpv"),
    "fchmodat2": ("mode", "dpvf"),
    "chown": ("owner", "pvv"),
    "lchown": ("owner", "pvv!"),
    "fchown": ("owner", "dvv"),
    "fchownat": ("owner", "dpvvf"),
    "utimensat": ("times", "dpvf"),
}
# The first argument of these is a process.
SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
TUNING = "prlimit64 sched_setparam sched_setscheduler sched_setaffinity sched_setattr"

_RECEIVE, _SEND, _ADD_FD = 0xC0502100, 0xC0182101, 0x40182103
_NOTICE = struct.Struct("QIIiIQ6Q")
_CONTINUE = _REPLACE = 1
_CWD, _NO_FOLLOW, _EMPTY_PATH, _PATH_MAX = -100, 0x100, 0x1000, 4096


class Referee:
    def __init__(self, listener: int, numbers: dict[str, int], writable: list[str], port: int):
        self._listener, self._port = listener, port
        self._names = {number: name for name, number in numbers.items()}
        self._writable = tuple(os.fsencode(path) + b"/" for path in writable)

    def answer(self) -> None:
        notice = bytearray(_NOTICE.size)
        with suppress(OSError):  # The caller may be gone.
            fcntl.ioctl(self._listener, _RECEIVE, notice)
            ticket, pid, _, number, _, _, *arguments = _NOTICE.unpack(notice)
            name, failure, flags = self._names[number], 0, 0
            try:
                if name in FILE_CALLS:
                    self._change(pid, *FILE_CALLS[name], arguments)
                elif name == "connect":
                    self._connect(ticket, pid, _int(arguments[0]), arguments[1])
                elif _aims_inside(name, _int(arguments[0]), _int(arguments[1])):
                    flags = _CONTINUE
                else:
                    failure = errno.EPERM
            except (OSError, ValueError, OverflowError) as error:
                failure = getattr(error, "errno", None) or errno.EINVAL
            fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", ticket, 0, -failure, flags))

    def _change(self, pid: int, what: str, layout: str, arguments: list[int]) -> None:
        given = dict(zip(layout, arguments, strict=False))
        flags = _NO_FOLLOW if "!" in given else given.get("f", 0)
        value = layout.index("v")
        with ExitStack() as stack:
            handle = _open(pid, _int(given.get("d", _CWD)), given.get("p", 0), flags)
            stack.callback(os.close, handle)
            file = f"/proc/self/fd/{handle}".encode()
            if not (os.readlink(file) + b"/").startswith(self._writable):
                raise OSError(errno.EACCES, "")
            if what == "mode":
                os.chmod(file, arguments[value] & 0o7777)
            elif what == "owner":
                os.chown(file, _int(arguments[value]), _int(arguments[value + 1]))
            else:
                times = _memory(pid, arguments[value], 32).ljust(32) if arguments[value] else None
                checked(libc.utimensat(_CWD, file, times, 0))

    def _connect(self, ticket: int, pid: int, descriptor: int, address: int) -> None:
        """Put a connection to the proxy in the place of the command's socket."""
        proxy = struct.pack("H", socket.AF_INET) + struct.pack("!H4B", self._port, 127, 0, 0, 1)
        if _memory(pid, address, len(proxy)) != proxy:
            raise OSError(errno.ENETUNREACH, "")
        with open(f"/proc/{pid}/fdinfo/{descriptor}", "rb") as info:
            flags = int(info.read().partition(b"flags:")[2].split()[0], 8)
        with socket.socket() as made:
            made.settimeout(0.5)  # While this waits, nothing can stop the command.
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            made.connect(("127.0.0.1", self._port))
            made.setblocking(not flags & os.O_NONBLOCK)
            fields = (ticket, _REPLACE, made.fileno(), descriptor, flags & os.O_CLOEXEC)
            fcntl.ioctl(self._listener, _ADD_FD, struct.pack("QIIII", *fields))


def _int(argument: int) -> int:
    return ctypes.c_int(argument).value


def _memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _open(pid: int, descriptor: int, address: int, flags: int) -> int:
    """The file that a call means, as its caller would find it."""
    start = b"/proc/%d/%s" % (pid, b"cwd" if descriptor == _CWD else b"fd/%d" % descriptor)
    path = _memory(pid, address, _PATH_MAX).partition(b"\0")[0] if address else b""
    if not path:
        if address and not flags & _EMPTY_PATH:
            raise OSError(errno.ENOENT, "")
        return os.open(start, os.O_PATH)
    for own, meant in ((b"/proc/self/", b""), (b"/proc/thread-self/", b""), (b"/dev/fd/", b"fd/")):
        if path.startswith(own):
            path = b"/proc/%d/%s" % (pid, meant + path.removeprefix(own))
    how = os.O_PATH | os.O_NOFOLLOW if flags & _NO_FOLLOW else os.O_PATH
    return os.open(os.path.join(start, path), how)


def _aims_inside(name: str, first: int, second: int) -> bool:
    if name in ("setpriority", "ioprio_set"):  # They can also aim at a group or at a whole user.
        return first == int(name == "ioprio_set") and (second == 0 or _is_ours(second))
    if first >= 0:
        return first == 0 or _is_ours(first)
    # The command has sessions of its own, so a group is wholly inside or wholly outside.
    members = [pid for pid, (_, group) in processes().items() if group == -first]
    if not members:
        raise OSError(errno.ESRCH, "")
    return first != -1 and _is_ours(members[0])


def _is_ours(pid: int) -> bool:
    while pid > 1:
        if (pid := _parent_and_group(pid)[0]) == os.getpid():
            return True
    return False


def _parent_and_group(pid: int) -> tuple[int, int]:
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            fields = status.read().rpartition(b")")[2].split()
        return int(fields[1]), int(fields[2])
    except (OSError, IndexError):
        raise OSError(errno.ESRCH, "") from None


def processes() -> dict[int, tuple[int, int]]:
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            found[pid] = _parent_and_group(pid)
    return found
