"""The engine's invariants, checked against the event log. A check yields one message per violation."""

from collections import Counter
from itertools import pairwise

from tests.chaos import child_checks, deadline_checks, stop_checks
from tests.chaos.workload import POOL_SIZE

# The maximum difference that rounding causes between two readings of one clock.
_ROUNDING_TOLERANCE_SECONDS = 0.001
_TASK_DEADLINES = {"total_timeout", "run_timeout"}


def check_every_task_is_final(record):
    if not record.task.state.is_final:
        yield f"is still {record.task.state}"


def check_final_state_is_consistent(record):
    task, history = record.task, record.history
    reopen_reasons = Counter(
        entry.reason for previous_entry, entry in pairwise(history) if previous_entry.state.is_final
    )
    reopen_requests = Counter(
        cleared=len(record.events["cleared"]), retry_cleanup=len(record.events["retrying_cleanup"])
    )
    if reopen_reasons - reopen_requests:
        yield f"left a final state without a request: {' '.join(entry.state for entry in history)}"
    if history[-1].state != task.state:
        yield f"is {task.state}, but its last history entry is {history[-1].state}"
    for try_number in range(1, task.try_number + 1):
        cleanup_states = {event.state for event in record.get_events("on_cleanup", try_number)}
        if len(cleanup_states) > 1:
            yield f"ran on_cleanup of try {try_number} with the states {' and '.join(cleanup_states)}"
    # A cancel can arrive after on_cleanup has received `up_for_retry` and before the retry starts.
    is_cancelled = record.events["cancelled"] or record.events["run_cancelled"] or task.parent_id
    # So can a deadline that spans every try.
    is_cancelled = is_cancelled or task.timeout_reason in _TASK_DEADLINES
    allowed_states = {task.state, "up_for_retry"} if is_cancelled else {task.state}
    for event in record.get_events("on_cleanup", task.try_number):
        if task.state.is_final and event.state not in allowed_states:
            yield f"is {task.state}, but on_cleanup received the state {event.state}"


def check_outcome_matches_event_log(record):
    task = record.task
    returned_values = [event.result for event in record.get_events("returned", task.try_number)]
    if task.state == "success" and returned_values != [task.result]:
        yield f"has the result {task.result}, but its last try returned {returned_values}"
    is_last_try = task.try_number > record.plan.operator.retries or task.operator.endswith("Sensor")
    is_last_try |= bool(record.get_abandon_causes(task.try_number))
    is_last_try |= bool(record.plan.limits.keys() & _TASK_DEADLINES)
    is_fault_failure = task.state == "failed" and is_last_try and _is_stopped_by_fault(task)
    if task.state.is_final and task.state not in record.plan.expected_states and not is_fault_failure:
        yield f"has the unexpected state {task.state} on try {task.try_number}: {task.error}"


def _is_stopped_by_fault(task):
    """The error of a parent includes that of its failed child."""
    causes = "Orphaned", "the process that ran the trigger"
    return task.stop_reason == "orphaned" or any(cause in task.error.message for cause in causes)


def check_no_try_starts_twice(record):
    for try_number, start_count in Counter(event.try_number for event in record.events["started"]).items():
        if start_count > 1:
            yield f"started try {try_number} {start_count} times"


def check_no_deferral_resumes_twice(record):
    resume_events = record.events["resumed"]
    resume_counts = Counter((event.try_number, event.deferral_number) for event in resume_events)
    for (try_number, deferral_number), resume_count in resume_counts.items():
        if resume_count > 1:
            yield f"resumed deferral {deferral_number} of try {try_number} {resume_count} times"
    sent_payloads = Counter(event.payload for event in record.events["payload_sent"])
    received_payloads = Counter(payload for event in resume_events for payload in event.payloads)
    for payload in received_payloads - sent_payloads:
        yield f"received the payload {payload} more often than it was sent"
    deferral_count = sum(
        entry.state == "deferred" or entry.reason == "cleanup_timeout" for entry in record.history
    )
    event_count = sum(entry.reason in ("event", "timer", "signal") for entry in record.history)
    if event_count > deferral_count:
        yield f"has {event_count} events in its history for {deferral_count} deferrals"


