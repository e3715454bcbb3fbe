"""A scheduler's requests to the broker. Each blocks, and raises if the broker fails."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from celery import Celery

from deferral.celery import routes

# Each transport reads different options, and by default has no timeout for an unresponsive host.
_TRANSPORT_TIMEOUTS_SECONDS = dict.fromkeys(
    ("socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout"), 10
)


class BrokerMessage(NamedTuple):
    # The Celery task id. It is random, since a worker's set of revoked ids may outlive the database.
    message_id: str
    task_id: int
    epoch: int
    queue: str
    copy_count: int


class Broker:
    """Not thread-safe. Each `queue` is the engine's name for it, not Celery's."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._connection = self._create_connection()
        self._producer: Any = None
        self.masked_url: str = self._connection.as_uri()

    def _create_connection(self) -> Any:
        options = _TRANSPORT_TIMEOUTS_SECONDS | dict(self._app.conf.broker_transport_options)
        return self._app.connection_for_write(transport_options=options)

    @contextlib.contextmanager
    def _use_producer(self) -> Iterator[Any]:
        try:
            if self._producer is None:
                # One attempt for each failover address. `Publisher` retries after a delay.
                self._connection.ensure_connection(max_retries=len(self._connection.alt), interval_start=0)
                self._producer = self._app.amqp.Producer(self._connection.default_channel, auto_declare=False)
            yield self._producer
        except Exception:
            with contextlib.suppress(Exception):
                self._connection.collect()
            self._connection, self._producer = self._create_connection(), None
            raise

    def _get_route(self, queue: str) -> Any:
        return self._app.amqp.queues[routes.get_celery_queue(queue, self._app.conf.task_default_queue)]

    def send_messages(self, queue: str, messages: Iterable[BrokerMessage]) -> None:
        """One round trip on Redis. After an error, any of `messages` may have been delivered."""
        route = self._get_route(queue)
        with self._use_producer() as producer, producer.batch():
            for message in messages:
                for _ in range(message.copy_count):
                    self._app.send_task(
                        routes.TASK_NAME,
                        (message.task_id, message.epoch),
                        task_id=message.message_id,
                        queue=route,
                        producer=producer,
                        ignore_result=True,
                        retry=False,
                    )

    def get_queue_depth(self, queue: str) -> int:
        """Count the messages that no worker has fetched. The declaration also recreates a deleted queue."""
        route = self._get_route(queue)
        with self._use_producer() as producer:
            bound_queue = route(producer.channel)
            bound_queue.declare()
            return int(bound_queue.queue_declare().message_count)

    def revoke_messages(self, queue: str, message_ids: list[str]) -> None:
        """Revoke without `terminate`, which could kill the next task of the pool's process."""
        self.get_queue_depth(queue)  # raises in an outage, where a broadcast would retry indefinitely
        with self._use_producer():
            mailbox = self._app.control.mailbox(self._connection)
            mailbox.producer_pool = None  # the pool's connections have no timeouts
            mailbox.cast(None, "revoke", {"task_id": message_ids})
