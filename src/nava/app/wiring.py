"""Opening NAVA's parts: the ledger, the settings, memory and the workspace."""

import os
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nava.adapters.home import FileKillSwitch, nava_home
from nava.adapters.presence import Attendance
from nava.adapters.settings_files import Choices, chosen_layers, home_settings, standing_layers
from nava.adapters.vault import Vault, VaultEntry
from nava.adapters.workspace import zones
from nava.adapters.workspace.local import LocalWorkspace
from nava.app import toolbox
from nava.app.listeners import Listeners, PersonsApprover
from nava.app.recalling import ProjectMemory, project_of
from nava.domain.errors import InUse, UsageError
from nava.domain.events import Briefed, Event, RunStarted
from nava.domain.files import SKILL_FOLDERS, native, portable, within
from nava.domain.interrupt import Interrupt
from nava.domain.layers import Layer, merged, tightening
from nava.domain.mcp import Link
from nava.domain.ports import Observer
from nava.domain.roles import DEFAULT_ROLE
from nava.domain.settings import Settings
from nava.domain.tool import RESULT_TOOL
from nava.gateway.journal import PROCESS_DIED, Journal
from nava.ledger.keys import local_key
from nava.ledger.ledger import Ledger
from nava.ledger.recorder import FILE_NAME
from nava.projections.agent import MAIN
from nava.projections.approvals import ApprovalTable
from nava.projections.latest import latest_run
from nava.projections.locks import LockTable
from nava.projections.memories import Memories, MemoryTable
from nava.projections.pins import PatchTable, PinTable, approved_link, trusted_digest
from nava.projections.run import RunState, fold
from nava.projections.undos import UnfinishedUndos
from nava.tools import BUILT_IN

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from nava.adapters.mcp.remote import Logins
    from nava.app.skill_set import SkillSet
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

StrPath = str | os.PathLike[str]


def new_run_id() -> str:
    return os.urandom(6).hex()


