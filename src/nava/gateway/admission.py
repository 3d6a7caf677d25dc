"""A call on its way through the gateway, and what is lent to its tool."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nava.domain import events as e
from nava.domain import hosts
from nava.domain.browser import Browser
from nava.domain.conversation import Todo
from nava.domain.effects import Effects, Facts
from nava.domain.errors import ToolError
from nava.domain.files import Change, native
from nava.domain.labels import PUBLIC, Label
from nava.domain.mcp import Json, Link
from nava.domain.reports import AgentSummary, Heard
from nava.domain.sandbox import Command, CommandResult, Confinement, Contact
from nava.domain.secrets import MAX_SECRET_FILE_BYTES, is_secret_file, mask_file
from nava.domain.tool import Output, Service, Span, T, Tool
from nava.domain.web import Page, Request
from nava.gateway import between, jobs, upstream
from nava.gateway.case import known_host
from nava.gateway.confinement import (
    CLOSED_HISTORY,
    Grants,
    closed_histories,
    confine,
    label_in_reach,
)
from nava.gateway.kernel import Kernel
from nava.gateway.remembering import Memory
from nava.projections.step import Step
from nava.projections.team import unread

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from nava.domain.review import Hindsight

MAX_OUTPUT_CHARS = 30_000
LEASE_S = 300
NO_OUTPUT = Output("")


@dataclass
class Admission:
    """This is the `ToolContext` that the tool sees. Its body runs off the floor: see crew.py."""

    kernel: Kernel
    step: Step
    tool: Tool
    effects: Effects
    facts: Facts
    leased: Mapping[str, str] = field(default_factory=dict, repr=False)
    leased_at: float = 0
    output: Output = NO_OUTPUT
    label: Label = PUBLIC  # Of what the tool has come upon.
    contacts: Sequence[Contact] = ()
    changes: Sequence[Change] = ()
    taken_back: Sequence[Change] = ()

    @property
    def watched(self) -> list[str] | None:
        """The paths that the call can change. None means all of the workspace."""
        written = [self.facts.places[path].path for path in self.effects.writes]
        return None if self.effects.unbounded else written

    @cached_property
    def grants(self) -> Grants:
        return Grants(self.kernel, list(self.facts.places.values()) if self.step.approved else [])

    @cached_property
    def confinement(self) -> Confinement:
        if not self.effects.command:
            raise ToolError("This tool did not declare that it runs a command.")
        with self.kernel.back():
            return self._confined()

    def _confined(self) -> Confinement:
        for given, place in self.facts.places.items():  # Also those that no snapshot holds.
            if place.holds_secrets and self.path(given).is_file():
                with suppress(OSError), self.path(given).open("rb") as file:
                    self.masked(file.read(MAX_SECRET_FILE_BYTES), given)
        confined = confine(self.kernel, self.effects, self.facts.places, self.grants)
        enforced = self.facts.sandbox and not self.facts.lacks
        in_reach = label_in_reach(self.kernel, confined if enforced else Confinement())
        self.label = self.label.joined(in_reach)  # Now, since it may move them.
        return confined._replace(env=self.leased)

    @property
    def span(self) -> Span:
        step, hired = self.step, self.kernel.agent.hired
        return Span(step.run, step.agent, step.number, hired.step if hired else None)

    @property
    def loop(self) -> "AbstractEventLoop | None":
        return self.kernel.loop

    def service(self, service: Service[T]) -> T:
        with self.kernel.back():
            if (key := (self.step.agent, service)) not in self.kernel.services:
                self.kernel.services[key] = self.kernel.open_service(service)
            return cast(T, self.kernel.services[key])

    def time_left_s(self) -> float:
        if self.kernel.interrupt.requested:
            return 0
        left_s = self.kernel.remaining_s() - 0.01
        if self.leased:
            return min(left_s, LEASE_S - (time.monotonic() - self.leased_at))
        return left_s

    # Files

    @property
    def root(self) -> Path:
        return self.kernel.workspace.root

    @property
    def output_limit(self) -> int:
        return output_limit(self.kernel)

    def path(self, declared: str) -> Path:
        return Path(os.path.join(self.root, native(self.facts.places[declared].path)))

    def last_seen(self, declared: str) -> str | None:
        return self.kernel.agent.seen.get(self.facts.places[declared].path)

    def may_read(self, relative: str) -> bool:
        rules = self.kernel.agent.rules
        if rules.closed(relative) or self.kernel.workspace.protects(relative):
            return False
        if rules.path_labels:
            self.label = self.label.joined(rules.label_of(relative))
        return True

    def come_upon(self, path: str) -> Path:
        with self.kernel.back():
            place = self.kernel.workspace.locate(path, writing=False)
            if place.zone != "workspace":
                raise ToolError(f"{path} is outside the workspace.")
            spelled = filter(None, (place.path, place.alias))
            if place.holds_secrets or not all(map(self.may_read, spelled)):
                raise ToolError(f"{path} holds secrets, or a rule closes it.")
            downloaded = Label("public", self.kernel.state.downloads.get(place.path, ""))
            self.label = self.label.joined(self.kernel.agent.stain_on(place.path))
            self.label = self.label.joined(downloaded)
        return self.root / native(place.path)

    @contextmanager
    def aside(self) -> Iterator[None]:
        if not self.watched:  # It is off the floor already.
            yield
            return
        try:
            with self.kernel.away():
                yield
        finally:  # What the user saved meanwhile is theirs, and can be brought back.
            between.observe(self.kernel, self.watched)
            self.kernel.journal.commit()

    def why_not_write(self, relative: str) -> str:
        rules = self.kernel.agent.rules
        with self.kernel.crew.floor:
            zone = self.kernel.workspace.locate(relative, writing=True).zone
        asks = zone != "workspace" or rules.asks_to_write(relative)
        return rules.refusal(relative, "write") or (
            "A change to it needs approval." if asks else ""
        )

    def masked(self, data: bytes, path: str) -> tuple[bytes, Callable[[bytes], bytes]]:
        if place := self.facts.places.get(path):
            path = place.alias if is_secret_file(place.alias) else place.path
        with self.kernel.crew.floor:
            return mask_file(self.kernel.masker, data, path)

    def full_output(self, step: int) -> str:
        steps = self.kernel.state.steps
        receipt = steps[step - 1].receipt if 0 < step <= len(steps) else None
        if receipt is None or steps[step - 1].agent != self.step.agent:
            raise ToolError(f"There is no output of step {step}.")
        self.label = self.label.joined(receipt.label)
        if not receipt.full_output:
            return receipt.output
        return self.kernel.journal.content.get(receipt.full_output).decode()

    def hindsight(self) -> "Hindsight":
        from nava.gateway.hindsight import RunSoFar

        return RunSoFar(self)

    # The network

    def fetch(self, request: Request) -> Page:
        if (host := hosts.destination(request.url)) not in self.effects.hosts:
            raise ToolError(f"This tool did not declare that it reaches {host}.")
        if request.method != "GET" and not self.effects.irreversible:
            raise ToolError("This tool did not declare that it does what cannot be undone.")
        self.contacts = [Contact(host, allowed=True)]
        approved = self.step.approved and hosts.is_local(host)  # The question said what it is.
        named = self.effects.chosen_by == "user" or known_host(self.kernel.state, self.facts, host)
        left_s = self.time_left_s() + 0.01  # So that what this cuts short finds the budget spent.
        request = request._replace(timeout_s=min(request.timeout_s, left_s))
        return self.kernel.web.fetch(request, private=approved or named)

    def browse(self) -> AbstractContextManager[Browser]:
        from nava.gateway.browsing import browse

        return browse(self)

    def ask_server(self, link: Link, method: str, params: Json) -> Json:
        if link.name != self.effects.server:
            raise ToolError(f"This tool did not declare that it uses {link.name}.")
        return upstream.ask(self, link, method, params)

    # Commands

    def run_command(self, command: str, timeout_s: float) -> CommandResult:
        with self.kernel.back():
            running = self.kernel.sandbox.start(command, self.confinement)
        result = self._to_its_end(running, timeout_s)
        if "git repository" in result.output[-4000:]:
            with self.kernel.back():
                if closed_histories(self.kernel, self.effects, self.grants):
                    return result._replace(output=result.output + CLOSED_HISTORY)
        return result

    def start_job(self, command: str) -> int:
        start = self.kernel.sandbox.start
        return self._as_job(lambda confined: start(command, confined, serving=True))

    def start_container(self, image: str) -> int:
        return self._as_job(lambda confined: self.kernel.containers.create(image, confined))

    def run_in_container(self, job: int, command: str, timeout_s: float) -> CommandResult:
        with self.kernel.back():
            container = jobs.container(self.kernel, job, self.confinement)
        return self._to_its_end(container.execute(command), timeout_s)

    def await_job(self, job: int, timeout_s: float, *, stop: bool = False) -> CommandResult:
        if not (self.effects.job or self.effects.command):
            raise ToolError("This tool did not declare that it uses a job.")
        result = jobs.attend(self.kernel, job, timeout_s, stop=stop)
        if receipt := self.kernel.state.steps[job - 1].receipt:
            self.label = self.label.joined(receipt.label)
        return result

    def _as_job(self, start: Callable[[Confinement], Command]) -> int:
        if self.leased:
            raise ToolError("A secret is lent for one call, so a background job cannot have it.")
        with self.kernel.back():
            jobs.start(self.kernel, self.step, start, self.confinement, self.grants)
        return self.step.number

    def _to_its_end(self, running: Command, timeout_s: float) -> CommandResult:
        limits = [timeout_s, self.kernel.remaining_s()]
        if self.leased:
            limits.append(LEASE_S)
        try:
            ending = running.wait(min(limits))
        finally:
            exit_code = running.stop()
        self.contacts = running.contacts()
        return CommandResult(running.read(), exit_code, ending, self.facts.sandbox is not None)

    # The agent itself, and others

    @property
    def memory(self) -> Memory:
        return Memory(self)

    def set_todo(self, items: Sequence[Todo]) -> None:
        with self.kernel.back():
            self.kernel.journal.stage(e.TodoSet(items=tuple(items)))

    def load_suite(self, suite: str) -> list[str]:
        with self.kernel.back():
            agent = self.kernel.agent
            tools, shown = self.kernel.staff.suite(suite, agent.rules), agent.context.tools
            if new := [tool for tool in tools if all(tool.name != each.name for each in shown)]:
                self.kernel.journal.stage(e.ToolsLoaded(tools=tuple(new)))
        return [tool.name for tool in tools]

    def load_skill(self, name: str, file: str) -> str:
        from nava.gateway import skills

        return skills.load(self, name, file)

    def publish(self, text: str) -> None:
        if not (topic := self.effects.publishes):
            raise ToolError("This tool did not declare a topic.")
        with self.kernel.back():
            label = self.kernel.agent.label
            self.kernel.journal.stage(e.MessagePublished(topic=topic, text=text, label=label))

    def children(self) -> list[AgentSummary]:
        for child in self.step.children:
            if child.ended and child.ended.answer:
                self.label = self.label.joined(child.label)
            for agent in child.family():  # The report names their files.
                for label in self.kernel.state.stains.get(agent.name, {}).values():
                    self.label = self.label.joined(label)
        return [child.summary() for child in self.step.children]

    def messages(self) -> list[Heard]:
        found = unread(self.kernel.agent, self.step)
        for _, message in found:
            self.label = self.label.joined(message.label)
        return [Heard(sender, message.topic, message.text) for sender, message in found]


def output_limit(kernel: Kernel) -> int:
    """In characters: at about four to a token, at most a quarter of the model's window."""
    return max(1000, min(MAX_OUTPUT_CHARS, kernel.agent.window))
