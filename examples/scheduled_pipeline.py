"""A nightly pipeline with a deadline of one hour, and one child task for each file that has arrived.

    find_files -> load_files -> choose_report -> daily_report or monthly_report -> publish
    `alert` runs if any of those tasks fails or the deadline passes. `remove_staging` always runs.

Deploy it with `deferral standalone --app scheduled_pipeline.py` and `deferral pools set warehouse 2`.
As a script, it backfills two dates.
"""

import shutil
import tempfile
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

from deferral import BaseOperator, Engine, current_context, schedule, task
from deferral.triggers import ChildTasks


@task
def find_files(input_directory: Path) -> list[Path]:
    return sorted(input_directory.glob("*.txt"))


@task(retries=2, pool="warehouse")
def load_file(path: Path, staging_directory: Path) -> int:
    staging_directory.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, staging_directory)
    return sum(int(amount) for amount in path.read_text().split())


class LoadFilesOperator(BaseOperator):
    def __init__(self, *, staging_directory: Path, **kwargs):
        super().__init__(**kwargs)
        self.staging_directory = staging_directory

    def execute(self, context):
        children = [load_file(path, self.staging_directory) for path in context["upstream"]["find_files"]]
        self.defer(trigger=ChildTasks(children), method_name="sum_amounts")

    def sum_amounts(self, context, event):
        return sum(event)


@task
def choose_report(is_first_of_month: bool) -> None:
    current_context().skip_downstream("daily_report" if is_first_of_month else "monthly_report")


@task
def write_report(title: str, total: int, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{title}: {total}")


@task(trigger_rule="none_failed_min_one_success")
def publish(report_path: Path, output_path: Path) -> None:
    output_path.parent.mkdir(exist_ok=True)
    shutil.copy(report_path, output_path)


@task(trigger_rule="one_failed")
def alert() -> None:
    print(f"the run {current_context()['run']} has failed")


@task(trigger_rule="all_done")
def remove_staging(staging_directory: Path) -> None:
    if staging_directory.exists():
        shutil.rmtree(staging_directory)


@schedule("0 2 * * *", timezone="Europe/Paris", timeout=timedelta(hours=1))
def nightly(date):
    day = date.to_date_string()
    staging_directory = Path("staging", day).absolute()
    report_path = staging_directory / "report"

    files = find_files(Path("input", day).absolute())
    total = LoadFilesOperator(task_id="load_files", staging_directory=staging_directory)
    choice = choose_report(date.day == 1)
    # Passing `total` as an argument makes it an upstream task, and the function receives its result.
    reports = [
        write_report.with_options(task_id=f"{period}_report")(f"{period} report", total, report_path)
        for period in ("daily", "monthly")
    ]
    publication = publish(report_path, Path("output", day).absolute())
    files >> total >> choice >> reports >> publication

    main_tasks = [files, total, choice, *reports, publication]
    final_tasks = [alert(), remove_staging(staging_directory)]
    for final_task in final_tasks:
        main_tasks >> final_task
    return [*main_tasks, *final_tasks]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        for name, amounts in {
            "2025-01-31/north": "120 30",
            "2025-01-31/west": "45",
            "2025-02-01/west": "7",
        }.items():
            Path("input", name).parent.mkdir(parents=True, exist_ok=True)
            Path("input", f"{name}.txt").write_text(amounts)

        with Engine("sqlite:///examples.db") as engine:
            engine.set_pool("warehouse", 2)
            for name in engine.backfill_schedule(
                "nightly", datetime(2025, 1, 31, tzinfo=UTC), datetime(2025, 2, 2, tzinfo=UTC)
            ):
                print(name, engine.wait_for_run(name).state)
        for output_path in sorted(Path("output").iterdir()):
            print(output_path.read_text())
