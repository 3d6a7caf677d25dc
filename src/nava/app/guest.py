"""One outside agent's run. It is held only while the agent is at work.

When the agent is idle, or a person wants the run for an undo, its end is recorded and it is let go.
The agent's next call takes it up again.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import to_json

from nava.app.starting import Starting
from nava.domain import events as e
from nava.domain.conversation import ToolCall, ToolSpec
from nava.domain.errors import Erased, NavaError
from nava.domain.interrupt import POLL_S, Interrupt
from nava.domain.labels import PUBLIC
from nava.domain.mcp import Link, Progress
from nava.domain.policy import Limits
from nava.domain.ports import Approver
from nava.domain.rules import Rules
from nava.domain.secrets import Masker
from nava.domain.settings import Settings
from nava.domain.tool import Tool
from nava.gateway import guests
from nava.gateway.gateway import Gateway
from nava.gateway.kernel import Kernel
from nava.projections.agent import MAIN
from nava.projections.step import Step

if TYPE_CHECKING:
    from nava.app.offering import Offered

MAX_AT_ONCE = 16
REREAD_S = 1
IDLE_S = 300
FOR_OUR_AGENTS = ("team", "planning", "bus", "own", "skills")  # No use to a guest.
# The settings' own are for one task of our agents. A guest's session has no end in sight.
UNLIMITED = {"max_steps": 10**12, "max_seconds": 10**12}
_NO_PROMPT = {"system_prompt": "", "brief": "", "label": PUBLIC}


class Call(Future[Step]):
    def __init__(self) -> None:
        super().__init__()
        self.interrupt = Interrupt()

    def stop(self) -> None:
        """Drop it if it has not begun, and else end it early. The guest's other calls go on."""
        if not (self.cancel() or self.done()):
            self.interrupt.request()


class _Request(NamedTuple):
    call: ToolCall
    approver: Approver
    ready: Tool | None
    on_progress: Callable[[Progress], None] | None
    answer: Call


