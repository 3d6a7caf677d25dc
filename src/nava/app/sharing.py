"""What changes when the ledger is shared: claims and the kill switch reach other machines."""

from contextlib import ExitStack, suppress
from pathlib import Path

from nava.adapters.home import FileKillSwitch
from nava.domain.errors import LedgerError
from nava.domain.interrupt import Interrupt
from nava.domain.ports import Observer
from nava.ledger.ledger import Ledger
from nava.ledger.postgres.leases import Leases
from nava.ledger.postgres.recorder import PostgresRecorder
from nava.projections.pins import is_killed

QUIET_S = 1  # A shorter outage is not mentioned, and is sat out even after an interrupt.


def leases_on(
    ledger: Ledger, term_s: float, interrupt: Interrupt, observer: Observer, parts: ExitStack
) -> Leases:
    recorder, told_at = ledger.recorder, 0.0
    assert isinstance(recorder, PostgresRecorder)

    def patience(away_s: float, cause: str) -> bool:
        nonlocal told_at
        if away_s > QUIET_S and not 0 < told_at <= away_s:
            observer.notice(f"Waiting for the ledger {recorder.place}: {cause}.")
        told_at = away_s * (away_s > QUIET_S)
        return away_s < QUIET_S or not interrupt.requested

    recorder.patience.append(patience)
    parts.callback(recorder.patience.remove, patience)
    leases = Leases(recorder, recorder.pulse, term_s, interrupt.request)
    ledger.fence = leases.fence
    return leases


class SharedKillSwitch(FileKillSwitch):
    """The file stops this machine at once, and the ledger stops all."""

    def __init__(self, home: Path, ledger: Ledger, leases: Leases) -> None:
        super().__init__(home)
        self._recorder, self._leases = ledger.recorder, leases
        self._known: tuple[int | None, bool] = None, False

    def engaged(self) -> bool:
        """Each commit hears of what came before it, so nothing starts once it is recorded."""
        if super().engaged():
            return True
        if (heard := self._recorder.outside) != self._known[0] or not self._leases.watching:
            with suppress(LedgerError):  # Nothing can start without the ledger.
                self._known = heard, is_killed(self._recorder)
        return self._known[1]
