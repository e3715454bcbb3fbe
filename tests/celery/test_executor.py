"""The Celery executor and consumer in a `ServiceLoop`, with an in-memory broker and no worker process."""

import contextlib

import pytest
from celery import Celery

from deferral import BaseOperator
from deferral.celery.consumer import Consumer, Delivery
from deferral.celery.executor import CeleryExecutor
from deferral.model.transitions import broker
from deferral.scheduler.executor import CLEANUP_WORK_TYPES
from deferral.scheduler.scheduler import Scheduler
from deferral.service.loop import ServiceLoop
from deferral.service.service import Service
from deferral.service_host import build_components
from deferral.store.database import Database
from deferral.store.notifications import Notification
from deferral.testing import Harness
from deferral.testing.executor import InProcessExecutor
from deferral.testing.runners import InProcessRunners
from deferral.triggers import SignalTrigger
from triggerer.triggerer import Triggerer


class SignalOperator(BaseOperator):
    def execute(self, context):
        self.defer(trigger=SignalTrigger("approval"), method_name="handle_event", timeout=60)

    def handle_event(self, context, event):
        pass


def test_slot_count_does_not_limit_expiries_per_transaction():
    with Harness() as harness, contextlib.ExitStack() as exit_stack:
        task_ids = [harness.submit(SignalOperator()) for _ in range(3)]
        harness.run()
        harness.advance(61, run=False)
        database = exit_stack.enter_context(contextlib.closing(Database(harness.url, use_host_clock=True)))
        executor = CeleryExecutor(
            Service(database, "scheduler", None), 1, Celery(broker="memory://"), frozenset()
        )
        service = Service(database, "triggerer", None)
        runners = InProcessRunners(service.outbox, InProcessExecutor(service, 1, harness))
        exit_stack.callback(runners.close)
        loop = ServiceLoop(build_components(executor, Triggerer(service, runners, 1)))
        exit_stack.callback(loop.close)
        loop.run_once()
        assert [harness.get(task_id).state for task_id in task_ids] == ["scheduled"] * 3


def test_drain_waits_for_pending_delivery():
    with Harness() as harness, contextlib.closing(Database(harness.url, use_host_clock=True)) as database:
        executor = InProcessExecutor(Service(database, "worker", None), 1, harness)
        scheduler = Scheduler(executor, CLEANUP_WORK_TYPES)
        consumer, statuses = Consumer(scheduler, executor), []
        with contextlib.closing(ServiceLoop([executor, scheduler, consumer])) as loop:
            loop.drain(0)
            loop.run_once()
            consumer.add_delivery(Delivery(1, 0, statuses.append))
            assert not loop.is_drained
            loop.run_once()
            assert statuses == ["stale"]
            assert loop.is_drained


@pytest.fixture
def backlog(monkeypatch):
    """A harness, and a function that requeues queued tasks and runs a scheduler of size 8 without a poll."""
    monkeypatch.setattr("deferral.celery.executor._REFILL_DELAY_SECONDS", 0)
    with Harness() as harness, contextlib.closing(Database(harness.url, use_host_clock=True)) as database:
        executor = CeleryExecutor(
            Service(database, "scheduler", None), 8, Celery(broker="memory://"), frozenset()
        )
        scheduler = Scheduler(executor)
        with contextlib.closing(ServiceLoop([executor, scheduler], is_debounced=False)) as loop:

            def dequeue_tasks(task_count):
                """Return the number of queued tasks after the scheduler has handled the notification."""
                tasks = harness.tasks(state="queued")[:task_count]

                def requeue_tasks(transaction):
                    for task in tasks:
                        broker.requeue_task(transaction.lock_task(task.id), transaction.now)

                database.run_transaction(requeue_tasks)
                loop.run_once()
                return len(harness.tasks(state="queued"))

            yield harness, dequeue_tasks


def test_full_queue_is_refilled_when_half_of_backlog_is_free(backlog):
    harness, dequeue_tasks = backlog
    for _ in range(20):
        harness.submit(SignalOperator())

    assert [dequeue_tasks(task_count) for task_count in (0, 1, 2, 1, 3, 1)] == [8, 7, 5, 8, 5, 8]


def test_notification_preserves_dequeued_count():
    notification = Notification.loads(Notification(dequeued_count=2).dumps("sender"))
    notification.update(Notification(dequeued_count=3))

    assert notification == Notification(dequeued_count=5)
