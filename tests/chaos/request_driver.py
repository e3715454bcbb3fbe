"""Sends the client requests of a workload, and retries them while the database is unavailable."""

import contextlib
import time

from deferral import Conflict
from deferral.model.errors import DatabaseUnavailable
from tests.chaos import events, job_service
from tests.chaos.app import EXTENSION_SECONDS, HEARTBEAT_INTERVAL_SECONDS, SIGNAL_NAME

_RETRY_DELAY_SECONDS = 0.1
_POLL_INTERVAL_SECONDS = 0.5


class RequestDriver:
    def __init__(self, client, timers):
        self._client, self._timers = client, timers
        self.plans = {}  # by task id
        self.upstream_ids = {}
        self._runs_by_task_id = {}  # task id -> (run name, task ids of the run)
        self.pending_request_count = self.retry_count = 0

    def schedule_submit(self, delay_seconds, run_name, plans):
        self._schedule_request(delay_seconds, self._submit_run, run_name, plans)

    def _schedule_request(self, delay_seconds, request, *arguments):
        def send_request():
            try:
                request(*arguments)
            except DatabaseUnavailable:
                self.retry_count += 1
                self._timers.enter(_RETRY_DELAY_SECONDS, 0, send_request)
            else:
                self.pending_request_count -= 1

        self.pending_request_count += 1
        self._timers.enter(delay_seconds, 0, send_request)

    def _submit_run(self, run_name, plans):
        timeout = plans[0].limits.get("run_timeout")
        ids = self._client.submit_many([plan.operator for plan in plans], run=run_name, timeout=timeout)
        ids_by_operator = {plan.operator: id for plan, id in zip(plans, ids, strict=True)}
        for id, plan in zip(ids, plans, strict=True):
            self.plans[id], self._runs_by_task_id[id] = plan, (run_name, ids)
            self.upstream_ids[id] = {
                ids_by_operator[operator] for operator in plan.operator._upstream_operators
            }
            if plan.action is not None:
                self._schedule_request(plan.action_delay, getattr(self, f"_{plan.action}"), id)

    def _cancel_task(self, id, force=False):
        if force:  # recorded first, because a request can commit although its response is lost
            events.record_event("forced", id)
        response = self._client.cancel(id, force=force)
        events.record_event("cancelled", id, try_number=response.try_number, state=response.state)

    def _force_cancel(self, id):
        self._cancel_task(id, force=True)

    def _cancel_then_force(self, id):
        self._cancel_task(id)
        self._schedule_request(self.plans[id].action_delay, self._force_cancel, id)

    def _force_cancel_twice(self, id):
        self._force_cancel(id)
        self._schedule_request(0, self._force_cancel, id)

    def _cancel_run(self, id, force=False):
        run_name, ids = self._runs_by_task_id[id]
        self._client.cancel_run(run_name, force=force)
        for member_id in ids:
            events.record_event("run_cancelled", member_id, force=force)

    def _force_cancel_run(self, id):
        self._cancel_run(id, force=True)

    def _retry_cleanup(self, id):
        """Wait until the task is final, end the job service's outage, and run the hooks again."""
        task = self._client.get(id)
        if not task.state.is_final:
            self._schedule_request(_POLL_INTERVAL_SECONDS, self._retry_cleanup, id)
        elif task.cleanup_incomplete:
            job_service.end_outage(id)
            requested_at = time.time()
            events.record_event("retrying_cleanup", id)
            self._client.retry_cleanup(id)
            events.record_event("cleanup_retried", id, state=task.state, requested_at=requested_at)

    def _clear_task(self, id):
        self._schedule_request(0, self._clear_try, id, self._client.get(id).try_number)

    def _clear_try(self, id, try_number):
        self._client.clear(id, try_number=try_number)
        events.record_event("cleared", id, try_number=try_number)

    def _extend_deadline(self, id):
        with contextlib.suppress(Conflict):
            self._client.extend_deadline(id, EXTENSION_SECONDS)
            events.record_event("extended", id, seconds=EXTENSION_SECONDS)

    def _extend_run_deadline(self, id):
        run_name, ids = self._runs_by_task_id[id]
        with contextlib.suppress(Conflict):
            self._client.extend_run_deadline(run_name, EXTENSION_SECONDS)
            for member_id in ids:
                events.record_event("extended", member_id, seconds=EXTENSION_SECONDS)

    def _send_heartbeats(self, id, remaining_count=6):
        with contextlib.suppress(Conflict):
            sent_at = time.time()
            self._client.record_heartbeat(id)
            events.record_event("heartbeat", id, sent_at=sent_at)
        if remaining_count:
            self._schedule_request(HEARTBEAT_INTERVAL_SECONDS, self._send_heartbeats, id, remaining_count - 1)

    def _send_signal(self, id):
        payload = events.generate_nonce()
        events.record_event("payload_sent", id, payload=payload)
        with contextlib.suppress(Conflict):  # the task has ended, or is between tries
            self._client.signal(id, SIGNAL_NAME, payload)
