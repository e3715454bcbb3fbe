"""Handles the requests of steps that only read the database."""

from typing import Any

from deferral.model.task import Task
from deferral.store import children, dependencies, runs, xcoms
from deferral.store.backends.base import Connection
from deferral.worker import protocol


def run_query(connection: Connection, task: Task, request: protocol.Query) -> Any:
    match request:
        case protocol.UpstreamRequest():
            return dependencies.get_upstream_tasks(connection, task.id)
        case protocol.ResultRequest(task_id):
            return dependencies.get_result(connection, task_id)
        case protocol.DownstreamRequest():
            return dependencies.get_downstream_labels(connection, task.id)
        case protocol.RunRequest(name):
            run = runs.find_run_row(connection, name)
            if run is None:
                return [None, task.created_at]
            return [run.params, run.created_at if run.logical_date is None else run.logical_date]
        case protocol.XComRequest(label, key):
            return xcoms.find_value(connection, task.id, label, key)
        case protocol.ChildrenRequest(after_id, limit):
            return children.read_children(connection, task, after_id, limit)
