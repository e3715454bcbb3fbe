"""A timeout step calls `on_kill` directly, the call fails, and the step then launches another job."""

import pytest

from deferral import BaseOperator
from deferral.triggers import SignalTrigger

running_jobs = set()
cancel_errors = []


@pytest.fixture(autouse=True)
def _initial_service_state():
    running_jobs.clear()
    cancel_errors[:] = [ConnectionError("503")]


class RelaunchOperator(BaseOperator):
    job = None

    def __init__(self, final_action, **kwargs):
        super().__init__(**kwargs)
        self.final_action = final_action

    def execute(self, context):
        self.launch_job(f"first {context['try_number']}")
        self.defer(trigger=SignalTrigger("done"), method_name="collect_result", timeout=5)

    def launch_job(self, name):
        self.job = name
        running_jobs.add(name)

    def collect_result(self, context, event):
        pass

    def on_defer_timeout(self, context):
        self.on_kill()
        self.launch_job("fallback")
        if self.final_action == "raise":
            raise RuntimeError("the fallback failed")
        if self.final_action == "defer":
            self.defer(trigger=SignalTrigger("done"), method_name="collect_result")
        running_jobs.discard(self.job)
        return "fallback"

    def on_kill(self):
        if cancel_errors:
            raise cancel_errors.pop()
        running_jobs.discard(self.job)


@pytest.mark.parametrize(("final_action", "expected_state"), [("raise", "failed"), ("return", "success")])
def test_on_kill_is_repeated_with_first_handle(harness, final_action, expected_state):
    id = harness.submit(RelaunchOperator(final_action))
    harness.advance(60)
    task = harness.get(id)
    assert (task.state, task.cleanup_incomplete, running_jobs) == (expected_state, False, set())


@pytest.mark.parametrize(("final_action", "error_count"), [("defer", 1), ("raise", 2)])
def test_lost_handle_is_reported_and_prevents_retry(harness, final_action, error_count):
    cancel_errors[:] = [ConnectionError("503")] * error_count
    id = harness.submit(RelaunchOperator(final_action, execution_timeout=20, retries=1, retry_delay=1))
    harness.advance(100)
    task = harness.get(id)
    assert task.state.is_final
    assert (task.try_number, task.cleanup_incomplete, running_jobs) == (1, True, {"first 1"})