def check_no_deadline_fires_early(record):
    operator = record.plan.operator
    for event in record.events["resumed"] + record.events["on_kill"]:
        start_event = record.get_events("started", event.try_number)[0]
        deadline = 0
        if event.reason == "execution_timeout":
            deadline = start_event.start_date + operator.execution_timeout.total_seconds()
        elif event.reason == "sensor_timeout":
            deadline = start_event.first_start_date + operator.timeout
        elif event.name == "resumed":
            deferral_event = next(
                deferral_event
                for deferral_event in record.get_events("deferred", event.try_number)
                if deferral_event.deferral_number == event.deferral_number
            )
            if event.reason == "trigger_timeout":
                deadline = deferral_event.timestamp + deferral_event.timeout
            elif event.reason == "timer":
                deadline = deferral_event.timestamp + deferral_event.delay_seconds
        if event.timestamp < deadline - _ROUNDING_TOLERANCE_SECONDS:
            yield f"received its {event.reason} {deadline - event.timestamp:.3f} s early"


def check_every_try_runs_on_cleanup(record):
    for try_number in {event.try_number for event in record.events["started"]}:
        has_ended = try_number < record.task.try_number or record.task.state.is_final
        causes = record.get_abandon_causes(try_number)
        can_skip_hooks = "lost steps" in causes or ("force" in causes and len(record.events["forced"]) > 1)
        if has_ended and not record.get_events("on_cleanup", try_number) and not can_skip_hooks:
            yield f"did not run on_cleanup for try {try_number}"


def check_no_request_is_lost(record):
    task = record.task
    for response in record.events["cancelled"]:
        if task.try_number > response.try_number:
            yield f"was cancelled on try {response.try_number}, but started try {task.try_number}"
        if response.state == "aborted" != task.state:
            yield f"is {task.state}, but cancel returned the state aborted"
    for request in record.events["cleared"]:
        # An abandoned cleanup discards the clear, unless the cleanup followed a step's exception.
        is_abandoned = bool(record.get_abandon_causes(request.try_number))
        is_discarded = is_abandoned and not record.has_step_error(request.try_number)
        if task.state.is_final and task.try_number <= request.try_number and not is_discarded:
            yield f"was cleared on try {request.try_number}, but started no later try"


def check_dependencies_are_enforced(record):
    expected_results = {id: task.result for id, task in record.upstream_tasks.items()}
    for event in record.events["started"]:
        if dict(map(tuple, event.upstream)) != expected_results:
            yield f"started with the upstream results {event.upstream}; expected {expected_results}"
    has_upstream_succeeded = all(task.state == "success" for task in record.upstream_tasks.values())
    if record.task.state == "upstream_failed" and has_upstream_succeeded:
        yield "is upstream_failed, but every upstream task succeeded"


TASK_CHECKS = (
    check_every_task_is_final,
    check_final_state_is_consistent,
    check_outcome_matches_event_log,
    check_no_try_starts_twice,
    check_no_deferral_resumes_twice,
    check_no_deadline_fires_early,
    check_every_try_runs_on_cleanup,
    check_no_request_is_lost,
    check_dependencies_are_enforced,
    *stop_checks.TASK_CHECKS,
    *child_checks.TASK_CHECKS,
    *deadline_checks.TASK_CHECKS,
)


def find_violations(records, submitted_ids, stored_ids):
    """Return the violation messages of every invariant, indexed by the invariant's description."""
    violations = {
        "no task is lost": [
            f"task {id} was submitted but is not stored" for id in submitted_ids - stored_ids
        ],
        "no task is duplicated": [
            f"task {id} is stored but was not submitted" for id in stored_ids - submitted_ids
        ],
    }
    for check in TASK_CHECKS:
        violations[check.__name__.removeprefix("check_").replace("_", " ")] = [
            f"task {record.task.id} ({record.task.task_id}) {message}"
            for record in records
            for message in check(record)
        ]
    violations["teardown runs after its cancelled run stops"] = list(stop_checks.check_teardowns(records))
    # The event log cannot confirm this cause, so a high rate could mask violations of other invariants.
    lost_count = sum("lost steps" in record.get_abandon_causes() for record in records)
    violations["lost steps end at most 0.5% of cleanups"] = (
        [f"{lost_count} of {len(records)} tasks"] if lost_count > len(records) / 200 else []
    )
    max_usage = stop_checks.get_max_pool_usage(records)
    violations["pool size is enforced"] = (
        [f"{max_usage} jobs ran concurrently in a pool of size {POOL_SIZE}"] if max_usage > POOL_SIZE else []
    )
    return violations
