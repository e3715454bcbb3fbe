"""Computes a task's deadlines from its settings, its history and the requests that the test made."""

from collections import defaultdict
from dataclasses import dataclass, field

from deferral.model.clock import SECOND, to_timestamp
from deferral.model.states import FINAL_STATES, STOP

# Of equal deadlines, the first wins.
REASONS = (
    *("run_timeout", "total_timeout", "schedule_timeout", "sensor_timeout", "execution_timeout"),
    *("heartbeat_timeout", "trigger_timeout"),
)
_PER_TRY_REASONS = ("schedule_timeout", "execution_timeout", "heartbeat_timeout")


@dataclass
class ExpectedDeadlines:
    timestamps: dict = field(default_factory=dict)  # by reason
    last_wait_timestamps: dict = field(default_factory=dict)  # `timestamps` when the last wait ended
    warn_at: int | None = None


def get_earliest_deadline(timestamps):
    """Return the timestamp and the reason, or two None."""
    reason = min((reason for reason in REASONS if timestamps.get(reason)), key=timestamps.get, default=None)
    return timestamps.get(reason), reason


def is_try_ending(task):
    is_stopped = task.request or task.final_state or task.is_final_step or task.deadline_state.fired_reason
    return task.is_in_try and bool(is_stopped)


class DeadlineModel:
    def __init__(self, simulation):
        self._simulation = simulation
        self.settings = {}  # the operator's timeouts in seconds, `deadline_at`, `start_at` and `run`, by id
        self.run_deadlines = {}  # by name
        self.extensions = {}  # the seconds, by the id and version of the history entry
        self._heartbeats = defaultdict(list)  # timestamps, by the id and version that they follow

    def record_heartbeat(self, task):
        if not is_try_ending(task):
            self._heartbeats[task.id, task.version].append(self._simulation.now)

    def replay_history(self, id):
        """Return the current deadlines, and assert that none in the history fired early."""
        settings, expected = self.settings[id], ExpectedDeadlines()
        timestamps, previous_try_number, previous_state, is_ready = expected.timestamps, None, None, False
        sql = "SELECT version, at, state, try_number, next_method, reason FROM deferral_history"
        history = self._simulation.execute_sql(f"{sql} WHERE task = :id ORDER BY version", id=id)

        def start_timeout(reason, started_at):
            if settings.get(reason) is not None:
                timestamps.setdefault(reason, started_at + settings[reason] * SECOND)

        for version, at, state, try_number, method, reason in history:
            if previous_state == "deferred" != state:
                expected.last_wait_timestamps = {**timestamps, "schedule_timeout": None}
            if version == 1 or (reason == "cleared" and state in ("waiting", "scheduled")):
                timestamps.clear()
                starts, durations = {}, {}  # of the sensor and execution timeouts
                expected.warn_at, is_ready = None, False
                if settings.get("deadline_at"):
                    timestamps["total_timeout"] = to_timestamp(settings["deadline_at"], "deadline_at")
                if self.run_deadlines.get(settings.get("run"), 0) > at:
                    timestamps["run_timeout"] = self.run_deadlines[settings["run"]]
            if try_number != previous_try_number:
                for name in _PER_TRY_REASONS:
                    timestamps.pop(name, None)
                    durations.pop(name, None)
            if reason in REASONS[:-1] and state != "deferred":
                assert at >= timestamps[reason], f"{reason} of task {id} fired early: {history}"
                assert state != "up_for_retry" or reason in _PER_TRY_REASONS[1:], history
            if reason and reason.endswith("_extended"):
                if (name := reason.removesuffix("_extended")) not in ("run_timeout", "trigger_timeout"):
                    timestamps[name] += self.extensions[id, version] * SECOND
            elif state == "waiting":
                timestamps.pop("schedule_timeout", None)
            elif state == "scheduled" and method is None:
                ready_at = max(at, settings.get("start_at") or 0)
                start_timeout("schedule_timeout", ready_at)
                if not is_ready:
                    absolute_deadline, is_ready = timestamps.pop("total_timeout", None), True
                    start_timeout("total_timeout", ready_at)
                    if absolute_deadline and absolute_deadline < timestamps.get("total_timeout", 2**63):
                        timestamps["total_timeout"] = absolute_deadline
                    if settings.get("warn_after") is not None:
                        expected.warn_at = ready_at + settings["warn_after"] * SECOND
                if reason == "not_delivered":  # the try has not started after all, and keeps its extensions
                    for name in ("execution_timeout", "sensor_timeout"):
                        if name in timestamps and starts[name] == starts["try"]:
                            durations[name] = timestamps.pop(name) - starts[name]
            elif state == "running" and reason not in REASONS[:-1]:
                timestamps.pop("heartbeat_timeout", None)
                start_timeout("heartbeat_timeout", at)
                starts["try"] = at if method is None else starts["try"]
                for name in ("execution_timeout", "sensor_timeout"):
                    if name not in timestamps and settings.get(name) is not None:
                        starts[name], timestamps[name] = at, at + durations.get(name, settings[name] * SECOND)
            for sent_at in self._heartbeats[id, version] if "heartbeat_timeout" in timestamps else ():
                due_at = sent_at + settings["heartbeat_timeout"] * SECOND
                timestamps["heartbeat_timeout"] = max(timestamps["heartbeat_timeout"], due_at)
            previous_try_number, previous_state = try_number, state
        return expected

    def get_pending_deadlines(self, task, wait):
        """Return the deadlines that can fire in the task's current state. `wait` is its `WaitRecord`."""
        if task.state in FINAL_STATES or is_try_ending(task):
            return {}
        reasons = {"run_timeout", "total_timeout", "sensor_timeout"}
        if task.is_in_try:
            reasons |= {"execution_timeout", *(["heartbeat_timeout"] if task.state != "scheduled" else [])}
        elif task.state == "scheduled":
            reasons.add("schedule_timeout")
        timestamps = self.replay_history(task.id).timestamps
        pending = {reason: timestamps[reason] for reason in reasons & timestamps.keys()}
        if task.state == "deferred" and wait.timeout_at is not None:
            pending["trigger_timeout"] = wait.timeout_at
        return pending

    def check_row(self, task, wait):
        """Assert that the task's index entry is due at its nearest deadline, so that none is lost."""
        warn_at, timestamps = self.replay_history(task.id).warn_at, self.get_pending_deadlines(task, wait)
        assert task.overdue_at is None or task.overdue_at >= warn_at, task
        if task.state in FINAL_STATES or task.next_method == STOP or is_try_ending(task):
            return
        if task.state == "deferred":
            assert (task.trigger_timeout, task.trigger_timeout_reason) == get_earliest_deadline(timestamps)
            has_earlier_timer = wait.timer is not None and task.wake_at < (task.trigger_timeout or 0)
            reasons = () if has_earlier_timer else REASONS
        else:
            reasons = {"running": (), "waiting": ["total_timeout"]}.get(task.state, REASONS[:3])
        due_times = [*map(timestamps.get, reasons), None if task.overdue_at else warn_at]
        assert task.expire_at == min(filter(None, due_times), default=None), task
