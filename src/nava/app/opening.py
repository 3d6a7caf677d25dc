"""Opening a home's ledger, and taking hold of a run in it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nava.adapters.home import FileKillSwitch
from nava.adapters.presence import Attendance
from nava.adapters.settings_files import home_settings
from nava.app.listeners import Listeners
from nava.domain.errors import InUse, UsageError
from nava.domain.events import Event, RunStarted
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Observer
from nava.domain.settings import Settings
from nava.gateway.journal import PROCESS_DIED, Journal
from nava.ledger.ledger import Ledger
from nava.ledger.recorder import FILE_NAME
from nava.projections.agent import MAIN
from nava.projections.approvals import ApprovalTable
from nava.projections.latest import latest_run
from nava.projections.locks import LockTable
from nava.projections.memories import MemoryTable
from nava.projections.pins import PatchTable, PinTable
from nava.projections.run import RunState, fold
from nava.projections.undos import UnfinishedUndos

if TYPE_CHECKING:
    from nava.ledger.postgres.leases import Leases

PERSON = ""  # Events that no agent caused.
KERNEL_TABLES = (
    LockTable(),
    UnfinishedUndos(),
    ApprovalTable(),
    PinTable(),
    MemoryTable(),
    PatchTable(),
)


def new_run_id() -> str:
    return os.urandom(6).hex()


class Opening:
    def __init__(self, home: Path, observer: Observer | None) -> None:
        self.home = home
        self.interrupt = Interrupt()
        self._observer = Listeners(observer)
        self._open = ExitStack()
        self._writers = 0

    def close(self) -> None:
        self._open.close()
        for part in ("_where", "_connected", "_presence", "_kill_switch", "_listings"):
            self.__dict__.pop(part, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _where(self) -> Settings:
        return home_settings(self.home)

    @property
    def _url(self) -> str:
        """Of the ledger, if it is shared."""
        return self._where.ledger.url

    @property
    def _has_ledger(self) -> bool:
        return bool(self._url) or (self.home / FILE_NAME).exists()

    @cached_property
    def _connected(self) -> "tuple[Ledger, Leases | None]":
        where = self._where.ledger
        ledger = self._open.enter_context(closing(Ledger(self.home, KERNEL_TABLES, where.url)))
        if not where.url:
            return ledger, None
        from nava.app.sharing import leases_on

        return ledger, leases_on(ledger, where.lease_s, self.interrupt, self._observer, self._open)

    @property
    def _ledger(self) -> Ledger:
        return self._connected[0]

    @cached_property
    def _presence(self) -> Attendance:
        return Attendance(self.home / "live", self._connected[1] if self._url else None)

    @cached_property
    def _kill_switch(self) -> FileKillSwitch:
        if self._url and (leases := self._connected[1]):
            from nava.app.sharing import SharedKillSwitch

            return SharedKillSwitch(self.home, self._ledger, leases)
        return FileKillSwitch(self.home)

    def _record(self, event: Event, run: str = "") -> None:
        """What a person did."""
        self._ledger.append(run, PERSON, [event], settle=True)

    def resolve(self, run: str) -> str:
        """The id of a run, given that, a unique prefix of it, or `latest`."""
        if run == "latest":
            return latest_run(self._ledger)
        found = self._ledger.runs(run.lower(), limit=5) if run.isalnum() else []
        if not found:
            raise UsageError(f"There is no run {run!r}. `nava runs` lists them.")
        if len(found) > 1:
            raise UsageError(f"{run!r} could be {' or '.join(found)}. Give more of the id.")
        return found[0]

    def _journal(self, state: RunState, agent: str) -> Journal:
        return Journal(self._ledger, state, agent, self._presence, self._observer)

    @contextmanager
    def _begun(self, started: RunStarted, run: str | None = None) -> Iterator[Journal]:
        run, ledger = run or new_run_id(), self._ledger
        with self._presence.claim(run), self._writing_content():
            [first] = ledger.append(run, MAIN, [started])
            self._observer.recorded(first)
            yield self._journal(RunState(first), MAIN)

    @contextmanager
    def _taken_over(
        self, run: str, agent: str = PERSON, *, insist: bool = False
    ) -> Iterator[Journal]:
        """The death of the run's last process is staged, for the first commit to record.

        With `insist`, a guest lets go even if that ends its jobs, or closes a call unreported.
        """
        run = self.resolve(run)
        if not insist:
            self._presence.ask_idle(run)
        with self._presence.claim(run, ask=insist) as free:
            if not free:
                raise InUse(f"Run {run} is in use by a live process. Wait for it, or stop it.")
            journal = self._journal(fold(self._ledger.records(run)), agent)
            if journal.state.status == "running" or journal.state.undoing:
                journal.stage(PROCESS_DIED)
            with self._writing_content():
                yield journal

    @contextmanager
    def _writing_content(self) -> Iterator[None]:
        """Once the last claim is gone, `nava gc` may rewrite any pack, so none stays open."""
        self._writers += 1
        try:
            yield
        finally:
            self._writers -= 1
            if not self._writers:
                self._ledger.content.close()

    @contextmanager
    def _reading_content(self) -> Iterator[None]:
        """`nava gc` does not start while any claim is held."""
        with self._presence.claim(f"reader-{os.urandom(4).hex()}"):
            yield
