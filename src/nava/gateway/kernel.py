"""The parts that the gateway's steps work with."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from nava.domain.effects import Effects, Facts
from nava.domain.extras import lacking
from nava.domain.files import Change, is_a, native, spans
from nava.domain.hosts import is_loopback
from nava.domain.interrupt import POLL_S, Interrupt
from nava.domain.mcp import Connect, Connection, Offer, Progress
from nava.domain.memory import Recall
from nava.domain.model_settings import ModelSettings
from nava.domain.ports import Approver, Closable, KillSwitch, Model, Secret, Staff, Workspace
from nava.domain.sandbox import CAN_SERVE, Command, Containers, Sandbox
from nava.domain.secrets import MAX_SECRET_FILE_BYTES, Masker, mask_file
from nava.domain.tool import Service, Tool
from nava.domain.web import Web
from nava.gateway.budget import deadline_s
from nava.gateway.confinement import Grants, confine, names_secret_file
from nava.gateway.crew import Crew
from nava.gateway.journal import Journal
from nava.projections.agent import AgentState
from nava.projections.run import RunState

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from nava.domain.skills import Skills

MAX_STAND_IN_BYTES = 16 * 1024 * 1024
TOO_LARGE = b"[This file may hold secrets, and is too large to mask. Ask for it in `paths`.]\n"


class Clock:
    """Counts a run's working time. Time that a person takes to answer is free."""

    def __init__(self, elapsed_s: float) -> None:
        self._zero = time.monotonic() - elapsed_s
        self._stopped_at = 0.0
        self._stops = 0  # A guest can have several questions open.

    def elapsed_s(self) -> float:
        return round((self._stopped_at or time.monotonic()) - self._zero, 3)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stopped_at = self._stopped_at or time.monotonic()
        self._stops += 1
        try:
            yield
        finally:
            self._stops -= 1
            if not self._stops:
                self._zero += time.monotonic() - self._stopped_at
                self._stopped_at = 0


@dataclass
class Job:
    command: Command
    closed: set[str]  # The paths that it cannot change.
    grants: Grants
    unread: str = ""  # What NAVA has to say to the model about it.


@dataclass
class Upstream:
    connection: Connection
    terms: object  # All that it was started under.
    offer: Offer  # As it was last seen.
    changed: tuple[str, ...]


