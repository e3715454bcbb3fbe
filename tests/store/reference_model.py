"""An independent record of steps, waits and remote jobs, against which the state machine checks the store."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field

from deferral.model.cleanup_state import IncompleteCleanup
from deferral.model.clock import to_datetime
from deferral.model.states import RETRY_CLEANUP, STOP, TIMEOUT
from tests.store.deadline_model import DeadlineModel, get_earliest_deadline
from tests.store.trigger_rule_model import get_rule_decision


@dataclass
class WaitRecord:
    timeout_at: int | None
    timer: int | None
    event_timestamps: dict = field(default_factory=dict)  # by payload


@dataclass
class CleanupRecord:
    """The reports about one try's hooks. Stale reports are included, so each count is an upper bound."""

    deadline: float = math.inf
    failure_count: int = 0
    lost_step_count: int = 0
    has_step_error: bool = False
    has_permanent_error: bool = False  # from `on_kill`, or any error from `on_cleanup`
    is_forced: bool = False
    is_cleared_after_abandon: bool = False

    def get_abandon_cause(self, now):
        """Return the condition that allows the try to end with `cleanup_incomplete`, or None."""
        causes = {
            "permanent_error": self.has_permanent_error,
            "force": self.is_forced,
            "step_error": self.has_step_error and self.failure_count >= 3,
            "lost_steps": self.lost_step_count >= 3,
            "cleanup_timeout": now >= self.deadline,
        }
        return next((cause for cause, is_met in causes.items() if is_met), None)


