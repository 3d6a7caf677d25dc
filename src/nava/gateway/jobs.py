"""Background jobs. A job holds no lock, so what changes while it lives is of uncertain origin."""

from collections.abc import Callable
from typing import cast

from nava.domain import events as e
from nava.domain.errors import ToolError
from nava.domain.git import is_repository
from nava.domain.sandbox import Command, CommandResult, Confinement, Container
from nava.gateway.confinement import Grants
from nava.gateway.kernel import Job, Kernel
from nava.projections.step import Step

MAX_JOBS = 16


def start(
    kernel: Kernel,
    step: Step,
    begin: Callable[[Confinement], Command],
    confinement: Confinement,
    grants: Grants,
) -> None:
    if len(kernel.jobs) >= MAX_JOBS:
        raise ToolError(f"{MAX_JOBS} jobs are running, which is the limit. Stop one first.")
    # With these closed to the job, a change in one is surely the user's, and is never taken back.
    repositories = kernel.workspace.find(is_repository)
    stricter = confinement._replace(read_only=[*confinement.read_only, *repositories])
    sandbox = kernel.containers if step.effects.container else kernel.sandbox
    enforced = sandbox.name and not sandbox.lacks(stricter)
    closed = stricter.closed if enforced else set()
    kernel.jobs[step.number] = Job(begin(stricter), closed, grants)
    kernel.journal.stage(e.JobStarted(step=step.number))


def container(kernel: Kernel, step: int, needed: Confinement) -> Container:
    if (
        step not in _own(kernel)
        or step not in kernel.jobs
        or not kernel.state.steps[step - 1].effects.container
    ):
        raise ToolError(f"There is no container {step}.")
    if not needed.closed <= kernel.jobs[step].closed:
        raise ToolError(f"Container {step} does not guard some newer files. Create another.")
    return cast(Container, kernel.jobs[step].command)


def attend(kernel: Kernel, step: int, timeout_s: float, *, stop: bool) -> CommandResult:
    """Wait for a job or stop it, and give its output since the last time."""
    with kernel.back():
        if step not in (own := _own(kernel)):
            running = ", ".join(str(each) for each in own if each in kernel.jobs) or "none"
            raise ToolError(f"There is no job {step}. Running jobs: {running}.")
        job, sandboxed = kernel.jobs.get(step), not kernel.state.steps[step - 1].unconfined
    ending = (
        job.command.wait(min(timeout_s, kernel.remaining_s())) if job and not stop else "exited"
    )
    with kernel.back():
        if job and step in kernel.jobs:  # Unless another agent has seen it end meanwhile.
            exit_code = job.command.stop() if ending == "exited" else None
            return CommandResult(_unread(job), exit_code, ending, sandboxed)
        ended = cast(e.JobEnded, kernel.state.jobs[step])
        unread = ended.unread_output and kernel.journal.content.get(ended.unread_output).decode()
        return CommandResult(unread, ended.exit_code, "exited", sandboxed)


def _own(kernel: Kernel) -> list[int]:
    state = kernel.state
    return [step for step in state.jobs if state.steps[step - 1].agent == kernel.agent.name]


def record_end(kernel: Kernel, step: int) -> None:
    job = kernel.jobs.pop(step)
    exit_code, unread = job.command.stop(), kernel.masker.mask(_unread(job))
    name = unread and kernel.journal.content.put(unread.encode(errors="replace"))
    contacts = tuple(job.command.contacts())
    ended = e.JobEnded(step=step, exit_code=exit_code, unread_output=name, contacts=contacts)
    kernel.journal.stage(ended)


def _unread(job: Job) -> str:
    notes, job.unread = job.unread, ""
    return job.command.read() + notes
