"""A sensor's timeouts apply equally whether it reschedules, holds its slot or defers on a trigger."""

import pytest

from deferral import BaseSensorOperator, PokeReturnValue
from tests.harness.operators import (
    NeverReadySensor,
    advance_and_get_task,
    calls,
    get_current_time,
    run_task,
    to_timedelta,
)

parametrize_wait_modes = pytest.mark.parametrize("wait_mode", ["reschedule", "poke", "trigger"])


class MisconfiguredSensor(NeverReadySensor):
    def poke(self, context):
        raise KeyError("no such connection")


def get_poke_offsets():
    return [float(call.split()[1]) for call in calls if call.startswith("poke")]


@pytest.mark.parametrize("mode", ["reschedule", "poke"])
@pytest.mark.parametrize(
    ("poke_result", "expected_result"), [(True, None), (PokeReturnValue(True, "ready"), "ready")]
)
def test_sensor_pokes_until_condition_is_true(harness, mode, poke_result, expected_result):
    class ThirdPokeSensor(BaseSensorOperator):
        poke_count = 0

        async def poke(self, context):
            self.poke_count += 1
            return poke_result if self.poke_count == 3 else PokeReturnValue(False, "ignored")

    task = run_task(harness, ThirdPokeSensor(mode=mode), 600)
    assert (task.state, task.result, task.end_date - task.start_date) == (
        "success",
        expected_result,
        to_timedelta(120),
    )


def test_exponential_backoff_doubles_interval_up_to_max_wait(harness):
    run_task(harness, NeverReadySensor(poke_interval=1, exponential_backoff=True, max_wait=5), 20)
    assert get_poke_offsets() == [0, 1, 3, 7, 12, 17]


def test_default_timeout_is_seven_days(harness):
    task = run_task(harness, NeverReadySensor("trigger"), 8 * 86_400)
    assert (task.timeout_reason, task.end_date - task.start_date) == (
        "sensor_timeout",
        to_timedelta(7 * 86_400),
    )


@parametrize_wait_modes
def test_sensor_timeout_fires_at_deadline_without_retry(harness, wait_mode):
    task = run_task(harness, NeverReadySensor(wait_mode, timeout=2, poke_interval=1.5, retries=3), 600)
    assert (task.state, task.try_number, task.timeout_reason) == ("timed_out", 1, "sensor_timeout")
    assert (task.error.type, task.end_date - task.start_date) == ("SensorTimeout", to_timedelta(2))
    assert calls[-2:] == ["on_kill sensor_timeout None", "on_cleanup timed_out"]


@parametrize_wait_modes
def test_execution_timeout_covers_all_pokes_and_is_retried(harness, wait_mode):
    task = run_task(
        harness,
        NeverReadySensor(wait_mode, execution_timeout=5, poke_interval=2, retries=1, soft_fail=True),
        600,
    )
    assert (task.state, task.try_number, task.timeout_reason) == ("timed_out", 2, "execution_timeout")
    assert task.end_date - task.start_date == to_timedelta(5)


@parametrize_wait_modes
def test_first_poke_runs_with_zero_timeout(harness, wait_mode):
    class ReadySensor(NeverReadySensor):
        def poke(self, context):
            return True

    assert run_task(harness, ReadySensor(wait_mode, timeout=0)).state == "success"
    assert run_task(harness, NeverReadySensor(wait_mode, timeout=0)).state == "timed_out"
    assert get_poke_offsets() == [0]


@parametrize_wait_modes
def test_soft_fail_skips_on_sensor_timeout(harness, wait_mode):
    task = run_task(harness, NeverReadySensor(wait_mode, timeout=2, soft_fail=True, retries=3), 600)
    assert (task.state, task.try_number, task.timeout_reason) == ("skipped", 1, "sensor_timeout")
    assert calls[-1] == "on_cleanup skipped"


@parametrize_wait_modes
def test_soft_fail_does_not_suppress_exception(harness, wait_mode):
    task = run_task(harness, MisconfiguredSensor(wait_mode, soft_fail=True, retries=1), 600)
    assert (task.state, task.try_number, task.error.type) == ("failed", 2, "KeyError")


def test_retry_does_not_restart_sensor_deadline(harness):
    start_time = get_current_time()
    task = run_task(
        harness,
        NeverReadySensor("trigger", timeout=100, execution_timeout=60, retries=5, retry_delay=10),
        600,
    )
    assert (task.try_number, task.timeout_reason) == (2, "sensor_timeout")
    assert task.end_date == start_time + to_timedelta(100)


def test_task_fails_immediately_if_retry_delay_exceeds_sensor_deadline(harness):
    task = run_task(harness, MisconfiguredSensor(timeout=20, retries=3, retry_delay=30, soft_fail=True))
    assert (task.state, task.try_number, task.error.type) == ("failed", 1, "KeyError")
    assert calls == ["on_kill failed None", "on_cleanup failed"]


def test_clear_restarts_sensor_deadline(harness):
    task = run_task(harness, NeverReadySensor("trigger", timeout=100), 600)
    harness.clear(task.id)
    task = advance_and_get_task(harness, task.id)
    assert (task.state, task.trigger_timeout) == ("deferred", get_current_time() + to_timedelta(100))