class Wiring:
    def __init__(
        self,
        workspace: StrPath = ".",
        *,
        model: str | None = None,
        base_url: str | None = None,
        api_key_env: str | None = None,
        config: StrPath | None = None,
        profile: str | None = None,
        role: str | None = None,
        budget: Mapping[str, float] | None = None,
        home: StrPath | None = None,
        tools: Sequence[toolbox.Given] = (),
        approver: PersonsApprover = lambda _: None,
        observer: Observer | None = None,
    ) -> None:
        self.home = Path(home).resolve() if home else nava_home()
        self.workspace = Path(workspace).resolve()
        self.interrupt = Interrupt()
        flags = {"name": model, "base_url": base_url, "api_key_env": api_key_env}
        self._choices = Choices(Path(config) if config else None, profile, flags, budget or {})
        self._role = role or DEFAULT_ROLE
        self._approver = approver
        self._observer = Listeners(observer)
        self._vault = Vault(self.home / "keys")
        self._tools = {tool.name: tool for tool in BUILT_IN}
        toolbox.add(self._tools, tools)
        self._unapproved: list[str] = []
        self._opened: dict[tuple[str, str], ProjectMemory] = {}
        self._skill_sets: dict[Path, SkillSet | None] = {}
        self._copies: dict[Path, Path] = {}  # A worker's: each workspace, with its copy here.
        self._loop: AbstractEventLoop | None = None
        self._open = ExitStack()
        self._writers = 0
        self._driving = threading.Lock()
        self._inbox: deque[str] = deque()
        self._too_late: list[str] | None = None  # For earlier runs. None until one has begun.

    def _twin(self) -> Self:
        """Another with the same choices, for work on another thread."""
        twin = type(self)(self.workspace, home=self.home, role=self._role, approver=self._approver)
        twin._choices, twin._tools = self._choices, dict(self._tools)
        twin._tools.pop(RESULT_TOOL, None)  # It belongs to the run in hand.
        twin._observer = Listeners(self._observer)
        if "_where" in vars(self):
            twin._where = self._where
        return twin

    def close(self) -> None:
        self._open.close()
        for part in ("_where", "_connected", "_presence", "_kill_switch", "_listings"):
            self.__dict__.pop(part, None)
        self._opened.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The ledger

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

    # Settings

    def _layers(self, root: Path) -> tuple[list[Layer], list[Layer]]:
        """Those that always apply here, and those that were chosen this time."""

        def trusted() -> list[str]:
            name = portable((self._original(root) or root).as_posix())
            return trusted_digest(self._ledger.recorder, name).split()

        standing = standing_layers(self.home, root, self._choices, trusted, self._observer.notice)
        return standing, chosen_layers(standing, self._choices)

    def _settings(self, root: Path, recorded: Settings | None = None) -> Settings:
        """A run that goes on keeps its `recorded` settings, and gains only new restrictions."""
        settings = self._merged(root, recorded)
        if settings.ledger.url not in ("", self._url):
            raise UsageError(f"A home has one ledger, so ledger.url goes in {self.home}/nava.yaml.")
        self._load_tools(settings)
        self._skill_sets.clear()  # Each run reads them afresh.
        return settings

    def _load_tools(self, settings: Settings) -> None:
        for name in settings.plugins:
            toolbox.add(self._tools, toolbox.plugin(name))
        links = self._links(settings)
        self._tools = toolbox.with_servers(self._tools, [link for link in links.values() if link])
        self._unapproved = [name for name, link in links.items() if not link]

    def _links(self, settings: Settings) -> dict[str, Link | None]:
        """Each server that is on, with its approval if it has one."""
        servers = ((k, v) for k, v in settings.mcp_servers.items() if v.enabled)
        return {name: approved_link(self._ledger.recorder, name, each) for name, each in servers}

    def _merged(self, root: Path, recorded: Settings | None) -> Settings:
        standing, chosen = self._layers(root)
        if recorded is None:
            return merged(standing + chosen)
        now = merged(standing)
        current = now.model_dump(exclude_defaults=True, exclude={"budget"})
        current["security_switches"] = now.security_switches.model_dump(exclude_unset=True)
        return merged([Layer("", tightening(recorded, current)[0]), *chosen], recorded)

    def _skills(self, root: Path) -> "SkillSet | None":
        """None if there is no folder for them."""
        if root not in self._skill_sets:
            places = (*(root / name for name in SKILL_FOLDERS), Path.home() / SKILL_FOLDERS[0])
            self._skill_sets[root] = None
            if found := list(filter(os.path.isdir, places)):
                from nava.app.skill_set import SkillSet

                parts = self._protected, self._ledger, self._original(root)
                self._skill_sets[root] = SkillSet(root, found, *parts)
        return self._skill_sets[root]

    def _lendable(self, settings: Settings) -> dict[str, VaultEntry]:
        """The model's key is never lent to a call."""
        keys = settings.model_keys
        return {name: entry for name, entry in self._vault.entries().items() if name not in keys}

    def _local_key(self, purpose: str) -> bytes:
        return local_key(self._ledger.keys_folder, purpose)

    def _logins(self) -> "Logins":
        from nava.adapters.mcp.remote import Logins

        return Logins(self._ledger.keys_folder, self._local_key("logins"))

    # Memory

    @property
    def _memories(self) -> Memories:
        return Memories(self._ledger.recorder)

    def _project_of(self, root: Path) -> str:
        return project_of(root, self._memories)

    def _memory(self, project: str, model: str = "") -> ProjectMemory:
        if (project, model) not in self._opened:
            memory = ProjectMemory(
                self._ledger, self.home, project, model, self._indexing, self._reading_content
            )
            self._opened[project, model] = self._open.enter_context(closing(memory))
        return self._opened[project, model]

    def _indexing(self, what: str, done: int, total: int | None) -> None:
        self.interrupt.check()
        self._observer.progress(what, done, total)

    def _briefing(self, state: RunState) -> str:
        """Nothing, once it has been erased."""
        records = self._ledger.records(shelf) if (shelf := state.started.briefing) else ()
        return "".join(each.event.text for each in records if isinstance(each.event, Briefed))

    # The workspace

    @cached_property
    def _protected(self) -> list[str]:
        return zones.protected_paths(self.home)

    def _checked(self, root: Path) -> Path:
        if not root.is_dir():
            raise UsageError(f"The workspace {root} is not a folder.")
        return self._allowed(root)

    def _allowed(self, root: Path) -> Path:
        if root == root.parent or any(within(root.as_posix(), path) for path in self._protected):
            raise UsageError(f"{root} cannot be a workspace. Choose a project's folder.")
        return root

    def _original(self, root: Path) -> Path | None:
        return next((original for original, copy in self._copies.items() if copy == root), None)

    def _root_of(self, state: RunState) -> Path:
        root = Path(native(state.started.workspace))
        if state.started.on_copy:
            if root in self._copies:
                return self._copies[root]
            raise UsageError(
                f"Run {state.id} worked on a copy. `nava apply {state.id}` brings its changes into "
                "a folder, and `nava undo` there takes them back."
            )
        if not root.is_dir():
            raise UsageError(
                f"The workspace of run {state.id}, {root}, is gone. Move it back, or get its files "
                "with `nava fork`."
            )
        return self._allowed(root)

    def _workspace_of(
        self, state: RunState, settings: Settings | None = None, root: Path | None = None
    ) -> LocalWorkspace:
        root, settings = root or self._root_of(state), settings or state.settings
        rules = state.main.rules_under(settings)
        own_code = zones.own_code() if settings.security_switches.enforce_codebase_isolation else []
        linked = zones.linked_secrets(root)

        def sensitive(path: str) -> bool:
            return path in linked or rules.sensitive(path)

        return LocalWorkspace(
            root,
            self._ledger.content,
            settings.snapshots,
            zones.Zones(self._protected, zones.obeyed_paths(root, self._choices.config), own_code),
            self._observer.notice,
            state.own_changes(),
            sensitive if linked or rules.restricts("read") else None,
            self._observer.progress,
            self._original(root),
        )

    def _owner(self, run: str) -> str:
        return f"{self._ledger.verifier.name.rpartition('/')[2]}/{run}"
