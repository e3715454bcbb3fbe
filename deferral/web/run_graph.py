"""Reduces a run's dependency graph to a bounded number of nodes, by merging similar tasks into groups."""

import graphlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from deferral.model.states import FAILURE_STATES, FINAL_STATES, State
from deferral.web.serializers import JsonObject

MAX_COLUMN_COUNT = 40
MAX_NODES_PER_COLUMN = 8
MAX_LISTED_TASKS = 50


class GraphTask(NamedTuple):
    id: int
    task_id: str
    operator: str
    state: str
    child_count: int


def build_graph(tasks: list[GraphTask], edges: Iterable[tuple[int, int]]) -> JsonObject:
    """An edge is (upstream id, id), and is ignored unless both are in `tasks`.

    The groups depend only on the dependencies and the classes, so a change of state moves no node.
    """
    upstream_ids: dict[int, list[int]] = {task.id: [] for task in tasks}
    for upstream_id, id in edges:
        if id in upstream_ids and upstream_id in upstream_ids:
            upstream_ids[id].append(upstream_id)
    depths: dict[int, int] = {}
    for id in graphlib.TopologicalSorter(upstream_ids).static_order():
        depths[id] = max((depths[upstream_id] + 1 for upstream_id in upstream_ids[id]), default=0)
    depths_per_column = max(depths.values(), default=0) // MAX_COLUMN_COUNT + 1
    columns = _group_tasks(sorted(tasks), lambda task: depths[task.id] // depths_per_column)

    nodes: list[JsonObject] = []
    node_ids: dict[int, int] = {}  # by task id

    def get_upstream_node_ids(task: GraphTask) -> frozenset[int]:
        return frozenset(node_ids[id] for id in upstream_ids[task.id])

    for column, column_tasks in sorted(columns.items()):
        # A column of several depths has edges within it, which separate nodes would omit.
        groups = (
            [column_tasks] if depths_per_column > 1 else _split_column(column_tasks, get_upstream_node_ids)
        )
        for group in groups:
            node_ids.update((task.id, group[0].id) for task in group)
            nodes.append(_serialize_node(group, column))
    node_edges = {(node_ids[source], node_ids[id]) for id, ids in upstream_ids.items() for source in ids}
    return {"nodes": nodes, "edges": sorted(edge for edge in node_edges if edge[0] != edge[1])}


def _group_tasks[K](tasks: list[GraphTask], get_key: Callable[[GraphTask], K]) -> dict[K, list[GraphTask]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[get_key(task)].append(task)
    return groups


def _split_column(
    tasks: list[GraphTask], get_upstream_node_ids: Callable[[GraphTask], Hashable]
) -> list[list[GraphTask]]:
    """Return the finest grouping that has at most `MAX_NODES_PER_COLUMN` groups."""
    key_functions: list[Callable[[GraphTask], Hashable]] = [
        lambda task: task.id,
        lambda task: (task.operator, get_upstream_node_ids(task)),
        lambda task: task.operator,
    ]
    for get_key in key_functions:
        if len(groups := list(_group_tasks(tasks, get_key).values())) <= MAX_NODES_PER_COLUMN:
            return groups
    groups.sort(key=len, reverse=True)
    last_index = MAX_NODES_PER_COLUMN - 1
    return [*groups[:last_index], sorted(task for group in groups[last_index:] for task in group)]


def _get_display_order(task: GraphTask) -> tuple[bool, ...]:
    """Failures come first, and their causes before their effects. Active tasks follow."""
    return task.state not in FAILURE_STATES, task.state in FINAL_STATES, task.state == State.UPSTREAM_FAILED


def _serialize_node(tasks: list[GraphTask], column: int) -> JsonObject:
    operators = {task.operator for task in tasks}
    listed_tasks = heapq.nsmallest(MAX_LISTED_TASKS, tasks, key=_get_display_order)
    return {
        "id": tasks[0].id,
        "column": column,
        "operator": operators.pop() if len(operators) == 1 else None,
        "total": len(tasks),
        "counts": dict(Counter(task.state for task in tasks)),
        "child_count": sum(task.child_count for task in tasks),
        "tasks": [{"id": task.id, "task_id": task.task_id, "state": task.state} for task in listed_tasks],
    }
