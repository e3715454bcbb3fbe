"""The extension point through which `deferral.opentelemetry` traces a submit."""

import contextlib
from collections.abc import Callable, Iterator

from deferral.model.new_task import NewRun, NewTask

# Each takes the number of tasks and the run's name, and yields the `TraceState` to store.
submit_tracers: list[Callable[[int, str | None], contextlib.AbstractContextManager[str | None]]] = []


@contextlib.contextmanager
def trace_submit(new_tasks: list[NewTask], run: NewRun | None) -> Iterator[list[NewTask]]:
    """Yield `new_tasks` with their `trace`."""
    if not submit_tracers:
        yield new_tasks
        return
    with submit_tracers[-1](len(new_tasks), None if run is None else run.name) as trace:
        yield [new_task._replace(trace=trace) for new_task in new_tasks]
