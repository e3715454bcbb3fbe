"""Checks of parents and of waits for several triggers. A check yields one message per violation."""

from collections import Counter

from tests.chaos.app import get_child_label
from tests.chaos.task_record import CLOCK_TOLERANCE_SECONDS


def check_no_child_outlives_its_parent(record):
    """A child and its job end before its parent's next step or hook, and before the end of that try."""
    for try_number, child in record.list_children():
        steps = [
            event
            for name in ("resumed", "on_kill", "on_cleanup")
            for event in record.get_events(name, try_number)
        ]
        try_ends = [try_end for try_end in record.get_try_ends() if try_end.try_number == try_number]
        if (continued_at := min((event.timestamp for event in steps + try_ends), default=None)) is None:
            continue
        continued_at += CLOCK_TOLERANCE_SECONDS
        if child.task.end_date is None or child.task.end_date.timestamp() > continued_at:
            yield f"continued try {try_number} before its child {child.task.id} ended"
        has_running_job = any(child.get_job_end_time(job) > continued_at for job in child.get_tracked_jobs())
        if has_running_job and not (child.task.cleanup_incomplete and record.task.cleanup_incomplete):
            yield f"continued try {try_number} while the job of its child {child.task.id} was running"


def check_children_are_stored_once(record):
    operator = record.plan.operator
    expected_labels = Counter(
        get_child_label(entry.try_number, index)
        for entry in record.history
        # A wait whose deadline has already passed stores no children.
        if entry.state == "deferred" and (entry.deadline is None or record.has_children(entry.try_number))
        for index in range(len(operator.children))
    )
    if (labels := Counter(child.task.task_id for child in record.children)) != expected_labels:
        yield f"has the children {dict(labels)}; expected {dict(expected_labels)}"


def check_parent_receives_results_of_children(record):
    for event in record.events["children_ended"]:
        children = [
            child.task for try_number, child in record.list_children() if try_number == event.try_number
        ]
        if event.results != [child.result for child in children]:
            yield f"received the results {event.results} on try {event.try_number}"
        if record.plan.operator.fail_fast and any(child.state != "success" for child in children):
            yield f"resumed try {event.try_number}, although a child failed"


def check_composite_event_has_expected_members(record):
    for event in record.events["members_fired"]:
        is_valid = event.keywords in (
            [["poll"], ["timer"]]
            if event.trigger_type == "any"
            else [["hook", "poll", "second_poll", "timer"]]
        )
        if not is_valid:
            yield f"received the members {event.keywords} from a wait for {event.trigger_type}"


TASK_CHECKS = (
    check_no_child_outlives_its_parent,
    check_children_are_stored_once,
    check_parent_receives_results_of_children,
    check_composite_event_has_expected_members,
)
