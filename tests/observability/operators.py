import asyncio
import itertools
import logging
import os
import time

from deferral import BaseAsyncOperator, BaseOperator, BaseTrigger, TaskFailed, TriggerEvent
from deferral.triggers import SignalTrigger

PASSWORD = "hunter2-hunter2"
log = logging.getLogger(__name__)


class SuccessOperator(BaseOperator):
    def execute(self, context):
        return 1


class FailingOperator(BaseOperator):
    def __init__(self, password=PASSWORD, **options):
        super().__init__(**options)
        self.value = password

    def execute(self, context):
        raise ValueError(f"rejected {self.value}")


class AsyncFailingOperator(BaseAsyncOperator):
    def __init__(self, password, **options):
        super().__init__(**options)
        self.value = password

    async def execute(self, context):
        raise KeyError(self.value)


class WaitingOperator(BaseOperator):
    def __init__(self, timeout=None, **options):
        super().__init__(**options)
        self.wait_timeout = timeout

    def execute(self, context):
        self.defer(trigger=SignalTrigger("go"), method_name="finish", timeout=self.wait_timeout)

    def finish(self, context, event):
        return event

    def on_kill(self):
        pass


class UnstoppableOperator(WaitingOperator):
    def on_kill(self):
        raise TaskFailed("the job cannot be cancelled")


class LoggingTrigger(BaseTrigger):
    async def run(self):
        log.info("in the trigger")
        yield TriggerEvent(1)


class LoggingOperator(BaseOperator):
    def __init__(self, password=PASSWORD, **options):
        super().__init__(**options)
        self.value = password

    def execute(self, context):
        log.debug("hidden")
        log.info("in the step %s", self.value)
        logging.getLogger("isolated").warning("not propagated")
        self.log.info("own logger")
        self.defer(trigger=LoggingTrigger(), method_name="finish")

    def finish(self, context, event):
        return event

    def on_cleanup(self, context):
        log.error("in the hook")


class AsyncLoggingOperator(BaseAsyncOperator):
    async def execute(self, context):
        log.warning("in the async step")


class FloodingOperator(BaseOperator):
    """Prints until it is stopped. Its `on_kill` lasts until that output has filled the tail again."""

    line_count = 0

    def execute(self, context):
        for self.line_count in itertools.count():
            print(f"line {self.line_count}".ljust(1000, "."))

    def on_kill(self):
        print("cancelling the job")
        line_count, deadline = self.line_count + 500, time.monotonic() + 1
        while self.line_count < line_count and time.monotonic() < deadline:
            time.sleep(0.001)


class AsyncFloodingOperator(BaseAsyncOperator):
    async def execute(self, context):
        for index in range(6000):
            print(f"line {index}".ljust(1000, "."))
            await asyncio.sleep(0)
        raise ValueError("after the flood")


class DatabaseOperator(BaseOperator):
    def execute(self, context):
        return [os.getpid(), get_backend_pid()]


class AsyncDatabaseOperator(BaseAsyncOperator):
    async def execute(self, context):
        from asgiref.sync import sync_to_async

        return [os.getpid(), await sync_to_async(get_backend_pid)()]


def get_backend_pid():
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]
