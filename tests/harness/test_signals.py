"""`Client.signal` resumes a deferred task."""

import pytest

from deferral import BaseOperator, Conflict, UnstorableValue
from deferral.triggers import SignalTrigger
from tests.harness.operators import advance_and_get_task, run_task


class SignalCollectorOperator(BaseOperator):
    """Returns the payloads of `signal_count` signals named "proceed"."""

    def __init__(self, signal_count=1, **kwargs):
        super().__init__(**kwargs)
        self.signal_count, self.payloads = signal_count, []

    def execute(self, context):
        self.defer(trigger=SignalTrigger("proceed"), method_name="collect_result")

    def collect_result(self, context, event):
        self.payloads.append(event)
        return self.payloads if len(self.payloads) == self.signal_count else self.execute(context)


def test_signal_resumes_only_matching_task_and_name(harness):
    task, other_task = (
        run_task(harness, SignalCollectorOperator()),
        run_task(harness, SignalCollectorOperator()),
    )
    harness.signal(task.id, "stop", 1)
    assert advance_and_get_task(harness, task.id).state == "deferred"

    harness.signal(task.id, "proceed", {"by": "ann"})
    assert advance_and_get_task(harness, task.id).result == [{"by": "ann"}]
    assert harness.get(other_task.id).state == "deferred"


def test_early_signals_are_buffered_in_order_and_consumed_once(harness):
    id = harness.submit(SignalCollectorOperator(4))
    for payload in ("a", None, "c"):
        harness.signal(id, "proceed", payload)
    assert advance_and_get_task(harness, id).state == "deferred"

    harness.signal(id, "proceed", "d")
    assert advance_and_get_task(harness, id).result == ["a", None, "c", "d"]


def test_clear_discards_unconsumed_signal(harness):
    task = run_task(harness, SignalCollectorOperator())
    harness.signal(task.id, "proceed", "consumed")
    harness.signal(task.id, "proceed", "stale")
    harness.run()
    harness.clear(task.id)
    assert advance_and_get_task(harness, task.id).state == "deferred"


def test_signal_sent_during_clear_must_specify_new_try(harness):
    task = run_task(harness, SignalCollectorOperator())
    harness.clear(task.id)
    with pytest.raises(Conflict, match="pass try_number=2"):
        harness.signal(task.id, "proceed", "late")
    harness.signal(task.id, "proceed", "current", try_number=2)
    assert advance_and_get_task(harness, task.id).result == ["current"]


def test_unstorable_payload_is_rejected_and_task_remains_deferred(harness):
    task = run_task(harness, SignalCollectorOperator())
    with pytest.raises(UnstorableValue):
        harness.signal(task.id, "proceed", object())
    assert advance_and_get_task(harness, task.id).state == "deferred"


def test_signal_to_finished_task_is_rejected(harness):
    task = run_task(harness, SignalCollectorOperator(execution_timeout=5), 5)
    with pytest.raises(Conflict, match="timed_out"):
        harness.signal(task.id, "proceed")
