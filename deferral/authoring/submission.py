"""Converts operators to `NewTask` records, with all the validation that needs no database."""

import datetime as dt
import graphlib
from collections.abc import Iterable, Mapping
from typing import Any

from deferral.authoring.operator import BaseOperator, validate_integer
from deferral.model import encryption
from deferral.model.clock import Duration, to_optional_microseconds, to_timestamp
from deferral.model.errors import InvalidArgument
from deferral.model.names import validate_name, validate_optional_name
from deferral.model.new_task import NewRun, NewTask
from deferral.model.policy import dump_policy


def build_new_task(operator: BaseOperator) -> NewTask:
    if not isinstance(operator, BaseOperator):
        suggestion = f"; call it, as {operator.__name__}()" if isinstance(operator, type) else ""
        raise InvalidArgument(
            f"a task must be an instance of a BaseOperator, not {operator!r:.80}{suggestion}"
        )
    policy = operator._build_policy()
    name, arguments = operator._serialize_constructor_call()
    return NewTask(
        validate_name(operator.task_id, "task_id"),
        name,
        encryption.encrypt(arguments),
        dump_policy(policy),
        validate_name(operator.queue, "queue"),
        validate_optional_name(operator.pool, "pool"),
        validate_integer(operator.priority, "priority"),
    )


def build_new_tasks(operators: Iterable[BaseOperator], caller: str = "submit_many") -> list[NewTask]:
    """Preserve the dependencies declared with `>>`, which must all be within `operators`.

    A task that is an argument of another, and is not in `operators`, is added at the end.
    """
    if not isinstance(operators, Iterable):
        raise InvalidArgument(f"{caller} takes a list of operators, not {operators!r:.80}")
    operators = list(operators)
    indexes = {id(operator): index for index, operator in enumerate(operators)}
    _add_argument_tasks(operators, indexes)
    new_tasks = [build_new_task(operator) for operator in operators]
    graph = {}
    for index, operator in enumerate(operators):
        if indexes[id(operator)] != index:
            raise InvalidArgument(f"{operator.task_id} is in the list twice; create one operator per task")
        for related_operator in (*operator._upstream_operators, *operator._downstream_operators):
            if id(related_operator) not in indexes:
                raise InvalidArgument(
                    f"{operator.task_id} is joined by >> to {related_operator.task_id}; "
                    f"pass both to one {caller}()"
                )
        if operator._upstream_operators:
            graph[index] = {indexes[id(upstream)] for upstream in operator._upstream_operators}
            new_tasks[index] = new_tasks[index]._replace(upstream_indexes=graph[index])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = " >> ".join(operators[index].task_id for index in error.args[1])
        raise InvalidArgument(f"the dependencies form a cycle: {cycle:.2000}") from None
    return new_tasks


def _add_argument_tasks(operators: list[BaseOperator], indexes: dict[int, int]) -> None:
    for operator in operators:  # including those that this loop adds
        if not (argument_tasks := getattr(operator, "_argument_tasks", ())):
            continue
        for argument_task in argument_tasks:
            if id(argument_task) in indexes:
                continue
            if argument_task._is_submitted:
                raise InvalidArgument(
                    f"{argument_task.task_id}, an argument of {operator.task_id}, was already submitted and "
                    "would run again; submit both together, or pass its result"
                )
            indexes[id(argument_task)] = len(operators)
            operators.append(argument_task)
    for operator in operators:
        if argument_tasks := getattr(operator, "_argument_tasks", ()):
            upstream_indexes = sorted(
                {indexes.get(id(upstream), -1) for upstream in operator._upstream_operators}
            )
            positions = {
                index: position for position, index in enumerate(upstream_indexes, -len(upstream_indexes))
            }
            operator._argument_positions = [positions[indexes[id(task)]] for task in argument_tasks]


def mark_submitted(operators: Iterable[BaseOperator]) -> None:
    for operator in operators:
        vars(operator)["_is_submitted"] = True


def build_new_run(
    name: str | None,
    timeout: Duration | None,
    warn_after: Duration | None,
    params: Mapping[str, Any] | None,
    logical_date: dt.datetime | None,
) -> NewRun | None:
    if name is None:
        options = {
            "timeout": timeout,
            "warn_after": warn_after,
            "params": params,
            "logical_date": logical_date,
        }
        for option, value in options.items():
            if value is not None:
                raise InvalidArgument(f"{option} belongs to a run, so it needs run=NAME too")
        return None
    if params is not None and not (
        isinstance(params, Mapping) and all(isinstance(key, str) for key in params)
    ):
        raise InvalidArgument("params must be a dict with string keys")
    return NewRun(
        validate_name(name, "run"),
        to_optional_microseconds(timeout, "timeout"),
        to_optional_microseconds(warn_after, "warn_after"),
        encryption.dump_value(dict(params) if params else None, "params"),
        None if logical_date is None else to_timestamp(logical_date, "logical_date"),
    )
