"""The numbers of the system calls that the sandbox names, from the kernel's headers."""

_X86_64 = """
    capset=126 prctl=157 seccomp=317 socket=41 socketpair=53 connect=42 listen=50 sendto=44
    sendmsg=46 sendmmsg=307 ioctl=16 fcntl=72 chmod=90 fchmod=91 fchmodat=268 chown=92 lchown=94
    fchown=93 fchownat=260 utime=132 utimes=235 futimesat=261 utimensat=280 setxattr=188
    lsetxattr=189 fsetxattr=190 removexattr=197 lremovexattr=198 fremovexattr=199 kill=62 tkill=200
    tgkill=234 rt_sigqueueinfo=129 rt_tgsigqueueinfo=297 prlimit64=302 setpriority=141
    ioprio_set=251 sched_setparam=142 sched_setscheduler=144 sched_setaffinity=203
    sched_setattr=314 shmget=29 shmat=30 shmctl=31 semget=64 semop=65 semtimedop=220 semctl=66
    msgget=68 msgsnd=69 msgrcv=70 msgctl=71 mq_open=240 mq_unlink=241 add_key=248 request_key=249
    keyctl=250 bpf=321 perf_event_open=298 userfaultfd=323 syslog=103 memfd_create=319
"""
_AARCH64 = """
    capset=91 prctl=167 seccomp=277 socket=198 socketpair=199 connect=203 listen=201 sendto=206
    sendmsg=211 sendmmsg=269 ioctl=29 fcntl=25 fchmod=52 fchmodat=53 fchown=55 fchownat=54
    utimensat=88 setxattr=5 lsetxattr=6 fsetxattr=7 removexattr=14 lremovexattr=15 fremovexattr=16
    kill=129 tkill=130 tgkill=131 rt_sigqueueinfo=138 rt_tgsigqueueinfo=240 prlimit64=261
    setpriority=140 ioprio_set=30 sched_setparam=118 sched_setscheduler=119 sched_setaffinity=122
    sched_setattr=274 shmget=194 shmat=196 shmctl=195 semget=190 semop=193 semtimedop=192
    semctl=191 msgget=186 msgsnd=189 msgrcv=188 msgctl=187 mq_open=180 mq_unlink=181 add_key=217
    request_key=218 keyctl=219 bpf=280 perf_event_open=241 userfaultfd=282 syslog=116
    memfd_create=279
"""
_EVERYWHERE = """
    pidfd_send_signal=424 io_uring_setup=425 io_uring_enter=426 io_uring_register=427 fchmodat2=452
    setxattrat=463 removexattrat=466 file_setattr=469
"""


def _table(text: str) -> dict[str, int]:
    pairs = (word.split("=") for word in (text + _EVERYWHERE).split())
    return {name: int(number) for name, number in pairs}


# For each processor, its AUDIT_ARCH value and its calls.
PROCESSORS = {"x86_64": (0xC000003E, _table(_X86_64)), "aarch64": (0xC00000B7, _table(_AARCH64))}
