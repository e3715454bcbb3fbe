"""Routes that list, pause and resume schedules."""

import dataclasses

from fastapi import APIRouter
from starlette.responses import Response

from deferral.client import schedules
from deferral.model.names import validate_name
from deferral.store import runs
from deferral.store.backends.base import Connection
from deferral.web.dependencies import AdminPrincipal, AppStateDependency, CurrentPrincipal
from deferral.web.serializers import JsonObject, build_json_response, format_timestamp, serialize_value

router = APIRouter(prefix="/api/schedules")


@router.get("")
def list_schedules(app_state: AppStateDependency, principal: CurrentPrincipal) -> Response:
    records = schedules.list_schedules(app_state.database)
    if not principal.admin:  # a build task has no subscriber, so only an admin may read its error
        records = [dataclasses.replace(record, error=None) for record in records]

    def serialize_records(connection: Connection) -> list[JsonObject]:
        # `last_run` has a name as soon as its build task is stored.
        return [
            serialize_value(record)
            | {"has_last_run": bool(record.last_run and runs.find_run_row(connection, record.last_run))}
            for record in records
        ]

    now = format_timestamp(app_state.database.get_timestamp())
    return build_json_response({"schedules": app_state.database.run_query(serialize_records), "now": now})


@router.post("/{name}/pause")
def pause_schedule(
    app_state: AppStateDependency, _: AdminPrincipal, name: str, expected_paused: bool | None = None
) -> Response:
    record = schedules.set_paused(app_state.database, validate_name(name, "name"), True, expected_paused)
    return build_json_response(serialize_value(record))


@router.post("/{name}/resume")
def resume_schedule(
    app_state: AppStateDependency, _: AdminPrincipal, name: str, expected_paused: bool | None = None
) -> Response:
    record = schedules.set_paused(app_state.database, validate_name(name, "name"), False, expected_paused)
    return build_json_response(serialize_value(record))
