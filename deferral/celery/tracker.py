"""Tracking published messages, in order to revoke obsolete ones and detect lost ones."""

import uuid
from collections.abc import Callable
from functools import partial

from deferral.celery.broker import BrokerMessage
from deferral.celery.publisher import Publisher
from deferral.model.clock import SECOND
from deferral.model.task import Task
from deferral.model.transitions import broker
from deferral.store import broker_queries
from deferral.store.broker_queries import QueuedStep
from deferral.store.database import Database

# After a message leaves the broker, the timeout for its claim is the step's queued time, within these bounds.
# The minimum covers two heartbeats, so that a worker that has prefetched the message can report its load.
_MIN_CLAIM_TIMEOUT, _MAX_CLAIM_TIMEOUT = 5 * SECOND, 60 * SECOND


class MessageTracker:
    def __init__(self, database: Database, publisher: Publisher) -> None:
        self._database, self._publisher = database, publisher
        self._sent_messages: dict[tuple[int, int], BrokerMessage] = {}  # by task id and version
        self._lost_at: dict[QueuedStep, int] = {}

    def send_messages(self, tasks: list[Task], get_copy_count: Callable[[Task], int]) -> None:
        messages = {
            (task.id, task.version): BrokerMessage(
                str(uuid.uuid4()), task.id, task.epoch, task.queue, get_copy_count(task)
            )
            for task in tasks
        }
        self._sent_messages.update(messages)
        self._publisher.send_messages(messages.values())

    def revoke_obsolete_messages(self) -> None:
        if not self._sent_messages:
            return
        query = partial(broker_queries.get_later_history, entries=list(self._sent_messages))
        later_history = self._database.run_query(query)
        for entry, message in list(self._sent_messages.items()):
            history = later_history.get(entry)
            status = broker.SUPERSEDED if history is None else broker.get_delivery_status(history)
            if status is not None:
                del self._sent_messages[entry]
                if status != broker.DELIVERED:
                    self._publisher.revoke_message(message, status)

    def find_lost_steps(
        self, steps: list[QueuedStep], are_all_workers_busy: Callable[[str], bool]
    ) -> list[QueuedStep]:
        """Return the `steps` whose messages should be sent again, including those of other schedulers.

        A message has left the broker if its queue was empty in a check. It is then lost or prefetched,
        and a prefetch explains the delay only while all of the queue's workers are busy.
        """
        now, missing_steps = self._database.clock.get_timestamp(), self._publisher.poll_missing_steps(steps)
        busy_queues = {queue for queue in {step.queue for step in steps} if are_all_workers_busy(queue)}
        self._lost_at = {
            step: self._lost_at.get(step)
            or now + min(max(now - step.ready_at, _MIN_CLAIM_TIMEOUT), _MAX_CLAIM_TIMEOUT)
            for step in steps
            if step.queue not in busy_queues and (step in missing_steps or step in self._lost_at)
        }
        return [step for step, lost_at in self._lost_at.items() if lost_at <= now]
