"""Getting a machine ready: init and doctor."""

import json
import shutil
from collections.abc import Callable, Iterator
from itertools import islice

from nava.adapters.models import open_model
from nava.adapters.models.choosing import USUAL_MODELS, ollama_models
from nava.adapters.models.keys import key_of
from nava.adapters.sandbox.best import survey
from nava.adapters.settings_files import DROP_INS, FILE_NAME, chosen_layers
from nava.app.running import Running
from nava.domain.errors import NavaError, UsageError
from nava.domain.extras import EXTRAS, lacking
from nava.domain.files import portable, under
from nava.domain.layers import merged
from nava.domain.model_settings import ModelSettings
from nava.domain.reports import Finding, Provider
from nava.domain.rules import Rules
from nava.domain.settings import Settings
from nava.domain.words import counted
from nava.tools.walk import walk

MB = 1024 * 1024
LOW_SPACE_MB = 500
_NO_SANDBOX = "None works, so every command asks. Install bubblewrap (apt install bubblewrap)."
TEAM = """\
# A team to make your own. Start it with: nava run "..." --role team
roles:
  team:
    description: builds a change, reviews it and proves that it works
    members: [builder, reviewer, verifier]
    prompt: |
      Have the builder make the change. Then start the reviewer and the verifier together.
      Give what they find to a new builder, and go round again, three times at most.
  builder:
    description: makes a change, with its tests
    prompt: |
      Make the smallest change that does the whole job, and cover it with a test.
    tools: ["file_*", "shell*", todo_write]
    budget: {max_steps: 200}
    #model: ollama:my-model"""

_NO_MODEL = "None is named, so a run looks for a vendor's key or Ollama. To choose: nava init"


class SettingUp(Running):
    def init(
        self, *, ask_for_commands: bool = False, team: bool = False, replace: bool = False
    ) -> str:
        """Write the user's settings, with the model that this Nava was given. Gives the path."""
        self.require_no_settings(replace=replace)
        path = self.home / FILE_NAME
        lines = ["# NAVA's settings. `nava config show` lists every key.", *self._model_lines()]
        if ask_for_commands:
            lines += ["policy:", "  ask: [{tool: shell}]"]
        if team:
            lines.append(TEAM)
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.exists():
            shutil.copy(path, path.with_suffix(".yaml.old"))
        path.write_text("\n".join(lines) + "\n")
        return str(path)

    def _model_lines(self) -> list[str]:
        chosen = merged(chosen_layers([], self._choices)).model
        if chosen.name:  # Refuse one that no run could use. Its key can be set later.
            open_model(chosen, self.home / FILE_NAME, lambda _: "later", self.interrupt).close()
        model = chosen.model_dump(exclude_unset=True)
        return ["model:", *(f"  {key}: {json.dumps(value)}" for key, value in model.items())]

    def keep_model(self) -> str:
        """Save the model that this Nava was given, and leave other settings be. Gives the path."""
        if not (self.home / FILE_NAME).exists():
            return self.init()
        lines, path = self._model_lines(), self.home / DROP_INS / "model.yaml"
        path.parent.mkdir(exist_ok=True)
        if path.exists():
            shutil.copy(path, path.with_suffix(".old"))
        path.write_text("\n".join(lines) + "\n")
        return str(path)

    def run_settings(self, *, check: bool = False) -> Settings:
        """What a new run would have. With `check`, its model is opened, though not called."""
        root = self._checked(self.workspace)
        settings = self._with_models(root, self._for_role(self._settings(root), self._role))
        if check:
            self._check_model(settings)
        return settings

    def providers(self) -> list[Provider]:
        """Where a model can come from, and what this machine has for each."""
        keys, found = self._keys(self.workspace), []
        for name in (*USUAL_MODELS, "ollama", "compat"):
            key = key_of(ModelSettings(name=f"{name}:"), keys)
            usual = [USUAL_MODELS[name]] if name in USUAL_MODELS else []
            models = list(ollama_models(keys)) if name == "ollama" else usual
            found.append(Provider(name, models, key.name, bool(key.value)))
        return found

    def files(self, limit: int) -> list[str]:
        """The workspace's files, as an agent would list them."""
        root = self._checked(self.workspace)
        rules = Rules(self._settings(root), self._role, portable(root.as_posix()))

        def may_read(path: str) -> bool:
            whole = (root / path).as_posix()
            return not (rules.closed(path) or under(whole, self._protected))

        return list(islice(walk(root, may_read), limit))

    def require_no_settings(self, *, replace: bool) -> None:
        if (path := self.home / FILE_NAME).exists() and not replace:
            raise UsageError(f"{path} exists. Edit it, or pass --force to start it again.")

    def doctor(self) -> Iterator[Finding]:
        """It sends nothing to the model."""
        try:
            settings = self._settings(self.workspace)
            yield Finding("settings", "ok", "They load. `nava config show` lists them.")
        except NavaError as error:
            settings = Settings()
            yield Finding("settings", "fault", str(error))
        yield _finding("ledger", self._check_ledger)
        yield _finding("vault", self._check_vault)
        if settings.model.name:
            yield _finding("model", lambda: self._check_model(settings))
        else:
            yield Finding("model", "note", _NO_MODEL)
        yield from self._check_sandboxes(settings)
        for extra in EXTRAS:
            missing = lacking(extra)
            yield Finding(f"{extra} extra", "note" if missing else "ok", missing or "Installed.")
        if self.home.exists():
            free_mb = shutil.disk_usage(self.home).free // MB
            yield Finding(
                "disk", "ok" if free_mb > LOW_SPACE_MB else "note", f"{free_mb:,} MB free."
            )
        if self._kill_switch.engaged():
            yield Finding("kill switch", "note", "It is on. To turn it off: nava kill --clear")

    def _check_ledger(self) -> str:
        if gap := self._ledger.gap():
            raise NavaError(f"It is not whole: {gap}. Run `nava audit verify`.")
        stored_mb = self._ledger.content.size() / MB
        events = counted(self._ledger.size(), "event")
        place = self._ledger.recorder.place if self._url else self.home
        return f"{place}: {events}, {stored_mb:,.0f} MB of snapshots."

    def _check_vault(self) -> str:
        if not (count := len(self._vault.entries())):
            return "It is empty."
        return f"It holds {count}. Its key is in {self._vault.key_place()}."

    def _check_model(self, settings: Settings) -> str:
        with self._ready_staff(self.workspace, settings):
            return f"{settings.model.name} is set up. It was not called."

    def _check_sandboxes(self, settings: Settings) -> Iterator[Finding]:
        try:
            found = dict(survey(self._checked(self.workspace), self._protected, settings.sandbox))
        except NavaError as error:
            yield Finding("workspace", "fault", str(error))
            return
        wanted = settings.sandbox.kind
        automatic = (kind for kind, why in found.items() if not why and kind != "docker")
        used = next(automatic) if wanted == "auto" else wanted
        for kind, why in found.items():
            if kind == used == "none":
                yield Finding("sandbox", "note", _NO_SANDBOX)
            elif kind == used:
                yield Finding(kind, "fault" if why else "ok", why or "Commands run in this.")
            elif kind != "none":
                yield Finding(kind, "note" if why else "ok", why or "It works too.")


def _finding(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", check())
    except (NavaError, OSError) as error:
        return Finding(subject, "fault", str(error))
