"""`Client` with the additional queries of the command line. Importing this module loads SQLAlchemy."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

from deferral.client import Client, Run, TaskInstance
from deferral.client.synchronous import validate_id
from deferral.model import encryption
from deferral.model.names import validate_optional_name
from deferral.model.states import State
from deferral.monitoring import values
from deferral.store import queries
from deferral.store.database import Database

_PUBLIC_FIELD_NAMES = [field.name for field in fields(TaskInstance) if not field.name.startswith("_")]


class CommandClient(Client):
    @property
    def database(self) -> Database:
        return self._database

    def list_task_summaries(
        self,
        states: Collection[State],
        name_filters: dict[str, str | None],
        limit: int | None,
        *,
        cleanup_incomplete: bool = False,
        overdue: bool = False,
        parent_id: int | None = None,
        since: int | None = None,
    ) -> list[TaskInstance]:
        """Return the newest tasks without their arguments, results and notes, which can be megabytes."""
        filters: dict[str, Any] = {
            name: validate_optional_name(value, name) for name, value in name_filters.items()
        }
        filters["since"] = since
        filters["states"] = [state.value for state in states] or None
        filters["cleanup_incomplete"] = cleanup_incomplete or None
        filters["overdue"] = overdue or None
        filters["parent_id"] = None if parent_id is None else self.get(parent_id).id
        tasks = self._read_after_staging(
            lambda connection: queries.list_tasks(connection, filters, limit, True, is_summary=True)
        )
        return [TaskInstance.from_task(task) for task in tasks]

    def get_pending_signal_name(self, id: int) -> str | None:
        return self._database.run_query(
            lambda connection: queries.get_task(connection, validate_id(id))
        ).signal

    def get_child_ids(self, id: int) -> list[int]:
        return self._database.run_query(lambda connection: queries.get_child_ids(connection, id))

    def count_active_tasks(self, ids: list[int]) -> int:
        return len(self._database.run_query(lambda connection: queries.get_active_ids(connection, ids)))


def build_task_summary(task: TaskInstance) -> dict[str, Any]:
    summary = {name: getattr(task, name) for name in _PUBLIC_FIELD_NAMES}
    return summary | {"progress": task.progress and task.progress._asdict()}


def build_task_report(task: TaskInstance, trigger_arguments: Any = None) -> dict[str, Any]:
    """Return the summary and the stored values, with the secrets in the arguments masked in all of them."""
    arguments = encryption.load_for_display(task._arguments)
    redactor = values.build_redactor([arguments, trigger_arguments])
    stored_values = {"arguments": arguments, "result": task.result, "notes": task.notes, "error": task.error}
    if trigger_arguments is not None:
        stored_values["trigger_arguments"] = trigger_arguments
    return build_task_summary(task) | {
        name: values.to_masked_json(value, redactor) for name, value in stored_values.items()
    }


def build_run_report(run: Run) -> dict[str, Any]:
    report = {field.name: getattr(run, field.name) for field in fields(run) if not field.name.startswith("_")}
    return report | {"params": run.params}
