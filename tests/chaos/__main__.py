"""Run a mixed workload under random faults, and check the engine's invariants against an event log."""

import argparse
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from deferral import Client
from deferral.store.migrate import upgrade
from tests.chaos import checks, events, stop_checks, workload
from tests.chaos.runner import ChaosRunner
from tests.chaos.task_record import TaskRecord
from tests.support.servers import Postgres
from tests.support.services import Services


class RunSize(NamedTuple):
    task_count: int
    signal_count: int
    restart_count: int


FULL_RUN_SIZE = RunSize(10_000, 64, 3)
SHORT_RUN_SIZE = RunSize(1_000, 16, 1)
_MAX_PRINTED_VIOLATIONS = 5


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument(
        "--short",
        action="store_true",
        help=f"{SHORT_RUN_SIZE.task_count:,} tasks, not {FULL_RUN_SIZE.task_count:,}",
    )
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
    options = parser.parse_args()
    run_size = SHORT_RUN_SIZE if options.short else FULL_RUN_SIZE
    for name in [name for name in os.environ if name.startswith("DEFERRAL_")]:
        del os.environ[name]
    print("seed {}: {:,} tasks, {} signals, {} database restarts".format(options.seed, *run_size), flush=True)
    with Postgres() as postgres:
        output_directory = Path(tempfile.mkdtemp(prefix="deferral-chaos-"))
        violations = _run_workload(postgres, output_directory, options.seed, run_size)
    for invariant, messages in violations.items():
        print(f"FAILED  {invariant}: {len(messages)}" if messages else f"ok      {invariant}")
        for message in messages[:_MAX_PRINTED_VIOLATIONS]:
            print(f"          {message}")
    if any(violations.values()):
        sys.exit(f"seed {options.seed} failed; see the events, histories and logs in {output_directory}")
    shutil.rmtree(output_directory)


def _run_workload(postgres, output_directory, seed, run_size):
    (output_directory / "jobs").mkdir()
    os.environ[events.DIRECTORY_VARIABLE] = str(output_directory)
    url = postgres.create_database()
    upgrade(url)
    with Services(output_directory) as services, Client(url) as client:
        runner, start_time = ChaosRunner(client, services, postgres, seed), time.monotonic()
        for fault in runner.run_rounds(*run_size):
            print(f"{time.monotonic() - start_time:6.1f} s  {' '.join(fault)}", flush=True)
        print(f"{time.monotonic() - start_time:6.1f} s  finished", flush=True)
        shutdown_errors = list(runner.cluster.stop_services())
        tasks = {task.id: task for task in client.tasks()}
        driver = runner.driver
        records = _build_records(client, driver, tasks)
        _print_statistics(runner, records)
    with open(output_directory / "histories", "w") as history_file:
        for record in records:
            history_file.writelines(f"{record.task.id} {entry}\n" for entry in (*record.history, record.task))

    task_count, fault_count = len(driver.plans), runner.cluster.fault_counts.total()
    is_complete = (task_count, fault_count) == (
        run_size.task_count,
        run_size.signal_count + run_size.restart_count,
    )
    return {
        **checks.find_violations(
            records, set(driver.plans), {id for id, task in tasks.items() if task.parent_id is None}
        ),
        "services exit cleanly and leak no process": shutdown_errors,
        "run is complete": []
        if is_complete
        else [f"aborted after {task_count} tasks and {fault_count} faults"],
    }


def _build_records(client, driver, tasks):
    events_by_task, records = events.read_events_by_task(), {}
    for id, task in tasks.items():
        if (parent := records.get(task.parent_id)) is not None:
            plan = workload.build_child_plan(parent.plan, task.task_id)
            events_by_task[id]["forced"] = parent.events["forced"]
        elif (plan := driver.plans.get(id)) is None:
            continue
        upstream_tasks = {upstream_id: tasks[upstream_id] for upstream_id in driver.upstream_ids.get(id, ())}
        history, host_suspensions = client.history(id), events_by_task[None]["host_resumed"]
        records[id] = TaskRecord(
            plan, upstream_tasks, task, history, events_by_task[id], host_suspensions, []
        )
        if parent is not None:
            parent.children.append(records[id])
    return list(records.values())


def _print_statistics(runner, records):
    def count_events(event_name):
        return sum(len(record.events[event_name]) for record in records)

    def iterate_events(event_name):
        return (event for record in records for event in record.events[event_name])

    stop_reasons = {event.job_id: str(event.reason) for event in iterate_events("on_kill")}
    statistics = {
        "faults": runner.cluster.fault_counts,
        "services": {
            "lease expirations": runner.cluster.count_output_matches("lease expired, and its tasks"),
            "database outages": runner.cluster.count_output_matches(
                "retrying until the database is available"
            ),
        },
        "tasks": Counter(record.task.state for record in records),
        "classes": Counter(type(record.plan.operator).__name__ for record in records),
        "children": Counter(child.task.state for record in records for child in record.children),
        "composite events": Counter(" ".join(event.keywords) for event in iterate_events("members_fired")),
        "timeout reasons": Counter(filter(None, (record.task.timeout_reason for record in records))),
        "deadlines": {name: count_events(name) for name in ("extended", "heartbeat", "on_overdue")},
        "steps": {"tries": count_events("started"), "raised": count_events("raised")},
        "resume reasons": Counter(event.reason for event in iterate_events("resumed")),
        "jobs": {
            "checkpointed": count_events("checkpointed"),
            "max pool usage": stop_checks.get_max_pool_usage(records),
        },
        "stop reasons": Counter(stop_reasons.values()),
        "on_kill": {"calls": count_events("on_kill"), "failures": count_events("cancel_failed")},
        "on_kill resumes": Counter(event.trigger_type for event in iterate_events("on_kill_resumed")),
        "abandon causes": Counter(cause for record in records for cause in record.get_abandon_causes()),
        "requests": {
            "cancels": count_events("cancelled"),
            "forced cancels": count_events("forced"),
            "cancelled runs": len({record.task.run for record in records if record.events["run_cancelled"]}),
            "clears": count_events("cleared"),
            "cleanup retries": count_events("cleanup_retried"),
            "retries": runner.driver.retry_count,
        },
    }
    for title, counts in statistics.items():
        print(f"{title + ':':18}{', '.join(f'{name} {count:,}' for name, count in sorted(counts.items()))}")


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as error:
        sys.exit(f"the chaos run needs PostgreSQL's server programs: {error}")
