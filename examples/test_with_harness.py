"""Unit tests for an operator: `pytest examples/test_with_harness.py`.

The package provides the `harness` fixture. Its clock is simulated, so advancing it takes no real time.
"""

from datetime import timedelta

import pytest

from deferral import BaseOperator
from deferral.triggers import SignalTrigger

# A fake of the external service. Steps run in the test's thread, so mocks also work.
machine_states = {}


class TrainingOperator(BaseOperator):
    machine_name = None

    def execute(self, context):
        with context.shield():
            self.machine_name = f"gpu-{context['id']}-{context['try_number']}"
            machine_states[self.machine_name] = "running"
            self.checkpoint()
        self.defer(trigger=SignalTrigger("trained"), method_name="collect_result")

    def collect_result(self, context, event):
        machine_states[self.machine_name] = "released"
        return event["accuracy"]

    def on_kill(self):
        if self.machine_name is not None:
            machine_states[self.machine_name] = "killed"


@pytest.fixture(autouse=True)
def _empty_machine_states():
    machine_states.clear()


def test_completed_training_returns_accuracy(harness):
    id = harness.submit(TrainingOperator())
    harness.run()
    harness.fire(id, {"accuracy": 0.93})
    harness.run()

    assert harness.get(id).result == 0.93
    assert list(machine_states.values()) == ["released"]


def test_execution_timeout_kills_machine(harness):
    id = harness.submit(TrainingOperator(execution_timeout=timedelta(days=7)))
    harness.advance(timedelta(days=6, hours=23))
    assert list(machine_states.values()) == ["running"]

    harness.advance(timedelta(hours=1))
    assert harness.get(id).timeout_reason == "execution_timeout"
    assert list(machine_states.values()) == ["killed"]


def test_crash_during_launch_does_not_leak_machine(harness):
    id = harness.submit(TrainingOperator(retries=1, retry_delay=60))
    harness.crash_at_checkpoint(id)
    harness.advance(60)

    assert harness.get(id).try_number == 2
    assert list(machine_states.values()) == ["killed", "running"]
