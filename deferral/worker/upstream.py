"""A step's view of its upstream tasks."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple


class UpstreamTask(NamedTuple):
    id: int
    label: str
    state: str
    is_result_large: bool
    result: str | None


class UpstreamMapping(Mapping[int | str, Any]):
    """Iterates over task ids. A label is also a valid key if exactly one upstream task has it."""

    def __init__(self, tasks: list[UpstreamTask], get_value: Callable[[UpstreamTask], Any]) -> None:
        self._get_value = get_value
        self._tasks_by_id = {task.id: task for task in tasks}
        self._tasks_by_label: dict[str, list[UpstreamTask]] = {}
        for task in tasks:
            self._tasks_by_label.setdefault(task.label, []).append(task)

    def __getitem__(self, key: int | str) -> Any:
        if isinstance(key, int) and key in self._tasks_by_id:
            return self._get_value(self._tasks_by_id[key])
        matching_tasks = self._tasks_by_label.get(key, []) if isinstance(key, str) else []
        if len(matching_tasks) == 1:
            return self._get_value(matching_tasks[0])
        if matching_tasks:
            ids = ", ".join(str(task.id) for task in matching_tasks[:10])
            raise KeyError(
                f"{len(matching_tasks)} upstream tasks are labelled {key}; "
                f"use an id ({ids}) or a unique task_id"
            )
        labels = ", ".join(self._tasks_by_label) or "none"
        raise KeyError(f"{key} is not an upstream task; valid labels: {labels:.500}")

    def __iter__(self) -> Iterator[int]:
        return iter(self._tasks_by_id)

    def __len__(self) -> int:
        return len(self._tasks_by_id)

    def __repr__(self) -> str:
        return repr(dict(self))
