"""Routes that read tasks. Each returns only the tasks that its principal can access."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response, StreamingResponse

from deferral.model.names import validate_optional_name
from deferral.model.states import State
from deferral.model.task import Task
from deferral.model.transitions.children import is_waiting_for
from deferral.monitoring.diagnosis import diagnose_task
from deferral.store import change_feed, logs, queries, subscriptions
from deferral.store.backends.base import Connection
from deferral.web import serializers
from deferral.web.channels import get_socket_channels
from deferral.web.dependencies import AppStateDependency, CurrentPrincipal, TryNumber, require_visible_task
from deferral.web.preconditions import parse_states, predict_state_after_clear
from deferral.web.serializers import JsonObject, build_json_response, format_timestamp

router = APIRouter(prefix="/api")

_MAX_PAGE_SIZE = 1000
_MAX_RELATED_TASKS = 100


PageSize = Annotated[int, Query(ge=1, le=_MAX_PAGE_SIZE)]
PageCursor = Annotated[int, Query(ge=0, le=queries.MAX_ID)]


@router.get("/tasks")
def list_tasks(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    state: Annotated[list[str] | None, Query()] = None,
    run: str = "",
    queue: str = "",
    pool: str = "",
    task_id: str = "",
    search: str = "",
    parent_id: Annotated[int | None, Query(ge=0, le=queries.MAX_ID)] = None,
    overdue: bool | None = None,
    cleanup_incomplete: bool | None = None,
    before: PageCursor = queries.MAX_ID,
    limit: PageSize = 50,
) -> Response:
    name_filters = _parse_names(run=run.strip(), queue=queue.strip(), pool=pool, task_id=task_id)
    states = parse_states(state)
    subscriber = principal.subscriber_filter
    filters = name_filters | {"states": list(states) or None, "owner": subscriber, "before": before}
    filters |= {"parent_id": parent_id, "overdue": overdue, "cleanup_incomplete": cleanup_incomplete}
    if text := _parse_search(search):
        query = partial(app_state.search_index.list_tasks, text=text, filters=filters, limit=limit + 1)
    else:
        query = partial(
            queries.list_tasks, filters=filters, limit=limit + 1, newest_first=True, is_summary=True
        )
    tasks = app_state.database.run_query(query)
    summaries = [serializers.serialize_summary(task) for task in tasks[:limit]]
    next_cursor = tasks[limit - 1].id if len(tasks) > limit else None
    now = format_timestamp(app_state.database.get_timestamp())
    return build_json_response({"tasks": summaries, "next": next_cursor, "now": now})


@router.get("/counts")
def count_tasks(
    app_state: AppStateDependency, principal: CurrentPrincipal, run: str = "", search: str = ""
) -> Response:
    filters = _parse_names(run=run.strip()) | {"owner": principal.subscriber_filter}
    if text := _parse_search(search):
        query = partial(app_state.search_index.count_tasks, text=text, filters=filters)
    elif any(filters.values()):
        query = partial(queries.count_tasks, run=filters["run"], owner=filters["owner"])
    else:
        query = partial(app_state.count_cache.get_counts)
    counts = app_state.database.run_query(query)
    return build_json_response({state.value: counts.get(state, 0) for state in State})


def _parse_names(**values: str) -> dict[str, str | None]:
    return {name: validate_optional_name(value or None, name) for name, value in values.items()}


def _parse_search(search: str) -> str | None:
    """Pasted text may have tabs, line breaks or no-break spaces, which are not printable."""
    return validate_optional_name(" ".join(search.split()) or None, "search")


@router.get("/tasks/{id}")
def get_task(app_state: AppStateDependency, principal: CurrentPrincipal, id: int) -> Response:
    def read_detail(connection: Connection) -> JsonObject:
        require_visible_task(connection, id, principal)
        subscribers = subscriptions.list_principals(connection, id)
        task = queries.get_task(connection, id)
        subscriber = principal.subscriber_filter
        upstream = queries.list_upstream_tasks(connection, id, subscriber, _MAX_RELATED_TASKS)
        downstream = queries.list_downstream_tasks(connection, id, subscriber, _MAX_RELATED_TASKS)
        children = queries.list_child_tasks(connection, id, subscriber, _MAX_RELATED_TASKS)
        return serializers.serialize_detail(task) | {
            "state_after_clear": predict_state_after_clear(task),
            "upstream": _serialize_related_tasks(upstream),
            "downstream": _serialize_related_tasks(downstream),
            "parent": _serialize_related_tasks(queries.list_parent_task(connection, task, subscriber)),
            "is_awaited_by_parent": _is_awaited_by_parent(connection, task),
            "children": _serialize_related_tasks(children),
            "subscribers": subscribers if principal.admin else [principal.name],
            "subscriber_count": len(subscribers),
            "tabs": subscriptions.list_tab_ids(connection, id, principal.name),
        }

    task = app_state.database.run_query(read_detail)
    task |= serializers.serialize_value(diagnose_task(app_state.database, id))
    # The diagnosis names upstream tasks, which may belong to other principals.
    if task["why"] and not principal.admin and task["upstream"]["total"] > len(task["upstream"]["tasks"]):
        task["why"] = re.sub(r"(?<=upstream tasks):.*", "", task["why"])
    return build_json_response(task | {"now": format_timestamp(app_state.database.get_timestamp())})


def _is_awaited_by_parent(connection: Connection, task: Task) -> bool:
    """A child task can be cleared only while this is true."""
    if task.parent_id is None:
        return False
    parents = queries.list_tasks(connection, {"ids": [task.parent_id]}, 1, False, is_summary=True)
    return any(is_waiting_for(parent, task) for parent in parents)


def _serialize_related_tasks(relations: queries.RelatedTasks) -> JsonObject:
    tasks = [{"id": id, "task_id": task_id, "state": state} for id, task_id, state in relations.visible_rows]
    return {"total": relations.total_count, "tasks": serializers.serialize_value(tasks)}


@router.get("/tasks/{id}/result")
def get_result(app_state: AppStateDependency, principal: CurrentPrincipal, id: int) -> Response:
    app_state.database.run_query(lambda connection: require_visible_task(connection, id, principal))
    task = app_state.database.run_query(lambda connection: queries.get_task(connection, id))
    return build_json_response(serializers.serialize_result(task))


@router.get("/tasks/{id}/history")
def get_history(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    id: int,
    after: PageCursor = 0,
    limit: PageSize = 500,
) -> Response:
    app_state.database.run_query(lambda connection: require_visible_task(connection, id, principal))
    rows = app_state.database.run_query(
        lambda connection: queries.get_history(connection, id, after, limit + 1)
    )
    entries = [row._asdict() for row in rows[:limit]]
    for entry in entries:
        entry |= {name: format_timestamp(entry[name]) for name in ("at", "deadline")}
    next_cursor = entries[-1]["version"] if len(rows) > limit else None
    return build_json_response({"history": entries, "next": next_cursor})


@router.get("/tasks/{id}/logs")
def get_logs(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    id: int,
    try_number: TryNumber = None,
    after: PageCursor = 0,
    before: PageCursor = queries.MAX_ID,
    newest_first: bool = False,
    limit: PageSize = 500,
) -> Response:
    app_state.database.run_query(lambda connection: require_visible_task(connection, id, principal))
    rows = app_state.database.run_query(
        lambda connection: logs.read_lines(
            connection, id, try_number, after, limit + 1, before=before, newest_first=newest_first
        )
    )
    lines = [line._asdict() | {"at": format_timestamp(line.at)} for line in rows[:limit]]
    return build_json_response({"lines": lines, "next": lines[-1]["id"] if len(rows) > limit else None})


@router.get("/tasks/{id}/logs.txt")
def get_logs_as_text(
    app_state: AppStateDependency, principal: CurrentPrincipal, id: int, try_number: TryNumber = None
) -> Response:
    app_state.database.run_query(lambda connection: require_visible_task(connection, id, principal))

    def read_page(after: int) -> list[logs.Line]:
        return app_state.database.run_query(
            lambda connection: logs.read_lines(connection, id, try_number, after, _MAX_PAGE_SIZE)
        )

    def stream_pages() -> Iterator[bytes]:
        after = 0
        while lines := read_page(after):
            after = lines[-1].id
            yield "".join(f"{line.text}\n" for line in lines).encode(errors="backslashreplace")

    return StreamingResponse(stream_pages(), media_type="text/plain")


@router.get("/changes")
def get_changes(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    cursor: str = "",
    tab_id: str = "",
    limit: PageSize = _MAX_PAGE_SIZE,
) -> Response:
    if not cursor:
        current_cursor = app_state.database.run_query(change_feed.get_current_cursor)
        return build_json_response({"changes": [], "cursor": current_cursor.dumps(), "more": False})
    start_cursor = change_feed.Cursor.loads(cursor)
    socket_channels = get_socket_channels(principal.name, validate_optional_name(tab_id or None, "tab_id"))
    database, subscriber = app_state.database, principal.subscriber_filter
    page = database.run_query(
        lambda connection: change_feed.read_changes(connection, start_cursor, limit, subscriber)
    )
    ids = {change.id for change in page.states}
    tasks = database.run_query(partial(subscriptions.list_subscribed_tasks, ids=ids)) if ids else []
    routed_ids = {task.id for task in tasks if socket_channels & app_state.router.get_channels(task)}
    changes = [
        {"type": "state", **change._asdict()}
        | {"at": format_timestamp(change.at), "routed": change.id in routed_ids}
        for change in page.states
    ]
    changes += [
        {"type": "progress", "id": id, "progress": serializers.serialize_progress(encoded_progress)}
        for id, encoded_progress in page.progress
    ]
    return build_json_response({"changes": changes, "cursor": page.cursor.dumps(), "more": page.has_more})
