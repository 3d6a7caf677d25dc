"""A home's ledger: founding or joining it, and the rare commits that change its keys or past."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from nava.domain import events as e
from nava.domain.errors import LedgerError, UsageError
from nava.domain.events import Event
from nava.ledger import content, keys
from nava.ledger.appender import Appender, Draft, KernelProjection, Refused
from nava.ledger.note import Signer, Verifier
from nava.ledger.recorder import FILE_NAME, FORMAT, open_recorder


class Ledger(Appender):
    def __init__(
        self, home: Path, projections: Sequence[KernelProjection] = (), url: str = ""
    ) -> None:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        recorder = open_recorder(home, url) if url else None  # It may have to wait.
        with FileLock(home / "setup.lock"):
            super().__init__(recorder or open_recorder(home), home, projections)
            try:
                self._set_up(home)
            except BaseException:
                self.recorder.close()
                raise

    def _set_up(self, home: Path) -> None:
        recorder = self.recorder
        if (found := recorder.format()) > FORMAT:
            raise LedgerError(
                f"The ledger {recorder.place} has format {found}, and this NAVA reads up to "
                f"{FORMAT}. Upgrade NAVA."
            )
        if not (found and self.size()):
            with recorder.founding():
                self._found(home)
        if recorder.url:
            self._join(home)
        self._take_key()
        own = self.verifier.key_id.hex() if recorder.url else ""
        self.content = content.Content(recorder, partial(self.shared_key, "snapshots"), own)
        present = recorder.tables()
        if lacking := [each for each in self.projections if each.table not in present]:
            # An earlier NAVA did not have these. A faulty ledger must still open, to be audited.
            with suppress(LedgerError, Refused):
                self.rebuild_projections(lacking)

    def _found(self, home: Path) -> None:
        recorder = self.recorder
        if (found := recorder.format()) and self.size():
            return
        if recorder.url and (home / FILE_NAME).exists():
            raise UsageError(
                f"{recorder.place} is empty, and {home} has a ledger already. To take that one "
                "there, run `nava ledger move`. To start another, set NAVA_HOME to a new folder."
            )
        if not found:
            if not (self.keys_folder / keys.KEY_FILE).exists():
                keys.create_key(self.keys_folder)
            recorder.create([each for table in self.projections for each in table.schema])
        elif recorder.url and not self.keys_folder.exists():
            keys.create_key(self.keys_folder)
        self._take_key()
        if not self.gap():
            self._commit(lambda draft: self._write(draft, "", "", [self._first_event()]))

    def _join(self, home: Path) -> None:
        """A new home makes a key for this ledger, and trusts the ledger as it finds it."""
        if not self.size():
            return
        if not (self.keys_folder / keys.KEY_FILE).exists():
            keys.create_key(self.keys_folder, self.writers()[0].key.name, self.head()[0])
        name = keys.load_key(self.keys_folder).verifier.name
        with suppress(LedgerError):  # A faulty ledger must still open, to be audited.
            if name != (there := self.writers()[0].key.name):
                raise UsageError(
                    f"{home} belongs to the ledger {name}, and {self.recorder.place} holds {there}."
                    " For that one, set NAVA_HOME to a new folder."
                )

    def _first_event(self) -> Event:
        return e.LedgerCreated(format=FORMAT, verifier_key=str(self.verifier))

    def close(self) -> None:
        self.content.close()
        self.recorder.close()

    def accept_restore(self) -> None:
        """Go on from this database, although it does not extend the anchor, and record that."""
        lost = self.anchor.path.read_text(errors="replace") if self.anchor.path.exists() else ""

        def work(draft: Draft) -> None:
            first = [] if draft.tree.size else [self._first_event()]
            self._write(draft, "", "", [*first, e.RestoreAccepted(lost_checkpoint=lost)])

        self._commit(work, restored=True)

    def erase_payloads(self, run: str, by: str) -> None:
        """In one commit with the event that says so."""

        def work(draft: Draft) -> None:
            draft.cursor.execute("UPDATE commits SET payloads = NULL WHERE run = ?", (run,))
            self._write(draft, run, "", [e.RunErased(by=by)])
            draft.cursor.execute("DELETE FROM notes")  # They hold the names of files.

        self._commit(work, settle=True)

    # Keys

    def rotate_key(self) -> None:
        """No other process may be at work. The old key's last signature names the new one."""

        def work(draft: Draft) -> None:
            try:
                self._write(draft, "", "", [e.KeyRetired(successor=named)])
                self._use(successor)
                self._write(draft, "", "", [e.KeyAdopted(verifier_key=named)])
            finally:
                self._use(old)

        self.shared_key("masks")  # Only the old key can unseal them.
        with FileLock(self.keys_folder.parent / "setup.lock"):
            old = keys.load_key(self.keys_folder)
            successor = keys.prepare_key(self.keys_folder, self.verifier.name)
            named = str(successor.verifier)
            try:
                self._commit(work)
            finally:
                self._take_key()

    def _take_key(self) -> None:
        """After a rotation the database decides: the next key takes over only if it is named."""
        if successor := keys.next_key(self.keys_folder):
            keys.settle_next_key(self.keys_folder, self._first_note_of(successor))
        self._use(keys.load_key(self.keys_folder))

    def _first_note_of(self, successor: Signer) -> bytes | None:
        self.recorder.write(lambda _: None)  # A commit that was under way is over by now.
        if all(str(each.key) != str(successor.verifier) for each in self.writers()):
            return None
        self._use(successor)
        return self.note_at(self.size())

    def shared_key(self, purpose: str) -> bytes:
        folder = self.keys_folder
        lacks = self.recorder.url and not (folder / keys.SHARED_KEYS_FILE).exists()
        if lacks and (sealed := self.require_admitted().shared_keys):
            with FileLock(folder.parent / "setup.lock"):
                keys.keep_shared_keys(folder, self._signer, sealed)
        return keys.shared_key(folder, purpose)

    def admission(self, newcomer: Verifier, name: str, by: str) -> e.WriterAdmitted:
        self.shared_key("masks")
        sealed = keys.shared_keys_for(self.keys_folder, newcomer)
        return e.WriterAdmitted(verifier_key=str(newcomer), name=name, shared_keys=sealed, by=by)
