"""What Temporal carries out: a run until it is over, and one firing of a schedule."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

TAKE, SPAWN = "nava.take", "nava.spawn"
LOOK_AGAIN = timedelta(minutes=5)  # At a run that waits, in case its wake-up was lost.
_RETRY = RetryPolicy(
    initial_interval=timedelta(seconds=0.5),
    maximum_interval=timedelta(seconds=30),
    maximum_attempts=100,
)


async def _by_a_worker(activity: str, *runs: str, lease_s: float) -> str:
    status: str = await workflow.execute_activity(
        activity,
        args=runs,
        start_to_close_timeout=timedelta(days=365),  # The run's own budget is its limit.
        heartbeat_timeout=timedelta(seconds=lease_s),
        retry_policy=_RETRY,
    )
    return status


@workflow.defn(name="nava.run")
class Run:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal
    def wake(self) -> None:
        """The ledger has news. What it is, a worker reads there."""
        self._woken = True

    @workflow.run
    async def run(self, run: str, lease_s: float) -> str:
        while not workflow.info().is_continue_as_new_suggested():
            self._woken = False
            status = await _by_a_worker(TAKE, run, lease_s=lease_s)
            if status != "waiting" and not self._woken:
                return status
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._woken, timeout=LOOK_AGAIN)
        workflow.continue_as_new(args=(run, lease_s))


@workflow.defn(name="nava.firing")
class Firing:
    @workflow.run
    async def run(self, schedule: str, lease_s: float) -> str:
        run = workflow.uuid4().hex[:12]  # The same at each retry, so only one run is made.
        if (status := await _by_a_worker(SPAWN, schedule, run, lease_s=lease_s)) != "queued":
            return status
        return await workflow.execute_child_workflow(Run.run, args=(run, lease_s), id=run)
