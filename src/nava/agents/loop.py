"""Carry out the decider's commands, through the gateway, until it is done."""

from nava.agents.decider import AskModel, CallTools, Remind, Settle, decide
from nava.domain.errors import LedgerError, NavaError
from nava.domain.events import RunEnded, RunHalted
from nava.domain.interrupt import Interrupted
from nava.gateway.gateway import Gateway


def drive(gateway: Gateway) -> None:
    ending: RunEnded | RunHalted
    try:
        ending = _work(gateway)
    except Interrupted:
        ending = gateway.interruption()
    except LedgerError:
        raise  # Nothing can be recorded, so nothing more may happen.
    except (NavaError, OSError) as error:
        reason = str(error).encode(errors="replace").decode()
        ending = RunHalted(status="failed", reason=reason, lost_track=True)
    gateway.end(ending)


def _work(gateway: Gateway) -> RunEnded:
    while True:
        match decide(gateway.state):
            case AskModel(prompt, delay_s):
                gateway.ask_model(prompt, delay_s)
            case CallTools(calls):
                gateway.call_tools(calls)
            case Settle():
                gateway.settle()
            case Remind(text):
                gateway.remind(text)
            case RunEnded() as ending:
                return ending
