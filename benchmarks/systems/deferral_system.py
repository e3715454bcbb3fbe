"""This engine, with default settings."""

import inspect

from benchmarks.systems import System, operators
from deferral import Client
from deferral.store import migrate

_BLOCKING_DEFERRALS_PER_SECOND = 500  # each step holds one of the default 32 slots for 50 ms


class DeferralSystem(System):
    """`layout` is "standalone", "split" (a scheduler and a triggerer) or "double" (two of each)."""

    unfinished_rows_sql = (
        "SELECT 1 FROM deferral_task WHERE state IN ('scheduled', 'running', 'deferred', 'aborting')"
    )

    def __init__(
        self,
        url,
        services,
        exit_stack,
        layout="standalone",
        trigger="signal",
        trigger_delay=None,
        operator="DeferringOperator",
        io_seconds=0,
    ):
        super().__init__(url, services, exit_stack)
        self._operator_class = getattr(operators, operator)
        self._options = {"trigger": trigger, "trigger_delay": trigger_delay, "io_seconds": io_seconds}
        if io_seconds and not inspect.iscoroutinefunction(self._operator_class.execute):
            self.deferrals_per_second = _BLOCKING_DEFERRALS_PER_SECOND
        self._layout = layout
        migrate.upgrade(url)
        self.client = exit_stack.enter_context(Client(url))
        self.start_services()

    def start_services(self):
        commands = {"standalone": ["standalone"], "split": ["scheduler", "triggerer"]}
        commands["double"] = commands["split"] * 2
        processes = [
            self.services.start_command(command, db=self.url, app=operators.__name__, env=self.environment)
            for command in commands[self._layout]
        ]
        for process in processes:
            process.wait_for_output("ready")

    def submit_tasks(self, tasks):
        task_operators = [
            self._operator_class(key=key, deadline=deadline, **self._options) for key, deadline in tasks
        ]
        self.client.submit_many(task_operators)

    def send_signal(self, key):
        self.client.signal(self.get_stored_id(key), "resume")

    def cancel_task(self, key):
        self.client.cancel(self.get_stored_id(key))
