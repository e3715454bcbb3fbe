"""The conditions on upstream tasks that the engine's trigger rules do not express."""

from collections.abc import Iterable, Mapping
from typing import Any

from deferral.airflow.dags.nodes import UNMAPPED, DagNode
from deferral.airflow.dags.run_reader import RunReader
from deferral.authoring.context import Context
from deferral.model.errors import TaskSkipped, UpstreamFailed

# A reduction maps upstream states to an outcome. The first state that any instance has decides.
type Reduction = Mapping[str, str]

_FAILURES = {"failed": "upstream_failed", "upstream_failed": "upstream_failed"}
_SUCCESS, _SKIP = {"success": "success"}, {"skipped": "skipped"}
ALL_SUCCESS = _FAILURES | _SKIP | _SUCCESS
ONE_SUCCESS = _SUCCESS | _FAILURES | _SKIP

# Reduces the instances of one mapped task to the state that has the same effect under the engine's rule.
EDGE_REDUCTIONS: dict[str, Reduction] = {
    "all_success": ALL_SUCCESS,
    "none_failed": ALL_SUCCESS,
    "one_failed": ALL_SUCCESS,
    "none_failed_min_one_success": _FAILURES | _SUCCESS | _SKIP,
    "one_success": ONE_SUCCESS,
    "all_failed": _SUCCESS | _SKIP | _FAILURES,
    "none_skipped": _SKIP | _SUCCESS | _FAILURES,
    "one_done": _SUCCESS | {"failed": "success", "upstream_failed": "upstream_failed"} | _SKIP,
}
# Reduces all upstream tasks, for the rules that the engine does not have.
RULE_REDUCTIONS: dict[str, Reduction] = {
    "all_skipped": dict.fromkeys([*_SUCCESS, *_FAILURES], "skipped"),
    "all_done_min_one_success": _SKIP | _SUCCESS | _FAILURES,
}
TEARDOWN_RULE = "all_done_setup_success"

# For the tasks that are not in the DAG, so that a crash of their slot does not fail the run.
INTERNAL_RETRY_COUNT = 3
# A rule such as `one_success` can start a task before its setup or its mapped input has ended.
RECHECK_DELAY_SECONDS = 5


class Condition(DagNode):
    """Ends in the state to which `rule` reduces the tasks `upstream_ids`. With no rule, it succeeds."""

    name_suffix = ":condition"

    def __init__(
        self,
        *,
        upstream_ids: list[str],
        rule: str | None,
        expansion_id: str | None = None,
        map_index: int = UNMAPPED,
        **kwargs: Any,
    ) -> None:
        super().__init__(trigger_rule="all_done", retries=INTERNAL_RETRY_COUNT, retry_delay=1, **kwargs)
        self._upstream_ids, self._rule = upstream_ids, rule
        self._expansion_id, self._map_index = expansion_id, map_index

    def execute(self, context: Context) -> None:
        if self._rule is not None:
            reader = RunReader(self, self._expansion_id, self._map_index)
            reduction = (EDGE_REDUCTIONS | RULE_REDUCTIONS)[self._rule]
            apply_reduction(reduction, {id: reader.get_states(id) for id in self._upstream_ids})


def check_preconditions(reader: RunReader, task: Any, expand_input_ids: Iterable[str] = ()) -> bool:
    """Raise if `task` must not run, although its trigger rule is met. Return False if that is undecided.

    `task` is None for a mapped group, whose members check their own setups.
    """
    requirements: list[tuple[Reduction, Iterable[str]]] = [(ALL_SUCCESS, expand_input_ids)]
    if task is not None and task.trigger_rule == TEARDOWN_RULE:
        requirements.append((ONE_SUCCESS, [setup.task_id for setup in task.upstream_list if setup.is_setup]))
    elif task is not None and not task.is_teardown and task.trigger_rule != "always":
        setup_ids = {setup.task_id for setup in task.get_upstreams_only_setups()}
        requirements.append((ALL_SUCCESS, sorted(setup_ids - task.upstream_task_ids)))
    for reduction, task_ids in requirements:
        states_by_id = {task_id: reader.get_states(task_id) for task_id in task_ids}
        if any("running" in states for states in states_by_id.values()):
            return False
        apply_reduction(reduction, states_by_id)
    return True


def apply_reduction(reduction: Reduction, states_by_id: Mapping[str, set[str]]) -> None:
    """Return if the outcome is `success`. Otherwise raise the exception that ends the task in that state."""
    for state, outcome in reduction.items():
        if task_ids := [task_id for task_id, states in states_by_id.items() if state in states]:
            if outcome == "success":
                return
            error_class = TaskSkipped if outcome == "skipped" else UpstreamFailed
            raise error_class(f"{', '.join(task_ids):.500} ended as {state}")
