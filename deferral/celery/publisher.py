"""A thread for all broker requests, so that an unreachable broker cannot block the scheduler's loop."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable

from deferral.celery.broker import Broker, BrokerMessage
from deferral.model.metrics import Metrics
from deferral.model.secrets import mask_text
from deferral.store.broker_queries import QueuedStep

log = logging.getLogger("deferral.scheduler")

_RETRY_DELAY_SECONDS = 0.5
_FLUSH_TIMEOUT_SECONDS = 2


class Publisher:
    """Only `close` blocks. A failure of one queue does not affect the others."""

    def __init__(self, broker: Broker, metrics: Metrics) -> None:
        self._broker, self._metrics = broker, metrics
        self._lock = threading.Lock()
        self._wakeup_event = threading.Event()
        self._unsent_messages: dict[str, BrokerMessage] = {}
        self._pending_revokes: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._steps_to_check: list[QueuedStep] = []
        self._missing_steps: set[QueuedStep] = set()
        self._failing_queues: set[str] = set()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run_loop, name="deferral-publisher", daemon=True)
        self._thread.start()

    def send_messages(self, messages: Iterable[BrokerMessage]) -> None:
        """Each message is retried until the broker accepts it, or it is revoked."""
        with self._lock:
            self._unsent_messages.update((message.message_id, message) for message in messages)
        self._wakeup_event.set()

    def revoke_message(self, message: BrokerMessage, reason: str) -> None:
        """There is no retry, since the task's epoch makes the message stale in any case."""
        with self._lock:
            if self._unsent_messages.pop(message.message_id, None) is None:
                self._pending_revokes[message.queue, reason].append(message.message_id)
        self._wakeup_event.set()

    def poll_missing_steps(self, steps: list[QueuedStep]) -> set[QueuedStep]:
        """Schedule a check of `steps`. Return the steps whose queues were empty in earlier checks."""
        with self._lock:
            self._steps_to_check, missing_steps, self._missing_steps = steps, self._missing_steps, set()
        self._wakeup_event.set()
        return missing_steps

    def close(self) -> None:
        self._is_closed = True
        self._wakeup_event.set()
        self._thread.join(_FLUSH_TIMEOUT_SECONDS)

    def _run_loop(self) -> None:
        is_last_iteration = False
        while not is_last_iteration:
            self._wakeup_event.wait(_RETRY_DELAY_SECONDS if self._unsent_messages else None)
            self._wakeup_event.clear()
            is_last_iteration = self._is_closed
            with self._lock:
                messages = list(self._unsent_messages.values())
                steps_to_check, self._steps_to_check = self._steps_to_check, []
                pending_revokes, self._pending_revokes = self._pending_revokes, defaultdict(list)
            failed_queues = self._publish_messages(messages)
            for (queue, reason), message_ids in pending_revokes.items():
                self._broadcast_revoke(queue, reason, message_ids)
            for queue in {step.queue for step in steps_to_check} - failed_queues:
                self._check_queue(queue, [step for step in steps_to_check if step.queue == queue])

    def _publish_messages(self, messages: list[BrokerMessage]) -> set[str]:
        """Return the queues that failed."""
        failed_queues: set[str] = set()
        messages_by_queue: defaultdict[str, list[BrokerMessage]] = defaultdict(list)
        for message in messages:
            messages_by_queue[message.queue].append(message)
        for queue, batch in messages_by_queue.items():
            try:
                self._broker.send_messages(queue, batch)
            except Exception as error:
                failed_queues.add(queue)
                self._metrics.increment_counter("celery_send_failures")
                self._record_failure(queue, error)
                continue
            self._metrics.increment_counter("celery_messages_sent", len(batch))
            self._record_success(queue)
            with self._lock:
                for message in batch:
                    self._unsent_messages.pop(message.message_id, None)
        return failed_queues

    def _broadcast_revoke(self, queue: str, reason: str, message_ids: list[str]) -> None:
        try:
            self._broker.revoke_messages(queue, message_ids)
        except Exception as error:
            self._metrics.increment_counter("celery_revoke_failures", len(message_ids))
            self._record_failure(queue, error)
        else:
            self._metrics.increment_counter("celery_revokes", len(message_ids), reason=reason)

    def _check_queue(self, queue: str, steps: list[QueuedStep]) -> None:
        try:
            queue_depth = self._broker.get_queue_depth(queue)
        except Exception as error:
            self._record_failure(queue, error)
            return
        self._record_success(queue)
        if queue_depth == 0:
            with self._lock:
                self._missing_steps.update(steps)

    def _record_failure(self, queue: str, error: Exception) -> None:
        if queue not in self._failing_queues:
            self._failing_queues.add(queue)
            # A failed batch has the transport's error as its cause.
            root_error = error.__cause__ or error
            url, cause = self._broker.masked_url, mask_text(f"{type(root_error).__name__}: {root_error}")
            log.warning('cannot use the queue "%s" of the broker %s (%s); retrying', queue, url, cause)

    def _record_success(self, queue: str) -> None:
        if queue in self._failing_queues:
            self._failing_queues.remove(queue)
            log.info('the queue "%s" of the broker is available again', queue)
