"""Checks that a job ends with its try. A check yields one message per violation."""

from collections import defaultdict

from tests.chaos.task_record import CLOCK_TOLERANCE_SECONDS
from tests.chaos.workload import POOL_NAME


def check_job_ends_before_its_try(record):
    for try_end in record.get_try_ends():
        for job in record.get_tracked_jobs():
            overrun_seconds = record.get_job_end_time(job) - try_end.timestamp
            is_running = job.try_number == try_end.try_number and overrun_seconds > CLOCK_TOLERANCE_SECONDS
            if is_running and record.get_abandon_cause(try_end) is None:
                state = record.history[try_end.history_index].state
                yield f"became {state} {overrun_seconds:.2f} s before the job of try {job.try_number} ended"


def check_tries_do_not_overlap(record):
    for job in record.get_tracked_jobs():
        later_start_times = [
            event.timestamp for event in record.events["started"] if event.try_number > job.try_number
        ]
        if (
            later_start_times
            and min(later_start_times) < record.get_job_end_time(job)
            and not _can_overlap(record, job.try_number)
        ):
            yield f"started a new try while the job of try {job.try_number} was running"


def _can_overlap(record, try_number):
    return any(
        record.get_abandon_cause(try_end) is not None and _can_start_next_try(record, try_end)
        for try_end in record.get_try_ends()
        if try_end.try_number == try_number
    )


def _can_start_next_try(record, try_end):
    """After an abandoned cleanup, a new try requires a step exception or a subsequent clear."""
    abandoned_at = max(try_end.get_failure_times(), default=try_end.timestamp) - CLOCK_TOLERANCE_SECONDS
    is_cleared_later = any(event.timestamp >= abandoned_at for event in record.events["cleared"])
    return record.has_step_error(try_end.try_number) or is_cleared_later


def check_no_retry_follows_abandoned_cleanup(record):
    for try_end in record.get_try_ends():
        cause = record.get_abandon_cause(try_end)
        # `on_kill` records `stop_confirmed` before it returns, so the engine cannot confirm without it.
        is_unconfirmed = cause is not None and not record.get_events("stop_confirmed", try_end.try_number)
        is_retried = not record.history[try_end.history_index].state.is_final
        has_job = any(job.try_number == try_end.try_number for job in record.get_tracked_jobs())
        if has_job and is_unconfirmed and is_retried and not _can_start_next_try(record, try_end):
            yield f"was retried after {cause} ended the cleanup of try {try_end.try_number}"


def check_cleanup_incomplete_has_cause(record):
    causes = [
        record.get_abandon_cause(try_end)
        for try_end in record.get_try_ends()
        if not record.is_reopened_after(try_end)
    ]
    if record.task.cleanup_incomplete and not any(causes):
        yield f"has cleanup_incomplete without an allowed cause: {record.task.cleanup_error}"


def check_no_on_kill_runs_after_next_try_starts(record):
    for kill_event in record.events["on_kill"] + record.events["on_kill_resumed"]:
        for start_event in record.events["started"]:
            is_stale = start_event.try_number > kill_event.try_number and start_event.index < kill_event.index
            if is_stale and not _is_explained_by_host_suspension(record, kill_event, start_event):
                yield f"ran on_kill of try {kill_event.try_number} after try {start_event.try_number} started"


def _is_explained_by_host_suspension(record, kill_event, start_event):
    """A slot suspended after its lease check continues after SIGCONT, until its fork server kills it."""
    return any(
        kill_event.pid in suspension.pids
        and suspension.suspended_at < start_event.timestamp
        and 0 <= kill_event.timestamp - suspension.timestamp < 1
        for suspension in record.host_suspensions
    )


def check_retry_cleanup_runs_hooks(record):
    for request in record.events["cleanup_retried"]:
        has_run = any(kill_event.timestamp > request.requested_at for kill_event in record.events["on_kill"])
        if not has_run and "lost steps" not in record.get_abandon_causes():
            yield "did not run on_kill after retry_cleanup"
        if record.task.state != request.state:
            yield f"was {request.state} before retry_cleanup, and is {record.task.state}"


TASK_CHECKS = (
    check_job_ends_before_its_try,
    check_tries_do_not_overlap,
    check_no_retry_follows_abandoned_cleanup,
    check_cleanup_incomplete_has_cause,
    check_no_on_kill_runs_after_next_try_starts,
    check_retry_cleanup_runs_hooks,
)


def check_teardowns(records):
    """In a cancelled run, the teardown runs if any task started, and only after every job has ended."""
    records_by_run = defaultdict(list)
    for record in records:
        if record.events["run_cancelled"]:
            records_by_run[record.task.run].append(record)
    for *other_records, teardown in records_by_run.values():
        is_forced = teardown.events["run_cancelled"][0].force
        if (
            not is_forced
            and any(record.events["started"] for record in other_records)
            and teardown.task.state == "aborted"
        ):
            yield f"task {teardown.task.id} was cancelled, though its run had started"
        for start_event in teardown.events["started"]:
            for record in other_records:
                is_running = any(
                    start_event.timestamp < record.get_job_end_time(job) for job in record.get_tracked_jobs()
                )
                if is_running and not record.get_abandon_causes():
                    yield f"task {teardown.task.id} started before the job of task {record.task.id} ended"


def get_max_pool_usage(records):
    usage_deltas = []
    for record in records:
        for job in record.get_tracked_jobs() if record.task.pool == POOL_NAME else ():
            if not record.get_abandon_causes(job.try_number):
                usage_deltas += [(job.timestamp, 1), (record.get_job_end_time(job), -1)]
    job_count = max_job_count = 0
    for _, usage_delta in sorted(usage_deltas):
        job_count += usage_delta
        max_job_count = max(max_job_count, job_count)
    return max_job_count
