"""Function tasks that hang in different ways, and an operator that waits for a callback URL."""

import re

from deferral import BaseOperator, task
from deferral.triggers import AnyOf, FileTrigger, SignalTrigger
from tests.support.event_log import EventLog


@task
def block_on_barrier(event_log: EventLog):
    event_log.record_event("started")
    event_log.wait_for_barrier()


@task
async def await_barrier(event_log: EventLog):
    event_log.record_event("started")
    await event_log.wait_for_barrier_async()


@task(kill_grace=0)
def hold_gil(event_log: EventLog):
    event_log.record_event("started")
    re.match(r"(a+)+$", "a" * 64 + "b")


@task
def add(first: int, second: int):
    return first + second


class CallbackOperator(BaseOperator):
    def __init__(self, event_log: EventLog):
        super().__init__()
        self.event_log = event_log

    def execute(self, context):
        self.event_log.record_event("submitted", url=context.create_callback_url("done"))
        file_trigger = FileTrigger(f"{self.event_log.path}-password=hunter22")
        self.defer(trigger=AnyOf(webhook=SignalTrigger("done"), file=file_trigger), method_name="collect")

    def collect(self, context, event):
        return event
