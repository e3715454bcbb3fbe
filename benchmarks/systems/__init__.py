"""The compared systems. Each runs the same task, in two steps with a wait between them.

The first step does `io_seconds` of I/O, records "started" and saves a job handle. The second step runs at the
deadline: it receives the handle, does `io_seconds` of I/O and records "resumed".
"""

import json
from pathlib import Path

import psutil

from benchmarks import event_log


class System:
    """A task is (key, deadline). See `benchmarks.systems.steps.get_wait_seconds` for `deadline`."""

    deferrals_per_second = 1000  # a conservative rate, which sets the first deadline of a workload
    unfinished_rows_sql: str  # selects the rows that are not final, through an index

    def __init__(self, url, services, exit_stack):
        self.url, self.services = url, services
        self.event_log = event_log.EventLog(Path(services.directory, "events"))
        self.environment = {event_log.PATH_VARIABLE: str(self.event_log.path)}
        self.database = None  # a `DatabaseMonitor`, which `environment.run_system` sets

    def submit_tasks(self, tasks):
        raise NotImplementedError

    def align_deadlines(self, tasks):
        """Make the stored deadlines of the deferred `tasks` exact, in a system that accepts only delays."""

    def send_signal(self, key):
        raise NotImplementedError

    def cancel_task(self, key):
        raise NotImplementedError

    def get_stored_id(self, key):
        """Return the id of the row that waits, which the first step records."""
        return int(self.event_log.values["started"][key])

    def start_workers(self, worker_count, **settings):
        """Run the subclass's module in `worker_count` processes, with `settings` as a JSON argument."""
        worker_names = list(map(str, range(worker_count)))
        for name in worker_names:
            argument = json.dumps({"url": self.url, "name": name, **settings})
            self.services.start_python("-m", type(self).__module__, argument, env=self.environment)
        try:
            self.event_log.wait_for_events("ready", worker_names, timeout=30)
        except TimeoutError as error:
            error.add_note(self.services.format_output())
            raise

    def list_service_processes(self):
        return [psutil.Process(process.pid) for process in self.services.processes if process.is_running]

    def list_child_processes(self):
        return [child for root in self.list_service_processes() for child in root.children(recursive=True)]

    def list_processes(self):
        return [*self.list_service_processes(), *self.list_child_processes()]
