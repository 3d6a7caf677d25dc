"""Sharing the ledger: moving it to PostgreSQL, and saying which machines may write to it."""

import json
from contextlib import closing
from typing import TYPE_CHECKING

from pydantic import ValidationError

from nava.adapters.settings_files import DROP_INS, home_settings
from nava.app.opening import KERNEL_TABLES
from nava.domain.errors import UsageError
from nava.domain.events import RunQueued, WriterRevoked
from nava.domain.reports import Verification, WriterSummary
from nava.domain.settings import LedgerSettings
from nava.ledger.disk import write_whole
from nava.ledger.ledger import Ledger
from nava.ledger.note import Verifier
from nava.ledger.recorder import FILE_NAME, open_recorder

if TYPE_CHECKING:
    from nava.app.facade import Nava

MAX_NAME_CHARS = 100


class LedgerDesk:
    def __init__(self, nava: "Nava") -> None:
        self._nava = nava

    def move(self, url: str = "") -> Verification:
        """Copy it, check the copy, and only then switch. If it is cut short, ask again."""
        home, set_already = self._nava.home, self._nava._url
        if not (url := _checked(url or set_already)):
            raise UsageError(
                "Say where to, as in: nava ledger move postgresql://USER@HOST/DATABASE"
            )
        if set_already not in ("", url):
            raise UsageError(f"ledger.url names another database already, in {home}.")
        moved = self._copy(url) if (home / FILE_NAME).exists() else None
        if not moved:
            Ledger(home, KERNEL_TABLES, url).close()  # It begins one there, or joins it.
        if not set_already:
            (home / DROP_INS).mkdir(exist_ok=True)
            write_whole(
                home / DROP_INS / "ledger.yaml", f"ledger:\n  url: {json.dumps(url)}\n".encode()
            )
            if home_settings(home).ledger.url != url:
                raise UsageError(
                    f"Another file in {home} sets ledger.url to nothing. Take that out."
                )
        self._nava.close()
        return moved or self._nava.verify()

    def _copy(self, url: str) -> Verification:
        with closing(open_recorder(self._nava.home, url)), self._nava._twin() as local:
            from nava.ledger.postgres.move import move

            local._where = local._where.model_copy(update={"ledger": LedgerSettings()})
            with local._alone():
                return move(local._ledger, url, local._observer.progress)

    def writers(self) -> list[WriterSummary]:
        ledger = self._nava._ledger
        own = str(ledger.verifier)
        return [
            WriterSummary(key, each.name, each.until is not None, key == own)
            for each in ledger.writers()
            for key in [str(each.key)]
        ]

    def admit(self, key: str, name: str, by: str) -> WriterSummary:
        """It can then write, and read all that any writer can."""
        ledger = self._shared()
        try:
            newcomer = Verifier.parse(key)
        except ValueError as error:
            raise UsageError(f"The key cannot be used: {error}.") from error
        if newcomer.name != ledger.verifier.name:
            raise UsageError(
                "That key was made for another ledger. On its machine, set NAVA_HOME to a new "
                "folder, set ledger.url there, and then run `nava audit key`."
            )
        if not (name.strip() and name.isprintable()) or len(name) > MAX_NAME_CHARS:
            raise UsageError(
                f"Expected a name of one line, with up to {MAX_NAME_CHARS} characters."
            )
        for known in (each for each in self.writers() if not each.revoked):
            if known.key == str(newcomer):
                return known
            if known.name == name:
                raise UsageError(f"Another writer has the name {name!r}.")
        self._nava._record(ledger.admission(newcomer, name, by))
        return WriterSummary(str(newcomer), name, revoked=False, here=False)

    def revoke(self, writer: str, by: str) -> WriterSummary:
        """By name or key. What it has signed stays valid, and what it queued is cancelled."""
        self._shared()
        found = [w for w in self.writers() if not w.revoked and writer.strip() in (w.key, w.name)]
        if not (found and writer.strip()):
            raise UsageError(f"{writer!r} is no writer. `nava ledger writers` lists them.")
        if found[0].here:
            raise UsageError("That is this home's own key. Revoke it from another machine.")
        self._nava._record(WriterRevoked(verifier_key=found[0].key, by=by))
        self._cancel_orders_of(found[0].name, by)
        return found[0]._replace(revoked=True)

    def _cancel_orders_of(self, name: str, by: str) -> None:
        nava, ledger = self._nava, self._nava._ledger
        theirs = ledger.ids_of(name)
        for run in (each.run_id for each in nava._listings.for_workers()):
            orders = [r.position for r in ledger.records(run) if isinstance(r.event, RunQueued)]
            if orders and ledger.signer_id(orders[-1]) in theirs:
                nava.queue().cancel(run, by)
                nava._observer.notice(f"Cancelled run {run}, which it had queued.")

    def _shared(self) -> Ledger:
        if not self._nava._url:
            raise UsageError("Only this home writes to its ledger. See `nava ledger move --help`.")
        return self._nava._ledger


def _checked(url: str) -> str:
    try:
        return LedgerSettings(url=url.strip()).url
    except ValidationError as error:
        raise UsageError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
