"""Telling Temporal that there is work."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from temporalio import client
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from nava.adapters.temporal.workflows import Firing, Run
from nava.domain.errors import NavaError, UsageError

DEFAULT_ADDRESS = "127.0.0.1:7233"
WAIT_S = 20
_OUR_FAULT = (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.NOT_FOUND)

T = TypeVar("T")


class Dispatch(NamedTuple):
    address: str  # If empty, Temporal's own variables and profile say, as they do for TLS.
    queue: str
    lease_s: float

    async def connect(self) -> client.Client:
        try:
            config = ClientConfig.load_client_connect_config()
        except RuntimeError as error:
            raise UsageError(f"Temporal's own settings cannot be used: {error}.") from error
        config["target_host"] = host = self.address or config.get("target_host") or DEFAULT_ADDRESS
        try:
            return await asyncio.wait_for(client.Client.connect(**config), WAIT_S)
        except (RuntimeError, TimeoutError) as error:
            cause = str(error).rpartition("message: ")[2].strip('"}) ') or "it did not answer"
            raise NavaError(
                f"Cannot reach Temporal at {host}: {cause}. Check queue.address and the server."
            ) from error

    async def asking(self, request: Awaitable[T]) -> T:
        try:
            return await asyncio.wait_for(request, WAIT_S)
        except (RPCError, TimeoutError) as error:
            wrong = getattr(error, "status", None) in _OUR_FAULT
            problem = f"Temporal did not take it: {str(error).rstrip('.') or 'it gave no answer'}."
            raise (UsageError if wrong else NavaError)(problem) from error

    def ask(self, request: Callable[[client.Client], Awaitable[T]]) -> T:
        async def connected() -> T:
            return await self.asking(request(await self.connect()))

        with ThreadPoolExecutor(1) as thread:  # The caller's may have a loop of its own.
            return thread.submit(lambda: asyncio.run(connected())).result()

    async def check(self, temporal: client.Client, run: str, cron: str) -> None:
        """Raises unless the server would take it. To know that of a schedule, it makes it."""
        if cron:
            await self.offer(temporal, run, cron)
            if not (await temporal.get_schedule_handle(run).describe()).info.next_action_times:
                await self.unschedule(temporal, run)
                raise UsageError(f"No time fits {cron!r}.")
            return
        request = DescribeNamespaceRequest(namespace=temporal.namespace)
        await temporal.workflow_service.describe_namespace(request, retry=True)

    async def offer(self, temporal: client.Client, run: str, cron: str = "") -> None:
        """Have a worker look at a run, now or at these times. It can be offered again at will."""
        work: dict[str, Any] = {"args": (run, self.lease_s), "task_queue": self.queue}
        if not cron:
            await temporal.start_workflow(Run.run, id=run, start_signal="wake", **work)
            return
        action = client.ScheduleActionStartWorkflow(Firing.run, id=f"{run}-fired", **work)
        # A time is skipped while the last run is not over, or if it was missed by an hour.
        policy = client.SchedulePolicy(catchup_window=timedelta(hours=1))
        spec = client.ScheduleSpec(cron_expressions=[cron])
        with suppress(client.ScheduleAlreadyRunningError):
            await temporal.create_schedule(run, client.Schedule(action, spec, policy))

    async def unschedule(self, temporal: client.Client, run: str) -> None:
        try:
            await temporal.get_schedule_handle(run).delete()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
