"""One measured run of one contender, with a fresh server and state."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from contenders import NAVA, Contender, Job
from workload import ANSWER, Call, RunFailed, expect

HERE = Path(__file__).resolve().parent
MB = 1_000_000

# All else is dropped: proxies, API keys, tracing switches and PYTHONDONTWRITEBYTECODE.
INHERITED = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}


@dataclass(frozen=True)
class Process:
    started_s: float  # By `perf_counter`, which all processes share.
    seconds: float
    cpu_s: float
    peak_bytes: int
    printed: str


@dataclass(frozen=True)
class Run:
    job: Job
    process: Process
    arrivals_s: list[float]  # When each model request reached the server.
    last_request: str


def run_agent(contender: Contender, calls: list[Call], workspace: Path, folder: Path) -> Run:
    """Have the model ask for each call in turn, and then answer."""
    program, serve = (
        contender.program(),
        [sys.executable, str(HERE / "server.py"), contender.format],
    )
    with subprocess.Popen(
        serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        print(json.dumps(calls), file=server.stdin, flush=True)
        job = Job(
            f"http://127.0.0.1:{int(server.stdout.readline())}/v1", len(calls), workspace, folder
        )
        job.state.mkdir(mode=0o700)
        try:
            process = run_metered([str(program), *contender.arguments(job)], job)
        finally:
            seen, _ = server.communicate()
    run = Run(job, process, **json.loads(seen))
    if ANSWER not in process.printed:
        raise RunFailed(f"expected the answer, found:\n{process.printed[-2000:]}")
    expect("model requests", len(calls) + 1, len(run.arrivals_s))
    return run


def run_metered(command: list[str], job: Job) -> Process:
    log = job.folder / "output.log"
    os.sync()  # Or the command's first fsync pays for the set-up and for the run before.
    with log.open("wb") as output:
        exit_code, *times_s, peak_bytes = subprocess.check_output(
            [sys.executable, "-I", "-S", str(HERE / "meter.py"), *command],
            cwd=job.workspace,
            env=INHERITED | {"NAVA_HOME": str(job.state)},
            stdin=subprocess.DEVNULL,
            stderr=output,
        ).split()
    printed = log.read_text(errors="replace")
    if int(exit_code):
        raise RunFailed(f"expected exit code 0, found {int(exit_code)} after:\n{printed[-2000:]}")
    return Process(*map(float, times_s), int(peak_bytes), printed)


def run_command(job: Job, *arguments: str) -> Process:
    return run_metered([str(NAVA.program()), *arguments], job)


def run_nava(job: Job, *arguments: str) -> Process:
    """A later command on the ledger that NAVA's run left, with JSON for its output."""
    return run_command(job, *arguments, "--json")


def disk_mb(folder: Path) -> float:
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*")) / MB
