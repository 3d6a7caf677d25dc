"""Putting together the kernel that a run's gateway works with."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from nava.adapters.sandbox.best import BestSandbox
from nava.adapters.web.http import HttpWeb
from nava.app.listeners import asking
from nava.app.services import OPENERS, Parts
from nava.app.wiring import Wiring
from nava.domain.files import portable
from nava.domain.mcp import Connection, Server
from nava.domain.ports import Staff
from nava.domain.sandbox import Confinement
from nava.domain.secrets import Masker
from nava.domain.settings import Settings
from nava.gateway.crew import Crew
from nava.gateway.journal import Journal
from nava.gateway.kernel import Clock, Kernel


class Assembly(Wiring):
    @contextmanager
    def _kernel(
        self,
        journal: Journal,
        staff: Staff,
        settings: Settings,
        masker: Masker,
        seen_as: Path | None = None,
    ) -> Iterator[Kernel]:
        state, interrupt, root = journal.state, self.interrupt, self._root_of(journal.state)
        if interrupt.killed:
            interrupt.clear()  # That was an earlier run's. The switch is read again.
        skills, seen_as = self._skills(root), seen_as or self._original(root)
        lent, secret = skills.outside(state.main.rules_under(settings)) if skills else ((), ())
        with ExitStack() as parts:

            def sandbox(kind: str, readable: Sequence[str] = ()) -> BestSandbox:
                passed = [n for n in settings.sandbox.pass_env if n not in settings.model_keys]
                shown, shut = (
                    (*settings.sandbox.readable, *readable, *lent),
                    [*self._protected, *secret],
                )
                own = {"kind": kind, "pass_env": passed, "readable": shown}
                chosen = settings.sandbox.model_copy(update=own)
                owner, notice = self._owner(state.id), self._observer.notice
                return BestSandbox(root, shut, chosen, interrupt, notice, seen_as, owner)

            def connect(name: str, server: Server, confinement: Confinement) -> Connection:
                from nava.adapters.mcp.connection import SdkConnection
                from nava.adapters.mcp.local import Local
                from nava.adapters.mcp.remote import Remote

                if server.url:
                    way = Remote(name, server, confinement.env, self._logins(), masker.learn)
                    return SdkConnection(name, way)
                same_kind = partial(sandbox, kernel.sandbox.name or "none")
                return SdkConnection(name, Local(server, root, confinement, same_kind))

            commands = sandbox(settings.sandbox.kind)
            for_services = Parts(settings, interrupt, commands, self.home)
            kernel = Kernel(
                journal=journal,
                staff=staff,
                crew=(crew := parts.enter_context(closing(Crew(interrupt)))),
                inbox=self._inbox,
                tools=self._tools,
                sandbox=parts.enter_context(closing(commands)),
                containers=parts.enter_context(closing(sandbox("docker"))),
                workspace=parts.enter_context(closing(self._workspace_of(state, settings))),
                web=HttpWeb(interrupt),
                connect=connect,
                recall=self._memory(state.project, settings.memory.embeddings),
                briefing=self._briefing(state),
                open_service=lambda service: OPENERS[service.name](for_services),
                vault=self._lendable(settings),
                masker=masker,
                approver=asking(self._approver, self._loop, self._observer.notice),
                loop=self._loop,
                skills=skills,
                kill_switch=self._kill_switch,
                interrupt=interrupt,
                clock=Clock(state.spent.elapsed_s),
                homes=(portable(Path.home().resolve().as_posix()), portable(self.home.as_posix())),
            )
            parts.enter_context(self._kill_switch.watched(interrupt))
            parts.enter_context(crew.floor)
            parts.callback(kernel.close_models)
            yield parts.enter_context(closing(kernel))
