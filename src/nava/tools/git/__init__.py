"""The git suite. Each call is the command that a person would type, so shell rules cover it."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from nava.domain.sandbox import CommandResult
from nava.domain.tool import Output, SystemText, ToolContext
from nava.tools.shell import OneCommand, command_line

# Whatever the repository's settings say, a patch must name its files in the same way.
_PATCH = "--no-color --no-ext-diff --no-textconv --submodule=short --src-prefix=a/ --dst-prefix=b/"
_NO_REPOSITORY = (
    "The workspace is not the top of a git repository. One above it is out of the sandbox's sight."
)


def _is_revision(name: str) -> str:
    if name.startswith("-") or re.search(r"[\s:]", name) or not name.isprintable():
        raise ValueError("expected a name with no space or colon in it, and no - at its start")
    return name


def _literally(path: str) -> str:
    return f":(literal){path}" if re.search(r"^:|[*?[\\]", path) else path


Revision = Annotated[str, Field(max_length=300), AfterValidator(_is_revision)]
Paths = Annotated[tuple[SystemText, ...], Field(max_length=1000, description="Files or folders.")]


def _git(start: str, *words: str, paths: tuple[str, ...] = ()) -> str:
    return command_line(f"git {start}", *filter(None, words), "--", *map(_literally, paths))


class _Git(OneCommand):
    suite = "git"

    def report(self, result: CommandResult, context: ToolContext) -> Output:
        from nava.tools.patches import with_plain_names

        if result.exit_code and "not a git repository" in result.output[:200].lower():
            return Output(_NO_REPOSITORY, failed=True)
        return super().report(result._replace(output=with_plain_names(result.output)), context)


class GitStatus(_Git):
    """The branch, and what is staged (first column), changed (second) or untracked (??)."""

    name = "git_status"

    def command(self) -> str:
        return "git status --porcelain --branch"


class GitDiff(_Git):
    """The changes that are not staged, or those that are. Untracked files are left out."""

    name = "git_diff"

    staged: bool = False
    revision: Revision = Field("", description='To compare with, as "HEAD" or "main...HEAD".')
    paths: Paths = ()
    summary: bool = Field(False, description="Only the lines added and removed in each file.")

    def command(self) -> str:
        form = "--numstat" if self.summary else _PATCH
        return _git(f"diff {form}", "--staged" * self.staged, self.revision, paths=self.paths)


class GitLog(_Git):
    """Commits, newest first."""

    name = "git_log"

    revision: Revision = Field("", description='Where to start, or a range such as "main..HEAD".')
    paths: Paths = ()
    limit: int = Field(20, ge=1, le=1000)
    patch: bool = Field(False, description="With each one's whole message and changes.")

    def command(self) -> str:
        brief = "--no-color --date=short --format='%h %ad %an%d: %s'"
        form = f"--format=medium --patch {_PATCH}" if self.patch else brief
        return _git(f"log -n {self.limit} {form}", self.revision, paths=self.paths)


class GitBranch(_Git):
    """List the branches or, given a name, switch to that one."""

    name = "git_branch"

    branch: Revision = ""
    create: bool = False
    start: Revision = Field("", description="Where a new branch starts, if not here.")

    def command(self) -> str:
        if (self.create and not self.branch) or (self.start and not self.create):
            raise ValueError("`create` needs `branch`, and `start` needs `create`.")
        if not self.branch:
            return "git branch --list --all --verbose --no-color"
        create = command_line("git branch", *filter(None, (self.branch, self.start)))
        switch = command_line("git switch", self.branch)
        return f"{create} && {switch}" if self.create else switch


class GitStage(_Git):
    """Stage files for the next commit, or unstage them. The files stay as they are."""

    name = "git_stage"
    switches = ("enable_terminal_execution", "enable_code_mutation")

    paths: Paths = Field(min_length=1)
    unstage: bool = False

    def command(self) -> str:
        return _git("reset" if self.unstage else "add --verbose", paths=self.paths)


class GitCommit(_Git):
    """Commit what is staged. The repository's hooks run."""

    name = "git_commit"
    switches = ("enable_terminal_execution", "enable_code_mutation")
    timeout_s = 600

    message: SystemText = Field(max_length=20_000)

    def command(self) -> str:
        return command_line("git commit -m", self.message)
