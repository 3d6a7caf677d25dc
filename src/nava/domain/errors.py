"""Failures that NAVA expects. Each message names the cause and what to do next."""

from nava.domain.conversation import Usage


class NavaError(Exception):
    """Something failed for a reason that a person can act on."""


class UsageError(NavaError):
    """The command line, the settings or a file that they name is wrong."""


class LedgerError(NavaError):
    """The ledger cannot be read, written or trusted."""


class NotAdmitted(LedgerError):
    """This machine's key may not sign for the ledger that it shares."""


class Replaced(LedgerError):
    """This process was silent for so long that another took over its work."""


class InUse(NavaError):
    """A live process holds the run."""


class Erased(NavaError):
    """The run that was asked for has been erased."""


class ToolError(NavaError):
    """A tool cannot do what it was asked. The model reads the message."""


class Declined(ToolError):
    """It was found out before anything was done, so an irreversible call needs no settling."""


class InDoubt(ToolError):
    """What cannot be taken back was sent, and no answer says whether it was done."""


class ModelError(NavaError):
    """A model request failed."""

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after_s: float = 0,
        overflow: bool = False,
    ) -> None:
        super().__init__(message)
        self.overflow = overflow  # The prompt does not fit the model's window.
        self.retryable = retryable
        self.retry_after_s = retry_after_s
        self.usage: Usage | None = None  # What the attempt cost all the same.
