"""A call on its way through the gateway, and what is lent to its tool."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nava.domain.effects import Effects, Facts
from nava.domain.errors import ToolError
from nava.domain.files import Change, is_a, native, within
from nava.domain.sandbox import CommandResult, Confinement
from nava.domain.settings import Access, Rule, matching
from nava.domain.tool import Output, Tool
from nava.gateway import jobs
from nava.gateway.kernel import Kernel
from nava.projections.step import Step

MAX_OUTPUT_CHARS = 30_000
NO_OUTPUT = Output("")


@dataclass
class Admission:
    """This is the `ToolContext` that the tool sees."""

    kernel: Kernel
    step: Step
    tool: Tool
    effects: Effects
    facts: Facts
    output: Output = NO_OUTPUT
    changes: Sequence[Change] = ()
    taken_back: Sequence[Change] = ()

    @property
    def written(self) -> list[str]:
        return [self.facts.places[path].path for path in self.effects.writes]

    @property
    def watched(self) -> list[str] | None:
        """The paths that the call can change. None means all of the workspace."""
        return None if self.effects.command else self.written

    def granted(self, path: str) -> bool:
        """Whether a person agreed to changes at this path."""
        return self.step.approved and any(within(path, place) for place in self.written)

    @cached_property
    def confinement(self) -> Confinement:
        workspace, policy = self.kernel.workspace, self.kernel.state.settings.policy
        unread = [*_found(self, policy.ask, "read"), *workspace.channels()]
        unwritten = [*_found(self, policy.ask, "write"), *workspace.unrestorable()]
        return Confinement(
            hidden=_found(self, policy.deny, "read") + self._not_granted(unread),
            read_only=_found(self, policy.deny, "write") + self._not_granted(unwritten),
            writable=self.written if self.step.approved else (),
        )

    def _not_granted(self, paths: list[str]) -> list[str]:
        return [path for path in paths if not self.granted(path)]

    @property
    def root(self) -> Path:
        return self.kernel.workspace.root

    @property
    def output_limit(self) -> int:
        return output_limit(self.kernel)

    def path(self, declared: str) -> Path:
        return Path(os.path.join(self.root, native(self.facts.places[declared].path)))

    def last_seen(self, declared: str) -> str | None:
        return self.kernel.state.seen.get(self.facts.places[declared].path)

    def may_read(self, relative: str) -> bool:
        return not (self._unreadable(relative) or self.kernel.workspace.protects(relative))

    @cached_property
    def _unreadable(self) -> Callable[[str], bool]:
        policy = self.kernel.state.settings.policy
        return matching(policy.deny + policy.ask, "read")

    def full_output(self, step: int) -> str:
        steps = self.kernel.state.steps
        receipt = steps[step - 1].receipt if 0 < step <= len(steps) else None
        if receipt is None:
            raise ToolError(f"There is no output of step {step}.")
        if not receipt.full_output:
            return receipt.output
        return self.kernel.journal.content.get(receipt.full_output).decode()

    def run_command(self, command: str, timeout_s: float) -> CommandResult:
        running = self.kernel.sandbox.start(command, self._confined())
        try:
            ending = running.wait(min(timeout_s, self.kernel.remaining_s()))
        finally:
            exit_code = running.stop()
        return CommandResult(running.read(), exit_code, ending, self.facts.sandbox is not None)

    def start_job(self, command: str) -> int:
        jobs.start(self.kernel, self.step.number, command, self._confined(), self.granted)
        return self.step.number

    def await_job(self, job: int, timeout_s: float, *, stop: bool = False) -> CommandResult:
        if not (self.effects.job or self.effects.command):
            raise ToolError("This tool did not declare that it uses a job.")
        return jobs.attend(self.kernel, job, timeout_s, stop=stop)

    def _confined(self) -> Confinement:
        if not self.effects.command:
            raise ToolError("This tool did not declare that it runs a command.")
        return self.confinement


def output_limit(kernel: Kernel) -> int:
    """In characters: at about four to a token, at most a quarter of the model's window."""
    return max(1000, min(MAX_OUTPUT_CHARS, kernel.state.settings.model.context_window))


def _found(call: Admission, rules: Sequence[Rule], access: Access) -> list[str]:
    if not any(getattr(rule, access) for rule in rules):
        return []
    workspace = call.kernel.workspace
    found = workspace.find(matching(rules, access))
    links = (native(path) for path in found if is_a("link", workspace.entry(path)))
    targets = (workspace.locate(link, writing=False) for link in links)
    return found + [target.path for target in targets if target.zone == "workspace"]
