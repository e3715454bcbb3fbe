"""A fake job service. Its state is in the file system, so no injected fault affects it."""

import contextlib
import os
import time
from typing import NamedTuple

from tests.chaos import events


class Job(NamedTuple):
    task_id: int
    try_number: int
    job_id: str


def record_job_event(event_name, job, **fields):
    events.record_event(event_name, job.task_id, try_number=job.try_number, job_id=job.job_id, **fields)


def launch_job(task_id, try_number):
    job = Job(task_id, try_number, events.generate_nonce())
    record_job_event("launched", job)
    return job


def end_job(job, delay_seconds=0):
    """End the job after `delay_seconds`. Only the first call sets the end time."""
    ends_at = time.time() + delay_seconds
    record_job_event("ended", job, ends_at=ends_at)
    _set_timestamp_once(f"end-{job.job_id}", ends_at)


def cancel_job(job, outage_seconds, stop_seconds):
    """Raise for `outage_seconds` after the job's first cancel request, or until `end_outage`."""
    if outage_seconds and _get_timestamp(f"recovery-{job.task_id}") is None:
        _set_timestamp_once(f"first-cancel-{job.job_id}", time.time())
        if time.time() < _get_timestamp(f"first-cancel-{job.job_id}") + outage_seconds:
            record_job_event("cancel_failed", job)
            raise ConnectionError("injected status 503 from the job service")
    end_job(job, stop_seconds)


def end_outage(task_id):
    _set_timestamp_once(f"recovery-{task_id}", time.time())


def is_running(job):
    ends_at = _get_timestamp(f"end-{job.job_id}")
    return ends_at is None or time.time() < ends_at


def _set_timestamp_once(key, timestamp):
    # Creating a symbolic link sets its name and content atomically, so SIGKILL cannot leave it empty.
    with contextlib.suppress(FileExistsError):
        os.symlink(repr(timestamp), _get_path(key))


def _get_timestamp(key):
    try:
        return float(os.readlink(_get_path(key)))
    except FileNotFoundError:
        return None


def _get_path(key):
    return events.get_output_directory() / "jobs" / key
