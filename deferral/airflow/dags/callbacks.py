"""The last task of a run, which calls the DAG's `on_success_callback` or `on_failure_callback`."""

from typing import Any

from airflow.sdk import DagRunState

from deferral.airflow.dags.conditions import INTERNAL_RETRY_COUNT
from deferral.airflow.dags.nodes import DagNode
from deferral.airflow.dags.run_reader import RunReader
from deferral.airflow.dags.task_context import build_task_context, copy_mutable_value, copy_task
from deferral.airflow.logs import redirect_logs
from deferral.airflow.supervisor import install_supervisor_stub
from deferral.authoring.context import Context
from deferral.model.states import RUN_TIMEOUT, State


class DagCallbacks(DagNode):
    name_suffix = ":callbacks"

    def __init__(self, *, dag_run: dict[str, Any], queue: str) -> None:
        super().__init__(
            task_id="dag:callbacks",
            queue=queue,
            trigger_rule="all_done",
            retries=INTERNAL_RETRY_COUNT,
            retry_delay=1,
        )
        self._dag_run = dag_run

    def execute(self, context: Context) -> str:
        """Return Airflow's state of the run. As in Airflow, an exception in a callback is only logged."""
        install_supervisor_stub()
        redirect_logs()
        reader = RunReader(self)
        leaves = [task for task in self.dag.tasks if _is_effective_leaf(task)] or self.dag.leaves
        timed_out_tasks = context.client.tasks(State.TIMED_OUT, context["run"])
        if any(task.timeout_reason == RUN_TIMEOUT for task in timed_out_tasks):
            reason = "timed_out"
        elif any(reader.get_states(task.task_id) & {"failed", "upstream_failed"} for task in leaves):
            reason = "task_failure"
        else:
            reason = "success"
        state = DagRunState.SUCCESS if reason == "success" else DagRunState.FAILED
        failed_tasks = (task for task in self.dag.tasks if "failed" in reader.get_states(task.task_id))
        last_task = leaves[-1] if reason == "success" else next(failed_tasks, leaves[-1])
        airflow_context = build_task_context(context, self, copy_task(last_task), self._dag_run)
        airflow_context["reason"], airflow_context["dag_run"].state = reason, state
        callback_name = "on_success_callback" if reason == "success" else "on_failure_callback"
        callbacks = copy_mutable_value(getattr(self.dag, callback_name) or [])
        for callback in callbacks if isinstance(callbacks, list) else [callbacks]:
            try:
                callback(airflow_context)
            except Exception:
                self.log.exception("%s failed", callback_name)
        return str(state.value)


def _is_effective_leaf(task: Any) -> bool:
    """Airflow derives a run's state from its last tasks, and by default ignores teardowns."""
    return _affects_run_state(task) and not any(map(_affects_run_state, task.downstream_list))


def _affects_run_state(task: Any) -> bool:
    return bool(not task.is_teardown or task.on_failure_fail_dagrun)
