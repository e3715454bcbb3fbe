"""Alternates rounds of submits with faults, then waits until every task is final."""

import contextlib
import sched
import time
from random import Random

from deferral.model.errors import DatabaseUnavailable
from tests.chaos import workload
from tests.chaos.cluster import Cluster, plan_faults
from tests.chaos.request_driver import RequestDriver

_MAX_BATCH_SIZE = 25
# The next round is delayed at this count, so that the load during a fault is independent of CPU speed.
_MAX_ACTIVE_TASKS = 400
# The run is aborted if no task becomes final for this duration.
_STALL_TIMEOUT_SECONDS = 90


class StallError(Exception):
    pass


class ChaosRunner:
    """`seed` determines the tasks and the order of the faults, but not their timing."""

    def __init__(self, client, services, postgres, seed):
        self._client, self._random = client, Random(seed)
        self._timers = sched.scheduler()
        client.set_pool(workload.POOL_NAME, workload.POOL_SIZE)
        client.set_pool(workload.PAUSED_POOL_NAME, 0)
        self.driver = RequestDriver(client, self._timers)
        self.cluster = Cluster(services, postgres, client.url, self._timers, Random(seed))
        self._active_count = self._final_count = 0
        self._last_progress_at = time.monotonic()

    def run_rounds(self, task_count, signal_count, restart_count):
        """Yield every fault after injecting it. Return early on a stall or an unexpected service exit."""
        faults = plan_faults(self._random, signal_count, restart_count)
        with contextlib.suppress(StallError):
            self._run_until(lambda: self.cluster.is_healthy)
            for index, fault in enumerate(faults):
                round_size = task_count * (index + 1) // len(faults) - task_count * index // len(faults)
                self._run_round(index, round_size)
                self._run_until(lambda fault=fault: self.cluster.inject_fault(*fault))
                yield fault
                self._run_until(lambda: self._active_count < _MAX_ACTIVE_TASKS)
            self._run_until(
                lambda: (
                    self.cluster.is_healthy
                    and not self.driver.pending_request_count
                    and self._poll_active_count() == 0
                )
            )
        self.cluster.wait_for_database()

    def _run_round(self, round_index, task_count):
        """Return before the round completes, so that the next fault affects tasks in every state."""
        round_seconds = self._random.uniform(1, 2.5)
        self.driver.schedule_submit(
            0, f"round {round_index}, cancelled", workload.build_cancelled_run(self._random)
        )
        self.driver.schedule_submit(
            0, f"round {round_index}, expiring", workload.build_expiring_run(self._random)
        )
        task_count -= 2 * workload.SEPARATE_RUN_SIZE
        for offset in range(0, task_count, _MAX_BATCH_SIZE):
            plans = workload.build_batch(self._random, min(_MAX_BATCH_SIZE, task_count - offset))
            self.driver.schedule_submit(
                round_seconds * offset / task_count, f"round {round_index}, offset {offset}", plans
            )
        deadline = time.monotonic() + round_seconds * self._random.uniform(0.7, 1)
        self._run_until(lambda: time.monotonic() >= deadline)

    def _run_until(self, condition):
        last_poll_at = 0
        while True:
            self._timers.run(blocking=False)
            if (now := time.monotonic()) - last_poll_at > 0.25:
                last_poll_at = now
                self._poll_active_count()
                is_stalled = time.monotonic() - self._last_progress_at > _STALL_TIMEOUT_SECONDS
                if is_stalled or self.cluster.get_unexpected_exits():
                    raise StallError
            if condition():
                return
            time.sleep(0.02)

    def _poll_active_count(self):
        """Update and return the number of active tasks. Return None during a database outage."""
        try:
            counts_by_state = self._client.counts()
        except DatabaseUnavailable:
            return None
        final_count = sum(count for state, count in counts_by_state.items() if state.is_final)
        if final_count != self._final_count:
            self._last_progress_at = time.monotonic()
        self._final_count, self._active_count = final_count, sum(counts_by_state.values()) - final_count
        return self._active_count
