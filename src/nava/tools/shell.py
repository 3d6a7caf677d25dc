"""shell"""

import re

from pydantic import Field

from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.ports import CommandResult
from nava.domain.tool import Output, SystemText, Tool, ToolContext

MAX_COMMAND_BYTES = 100_000

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HIT_A_WALL = re.compile(
    r"Read-only file system|Device or resource busy|Network is unreachable|Could not resolve"
    r"|failure in name resolution|Connection refused|EAI_AGAIN|Permission denied"
)
_MISSING_PATH = re.compile(r"(?<![\w.])(/[^\s:'\"]+)[^\n]*No such file|No such file[^\n/]*(/\S+)")
_ABOUT_THE_SANDBOX = (
    "[The sandbox may be the cause. It has no network and none of the host's sockets. It shows "
    "only the workspace, the system and toolchains, and never keys. It can write only in /tmp and "
    "in the workspace, less what has no snapshot or is closed by a rule. To ask the user for a "
    "path, run the command again with that path in `paths`. What needs the network, leave to the "
    "user.]"
)


class Shell(Tool):
    """Run a bash command in the workspace, and get its output and exit code. Processes that it
    leaves running are stopped when it ends.
    """

    name = "shell"

    command: SystemText
    timeout_s: float = Field(120, gt=0, le=3600)
    paths: tuple[SystemText, ...] = Field(
        (), max_length=32, description="Paths that the sandbox closes and you need. Asks the user."
    )

    def effects(self) -> Effects:
        return Effects(writes=self.paths, command=True)

    def run(self, context: ToolContext) -> Output:
        if len(self.command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"The command is over {MAX_COMMAND_BYTES} bytes. Put it in a file.")
        for path in self.paths:
            if (
                not context.path(path).is_relative_to(context.root)
                and not context.path(path).exists()
            ):
                raise ToolError(f"{path} does not exist. Ask for the folder that will hold it.")
        result = context.run_command(self.command, self.timeout_s)
        lines = [_ESCAPE_SEQUENCE.sub("", result.output).rstrip("\n")]
        if result.ending == "timed_out":
            lines.append(f"[Stopped: it ran out of time (timeout_s={self.timeout_s:g}).]")
        elif result.ending == "interrupted":
            lines.append("[Stopped: the user interrupted it.]")
        elif result.exit_code:
            lines.append(f"[Exit code {result.exit_code}]")
        if _blocked(result, str(context.root)):
            lines.append(_ABOUT_THE_SANDBOX)
        text = "\n".join(filter(None, lines)) or "[No output]"
        return Output(text, failed=result.exit_code != 0 or result.ending != "exited")


def _blocked(result: CommandResult, root: str) -> bool:
    end = result.output[-4000:]
    missing = (first or second for first, second in _MISSING_PATH.findall(end))
    return result.sandboxed and (
        bool(_HIT_A_WALL.search(end)) or any(not path.startswith(root) for path in missing)
    )
