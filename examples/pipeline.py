"""A pipeline with a sensor, a pool and an approval.

    delivery -> three exports, at most two concurrently -> approval -> publish
    `alert` runs if any of those tasks fails. `teardown` always runs.

When run as a script, it also writes the input file and sends the approval signal.
"""

import csv
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

from deferral import BaseOperator, BaseSensorOperator, Client, Engine, State, TaskSkipped
from deferral.triggers import FileTrigger, SignalTrigger, TimeDeltaTrigger

REGIONS = ("north", "south", "west")


class DeliverySensor(BaseSensorOperator):
    def __init__(self, *, path: Path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def execute(self, context):
        self.defer(
            trigger=FileTrigger(self.path, interval=self.poke_interval), method_name="get_delivered_path"
        )

    def get_delivered_path(self, context, event):
        return Path(event[0])


class ExportOperator(BaseOperator):
    def __init__(self, *, region: str, staging_directory: Path, **kwargs):
        super().__init__(**kwargs)
        self.region, self.staging_directory = region, staging_directory

    def execute(self, context):
        # The timer simulates a warehouse query. The task holds its pool slot while it is deferred.
        self.defer(trigger=TimeDeltaTrigger(0.5), method_name="write_total")

    def write_total(self, context, event):
        with context["upstream"]["delivery"].open(newline="") as orders_file:
            total = sum(
                int(row["amount"]) for row in csv.DictReader(orders_file) if row["region"] == self.region
            )
        self.staging_directory.mkdir(exist_ok=True)
        (self.staging_directory / f"{self.region}.txt").write_text(f"{total}\n")
        return total


class ApprovalOperator(BaseOperator):
    """Waits an hour for the "approve" signal. On timeout, it approves only a total of at most 1000."""

    def execute(self, context):
        self.defer(
            trigger=SignalTrigger("approve"), method_name="handle_approval", timeout=timedelta(hours=1)
        )

    def handle_approval(self, context, event):
        return f"approved by {event}"

    def on_defer_timeout(self, context):
        if sum(context["upstream"][region] for region in REGIONS) > 1000:
            raise TaskSkipped("a total above 1000 requires an approval")
        return "approved by default"


class PublishOperator(BaseOperator):
    def __init__(self, *, staging_directory: Path, output_directory: Path, **kwargs):
        super().__init__(**kwargs)
        self.staging_directory, self.output_directory = staging_directory, output_directory

    def execute(self, context):
        shutil.copytree(self.staging_directory, self.output_directory, dirs_exist_ok=True)
        return sorted(file.name for file in self.output_directory.iterdir())


class AlertOperator(BaseOperator):
    def execute(self, context):
        upstream_states = context["upstream_states"]
        failed_ids = [
            id
            for id in upstream_states
            if upstream_states[id] in (State.FAILED, State.TIMED_OUT, State.ABORTED)
        ]
        self.log.error("tasks %s did not succeed", failed_ids)
        return failed_ids


class TeardownOperator(BaseOperator):
    def __init__(self, *, staging_directory: Path, **kwargs):
        super().__init__(**kwargs)
        self.staging_directory = staging_directory

    def execute(self, context):
        if self.staging_directory.exists():
            shutil.rmtree(self.staging_directory)


def submit_pipeline(client: Client, data_directory: Path) -> dict[str, int]:
    """Submit the run for `data_directory`, idempotently. Return the ids of its tasks by `task_id`."""
    staging_directory = data_directory / "staging"
    delivery = DeliverySensor(
        task_id="delivery", path=data_directory / "orders.csv", poke_interval=1, timeout=timedelta(minutes=10)
    )
    exports = [
        ExportOperator(
            task_id=region,
            region=region,
            staging_directory=staging_directory,
            pool="warehouse",
            execution_timeout=600,
        )
        for region in REGIONS
    ]
    approval = ApprovalOperator(task_id="approval")
    publish = PublishOperator(
        task_id="publish", staging_directory=staging_directory, output_directory=data_directory / "published"
    )
    alert = AlertOperator(task_id="alert", trigger_rule="one_failed")
    teardown = TeardownOperator(
        task_id="teardown", staging_directory=staging_directory, trigger_rule="all_done"
    )

    delivery >> exports >> approval >> publish
    main_tasks = [delivery, *exports, approval, publish]
    main_tasks >> alert
    # Depending on `publish` alone is insufficient: one failed export ends it while other exports still write.
    main_tasks >> teardown

    client.set_pool("warehouse", 2)
    operators = [*main_tasks, alert, teardown]
    ids = client.submit_many(operators, run=f"nightly-{data_directory.name}")
    return {operator.task_id: id for operator, id in zip(operators, ids, strict=True)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory, Engine("sqlite:///examples.db") as engine:
        data_directory = Path(temporary_directory)
        ids = submit_pipeline(engine, data_directory)

        # The rename is atomic, so no task reads a partially written file.
        (data_directory / "upload").write_text("region,amount\nnorth,120\nsouth,80\nwest,45\nnorth,30\n")
        (data_directory / "upload").rename(data_directory / "orders.csv")
        engine.signal(ids["approval"], "approve", "ops")

        for task_id, id in ids.items():
            task = engine.wait(id)
            print(f"{task_id:10} {task.state:8} {'' if task.result is None else task.result}")
