"""The metrics and log lines of a committed transaction."""

import logging
from collections import Counter, defaultdict

from deferral.model.clock import SECOND
from deferral.model.events import (
    CLEANUP_INCOMPLETE_EVENT,
    OUTCOME_EVENT_NAMES,
    OVERDUE_EVENT,
    Event,
    is_extension,
)
from deferral.model.metrics import Metrics
from deferral.model.states import TIMEOUT, State
from deferral.model.task import HistoryRow
from deferral.service.event_lines import EventBatch

_LEVELS_BY_EVENT: dict[str, int] = {
    State.SUCCESS: logging.DEBUG,
    State.SKIPPED: logging.DEBUG,
    State.ABORTED: logging.INFO,
    State.UPSTREAM_FAILED: logging.INFO,
    State.UP_FOR_RETRY: logging.WARNING,
    OVERDUE_EVENT: logging.WARNING,
    State.FAILED: logging.ERROR,
    State.TIMED_OUT: logging.ERROR,
    CLEANUP_INCOMPLETE_EVENT: logging.ERROR,
}


def report_events(metrics: Metrics, log: logging.Logger, events: list[Event], now: int) -> None:
    groups: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in events:
        groups[event[0], event[1].operator].append(event)
    events_by_level: defaultdict[int, list[Event]] = defaultdict(list)
    for (name, operator), group in groups.items():
        events_by_level[_LEVELS_BY_EVENT[name]] += group
        label = metrics.get_operator_label(operator)
        metrics.increment_counter("task_events", len(group), event=name, operator=label)
        if name == OVERDUE_EVENT:
            metrics.increment_counter("tasks_overdue", len(group))
        elif name in OUTCOME_EVENT_NAMES:
            metrics.record_durations(
                label,
                [(now - task.start_date) / SECOND for _, task, _ in group if task.start_date is not None],
            )
    for level, level_events in events_by_level.items():
        log.log(level, EventBatch(level_events))


def count_transitions(metrics: Metrics, history: list[HistoryRow]) -> None:
    transitions = [entry for entry in history if not is_extension(entry)]
    timeout_reasons = []
    for _, at, state, _, method, reason, deadline in transitions:
        if method == TIMEOUT and deadline is not None and reason is not None:
            if state == State.RUNNING:
                metrics.record_observation("timeout_step_lateness_seconds", (at - deadline) / SECOND)
            elif reason != "not_delivered":
                timeout_reasons.append(reason)
                metrics.record_observation("deadline_lateness_seconds", (at - deadline) / SECOND)
        elif method is None and state == State.TIMED_OUT and deadline is not None and reason is not None:
            timeout_reasons.append(reason)  # it had no active try
            metrics.record_observation("deadline_lateness_seconds", (at - deadline) / SECOND)
    for reason, count in Counter(timeout_reasons).items():
        metrics.increment_counter("timeouts", count, reason=reason)
    for state, count in Counter([row[2] for row in transitions]).items():
        metrics.increment_counter("transitions", count, state=str(state))
