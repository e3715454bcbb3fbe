"""Routes for runs. Reading one needs access to one of its tasks, and modifying it exclusive access to all."""

import re
from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from starlette.responses import Response

from deferral.model import encryption
from deferral.model.clock import SECOND, to_microseconds
from deferral.model.errors import InvalidArgument, TaskNotFound
from deferral.model.names import validate_name
from deferral.model.states import State
from deferral.monitoring import values
from deferral.store import cancel, run_cancel, run_queries, runs, staging, subscriptions
from deferral.store.backends.base import Connection
from deferral.store.transaction import Transaction
from deferral.web.dependencies import AppState, AppStateDependency, CurrentPrincipal
from deferral.web.preconditions import (
    ExpectedDeadline,
    RunPrecondition,
    RunPreconditionDependency,
    check_deadline,
)
from deferral.web.principals import Principal
from deferral.web.run_graph import GraphTask, build_graph
from deferral.web.serializers import JsonObject, build_json_response, format_timestamp, serialize_value

router = APIRouter(prefix="/api/runs")

# The dashboard reads a run's graph again after each change.
MAX_GRAPH_TASK_COUNT = 50_000
MAX_GRAPH_EDGE_COUNT = 250_000


@router.get("")
def list_runs(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    before: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Response:
    cursor = _parse_cursor(before) if before else None

    def read_page(connection: Connection) -> JsonObject:
        rows = run_queries.list_runs(connection, principal.subscriber_filter, cursor, limit + 1)
        return {
            "runs": [_serialize_summary(connection, run, principal) for run in rows[:limit]],
            "next": _format_cursor(rows[limit - 1]) if len(rows) > limit else None,
        }

    return _build_response(app_state, app_state.database.run_query(read_page))


def _format_cursor(run: runs.RunRow) -> str:
    return f"{run.created_at}-{run.name.encode().hex()}"


def _parse_cursor(text: str) -> tuple[int, str]:
    if (match := re.fullmatch(r"([0-9]{1,18})-((?:[0-9a-f]{2})+)", text)) is None:
        raise InvalidArgument(f"before must be the `next` of a page of runs, not {text!r:.80}")
    return int(match[1]), validate_name(bytes.fromhex(match[2]).decode(errors="replace"), "before")


@router.get("/{name:path}")
def get_run(
    app_state: AppStateDependency, principal: CurrentPrincipal, name: str, graph: bool = False
) -> Response:
    """The graph has no route of its own, because a run's name may end in any path."""

    def read_detail(connection: Connection) -> JsonObject:
        run = _get_visible_run(connection, name, principal)
        params = encryption.load_for_display(run.params) or {}
        detail = _serialize_summary(connection, run, principal) | {
            "params": serialize_value(params, values.build_redactor(params)),
            "failed_count": run_queries.count_failed_tasks(connection, name),
            "clear_count": run_queries.count_clears(connection, name),
            "can_modify": _has_exclusive_access(connection, name, principal),
        }
        return detail | {"graph": _read_graph(connection, name, principal)} if graph else detail

    return _build_response(app_state, app_state.database.run_query(read_detail))


def _read_graph(connection: Connection, name: str, principal: Principal) -> object:
    rows = run_queries.list_graph_tasks(
        connection, name, principal.subscriber_filter, MAX_GRAPH_TASK_COUNT + 1
    )
    if len(rows) > MAX_GRAPH_TASK_COUNT:
        return None
    edges = run_queries.list_graph_edges(connection, name, MAX_GRAPH_EDGE_COUNT + 1)
    if len(edges) > MAX_GRAPH_EDGE_COUNT:
        return None
    return serialize_value(build_graph([GraphTask(*row) for row in rows], edges))


@router.post("/{name:path}/cancel")
def cancel_run(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    name: str,
    precondition: RunPreconditionDependency,
    force: bool = False,
) -> Response:
    _require_access(app_state, name, principal, "cancel")
    check_run = partial(_lock_and_check_run, name, principal, "cancel", precondition)
    ids = run_cancel.cancel_run(
        app_state.database, name, force=force, role=principal.role, check_run=check_run
    )
    return _build_write_response(app_state, name, principal, {"cancelled": ids})


@router.post("/{name:path}/clear")
def clear_run(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    name: str,
    precondition: RunPreconditionDependency,
    failed_only: bool = True,
) -> Response:
    def apply_clear(transaction: Transaction) -> list[int]:
        _lock_and_check_run(name, principal, "clear", precondition, transaction)
        ids = cancel.clear_run(transaction, name, failed_only)
        # The affected tasks are known only after the clear. The exception rolls it back.
        if not principal.admin and any(
            subscriptions.list_principals(transaction.connection, task.id) != [principal.name]
            for task in transaction.tasks.values()
            if task.run != name
        ):
            raise HTTPException(
                403, "a task downstream of the run is not exclusively yours, so only an admin may clear it"
            )
        return ids

    _require_access(app_state, name, principal, "clear")
    ids = app_state.database.run_transaction(apply_clear, principal.role)
    return _build_write_response(app_state, name, principal, {"cleared": ids})


@router.post("/{name:path}/extend")
def extend_run_deadline(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    name: str,
    by: float,
    precondition: RunPreconditionDependency,
    expected_deadline: ExpectedDeadline = None,
) -> Response:
    duration = to_microseconds(by, "by")

    def apply_extension(transaction: Transaction) -> None:
        _lock_and_check_run(name, principal, "extend", precondition, transaction)
        deadline = runs.get_run_row(transaction.connection, name).deadline
        check_deadline("the deadline of the run", deadline, expected_deadline)
        runs.extend_run_deadline(transaction, name, duration, app_state.database.clock.get_timestamp)

    _require_access(app_state, name, principal, "extend")
    app_state.database.run_transaction(apply_extension, principal.role)
    return _build_write_response(app_state, name, principal, {})


def _get_visible_run(connection: Connection, name: str, principal: Principal) -> runs.RunRow:
    """Raise the same error for another principal's run as for a missing one, to hide that it exists."""
    run = runs.find_run_row(connection, validate_name(name, "run"))
    if run is None or not (principal.admin or run_queries.has_tasks(connection, name, principal.name)):
        raise TaskNotFound(f'there is no run named "{name}"')
    return run


def _has_exclusive_access(connection: Connection, name: str, principal: Principal) -> bool:
    return principal.admin or run_queries.is_only_subscriber(connection, name, principal.name)


def _check_access(name: str, principal: Principal, action: str, connection: Connection) -> None:
    _get_visible_run(connection, name, principal)
    if not _has_exclusive_access(connection, name, principal):
        raise HTTPException(403, f'the run "{name}" has other subscribers, so only an admin may {action} it')


def _require_access(app_state: AppState, name: str, principal: Principal, action: str) -> None:
    """Check before locking too, so that an unauthorized principal cannot acquire or time the locks."""
    staging.apply_all_chunks(app_state.database)
    app_state.database.run_query(partial(_check_access, name, principal, action))


def _lock_and_check_run(
    name: str, principal: Principal, action: str, precondition: RunPrecondition, transaction: Transaction
) -> None:
    connection = transaction.connection
    runs.get_run_row(connection, name, lock=True)
    run_queries.lock_tasks(connection, name)
    _check_access(name, principal, action, connection)
    precondition.check_run(connection, name)


def _serialize_summary(connection: Connection, run: runs.RunRow, principal: Principal) -> JsonObject:
    state, counts, end_date = runs.get_run_status(connection, run.name)
    visible_counts = (
        counts if principal.admin else run_queries.count_tasks(connection, run.name, principal.name)
    )
    timestamps = {
        "created_at": run.created_at,
        "logical_date": run.created_at if run.logical_date is None else run.logical_date,
        "end_date": end_date,
        "deadline": run.deadline,
        "warn_at": run.warn_at,
        "overdue_at": run.overdue_at,
    }
    return {
        "name": serialize_value(run.name),
        "state": state,
        "counts": {state.value: visible_counts.get(state, 0) for state in State},
        "timeout": run.timeout and run.timeout / SECOND,
        **{field: format_timestamp(timestamp) for field, timestamp in timestamps.items()},
    }


def _build_write_response(
    app_state: AppState, name: str, principal: Principal, result: JsonObject
) -> Response:
    summary = app_state.database.run_query(
        lambda connection: _serialize_summary(connection, runs.get_run_row(connection, name), principal)
    )
    return _build_response(app_state, summary | result)


def _build_response(app_state: AppState, content: JsonObject) -> Response:
    return build_json_response(content | {"now": format_timestamp(app_state.database.get_timestamp())})
