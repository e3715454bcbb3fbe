"""Callback URLs, called through the harness."""

import pytest

from deferral import BaseOperator, Conflict
from deferral.triggers import SignalTrigger
from tests.harness.operators import advance_and_get_task, calls, run_task


class CallbackOperator(BaseOperator):
    """Waits twice for the same signal. With `is_early`, its job calls back before the wait is stored."""

    def __init__(self, is_early=False, **kwargs):
        super().__init__(**kwargs)
        self.is_early = is_early

    def execute(self, context):
        calls.append(url := context.create_callback_url())
        print(url)
        if self.is_early:
            assert context.client.call_callback_url(url, "early") == "buffered"
        self.defer(trigger=SignalTrigger("callback"), method_name="wait_again")

    def wait_again(self, context, event):
        context.note(first_event=event)
        self.defer(trigger=SignalTrigger("callback"), method_name="wait_again")


@pytest.mark.parametrize("is_early", [False, True])
def test_url_resumes_only_its_own_wait(harness, is_early):
    id = run_task(harness, CallbackOperator(is_early)).id
    assert harness.call_callback_url(calls[0], "late") == ("duplicate" if is_early else "delivered")
    harness.run()
    assert harness.call_callback_url(calls[0], "again") == "duplicate"
    task = advance_and_get_task(harness, id)
    assert (task.state, task.wait_id, task.notes) == (
        "deferred",
        2,
        {"first_event": "early" if is_early else "late"},
    )
    assert calls[0][-32:] not in harness.logs(id)


def test_url_records_heartbeats_and_expires_with_try(harness):
    id = run_task(harness, CallbackOperator(heartbeat_timeout=60, retries=1, retry_delay=0), 50).id
    harness.call_callback_url(f"{calls[0]}/heartbeat")
    assert advance_and_get_task(harness, id, 59).try_number == 1
    assert advance_and_get_task(harness, id, 1).try_number == 2
    for url in (calls[0], f"{calls[0]}/heartbeat"):
        with pytest.raises(Conflict, match="expired"):
            harness.call_callback_url(url)
    assert harness.call_callback_url(calls[1]) == "delivered"


def test_altered_url_is_rejected(harness):
    for _ in range(2):
        run_task(harness, CallbackOperator())
    for old_text, new_text in (
        ("/1.1.", "/2.1."),
        ("/1.1.", "/1.2."),
        ("/1.1.", "/99.1."),
        (calls[0][-32:], "0" * 32),
        (".1.", ""),
    ):
        with pytest.raises(Conflict, match="not valid"):
            harness.call_callback_url(calls[0].replace(old_text, new_text))
    assert harness.counts()["deferred"] == 2
