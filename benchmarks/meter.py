"""Run a command and print its exit code, start, seconds, CPU seconds and peak bytes.

A child's peak starts at its parent's size, so the parent has to be a process as small as this one.
The command's own output goes to stderr.
"""

import os
import signal
import sys
import time

TIMEOUT_S = 600
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def main(command: list[str]) -> None:
    started_s = time.perf_counter()
    stdout_to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=stdout_to_stderr)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
    signal.alarm(TIMEOUT_S)
    _, status, usage = os.wait4(pid, 0)
    elapsed_s = time.perf_counter() - started_s
    cpu_s, peak_bytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT_BYTES
    print(os.waitstatus_to_exitcode(status), started_s, elapsed_s, cpu_s, peak_bytes)


if __name__ == "__main__":
    main(sys.argv[1:])
