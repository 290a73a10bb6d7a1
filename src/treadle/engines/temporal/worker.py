"""A worker runs the workflows of runs, and performs their steps on this machine."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from treadle.engines.temporal import client, wire, worker_dir
from treadle.engines.temporal.activities import HEARTBEAT_INTERVAL, Activities
from treadle.engines.temporal.workflow import Run, Trial
from treadle.store.project import Project
from treadle.system.stop_flag import StopFlag


def serve(address: str, queue: str, slots: int, show: Callable[[str], None]) -> int:
    """Work until a signal comes, and return its number. Up to `slots` agents run at once."""
    project, stop_flag = Project(), StopFlag()
    # The SDK would print a traceback for every step that is passed to another worker.
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    with stop_flag.on_signals(), worker_dir.claim(project.home.path) as directory:
        activities = Activities(project, directory, slots, show)
        try:
            asyncio.run(_serve(address, queue, slots, activities, stop_flag))
        finally:
            activities.close()
    return stop_flag.signal


async def _serve(
    address: str, queue: str, slots: int, activities: Activities, stop_flag: StopFlag
) -> None:
    # `client.capacity` reads the number of slots from the worker's identity.
    connection = await client.connect(address, identity=f"{activities.worker_name}*{slots}")
    interval = timedelta(seconds=HEARTBEAT_INTERVAL)

    def worker(task_queue: str, *workflows: type) -> Worker:
        return Worker(
            connection,
            task_queue=task_queue,
            workflows=workflows,
            activities=[activities.step, activities.read_source, activities.clean_up],
            # import-linter keeps the core pure, which is what the sandbox would check.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_concurrent_activities=slots,
            max_heartbeat_throttle_interval=interval,
            default_heartbeat_throttle_interval=interval,
            sticky_queue_schedule_to_start_timeout=2 * interval,
        )

    async with (
        worker(queue, Run, Trial),
        worker(wire.agent_queue(queue)),
        worker(wire.check_queue(queue)),
    ):
        await _until_seen(connection, queue)
        activities.show(f'Worker {activities.worker_name} is ready on {address}, queue "{queue}".')
        while not stop_flag:
            await asyncio.sleep(0.25)
            await activities.close_ended_runs(connection)


async def _until_seen(connection: Client, queue: str) -> None:
    """Wait a moment for the server to list this worker, or a run would find none at its start."""
    with suppress(RPCError, TimeoutError):
        async with asyncio.timeout(5):
            while connection.identity not in await client.polling_workers(connection, queue):
                await asyncio.sleep(0.05)
