"""`@schedule`, and the build task that calls a scheduled function and submits its run."""

import contextlib
import datetime as dt
import functools
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from deferral.authoring import submission
from deferral.authoring.context import Context
from deferral.authoring.operator import BaseOperator
from deferral.authoring.registry import get_loaded_classes
from deferral.model import names
from deferral.model.clock import SECOND, Duration, to_optional_microseconds, to_timedelta
from deferral.model.errors import InvalidArgument, TaskNotFound, TaskSkipped
from deferral.model.new_task import NewTask
from deferral.model.schedules import ScheduleDefinition, format_run_name, format_stored_name
from deferral.model.signatures import get_signature
from deferral.model.timetable import Timetable

if TYPE_CHECKING:
    import pendulum

type _Operators = BaseOperator | Iterable[BaseOperator]
type _Function = Callable[[pendulum.DateTime], _Operators | Awaitable[_Operators]]

_NAME_PATTERN = re.compile(r"\w[\w.-]{0,169}")
_BUILD_RETRY_COUNT, _BUILD_RETRY_DELAY_SECONDS = 5, 2
# A run's timeout starts at its submit, so a backlog must not delay the build task.
_BUILD_PRIORITY = 2**31 - 1

_loaded_schedules: dict[str, ScheduledFunction[Any]] = {}


class _BuildOperator(BaseOperator):
    """Each schedule has a subclass, so that only a process that has loaded its function claims the task."""

    scheduled_function: ClassVar[ScheduledFunction[Any]]

    def __init__(self, timestamp: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.timestamp = timestamp

    def execute(self, context: Context) -> str:
        import pendulum

        function = self.scheduled_function
        run = format_run_name(function.name, self.timestamp)
        with contextlib.suppress(TaskNotFound):
            return context.client.get_run(run).name  # from an earlier try, or before a backfill
        date = pendulum.from_timestamp(self.timestamp // SECOND, function.definition.timetable.timezone)
        operators = self._call_method(function.function, date)
        if isinstance(operators, BaseOperator):
            operators = [operators]
        if not isinstance(operators, Iterable):
            raise InvalidArgument(
                f'the schedule "{function.name}" must return a list of operators, not {operators!r:.80}'
            )
        if not context.client.submit_many(operators, run=run, logical_date=date, **function.run_options):
            raise TaskSkipped(f'the schedule "{function.name}" returned no operators')
        return run


def create_build_task(name: str, definition: ScheduleDefinition, date: int) -> NewTask:
    operator = _BuildOperator(
        date,
        task_id=format_stored_name(name),
        queue=definition.queue,
        priority=_BUILD_PRIORITY,
        execution_timeout=to_timedelta(definition.build_timeout),
        retries=_BUILD_RETRY_COUNT,
        retry_delay=_BUILD_RETRY_DELAY_SECONDS,
        retry_exponential_backoff=True,
    )
    return submission.build_new_task(operator)._replace(operator=format_stored_name(name))


class ScheduledFunction[R]:
    """The result of `@schedule`. Calling it calls the function, and submits nothing."""

    def __init__(
        self,
        function: Callable[[pendulum.DateTime], R],
        name: str,
        definition: ScheduleDefinition,
        run_options: Mapping[str, Any],
    ) -> None:
        functools.update_wrapper(self, function)
        self.function, self.name, self.definition, self.run_options = function, name, definition, run_options

    def __call__(self, logical_date: pendulum.DateTime) -> R:
        return self.function(logical_date)

    def register(self) -> None:
        """Make this the function that the build tasks of its name call in this process."""
        stored_name = format_stored_name(self.name)
        get_loaded_classes().pop(stored_name, None)
        module_name = _unwrap_partial(self.function).__module__
        attributes = {"__module__": module_name, "stored_name": stored_name, "scheduled_function": self}
        type(stored_name, (_BuildOperator,), attributes)
        _loaded_schedules[self.name] = self


def schedule(
    cron: str | dt.timedelta,
    *,
    timezone: str | dt.tzinfo = "UTC",
    name: str | None = None,
    timeout: Duration | None = None,
    warn_after: Duration | None = None,
    params: Mapping[str, Any] | None = None,
    start_date: dt.datetime | None = None,
    end_date: dt.datetime | None = None,
    allow_overlap: bool = False,
    paused: bool = False,
    queue: str = "default",
    build_timeout: Duration | None = 300,
) -> _Decorator:
    """At each date of `cron`, call the function with that date, and submit its operators as one run.

    `timeout`, `warn_after` and `params` belong to each run. `queue` and `build_timeout` apply to the call
    of the function. `paused` is only the initial state.
    """
    for option, value in (("allow_overlap", allow_overlap), ("paused", paused)):
        if not isinstance(value, bool):
            raise InvalidArgument(f"{option} must be True or False, not {value!r:.80}")
    definition = ScheduleDefinition(
        Timetable.parse(cron, timezone, start_date, end_date),
        allow_overlap,
        paused,
        names.validate_name(queue, "queue"),
        to_optional_microseconds(build_timeout, "build_timeout"),
    )
    submission.build_new_run("schedule", timeout, warn_after, params, None)  # only to validate them
    return _Decorator(name, definition, {"timeout": timeout, "warn_after": warn_after, "params": params})


class _Decorator:
    def __init__(
        self, name: str | None, definition: ScheduleDefinition, run_options: Mapping[str, Any]
    ) -> None:
        self._name, self._definition, self._run_options = name, definition, run_options

    def __call__[R: _Operators | Awaitable[_Operators]](
        self, function: Callable[[pendulum.DateTime], R]
    ) -> ScheduledFunction[R]:
        name = getattr(function, "__name__", None) if self._name is None else self._name
        if not isinstance(name, str) or not _NAME_PATTERN.fullmatch(name):
            raise InvalidArgument(
                'name must be 1 to 170 letters, digits, "_", "." or "-", and not start with "." or "-", '
                f"not {name!r:.80}; pass name= to schedule"
            )
        _validate_function(name, function)
        scheduled_function = ScheduledFunction(function, name, self._definition, self._run_options)
        scheduled_function.register()
        return scheduled_function


def _validate_function(name: str, function: _Function) -> None:
    try:
        get_signature(function).bind(None)
    except TypeError:
        raise InvalidArgument(
            f'the schedule "{name}" must be a function that takes one argument, the logical date'
        ) from None
    if name in _loaded_schedules and not names.open_harnesses:
        old_function, new_function = map(_unwrap_partial, (_loaded_schedules[name].function, function))
        old_location, new_location = _get_location(old_function), _get_location(new_function)
        # A module that is imported again has the same locations, but new code objects.
        has_same_code = getattr(old_function, "__code__", None) is getattr(new_function, "__code__", None)
        if old_location != new_location or has_same_code:
            raise InvalidArgument(
                f'{old_location} and {new_location} are both scheduled as "{name}"; pass another name= to one'
            )


def _unwrap_partial(function: Callable[..., Any]) -> Any:
    return inspect.unwrap(function.func if isinstance(function, functools.partial) else function)


def _get_location(function: Any) -> str:
    qualified_name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{names.normalize_module_name(function.__module__)}.{qualified_name}"


def unregister_schedule(name: str) -> None:
    """Let an adapter define the schedule `name` again in this process."""
    _loaded_schedules.pop(name, None)


def get_loaded_definitions() -> dict[str, str]:
    """Return the stored form of each schedule of this process, by name."""
    return {name: function.definition.dumps() for name, function in _loaded_schedules.items()}