class Guest:
    """Use it from any thread."""

    def __init__(
        self, nava: Starting, name: str, limits: Sequence[Limits], run: str | None
    ) -> None:
        self.name = name
        self.run = run  # None until its first call.
        self.wanted: Callable[[], bool] = bool  # For an open call: whether a person wants the run.
        self._nava, self._limits = nava, tuple(limits)
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._left_over: list[_Request] = []  # It came as the run was being let go.
        self._starting = threading.Lock()
        self._host: threading.Thread | None = None
        self._closed = False
        self._links: dict[str, Link | None] = {}
        self._read_at = 0.0
        nava.interrupt = self._interrupts = guests.Interrupts()
        root = nava._checked(nava.workspace)
        self._settings = self._as_guest(nava._settings(root))
        nava._tools = {n: t for n, t in nava._tools.items() if t.suite not in FOR_OUR_AGENTS}

    def tools(self) -> list[ToolSpec]:
        return [tool.spec() for tool in self._within_reach(self._nava, self._settings)]

    def offers(self) -> list["Offered"]:
        """Its tools by the settings as they are now, which its next call will find."""
        from nava.app.offering import offered

        with self._nava._scout() as nava:
            settings = self._as_guest(nava._settings(nava.workspace))
            return list(map(offered, self._within_reach(nava, settings)))

    def _within_reach(self, nava: Starting, settings: Settings) -> list[type[Tool]]:
        staff = nava._staff(nava.workspace, settings)
        rules = Rules(settings, nava._role, str(nava.workspace), staff.role(nava._role))
        return [tool for tool in nava._tools.values() if not staff.withheld(tool, rules)]

    def submit(
        self,
        tool: str,
        arguments: object,
        approver: Approver,
        ready: Tool | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> Call:
        """Gives the step once its receipt is durable.

        An approver that gives None leaves the call not started. `ready` is a call that is not
        among the tools, such as one that the guest carries out itself.
        """
        call = ToolCall(id="", tool=tool, arguments=to_json(arguments).decode())
        with self._starting:
            if self._closed:
                raise RuntimeError("The guest is closed.")
            self._requests.put(request := _Request(call, approver, ready, on_progress, Call()))
            if self._host is None:
                self._host = threading.Thread(target=self._live, name=self.name, daemon=True)
                self._host.start()
        return request.answer

    def close(self) -> None:
        """Stop the calls in hand, and record the run's end."""
        with self._starting:
            self._closed = True
            self._requests.put(None)
        if self._host:
            self._host.join()
        self._nava.close()

    def _as_guest(self, settings: Settings) -> Settings:
        given = self._nava._choices.budget  # By a program, for this very guest.
        budget = settings.budget.model_copy(
            update={key: most for key, most in UNLIMITED.items() if key not in given}
        )
        ceiling = (*settings.ceiling, *self._limits)
        return settings.model_copy(update={"budget": budget, "ceiling": ceiling})

    def _outdated(self) -> bool:
        """Whether the settings or a server's approval have changed since the run was taken up."""
        if time.monotonic() - self._read_at < REREAD_S:
            return False
        nava, self._read_at = self._nava, time.monotonic()
        with suppress(NavaError), nava._scout() as scout:
            settings = self._as_guest(scout._merged(nava.workspace, None))
            return (settings, nava._links(settings)) != (self._settings, self._links)
        return True  # Taking it up again reports the fault.

    def _live(self) -> None:
        while request := (self._left_over.pop() if self._left_over else self._requests.get()):
            try:
                with self._held() as (kernel, wanted):
                    self._attend(kernel, request, wanted)
            except BaseException as error:
                if not request.answer.done():
                    request.answer.set_exception(error)

    @contextmanager
    def _held(self) -> Iterator[tuple[Kernel, Callable[[], bool]]]:
        nava, root = self._nava, self._nava.workspace
        nava.interrupt.clear()
        nava._close_dead_runs()
        self._settings = settings = self._as_guest(nava._settings(root))
        self._links, self._read_at = nava._links(settings), time.monotonic()
        with ExitStack() as stack:
            journal = resumed = None
            with suppress(Erased):
                journal = self.run and stack.enter_context(nava._taken_over(self.run, MAIN))
            masker = nava._masker(root, settings, journal.state if journal else None)
            if journal:
                recorded, masks = nava._to_record(settings, masker)
                resumed = e.RunResumed(settings=recorded, masks=masks)
            else:
                journal = stack.enter_context(nava._begun(self._started(settings, masker)))
            self.run = journal.state.id
            staff = stack.enter_context(closing(nava._staff(root, settings)))
            kernel = stack.enter_context(nava._kernel(journal, staff, settings, masker))
            gateway = Gateway(kernel)
            if resumed:
                gateway.resume(resumed, "")
            self.wanted = stack.enter_context(nava._presence.offered(self.run))
            if_idle = stack.enter_context(nava._presence.offered(self.run, if_idle=True))
            with kernel.away():
                yield kernel, lambda: self.wanted() or (if_idle() and not kernel.jobs)
            gateway.end(
                gateway.interruption() if nava.interrupt.killed else e.RunEnded(status="done")
            )

    def _started(self, settings: Settings, masker: Masker) -> e.RunStarted:
        nava, objective = self._nava, f"Calls by {self.name}"
        started = nava._describe_run(objective, nava.workspace, settings, nava._role, masker)
        own = {"guest": started.objective.removeprefix("Calls by "), "tools": tuple(self.tools())}
        return nava._as_recorded(started.model_copy(update=own | _NO_PROMPT), masker)

    def _attend(self, kernel: Kernel, first: _Request, wanted: Callable[[], bool]) -> None:
        """Its threads last as long as the run is held, since a job dies with its thread."""
        busy: set[Call] = set()

        def serve(request: _Request) -> None:
            try:
                if request.answer.set_running_or_notify_cancel():
                    call, approver, ready, on_progress, answer = request
                    cancellable = partial(self._interrupts.including, answer.interrupt)
                    own = guests.reporting(kernel, on_progress) if on_progress else kernel
                    answer.set_result(guests.serve(own, call, approver, ready, cancellable))
            except BaseException as error:
                request.answer.set_exception(error)
                broken.append(error)
            finally:
                busy.discard(request.answer)

        broken: list[BaseException] = []
        request: _Request | None = first
        with ThreadPoolExecutor(MAX_AT_ONCE) as threads:
            while request:
                busy.add(request.answer)
                threads.submit(serve, request)
                request = self._next(kernel, lambda: bool(busy), lambda: wanted() or bool(broken))
            if busy:
                kernel.interrupt.request()
        if broken:
            raise broken[0]

    def _next(
        self, kernel: Kernel, busy: Callable[[], bool], wanted: Callable[[], bool]
    ) -> _Request | None:
        """None when it is time to let go of the run."""
        since = time.monotonic()
        while not kernel.interrupt.killed:
            if busy() or kernel.jobs:
                since = time.monotonic()
            if (wanted() and not busy()) or time.monotonic() - since > IDLE_S:
                break
            with suppress(Empty):
                if (request := self._requests.get(timeout=2 * POLL_S)) is None:
                    self._requests.put(None)  # For `_live`.
                # The switch may be off again by now, and new rules may have been written.
                elif kernel.interrupt.killed or (not (busy() or kernel.jobs) and self._outdated()):
                    self._left_over.append(request)
                    break
                return request
        return None
