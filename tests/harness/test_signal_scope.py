"""A signal is scoped to one try, and may specify a `try_number` or a `wait_id`."""

import pytest

from deferral import BaseOperator, Conflict
from deferral.triggers import SignalTrigger
from tests.harness.operators import advance_and_get_task, calls, run_task


class ApprovalOperator(BaseOperator):
    """Waits for `signal_count` signals, with a timeout of 60 seconds per signal."""

    def __init__(self, signal_count=1, **kwargs):
        super().__init__(**kwargs)
        self.signal_count, self.events = signal_count, []

    def execute(self, context):
        calls.append(context["next_wait_id"])
        self.defer(trigger=SignalTrigger("approve"), method_name="collect_result", timeout=60)

    def collect_result(self, context, event):
        self.events.append(event)
        return self.events if len(self.events) == self.signal_count else self.execute(context)


def test_signal_between_tries_is_rejected_unless_it_specifies_next_try(harness):
    id = run_task(harness, ApprovalOperator(retries=1), 60).id

    with pytest.raises(Conflict, match=r"try 1 of task .* has ended"):
        harness.signal(id, "approve", "late")
    with pytest.raises(Conflict, match="only for try 2"):
        harness.signal(id, "approve", "late", try_number=1)
    assert harness.signal(id, "approve", "early", try_number=2) == "buffered"

    assert harness.wait(id).result == ["early"]


def test_signal_after_clear_is_rejected_until_next_try_starts(harness):
    id = run_task(harness, ApprovalOperator(), 60).id
    harness.clear(id)

    with pytest.raises(Conflict, match="pass try_number=2"):
        harness.signal(id, "approve", "late")
    harness.run()

    assert harness.signal(id, "approve", "current") == "delivered"
    assert harness.wait(id).result == ["current"]


def test_unconsumed_signal_is_not_delivered_to_next_try(harness):
    class FirstTryFailureOperator(ApprovalOperator):
        def execute(self, context):
            if context["try_number"] == 1:
                raise ConnectionError
            super().execute(context)

    id = harness.submit(FirstTryFailureOperator(retries=1))
    assert harness.signal(id, "approve") == "buffered"

    task = advance_and_get_task(harness, id, 30)

    assert (task.state, task.try_number) == ("deferred", 2)


def test_duplicate_idempotency_key_has_no_effect(harness):
    id = run_task(harness, ApprovalOperator(2)).id

    assert harness.signal(id, "approve", "staging", idempotency_key="a") == "delivered"
    assert harness.signal(id, "approve", "staging", idempotency_key="a") == "duplicate"
    assert advance_and_get_task(harness, id).state == "deferred"
    harness.signal(id, "approve", "production", idempotency_key="b")

    assert harness.wait(id).result == ["staging", "production"]
    assert harness.signal(id, "approve", idempotency_key="b") == "duplicate"


def test_rejected_signal_does_not_consume_idempotency_key(harness):
    id = run_task(harness, ApprovalOperator()).id
    with pytest.raises(Conflict):
        harness.signal(id, "approve", try_number=2, idempotency_key="a")

    assert harness.signal(id, "approve", idempotency_key="a") == "delivered"


def test_signal_with_wait_id_resumes_only_that_deferral(harness):
    task = run_task(harness, ApprovalOperator(2))
    assert [task.wait_id] == calls
    assert harness.signal(task.id, "approve", "second", wait_id=task.wait_id + 1) == "buffered"
    assert advance_and_get_task(harness, task.id).wait_id == task.wait_id

    harness.signal(task.id, "approve", "first", wait_id=task.wait_id)
    with pytest.raises(Conflict, match="wait_id"):
        harness.signal(task.id, "approve", "repeat", wait_id=task.wait_id)

    assert harness.wait(task.id).result == ["first", "second"]


def test_wait_id_published_by_failed_try_does_not_address_next_try(harness):
    class FailureAfterLaunchOperator(ApprovalOperator):
        def execute(self, context):
            if context["try_number"] == 1:
                calls.append(context["next_wait_id"])
                raise ConnectionError
            super().execute(context)

    id = run_task(harness, FailureAfterLaunchOperator(retries=1), 30).id

    with pytest.raises(Conflict, match="wait_id"):
        harness.signal(id, "approve", wait_id=calls[0])