@dataclass(frozen=True)
class Kernel:
    """As one agent has it. All but the journal and the models are shared with the run's others."""

    journal: Journal
    staff: Staff
    crew: Crew
    inbox: deque[str]  # What the user has typed since the main agent last looked.
    tools: Mapping[str, type[Tool]]
    workspace: Workspace
    sandbox: Sandbox
    containers: Containers
    web: Web
    connect: Connect
    open_service: Callable[[Service[Any]], Closable]
    recall: Recall
    briefing: str  # The end of the main agent's system prompt.
    vault: Mapping[str, Secret]
    masker: Masker
    approver: Approver
    kill_switch: KillSwitch
    interrupt: Interrupt
    clock: Clock
    homes: tuple[str, str]
    loop: "AbstractEventLoop | None" = None
    skills: "Skills | None" = None
    jobs: dict[int, Job] = field(default_factory=dict)  # Until their end is recorded.
    upstreams: dict[tuple[str, str], Upstream] = field(default_factory=dict)  # By agent and name.
    services: dict[tuple[str, Service[Any]], Closable] = field(default_factory=dict)  # Likewise.
    on_progress: Callable[[Progress], None] | None = None  # A server's. Otherwise it is a notice.
    models: dict[ModelSettings, Model] = field(default_factory=dict)  # Those that are open.
    _stand_ins: dict[tuple[str, str], bytes | None] = field(default_factory=dict)
    _learned: set[tuple[str, str]] = field(default_factory=set)
    _extras: set[str] = field(default_factory=set)  # Those that were found.

    @property
    def state(self) -> RunState:
        return self.journal.state

    @property
    def agent(self) -> AgentState:
        return self.state.agents[self.journal.agent]

    def of(self, agent: str) -> "Kernel":
        return replace(self, journal=self.journal.of(agent), models={})

    def lacking(self, extra: str) -> str:
        """One that is missing is sought again, since it can be installed while the run goes on."""
        if extra in self._extras:
            return ""
        if not (missing := lacking(extra)):
            self._extras.add(extra)
        return missing

    def remaining_s(self) -> float:
        # A little over, so that whatever this cuts short finds the budget spent.
        return max(deadline_s(self.agent) - self.clock.elapsed_s(), 0) + 0.01

    @property
    def serving(self) -> bool:
        """Whether a job is running on a loopback of the run's own, which the browser can reach."""
        steps = (self.state.steps[number - 1] for number in self.jobs)
        return any(not s.effects.container for s in steps) and self.sandbox.name in CAN_SERVE

    def close(self) -> None:
        """End every job, server and service."""
        for job in self.jobs.values():
            job.command.stop()
        self._let_go(lambda _: True)

    def _let_go(self, whose: Callable[[str], bool]) -> None:
        for server in [key for key in self.upstreams if whose(key[0])]:
            self.upstreams.pop(server).connection.close()
        for service in [key for key in self.services if whose(key[0])]:
            self.services.pop(service).close()

    # The floor: see crew.py

    def _yield_floor(self) -> None:
        self.journal.commit()
        if self.journal.take_news():
            self.crew.floor.notify_all()

    @contextmanager
    def away(self) -> Iterator[None]:
        """Let other agents work meanwhile."""
        self._yield_floor()
        with self.crew.away():
            yield

    @contextmanager
    def back(self) -> Iterator[None]:
        """Take the floor for a moment, from a tool's body or any other thread."""
        with self.crew.floor:
            yield
            self._yield_floor()

    def pause(self) -> None:
        """Until another agent has recorded something, or a moment has passed."""
        self._yield_floor()
        self.crew.floor.wait(POLL_S)
        self.check_stop()

    def leave(self) -> None:
        """For good."""
        self.close_models()
        self._let_go(self.journal.agent.__eq__)
        self._yield_floor()

    def close_models(self) -> None:
        while self.models:
            self.models.popitem()[1].close()

    def gather(self, *, at_once: bool) -> None:
        try:
            self._yield_floor()
        finally:
            self.crew.gather(at_once=at_once or self.journal.broken)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + min(seconds, self.remaining_s())
        while (left := until - time.monotonic()) > 0 and not self.crew.closing:
            self.nap(min(left, POLL_S))

    def nap(self, seconds: float) -> None:
        with self.away():
            self.interrupt.sleep(seconds)

    def stopping(self) -> bool:
        """A thread watches the kill switch too, but nothing may start in between its looks."""
        if not self.interrupt.killed and self.kill_switch.engaged():
            self.interrupt.request(killed=True)
        return self.interrupt.requested

    def check_stop(self) -> None:
        if self.stopping():
            self.interrupt.check()

    def prepare_for(self, effects: Effects) -> None:
        if effects.changes_files or effects.reads:
            self.await_capture()
            self._learn_secret_files()

    def facts(self, effects: Effects) -> Facts:
        self.prepare_for(effects)
        places = {
            path: self.workspace.locate(path, writing=path in effects.writes)
            for path in (*effects.reads, *effects.writes)
        }
        more: dict[str, Any] = {}
        if effects.secrets:
            held = (name for name in effects.secrets if name in self.vault)
            more["secrets"] = {name: self.vault[name].hosts for name in held}
        if effects.browser and self.serving:
            more["served"] = tuple(filter(is_loopback, effects.hosts))
        if effects.command and effects.foreign:
            more["homes"] = self.homes
        elif effects.command:
            sandbox = self.containers if effects.container else self.sandbox
            if_approved = confine(self, effects, places, Grants(self, list(places.values())))
            more |= {"sandbox": sandbox.name, "lacks": sandbox.lacks(if_approved)}
            more["homes"] = self.homes
        return Facts(elapsed_s=self.clock.elapsed_s(), places=places, **more)

    def _learn_secret_files(self) -> None:
        """So that their values are masked wherever they turn up, whatever is read first."""
        for path in self.workspace.find(names_secret_file):
            entry = self.workspace.entry(path)
            if is_a("link", entry):
                entry = self.workspace.entry(
                    self.workspace.locate(native(path), writing=False).path
                )
            if entry and entry.kind == "file" and (path, entry.content) not in self._learned:
                self._learned.add((path, entry.content))
                start = self.journal.content.get(entry.content)[:MAX_SECRET_FILE_BYTES]
                mask_file(self.masker, start, path)

    def stand_in(self, path: str) -> bytes | None:
        """A masked copy of a secret file, if it holds secrets that the run did not write itself."""
        entry = self.workspace.entry(path)
        if entry is None or entry.kind != "file":
            return None
        if (path, entry.content) not in self._stand_ins:
            real = self.journal.content.get(entry.content)
            own = Change(path, None, entry) in spans(self.state.own_changes()).get(path, ())
            vast = len(real) > MAX_STAND_IN_BYTES
            masked = real if own else TOO_LARGE if vast else mask_file(self.masker, real, path)[0]
            self._stand_ins[path, entry.content] = None if masked == real else masked
        return self._stand_ins[path, entry.content]

    def await_capture(self) -> None:
        if not self.state.captured:
            with self.interrupt.allowed(), self.interrupt.cutting(self.workspace.cancel_capture):
                captured = self.workspace.captured()
            self.interrupt.check()  # A workspace that was cut just as it finished is of no use.
            self.journal.stage(captured)
