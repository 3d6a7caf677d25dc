"""Teaching a masker what is secret: now, and when a run was made."""

import os
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox
from pydantic_core import from_json, to_json

from nava.app.assembly import Assembly
from nava.domain.errors import LedgerError
from nava.domain.files import native
from nava.domain.roles import MAX_DESCRIPTION_CHARS, Role
from nava.domain.secrets import MAX_SECRET_FILE_BYTES, Masker, is_secret_file, mask_file
from nava.domain.settings import Settings
from nava.projections.run import RunState
from nava.projections.trees import tree_at

MIN_KEY_CHARS = 12  # Local servers take placeholders, such as "ollama".


class Masking(Assembly):
    def _masker(
        self,
        root: Path,
        settings: Settings,
        earlier: RunState | None = None,
        salt: bytes | None = None,
    ) -> Masker:
        """It learns the rest of the workspace's secret files before a tool can show them."""
        masking = settings.masking
        masker = Masker(salt or self._ledger.shared_key("masks"), masking.filters, masking.patterns)
        masker.learn_environment(os.environ)
        for name, secret in self._vault.entries().items():
            masker.learn(name, secret.value)
        if password := unquote(urlsplit(self._url).password or ""):
            masker.learn("LEDGER_PASSWORD", password)
        for name in sorted(settings.model_keys):
            if len(key := os.environ.get(name, "")) >= MIN_KEY_CHARS:
                masker.learn("MODEL_KEY", key)
        for name in filter(is_secret_file, os.listdir(root) if root.is_dir() else ()):
            with suppress(OSError):
                if (root / name).is_file() and (root / name).stat().st_size < MAX_SECRET_FILE_BYTES:
                    mask_file(masker, (root / name).read_bytes(), name)
        for sealed in filter(None, earlier.masks if earlier else ()):
            try:
                masker.recollect(from_json(self._box().decrypt(b64decode(sealed))))
            except CryptoError as error:
                raise LedgerError("keys/local.key is not the one that this run had.") from error
        return masker

    def _masker_of(self, state: RunState) -> Masker:
        """For showing a past run's files. It also knows the secret files of its snapshots."""
        masker = self._masker(Path(native(state.started.workspace)), state.settings, state)
        content, history = self._ledger.content, state.history
        for moment in (1, len(history.edits)) if history.tip and not history.freed else ():
            for path, entry in tree_at(state, moment, content).items():
                if entry.kind == "file" and is_secret_file(path):
                    mask_file(masker, content.get(entry.content)[:MAX_SECRET_FILE_BYTES], path)
        return masker

    def _to_record(self, settings: Settings, masker: Masker) -> tuple[Settings, str]:
        """A pattern may spell out what it hides, so it is recorded only in encrypted form."""
        recollection, sealed = masker.recollection(), b""
        if any(recollection.values()):
            sealed = b64encode(self._box().encrypt(to_json(recollection)))
        if settings.masking.patterns:
            masking = settings.masking.model_copy(update={"patterns": {}})
            settings = settings.model_copy(update={"masking": masking})
        roles = {name: _masked(role, masker) for name, role in settings.roles.items()}
        ledger = settings.ledger.model_copy(update={"url": ""})  # It may hold a password.
        return settings.model_copy(update={"roles": roles, "ledger": ledger}), sealed.decode()

    def _box(self) -> SecretBox:
        return SecretBox(self._ledger.shared_key("recollections"))


def _masked(role: Role, masker: Masker) -> Role:
    description = masker.mask(role.description)[:MAX_DESCRIPTION_CHARS]
    return role.model_copy(update={"prompt": masker.mask(role.prompt), "description": description})
