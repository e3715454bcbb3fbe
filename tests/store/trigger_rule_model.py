"""The trigger rules, as Airflow defines them. `timed_out` and `aborted` are its `failed`."""

from collections import Counter

from deferral.model.states import FINAL_STATES


def get_rule_decision(rule, upstream_states):
    """Return "scheduled", "waiting", or the state in which the task ends without running."""
    counts, total = Counter(upstream_states), len(upstream_states)
    success, skipped = counts["success"], counts["skipped"]
    failed = counts["failed"] + counts["timed_out"] + counts["aborted"]
    any_failed = failed + counts["upstream_failed"]
    is_done = FINAL_STATES.issuperset(upstream_states)
    # Whether it runs, whether it is upstream_failed, and whether it is skipped. The first true one wins.
    conditions = {
        "all_success": (success == total, any_failed, skipped),
        "all_failed": (any_failed == total, False, success or skipped),
        "all_done": (is_done, False, False),
        "one_success": (success, is_done and skipped < total, is_done),
        "one_failed": (any_failed, False, is_done),
        "one_done": (success or failed, False, is_done),
        "none_failed": (success + skipped == total, any_failed, False),
        "none_failed_min_one_success": (success and success + skipped == total, any_failed, skipped == total),
        "none_skipped": (is_done and not skipped, False, skipped),
        "always": (True, False, False),
    }[rule if total else "always"]
    decisions = zip(("scheduled", "upstream_failed", "skipped"), conditions, strict=True)
    return next((state for state, is_met in decisions if is_met), "waiting")
