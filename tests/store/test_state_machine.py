"""Random interleavings of every request, report and fault, on the real store."""

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.store.deadline_model import REASONS
from tests.store.state_machine import StoreStateMachine


def run_state_machine(simulation, example_count):
    """Return each (state, reason) in the histories, and other events such as ("rejected", role)."""
    observed_events = set()
    hypothesis_settings = settings(
        max_examples=example_count,
        stateful_step_count=50,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking replays thousands of transactions, and exceeds the timeout
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(
        lambda: StoreStateMachine(simulation, observed_events), settings=hypothesis_settings
    )
    return observed_events


def test_invariants_hold_for_random_interleavings(simulation):
    assert ("scheduled", "event") in run_state_machine(simulation, 15)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_invariants_hold_in_long_run_covering_every_transition(simulation):
    resume_reasons = "event", "timer", "signal", "trigger_timeout", "execution_timeout", "sensor_timeout"
    assert run_state_machine(simulation, 150) >= {
        *(("scheduled", reason) for reason in (*resume_reasons, "cleared", "retry", "not_delivered")),
        *(("aborting", reason) for reason in ("cancelled", "cleared", "orphaned", "trigger_failed")),
        *(("aborting", reason) for reason in ("cleanup_failed", "cleanup_timeout", "retry_cleanup")),
        *(("abandoned", cause) for cause in ("cleanup_timeout", "permanent_error", "step_error", "force")),
        *(("timed_out", reason) for reason in REASONS[:-1]),
        *(("scheduled", reason) for reason in ("total_timeout", "heartbeat_timeout")),
        ("interrupted", "heartbeat_timeout"),
        ("running", "total_timeout_extended"),
        ("resumed", "on_kill"),
        ("upstream_failed", "trigger_rule"),
        ("rejected", "scheduler"),
        ("rejected", "triggerer"),
    }
