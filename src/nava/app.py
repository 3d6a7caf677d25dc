"""The `Nava` facade: every operation that a way in can offer, and the one place of wiring."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nava.adapters.home import FilePresence, nava_home, protected_paths
from nava.adapters.models import open_model
from nava.adapters.project_notes import read_notes
from nava.adapters.sandbox.best import BestSandbox
from nava.adapters.settings_files import FILE_NAME, load_settings, overlay, read_layer
from nava.adapters.workspace.local import LocalWorkspace
from nava.agents.decider import DECIDER_VERSION
from nava.agents.loop import drive
from nava.agents.prompt import system_prompt
from nava.domain.errors import LedgerError, NavaError, UsageError
from nava.domain.events import Record, RunStarted
from nava.domain.files import Change, native, net, portable, within
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Approver, Observer
from nava.domain.reports import Fault, Plan, Replay, Summary, Verification
from nava.domain.settings import Settings, matching
from nava.gateway.checks import GATEWAY_VERSION
from nava.gateway.gateway import Gateway
from nava.gateway.journal import PROCESS_DIED, Journal
from nava.gateway.kernel import Kernel
from nava.gateway.restore import restore
from nava.ledger.envelope import unseal
from nava.ledger.ledger import Ledger
from nava.ledger.verify import verify
from nava.projections.locks import LockTable
from nava.projections.run import RunState, fold
from nava.replay.diff import patch
from nava.replay.replay import replay
from nava.replay.undo import plan_reversal
from nava.tools import BUILT_IN

if TYPE_CHECKING:
    from nava.projections.listings import Listings

MAIN_AGENT = "main"
PERSON = ""  # Events that no agent caused.
MAX_CHECKPOINT_BYTES = 64 * 1024

StrPath = str | os.PathLike[str]


class Nava:
    """Use one from one thread at a time. Any number can share a home."""

    def __init__(
        self,
        workspace: StrPath = ".",
        *,
        model: str | None = None,
        base_url: str | None = None,
        api_key_env: str | None = None,
        config: StrPath | None = None,
        home: StrPath | None = None,
        approver: Approver = lambda _: None,
        observer: Observer | None = None,
    ) -> None:
        self.home = Path(home).resolve() if home else nava_home()
        self.workspace = Path(workspace).resolve()
        self.interrupt = Interrupt()
        self._config = Path(config) if config else None
        self._model_flags = {"name": model, "base_url": base_url, "api_key_env": api_key_env}
        self._approver = approver
        self._observer = observer or Observer()
        self._presence = FilePresence(self.home / "live")
        self._tools = BUILT_IN
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    @cached_property
    def _ledger(self) -> Ledger:
        return self._open.enter_context(closing(Ledger(self.home, [LockTable()])))

    @cached_property
    def _protected(self) -> list[str]:
        return protected_paths(self.home)

    @cached_property
    def _listings(self) -> "Listings":
        from nava.projections.listings import Listings  # SQLAlchemy is slow to import.

        return Listings(self._ledger, self.home / "listings.db")

    # Acting

    def run(self, objective: str) -> Summary:
        if not objective.strip():
            raise UsageError('Say what the agent should do, as in: nava run "fix the failing test"')
        root, notice = self._checked(self.workspace), self._observer.notice
        settings = load_settings(self.home, root, self._config, self._model_flags, notice)
        run = os.urandom(6).hex()
        sandbox = BestSandbox(root, self._protected, settings.sandbox, self.interrupt, notice)
        model = open_model(settings.model, self.home / FILE_NAME)
        with closing(model), closing(sandbox):
            started = self._describe_run(objective, settings)
            ledger = self._ledger
            with self._presence.claim(run):
                [first] = ledger.append(run, MAIN_AGENT, [started])
                self._observer.recorded(first)
                journal = self._journal(RunState(first), MAIN_AGENT)
                with self._workspace_of(journal.state) as workspace:
                    parts = (model, self._tools, workspace, sandbox, self._approver, self.interrupt)
                    drive(Gateway(Kernel(journal, *parts)))
        return journal.state.summary()

    def _describe_run(self, objective: str, settings: Settings) -> RunStarted:
        workspace = portable(self.workspace.as_posix())
        closed = matching(settings.policy.deny + settings.policy.ask, "read")

        def may_read(path: str) -> bool:
            protected = any(within(path, folder) for folder in self._protected)
            return not protected and not closed(os.path.relpath(path, self.workspace))

        notes = read_notes(self.workspace, may_read)
        return RunStarted(
            objective=objective.encode(errors="replace").decode(),
            workspace=workspace,
            settings=settings,
            system_prompt=system_prompt(workspace, platform.system(), str(date.today()), notes),
            tools=tuple(tool.spec() for tool in self._tools.values()),
            decider_version=DECIDER_VERSION,
            gateway_version=GATEWAY_VERSION,
        )

    def undo(self, run: str) -> Plan:
        """Take back all that a run changed, or, if someone's work is in the way, nothing."""
        with self._taken_over(run) as journal:
            state = journal.state
            if state.undone or not state.own_changes():
                return Plan([], [], [])
            with self._workspace_of(state) as workspace:
                return restore(
                    journal,
                    workspace,
                    self.interrupt,
                    lambda: plan_reversal(state.own_changes(), workspace),
                )

    @contextmanager
    def _taken_over(self, run: str) -> Iterator[Journal]:
        run = self.resolve(run)
        with self._presence.claim(run) as free:
            if not free:
                raise NavaError(f"Run {run} is in use by a live process. Wait for it, or stop it.")
            journal = self._journal(fold(self._ledger.records(run)), PERSON)
            if journal.state.status == "running" or journal.state.undoing:
                journal.stage(PROCESS_DIED)
                journal.commit()
            yield journal

    def _journal(self, state: RunState, agent: str) -> Journal:
        return Journal(self._ledger, state, agent, self._presence, self._observer)

    def _workspace_of(self, state: RunState) -> "closing[LocalWorkspace]":
        root = self._checked(Path(native(state.started.workspace)))
        limits, notice = state.settings.snapshots, self._observer.notice
        return closing(LocalWorkspace(root, self._ledger.content, limits, self._protected, notice))

    def _checked(self, root: Path) -> Path:
        if not root.is_dir():
            raise UsageError(f"The workspace {root} is not a folder.")
        if root == root.parent or any(within(root.as_posix(), path) for path in self._protected):
            raise UsageError(f"{root} cannot be a workspace. Choose a project's folder.")
        return root

    # Reading runs

    def resolve(self, run: str) -> str:
        """The id of a run, given that, a unique prefix of it, or `latest`."""
        if run == "latest":
            if latest := self._ledger.last_run_with(RunStarted):
                return latest
            raise UsageError("There are no runs yet.")
        found = self._ledger.runs(run.lower(), limit=5) if run.isalnum() else []
        if not found:
            raise UsageError(f"There is no run {run!r}. `nava runs` lists them.")
        if len(found) > 1:
            raise UsageError(f"{run!r} could be {' or '.join(found)}. Give more of the id.")
        return found[0]

    def last_to_change_files(self) -> str:
        """The latest run that changed files in this workspace, or in one that holds it."""
        folders = [portable(path.as_posix()) for path in (self.workspace, *self.workspace.parents)]
        if found := self._listings.last_to_change(folders):
            return found.run_id
        raise UsageError(
            f"No run has changed files in {self.workspace}. Name one from `nava runs`."
        )

    def runs(self, limit: int | None = None) -> list[Summary]:
        if gap := self._ledger.gap():
            self._observer.notice(f"The ledger is not whole: {gap}. Run `nava audit verify`.")
        return [
            self.state(run.run_id).summary() if run.status == "running" else run
            for run in self._listings.newest_first(limit)
        ]

    def state(self, run: str) -> RunState:
        run = self.resolve(run)
        state = fold(self._ledger.records(run))
        if state.status == "running":
            with self._presence.claim(run) as dead:
                if dead:
                    state = fold(self._ledger.records(run))  # It may have ended just now.
                    state.apply(PERSON, PROCESS_DIED)
        return state

    def diff(self, run: str) -> Iterator[tuple[Change, bytes]]:
        """A run's net changes, each with its patch."""
        for change in net(self.state(run).own_changes()):
            yield change, patch(change, self._ledger.content)

    def replay(self, run: str, config: StrPath | None = None) -> Replay:
        """With `config`, the run is judged as if that file had been added to its settings."""
        records = list(self._ledger.records(self.resolve(run)))
        settings = RunState(records[0]).settings
        if config:
            settings = overlay(settings, read_layer(Path(config)))
        return replay(records, self._tools, settings)

    def rebuild(self) -> int:
        """Drop every projection and fold it again. Gives the number of runs."""
        self._ledger.rebuild_projections()
        return self._listings.rebuild()

    # Auditing

    def verify(
        self, checkpoint: StrPath | None = None, progress: Callable[[int], None] = lambda _: None
    ) -> Verification:
        """With `checkpoint`, the ledger must also extend the signed note in that file."""
        try:
            ledger = self._ledger
        except LedgerError as error:
            return Verification(0, "", (Fault(None, str(error)),))
        witnessed = {}
        if checkpoint:
            try:
                with open(checkpoint, "rb") as file:
                    witnessed[str(checkpoint)] = ledger.verifier.open(
                        file.read(MAX_CHECKPOINT_BYTES)
                    )
            except OSError as error:
                raise UsageError(f"Cannot read {checkpoint}: {error.strerror}.") from error
            except ValueError as error:
                return Verification(0, "", (Fault(None, f"{checkpoint} does not fit: {error}"),))
        return verify(ledger, witnessed, progress=progress)

    def log(self, run: str | None = None) -> Iterator[tuple[Record, bytes]]:
        """Each event, with the exact bytes of its envelope."""
        for envelope, line, payload in self._ledger.entries(run and self.resolve(run)):
            yield unseal(envelope, payload), line

    def checkpoint(self) -> str:
        if gap := self._ledger.gap():
            raise LedgerError(f"The ledger is not whole: {gap}. Run `nava audit verify`.")
        return self._ledger.verifier.note(*self._ledger.head()).decode()

    def verifier_key(self) -> str:
        return str(self._ledger.verifier)

    def accept_restore(self) -> str | None:
        """Go on from a restored database. Gives the gap that was recorded, if there was one."""
        if faults := verify(self._ledger, against_anchor=False).faults:
            raise LedgerError(
                f"This database is damaged, not just old: {faults[0].reason}. Restore a whole "
                "backup, or set NAVA_HOME to a new folder to start another ledger."
            )
        if gap := self._ledger.gap():
            self._ledger.accept_restore()
        return gap
