"""Opening NAVA's parts and joining them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from nava.adapters.home import FilePresence, nava_home, protected_paths
from nava.adapters.sandbox.best import BestSandbox
from nava.adapters.settings_files import load_settings
from nava.adapters.workspace.local import LocalWorkspace
from nava.domain.errors import NavaError, UsageError
from nava.domain.events import RunStarted
from nava.domain.files import listed, native, within
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Approver, Model, Observer
from nava.domain.settings import Settings
from nava.domain.tool import Tool
from nava.gateway import restore
from nava.gateway.gateway import Gateway
from nava.gateway.journal import PROCESS_DIED, Journal
from nava.gateway.kernel import Clock, Kernel
from nava.ledger.ledger import Ledger
from nava.projections.locks import LockTable
from nava.projections.run import RunState, fold
from nava.projections.undos import UnfinishedUndos, unfinished_undos
from nava.tools import BUILT_IN

MAIN_AGENT = "main"
PERSON = ""  # Events that no agent caused.

StrPath = str | os.PathLike[str]


class Wiring:
    def __init__(
        self,
        workspace: StrPath = ".",
        *,
        model: str | None = None,
        base_url: str | None = None,
        api_key_env: str | None = None,
        config: StrPath | None = None,
        home: StrPath | None = None,
        tools: Sequence[type[Tool]] = (),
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
        self._tools = BUILT_IN | {tool.name: tool for tool in tools}
        self._open = ExitStack()
        self._writers = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    @cached_property
    def _ledger(self) -> Ledger:
        ledger = Ledger(self.home, [LockTable(), UnfinishedUndos()])
        return self._open.enter_context(closing(ledger))

    @cached_property
    def _protected(self) -> list[str]:
        return protected_paths(self.home)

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

    def _settings(self, root: Path, recorded: Settings | None = None) -> Settings:
        flags, notice = self._model_flags, self._observer.notice
        return load_settings(self.home, root, self._config, flags, notice, recorded)

    def _checked(self, root: Path) -> Path:
        if not root.is_dir():
            raise UsageError(f"The workspace {root} is not a folder.")
        return self._allowed(root)

    def _allowed(self, root: Path) -> Path:
        if root == root.parent or any(within(root.as_posix(), path) for path in self._protected):
            raise UsageError(f"{root} cannot be a workspace. Choose a project's folder.")
        return root

    def _root_of(self, state: RunState) -> Path:
        return self._checked(Path(native(state.started.workspace)))

    def _journal(self, state: RunState, agent: str) -> Journal:
        return Journal(self._ledger, state, agent, self._presence, self._observer)

    @contextmanager
    def _begun(self, started: RunStarted) -> Iterator[Journal]:
        run, ledger = os.urandom(6).hex(), self._ledger
        with self._presence.claim(run), self._writing_content():
            [first] = ledger.append(run, MAIN_AGENT, [started])
            self._observer.recorded(first)
            yield self._journal(RunState(first), MAIN_AGENT)

    @contextmanager
    def _taken_over(self, run: str, agent: str = PERSON) -> Iterator[Journal]:
        """The death of the run's last process is staged, for the first commit to record."""
        run = self.resolve(run)
        with self._presence.claim(run) as free:
            if not free:
                raise NavaError(f"Run {run} is in use by a live process. Wait for it, or stop it.")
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

    def _workspace_of(self, state: RunState, settings: Settings | None = None) -> LocalWorkspace:
        return LocalWorkspace(
            self._root_of(state),
            self._ledger.content,
            (settings or state.settings).snapshots,
            self._protected,
            self._observer.notice,
            state.own_changes(),
        )

    @contextmanager
    def _gateway(
        self, journal: Journal, model: Model, settings: Settings, seen_as: Path | None = None
    ) -> Iterator[tuple[Gateway, LocalWorkspace]]:
        state, interrupt, notice = journal.state, self.interrupt, self._observer.notice
        root, clock = self._root_of(state), Clock(state.spent.elapsed_s)
        sandbox = BestSandbox(root, self._protected, settings.sandbox, interrupt, notice, seen_as)
        with closing(sandbox), closing(self._workspace_of(state, settings)) as workspace:
            parts = (model, self._tools, workspace, sandbox, self._approver, interrupt, clock)
            with closing(Gateway(Kernel(journal, *parts))) as gateway:
                yield gateway, workspace

    def _finish_undos(self) -> list[str]:
        """Carry out the rest of each undo or redo whose process died. Gives their runs."""
        finished = []
        for run in unfinished_undos(self._ledger.recorder):
            try:
                with self._taken_over(run) as journal:
                    finished += [run] * self._finish_undo(journal)
            except NavaError as error:
                self._observer.notice(f"An undo of run {run} is not finished. {error}")
        return finished

    def _finish_undo(self, journal: Journal) -> bool:
        state = journal.state
        if (plan := state.history.planned) is None:
            return False
        self._root_of(state)
        left = restore.finish(journal, lambda: self._workspace_of(state), self.interrupt, plan)
        self._observer.notice(
            f"Finished the interrupted {'redo' if plan.redo else 'undo'} of run {state.id}."
            + f" Left, since they have changed in the meantime: {listed(left)}." * bool(left)
        )
        return True
