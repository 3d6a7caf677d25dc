"""Taking work from Temporal, and telling it that this process lives."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Protocol

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from nava.adapters.temporal.client import Dispatch
from nava.adapters.temporal.workflows import SPAWN, TAKE, Firing, Run

BEATS_PER_LEASE = 5
AGAIN_S = 0.5
POLL_S = 0.1


class Hands(Protocol):
    """Each gives the run's status, or None if it has to be tried again."""

    def take(self, run: str) -> str | None: ...

    def spawn(self, schedule: str, run: str) -> str | None: ...

    def stopping(self) -> bool: ...

    def failed(self, run: str, error: Exception) -> None: ...


async def serve(temporal: Client, dispatch: Dispatch, hands: Hands, most: int) -> None:
    """Until `hands` is stopping, and its runs have been put down."""
    beat_s, loop = dispatch.lease_s / BEATS_PER_LEASE, asyncio.get_running_loop()

    async def attend(work: Callable[..., str | None], *runs: str) -> str:
        while not hands.stopping():
            doing = loop.run_in_executor(threads, work, *runs)
            while not doing.done():
                activity.heartbeat()
                await asyncio.wait([doing], timeout=beat_s)
            if isinstance(error := doing.exception(), Exception):
                hands.failed(runs[-1], error)  # Its text could hold anything, so it stays here.
                break
            if status := doing.result():
                return status
            await asyncio.sleep(AGAIN_S)
        raise ApplicationError("This worker could not go on with it. Its own output says why.")

    @activity.defn(name=TAKE)
    async def take(run: str) -> str:
        return await attend(hands.take, run)

    @activity.defn(name=SPAWN)
    async def spawn(schedule: str, run: str) -> str:
        return await attend(hands.spawn, schedule, run)

    with ThreadPoolExecutor(most) as threads:
        async with Worker(
            temporal,
            task_queue=dispatch.queue,
            workflows=[Run, Firing],
            activities=[take, spawn],
            max_concurrent_activities=most,
            max_cached_workflows=0,  # So no run waits for the worker that last had it.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_heartbeat_throttle_interval=timedelta(seconds=beat_s),
            graceful_shutdown_timeout=timedelta(seconds=dispatch.lease_s),
        ):
            while not hands.stopping():
                await asyncio.sleep(POLL_S)
