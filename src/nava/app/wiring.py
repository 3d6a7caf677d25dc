"""Wiring in the parts that a workspace has: its settings, tools, memory and files."""

import os
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nava.adapters.home import nava_home
from nava.adapters.settings_files import Choices, chosen_layers, standing_layers
from nava.adapters.vault import Vault, VaultEntry
from nava.adapters.workspace import zones
from nava.adapters.workspace.local import LocalWorkspace
from nava.app import toolbox
from nava.app.listeners import Listeners, PersonsApprover
from nava.app.opening import Opening
from nava.app.recalling import ProjectMemory, project_of
from nava.domain.errors import UsageError
from nava.domain.events import Briefed
from nava.domain.files import SKILL_FOLDERS, native, portable, within
from nava.domain.layers import Layer, merged, tightening
from nava.domain.mcp import Link
from nava.domain.ports import Observer
from nava.domain.roles import DEFAULT_ROLE
from nava.domain.settings import Settings
from nava.domain.tool import RESULT_TOOL
from nava.ledger.keys import local_key
from nava.projections.memories import Memories
from nava.projections.pins import approved_link, trusted_digest
from nava.projections.run import RunState
from nava.tools import BUILT_IN

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from nava.adapters.mcp.remote import Logins
    from nava.app.skill_set import SkillSet

StrPath = str | os.PathLike[str]


class Wiring(Opening):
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
        super().__init__(Path(home).resolve() if home else nava_home(), observer)
        self.workspace = Path(workspace).resolve()
        flags = {"name": model, "base_url": base_url, "api_key_env": api_key_env}
        self._choices = Choices(Path(config) if config else None, profile, flags, budget or {})
        self._role = role or DEFAULT_ROLE
        self._approver = approver
        self._vault = Vault(self.home / "keys")
        self._tools = {tool.name: tool for tool in BUILT_IN}
        toolbox.add(self._tools, tools)
        self._unapproved: list[str] = []
        self._opened: dict[tuple[str, str], ProjectMemory] = {}
        self._skill_sets: dict[Path, SkillSet | None] = {}
        self._copies: dict[Path, Path] = {}  # A worker's: each workspace, with its copy here.
        self._loop: AbstractEventLoop | None = None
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
        super().close()
        self._opened.clear()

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
        patterns = {"masking": {"patterns": now.masking.patterns}}
        stricter = [Layer("", tightening(recorded, current)[0]), Layer("", patterns)]
        return merged([*stricter, *chosen], recorded)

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
