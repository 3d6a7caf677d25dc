"""What `latest` names."""

from nava.domain.errors import UsageError
from nava.domain.events import RunStarted
from nava.ledger.reader import Reader


def latest_run(ledger: Reader) -> str:
    """The last to start, less those that NAVA started to reflect on, test or draft from another."""
    run = ledger.last_run_with(RunStarted)
    while run and not ledger.is_erased(run):
        position, _, _, _, started = next(ledger.records(run))
        if not (isinstance(started, RunStarted) and started.aside):
            break
        run = ledger.last_run_with(RunStarted, before=position)
    if not run and ledger.recorder.url:
        raise UsageError("This home has started no runs yet. Name one from `nava runs`.")
    if not run:
        raise UsageError("There are no runs yet.")
    return run
