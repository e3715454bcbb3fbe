"""The task that `register` adds to an app, and the bootstep that starts each worker's sidecar."""

import dataclasses
import logging
import os
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

from celery import Celery, bootsteps, signals
from celery.concurrency import thread

from deferral.authoring.registry import get_defining_modules
from deferral.celery import routes, sidecar
from deferral.celery.thread_pool import FlushableThreadPool
from deferral.model.clock import SECOND, Duration, to_microseconds
from deferral.model.errors import InvalidArgument, SetupError
from deferral.process import apps
from deferral.service.settings import MAX_SLOTS, Settings

log = logging.getLogger("deferral.worker")

# Only the operator's deadlines limit a step. With None, Celery would apply the app's time limits.
_MAX_TIME_LIMIT_SECONDS = 10 * 365 * 86_400


class _Registration(NamedTuple):
    url: str | None
    apps: list[str]
    settings: Settings


_registrations: weakref.WeakKeyDictionary[Celery, _Registration] = weakref.WeakKeyDictionary()


def install_bootstep(
    app: Celery,
    url: Any,
    app_sources: Iterable[str | os.PathLike[str]],
    lease: Duration,
    drain: Duration | None,
) -> None:
    if not isinstance(app, Celery):
        raise InvalidArgument(f"app must be a Celery app, not a {type(app).__name__}")
    if url is not None and not isinstance(url, str):
        if not hasattr(url, "render_as_string"):
            raise InvalidArgument(f"url must be a SQLAlchemy URL or its text, not a {type(url).__name__}")
        url = url.render_as_string(hide_password=False)
    settings = Settings(
        async_slots=0,  # a step occupies a member of Celery's pool
        lease=to_microseconds(lease, "lease") / SECOND,
        drain=float("inf") if drain is None else to_microseconds(drain, "drain") / SECOND,
    )
    _registrations[app] = _Registration(url, [os.fspath(source) for source in app_sources], settings)
    app.steps["worker"].add(Deferral)
    app.task(
        sidecar.run_step,
        name=routes.TASK_NAME,
        shared=False,
        ignore_result=True,
        # Overrides the app's default: the reaper recovers a dead worker's steps, so no redelivery is needed.
        acks_late=False,
        time_limit=_MAX_TIME_LIMIT_SECONDS,
        soft_time_limit=_MAX_TIME_LIMIT_SECONDS,
    )


class Deferral(bootsteps.StartStopStep):  # type: ignore[misc]
    def __init__(self, worker: Any, **options: Any) -> None:
        super().__init__(worker, **options)
        # RabbitMQ closes the channel of a message that stays prefetched past its consumer_timeout, and the
        # worker would exit. Acknowledging steps on receipt would not cover the app's own tasks behind them.
        worker.app.conf.broker_channel_error_retry = True
        if worker.pool_cls is thread.TaskPool:
            worker.pool_cls = FlushableThreadPool

    def create(self, worker: Any) -> sidecar.Sidecar:
        """The sidecar starts before the pool, whose processes must inherit its socket path."""
        url, app_sources, settings = _registrations[worker.app]
        slot_count = min(worker.max_concurrency or worker.concurrency, MAX_SLOTS)
        try:
            self._sidecar = sidecar.Sidecar(
                url,
                dataclasses.replace(settings, slots=slot_count, queues=_get_served_queues(worker.app)),
                [*map(apps.parse_app, app_sources), *get_defining_modules().items()],
            )
        except SetupError as error:
            raise SystemExit(f"deferral: {error}") from None
        # Bootsteps stop only once the pool is idle, which may be long after the signal.
        signals.worker_shutting_down.connect(self._handle_shutdown)
        return self._sidecar

    def start(self, worker: Any) -> None:
        self._sidecar.start()

    def _handle_shutdown(self, **signal_arguments: object) -> None:
        if signal_arguments["how"] == "Cold":
            self._sidecar.process.abort()
        else:
            self._sidecar.process.drain()


def _get_served_queues(app: Celery) -> list[str]:
    consumed_queues, default_queue = list(app.amqp.queues.consume_from), app.conf.task_default_queue
    if routes.DEFAULT_QUEUE in consumed_queues and default_queue not in consumed_queues:
        log.warning(
            'steps of the queue "default" go to the app\'s task_default_queue; add -Q %s to run them',
            default_queue,
        )
    return routes.get_served_queues(consumed_queues, default_queue)
