"""shell and shell_job"""

import re
import shlex
from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from nava.domain import hosts
from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.sandbox import CommandResult
from nava.domain.secrets import is_secret_file
from nava.domain.tool import Output, SecretName, SystemText, Tool, ToolContext

MAX_COMMAND_BYTES = 100_000
FIRST_OUTPUT_S = 0.5  # Long enough to show a job that fails at once.

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HIT_A_WALL = re.compile(
    r"Read-only file system|Device or resource busy|Network is unreachable|Could not resolve"
    r"|failure in name resolution|Connection refused|EAI_AGAIN|Permission denied"
    r"|not a git repository|unsupported file type|Failed to connect"
)
_MISSING_PATH = re.compile(r"(?<![\w.])(/[^\s:'\"]+)[^\n]*No such file|No such file[^\n/]*(/\S+)")
_OLD_VERSION = re.compile(r"(?<=[\w^~}\s]):([\w./-]+)")  # As in `git show HEAD~1:.env`.
_ABOUT_THE_SANDBOX = (
    "[The sandbox may be the cause. It has no network and none of the host's sockets. It shows "
    "only the workspace, the system and toolchains, and secret files only as masked copies. It can "
    "write only in /tmp and in the workspace, less what has no snapshot or is closed by a rule. To "
    "ask the user, run the command again with that path in `paths`, or that host in `network`.]"
)


def _host(address: str) -> str:
    wild = address.startswith("*.") and "." in address[2:]
    return f"*.{hosts.destination(address[2:])}" if wild else hosts.destination(address)


def _short_enough(command: str) -> str:
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ValueError(f"it is over {MAX_COMMAND_BYTES} bytes; put it in a file")
    return command


Host = Annotated[str, AfterValidator(_host)]
CommandText = Annotated[SystemText, AfterValidator(_short_enough)]


class Shell(Tool):
    """Run a bash command in the workspace, and get its output and exit code. Processes that it
    leaves running are stopped when it ends.
    """

    name = "shell"
    suite = "shell"
    switches = ("enable_terminal_execution",)

    command: CommandText
    timeout_s: float = Field(120, gt=0, le=3600)
    background: bool = Field(False, description="Keep it running as a job: see shell_job.")
    paths: tuple[SystemText, ...] = Field(
        (), max_length=32, description="Paths that the sandbox closes or masks. Asks the user."
    )
    network: tuple[Host, ...] = Field(
        (), max_length=32, description="Every host it needs, download hosts too. Asks the user."
    )
    secrets: tuple[SecretName, ...] = Field(
        (), max_length=8, description="Secrets to set as variables. Asks the user."
    )

    @field_validator("secrets")
    @classmethod
    def _not_for_a_job(cls, names: tuple[str, ...], others: ValidationInfo) -> tuple[str, ...]:
        if names and others.data.get("background"):
            raise ValueError("a secret is lent for one call, so a background job cannot have it")
        return names

    def effects(self) -> Effects:
        return Effects(
            writes=self.paths, hosts=self.network, secrets=self.secrets, command=self.command
        )

    def run(self, context: ToolContext) -> Output:
        for path in self.paths:
            if (
                not context.path(path).is_relative_to(context.root)
                and not context.path(path).exists()
            ):
                raise ToolError(f"{path} does not exist. Ask for the folder that will hold it.")
        if self.background:
            job = context.start_job(self.command)
            return _about_job(job, context.await_job(job, FIRST_OUTPUT_S), context)
        output = report(context.run_command(self.command, self.timeout_s), self.timeout_s, context)
        for name in filter(is_secret_file, _OLD_VERSION.findall(self.command)):
            masked = context.masked(output.text.encode(errors="replace"), name)[0]
            output = output._replace(text=masked.decode())
        return output._replace(waited="sleep " in self.command)


class ShellJob(Tool):
    """Get a background job's new output: at once, after waiting for it to end, or after stopping
    it. Later commands can reach a job's ports. Jobs stop when the run ends.
    """

    name = "shell_job"
    suite = "shell"
    switches = ("enable_terminal_execution",)

    job: int
    action: Literal["read", "wait", "stop"] = "read"
    timeout_s: float = Field(120, gt=0, le=3600, description="How long to wait.")

    def effects(self) -> Effects:
        return Effects(job=True)

    def run(self, context: ToolContext) -> Output:
        timeout_s = self.timeout_s if self.action == "wait" else 0
        stop = self.action == "stop"
        output = _about_job(self.job, context.await_job(self.job, timeout_s, stop=stop), context)
        return output._replace(failed=output.failed and not stop, waited=self.action == "wait")


class OneCommand(Tool):
    """A tool that stands for a command, and is judged and confined as that command would be."""

    switches: ClassVar[tuple[str, ...]] = ("enable_terminal_execution",)
    timeout_s: ClassVar[float] = 120

    @abstractmethod
    def command(self) -> str: ...

    def effects(self) -> Effects:
        return Effects(command=_short_enough(self.command()))

    def run(self, context: ToolContext) -> Output:
        return self.report(context.run_command(self.command(), self.timeout_s), context)

    def report(self, result: CommandResult, context: ToolContext) -> Output:
        # What a successful one prints, such as a patch, may speak of errors that it did not meet.
        walled = result.sandboxed and bool(result.exit_code)
        return report(result._replace(sandboxed=walled), self.timeout_s, context)


def command_line(start: str, *words: str) -> str:
    """Each word stays one argument, whatever is in it."""
    return " ".join([start, *map(shlex.quote, words)])


def report(result: CommandResult, timeout_s: float, context: ToolContext) -> Output:
    ending = {
        "timed_out": f"[Stopped: it ran out of time (timeout_s={timeout_s:g}).]",
        "interrupted": "[Stopped: the user interrupted it.]",
        "exited": f"[Exit code {result.exit_code}]" * bool(result.exit_code),
    }[result.ending]
    failed = result.exit_code != 0 or result.ending != "exited"
    return Output(_text(result, ending, context), failed=failed)


def _about_job(job: int, result: CommandResult, context: ToolContext) -> Output:
    state = "is running" if result.exit_code is None else f"ended, exit code {result.exit_code}"
    return Output(_text(result, f"[Job {job} {state}.]", context), failed=bool(result.exit_code))


def _text(result: CommandResult, ending: str, context: ToolContext) -> str:
    if "diff --" in (output := _ESCAPE_SEQUENCE.sub("", result.output)):
        from nava.tools.patches import shown

        output = shown(output, context)
    lines = [output.rstrip("\n"), ending]
    if _blocked(result, str(context.root)):
        lines.append(_ABOUT_THE_SANDBOX)
    return "\n".join(filter(None, lines)) or "[No output]"


def _blocked(result: CommandResult, root: str) -> bool:
    end = result.output[-4000:]
    missing = (first or second for first, second in _MISSING_PATH.findall(end))
    return result.sandboxed and (
        bool(_HIT_A_WALL.search(end)) or any(not path.startswith(root) for path in missing)
    )
