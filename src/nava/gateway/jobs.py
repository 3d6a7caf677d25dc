"""Background jobs. A job holds no lock, so what changes while it lives is of uncertain origin."""

from collections.abc import Callable

from nava.domain import events as e
from nava.domain.errors import ToolError
from nava.domain.sandbox import CommandResult, Confinement
from nava.gateway.kernel import Job, Kernel

MAX_JOBS = 16


def start(
    kernel: Kernel,
    step: int,
    command: str,
    confinement: Confinement,
    granted: Callable[[str], bool],
) -> None:
    if len(kernel.jobs) >= MAX_JOBS:
        raise ToolError(f"{MAX_JOBS} jobs are running, which is the limit. Stop one first.")
    # With these closed to the job, a change in one is surely the user's, and is never taken back.
    repositories = kernel.workspace.find(lambda path: f"/{path}".endswith(("/.git", "/.git/")))
    confinement = confinement._replace(read_only=[*confinement.read_only, *repositories])
    running = kernel.sandbox.start(command, confinement, serving=True)
    closed = {*confinement.hidden, *confinement.read_only} if kernel.sandbox.name else set()
    kernel.jobs[step] = Job(running, closed, granted)
    kernel.journal.stage(e.JobStarted(step=step))


def attend(kernel: Kernel, step: int, timeout_s: float, *, stop: bool) -> CommandResult:
    """Wait for a job or stop it, and give its output since the last time."""
    sandboxed = kernel.sandbox.name is not None
    if ended := kernel.state.jobs.get(step):
        unread = ended.unread_output and kernel.journal.content.get(ended.unread_output).decode()
        return CommandResult(unread, ended.exit_code, "exited", sandboxed)
    if (job := kernel.jobs.get(step)) is None:
        running = ", ".join(map(str, kernel.jobs)) or "none"
        raise ToolError(f"There is no job {step}. Running jobs: {running}.")
    ending = "exited" if stop else job.command.wait(min(timeout_s, kernel.remaining_s()))
    exit_code = job.command.stop() if ending == "exited" else None
    return CommandResult(_unread(job), exit_code, ending, sandboxed)


def record_end(kernel: Kernel, step: int) -> None:
    job = kernel.jobs.pop(step)
    exit_code, unread = job.command.stop(), _unread(job)
    name = unread and kernel.journal.content.put(unread.encode(errors="replace"))
    kernel.journal.stage(e.JobEnded(step=step, exit_code=exit_code, unread_output=name))


def _unread(job: Job) -> str:
    notes, job.unread = job.unread, ""
    return job.command.read() + notes
