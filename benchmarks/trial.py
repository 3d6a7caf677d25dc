"""One measured and checked run of one contender, with a fresh server, workspace and state."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from contenders import Contender, Job
from workload import ANSWER, RunFailed, check, lay_out, script

HERE = Path(__file__).resolve().parent
MB = 1_000_000

# All else is dropped: proxies, API keys, tracing switches and PYTHONDONTWRITEBYTECODE.
INHERITED = ("PATH", "HOME", "LANG")


@dataclass(frozen=True)
class Sample:
    step_ms: float
    process_s: float
    peak_mb: float
    disk_mb: float


def run_trial(contender: Contender, steps: int, scratch: Path) -> Sample:
    program, work = contender.program(), script(steps)
    serve = [sys.executable, str(HERE / "server.py"), str(steps)]
    with (
        tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder,
        subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
    ):
        assert server.stdout
        job = Job(f"http://127.0.0.1:{int(server.stdout.readline())}/v1", steps, Path(folder))
        lay_out(job.workspace, work)
        job.state.mkdir(mode=0o700)
        command = [str(program), *contender.arguments(job)]
        os.sync()  # Or the contender's first fsync pays for the set-up and for the run before.
        try:
            process_s, peak_bytes = run_metered(command, job)
        finally:
            server_output, _ = server.communicate()
        seen = json.loads(server_output)
        arrivals_s = seen["arrivals_s"]
        check(job.workspace, work, len(arrivals_s), seen["last_request"])
        return Sample(
            step_ms=(arrivals_s[-1] - arrivals_s[0]) / steps * 1000,
            process_s=process_s,
            peak_mb=peak_bytes / MB,
            disk_mb=sum(path.lstat().st_blocks * 512 for path in job.state.rglob("*")) / MB,
        )


def run_metered(command: list[str], job: Job) -> tuple[float, int]:
    """The command's seconds from start to exit, and its peak resident bytes."""
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    log = job.folder / "output.log"
    with log.open("wb") as output:
        exit_code, seconds, peak_bytes = subprocess.check_output(
            [sys.executable, "-I", "-S", str(HERE / "meter.py"), *command],
            cwd=job.workspace,
            env=inherited | {"NAVA_HOME": str(job.state)},
            stdin=subprocess.DEVNULL,
            stderr=output,
        ).split()
    printed = log.read_text(errors="replace")
    if int(exit_code) or ANSWER not in printed:
        found = f"exit code {int(exit_code)} after:\n{printed[-2000:]}"
        raise RunFailed(f"expected the answer and exit code 0, found {found}")
    return float(seconds), int(peak_bytes)
