"""The trigger rules, which decide from the final states of a task's upstream tasks whether it runs."""

from deferral.model.states import BRANCH_SKIPPED, FAILURE_STATES, State
from deferral.model.task import Task

# The rules of alerts and teardowns, which still run after their run's deadline.
_FAILURE_HANDLER_RULES = ("all_done", "one_failed", "all_failed")


def is_failure_handler(task: Task) -> bool:
    return task.upstream_count > 0 and task.parsed_policy.trigger_rule in _FAILURE_HANDLER_RULES


def count_upstream(task: Task, state: str, delta: int = 1) -> None:
    """Count an edge whose state became `state`. A `delta` of -1 reverts the count."""
    task.upstream_pending -= delta
    if state in FAILURE_STATES:
        task.upstream_failed += delta
        task.upstream_propagated += delta * (state == State.UPSTREAM_FAILED)
    elif state == State.SKIPPED:
        task.upstream_skipped += delta
    elif state == BRANCH_SKIPPED:
        task.upstream_branched += delta


def evaluate_trigger_rule(task: Task) -> State:
    """Return `scheduled`, `waiting`, or the state in which the task ends without running."""
    if not task.upstream_count:
        return State.SCHEDULED
    rule = task.parsed_policy.trigger_rule
    if task.upstream_branched and rule != "always":
        return State.SKIPPED
    early_state, state_when_done = _apply_rule(rule, task)
    return early_state or (State.WAITING if task.upstream_pending else state_when_done)


def _apply_rule(rule: str, task: Task) -> tuple[State | None, State]:
    """Return the state that is already decided, if any, and the state once every upstream task is final."""
    failed_count, skipped_count = task.upstream_failed, task.upstream_skipped
    success_count = task.upstream_count - task.upstream_pending - failed_count - skipped_count
    run, skip, fail = State.SCHEDULED, State.SKIPPED, State.UPSTREAM_FAILED
    match rule:
        case "all_success":
            return fail if failed_count else skip if skipped_count else None, run
        case "none_failed":
            return fail if failed_count else None, run
        case "none_failed_min_one_success":
            return fail if failed_count else None, run if success_count else skip
        case "none_skipped":
            return skip if skipped_count else None, run
        case "all_failed":
            return skip if success_count or skipped_count else None, run
        case "one_failed":
            return run if failed_count else None, skip
        case "one_success":
            return run if success_count else None, fail if failed_count else skip
        case "one_done":
            return run if success_count or failed_count > task.upstream_propagated else None, skip
        case "always":
            return run, run
    return None, run  # all_done