class ReferenceModel:
    """Each attributes value, payload and result is a unique token. A try key is (id, try_number)."""

    def __init__(self, simulation, observed_events):
        self._simulation, self._observed_events = simulation, observed_events
        self.submissions = {}  # (operator, upstream_ids, start_at) by task id
        self.cancelled_ids = set()
        self.deadlines = DeadlineModel(simulation)
        self._checked_rows = {}  # by id
        self.waits = {}  # by the token that the step saved as its attributes
        self.signals = {}  # (task id, timestamp) by payload
        self.results, self.cleanups = {}, defaultdict(CleanupRecord)  # by try key
        self.ended_jobs, self._started_jobs = set(), set()  # try keys
        self._started_step_keys = set()
        self._signal_consumers = {}  # the wait that consumed each payload
        self._handle_owners = {}  # the try key that saved each token

    def get_cleanup(self, task_or_request):
        return self.cleanups[task_or_request.id, task_or_request.try_number]

    def get_wait(self, task):
        return self.waits.get(task.attributes)

    def get_pending_deadlines(self, task):
        return self.deadlines.get_pending_deadlines(task, self.get_wait(task))

    def record_unconfirmed_kill(self, request):
        cleanup = self.get_cleanup(request)
        timeout = self.submissions[request.id][0].cleanup_timeout.total_seconds()
        cleanup.deadline = min(cleanup.deadline, self._simulation.get_timestamp_after(timeout))
        cleanup.failure_count += 1  # includes a deferral, whose trigger may fail later

    def record_slot_exit(self, request, has_started):
        self.get_cleanup(request).lost_step_count += 1
        if not has_started:
            self._started_step_keys.discard(_get_step_key(request))

    def check_step_start(self, request, rows):
        """Assert that the step is due, and that no other step has started its try or resolved its wait."""
        if request.next_method == STOP:
            assert request.attributes or (request.id, request.try_number) not in self._running_jobs
            if request.cleanup_method is None:
                return
            self._observed_events.add(("resumed", "on_kill"))
        assert _get_step_key(request) not in self._started_step_keys
        assert request.next_method == STOP or request.id not in self.cancelled_ids
        self._started_step_keys.add(_get_step_key(request))
        if request.next_method is None:
            self._check_try_start(request, rows)
        else:
            self._check_resume(request)

    def _check_try_start(self, request, rows):
        operator, upstream_ids, start_at = self.submissions[request.id]
        assert (request.attributes, request.event) == (None, None)
        assert start_at is None or start_at <= to_datetime(self._simulation.now)
        for id, try_number in self._running_jobs:
            cleanup = self.cleanups[id, try_number]
            if id == request.id and try_number < request.try_number:
                assert cleanup.has_step_error or cleanup.is_cleared_after_abandon, (
                    f"the job of try {try_number} is still running"
                )
        assert get_rule_decision(operator.trigger_rule, _get_states(rows, upstream_ids)) == "scheduled"
        self._check_no_deadline_passed(request, "run_timeout", "total_timeout", "schedule_timeout")

    def _check_no_deadline_passed(self, request, *reasons):
        timestamps = self.deadlines.replay_history(request.id).timestamps
        assert all(timestamps.get(reason, math.inf) > self._simulation.now for reason in reasons)

    def _check_resume(self, request):
        wait, now = self.waits[request.attributes], self._simulation.now
        expected = self.deadlines.replay_history(request.id)
        try_deadlines = {} if request.next_method == STOP else expected.last_wait_timestamps
        deadline, reason = get_earliest_deadline(try_deadlines | {"trigger_timeout": wait.timeout_at})
        if not request.is_final_step:
            self._check_no_deadline_passed(request, "run_timeout", "total_timeout")
        if request.next_method == TIMEOUT:
            # These two also end a try whose next step waits for a slot.
            if request.pending_timeout_reason in ("run_timeout", "total_timeout"):
                reason = request.pending_timeout_reason
                deadline = expected.timestamps[reason]
            assert (request.pending_timeout_reason, request.event) == (reason, None)
            assert now >= deadline
            return
        if request.event in self.signals:
            id, event_at = self.signals[request.event]
            assert id == request.id and self._signal_consumers.setdefault(request.event, wait) is wait
        else:
            event_at = wait.event_timestamps[request.event] if wait.timer is None else wait.timer
        assert event_at <= now and (deadline is None or event_at < deadline)

    def check_rows(self, rows):
        """Assert that results match the reports, and that no remote job is abandoned without a cause."""
        now = self._simulation.now
        for id, task in rows.items():
            try_key = id, task.try_number
            if self._checked_rows.get(id) != task:
                self.deadlines.check_row(task, self.get_wait(task))
                self._check_trigger_rule(task, rows)
                self._checked_rows[id] = task
            if task.attributes is not None:
                self._started_jobs.add(try_key)
                assert self._handle_owners.setdefault(task.attributes, try_key) == try_key
            if task.cleanup_incomplete & IncompleteCleanup.CURRENT_TRY:
                cause = self.cleanups[try_key].get_abandon_cause(now)
                assert cause, f"cleanup_incomplete is set without a cause in {task}"
                self._observed_events.add(("abandoned", cause))
            assert task.state != "success" or task.result == self.results[try_key]
        for id, try_number in self._running_jobs:
            task = rows[id]
            if task.try_number == try_number and task.is_in_try:
                continue
            cause = self.cleanups[id, try_number].get_abandon_cause(now)
            assert cause, f"the job of try {try_number} is still running for {task}"
            if task.try_number == try_number:
                assert task.cleanup_incomplete and task.attributes, f"the job handle is missing from {task}"

    def _check_trigger_rule(self, task, rows):
        """The rule may have decided when only some of the final upstream tasks were counted."""
        old_task = self._checked_rows.get(task.id)
        is_new_state = old_task is None or old_task.version != task.version
        if is_new_state and task.start_date is None and task.state in ("skipped", "upstream_failed"):
            operator, upstream_ids, _ = self.submissions[task.id]
            subsets = itertools.product(*[(state, "running") for state in _get_states(rows, upstream_ids)])
            assert task.state in {get_rule_decision(operator.trigger_rule, states) for states in subsets}

    @property
    def _running_jobs(self):
        return self._started_jobs - self.ended_jobs


def _get_states(rows, ids):
    """A task that `retry_cleanup` has reopened retains its outcome in `final_state`."""
    return [rows[id].final_state if rows[id].request == RETRY_CLEANUP else rows[id].state for id in ids]


def _get_step_key(request):
    """Two steps have equal keys if they start the same try, or resolve the same wait."""
    return request.id, request.try_number, None if request.next_method is None else request.attributes
