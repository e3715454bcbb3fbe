"""The CPU time of logging and counting one timeout: python -m benchmarks.outcome_reporting"""

import contextlib
import logging
import os
import time

from deferral.cli.service_logs import LogFormat, LogLevel, configure_logging
from deferral.model.errors import TaskError
from deferral.model.metrics import Metrics
from deferral.model.task import Task
from deferral.service.reporting import report_events

TASK_COUNT, REPETITION_COUNT = 2000, 10


def measure_microseconds(batch_size):
    error = TaskError("DeferTimeout", "the deferral timed out").dumps()
    tasks = [
        Task(
            id,
            f"wait-{id}",
            "jobs.Wait",
            "",
            "",
            "default",
            None,
            0,
            None,
            "burst",
            0,
            None,
            start_date=0,
            error=error,
        )
        for id in range(TASK_COUNT)
    ]
    events, log, durations = (
        [("timed_out", task, "trigger_timeout") for task in tasks],
        logging.getLogger("deferral"),
        [],
    )
    for _ in range(REPETITION_COUNT):
        metrics, start_time = Metrics(), time.process_time()
        for index in range(0, TASK_COUNT, batch_size):
            report_events(metrics, log, events[index : index + batch_size], 5_000_000)
        durations.append(time.process_time() - start_time)
    return min(durations) / TASK_COUNT * 1e6


def main():
    for log_format in LogFormat:
        with open(os.devnull, "w") as null_file, contextlib.redirect_stderr(null_file):
            logging.root.handlers.clear()
            configure_logging(log_format, LogLevel.INFO)
            for batch_size in (1, 16, 200):
                cost = measure_microseconds(batch_size)
                print(f"{log_format}, {batch_size} per transaction: {cost:.1f} µs per task")


if __name__ == "__main__":
    main()
