"""This engine, with one kind of deadline on each task."""

import datetime as dt
import time

from benchmarks.systems import operators
from benchmarks.systems.deferral_system import DeferralSystem


class DeadlineSystem(DeferralSystem):
    def __init__(self, *arguments, kind, **options):
        super().__init__(*arguments, **options)
        self._kind = kind
        self.client.set_pool("paused", 0)

    def submit_with_timeouts(self, keys, durations):
        """Return the ids, once every task that can start has started."""
        task_operators = list(map(self._create_operator, keys, durations, strict=True))
        if self._kind == "run_timeout":
            ids = [
                self.client.submit_many([operator], run=operator.key, timeout=seconds)[0]
                for operator, seconds in zip(task_operators, durations, strict=True)
            ]
        else:
            ids = self.client.submit_many(task_operators)
        if self._kind != "schedule_timeout":
            self.event_log.wait_for_events("started", keys)
        return ids

    def _create_operator(self, key, seconds):
        options = self._options | {"key": key, "deadline": time.time() + operators.LONG_WAIT_SECONDS}
        match self._kind:
            case "sensor_timeout":
                return operators.AsyncKillHookSensor(timeout=seconds, **options)
            case "warn_after":
                return operators.AsyncOverdueHookOperator(warn_after=seconds, **options)
            case "trigger_timeout":
                options["deadline"] = time.time() + seconds
            case "deadline_at":
                options["deadline_at"] = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=seconds)
            case "schedule_timeout":
                options |= {"schedule_timeout": seconds, "pool": "paused"}
            case "execution_timeout" | "total_timeout" | "heartbeat_timeout":
                options[self._kind] = seconds
        return self._operator_class(**options)

    def get_handler_timestamps(self, keys, ids):
        if self._kind == "schedule_timeout":  # it runs no hook
            return [self.client.wait(id).end_date.timestamp() for id in ids]
        return self.event_log.wait_for_events("resumed", keys)

    def get_deadline(self, id, seconds):
        if self._kind == "warn_after":
            return self.client.get(id).created_at.timestamp() + seconds
        return next(entry.deadline for entry in self.client.history(id) if entry.deadline).timestamp()
