"""A triggerer's record of a trigger that it has claimed."""

from functools import partial

from deferral.model.task import Task
from deferral.model.trace_state import remove_wait
from deferral.model.transitions import deferrals, timeouts
from deferral.model.wait_spec import list_coroutines
from deferral.service.outbox import Claim, Outbox
from triggerer import protocol


class TriggerClaim(Claim):
    __slots__ = (
        "arguments",
        "crash_count",
        "heartbeat_timeout",
        "is_finished",
        "key",
        "keyword",
        "task_identity",
        "trigger",
        "unattributed_crash_count",
    )

    def __init__(self, task: Task, keyword: str | None, trigger: str, arguments: str) -> None:
        super().__init__(task)
        self.keyword = keyword  # set if the wait is for several triggers
        self.trigger, self.arguments = trigger, arguments
        self.heartbeat_timeout = task.parsed_policy.heartbeat_timeout
        self.task_identity = (
            task.id,
            task.task_id,
            task.operator,
            task.run,
            task.try_number,
            remove_wait(task.trace),
        )
        self.key = 0  # a new one is assigned each time that the trigger starts in a runner
        self.is_finished = False  # it has fired, the wait has ended, or this triggerer no longer holds it
        self.crash_count = 0  # runners that this trigger has crashed
        self.unattributed_crash_count = 0  # its runners that crashed while no trigger's code was running

    def handle_report(self, report: protocol.TriggerReport, outbox: Outbox) -> None:
        match report:
            case protocol.TriggerFired(_, timestamp, payload) if not self.is_finished:
                self.is_finished = True
                outbox.add_transition(self, partial(self._store_event, payload, timestamp))
            case protocol.TriggerFailed(_, timestamp, error) if not self.is_finished:
                self.is_finished = True
                outbox.add_transition(
                    self, lambda task, now: deferrals.fail_trigger(task, error, timestamp, now)
                )
            case protocol.LinesLogged(_, timestamp, lines):
                outbox.add_log_lines(self, timestamp, lines)
            case protocol.ProgressChanged(_, progress):
                outbox.set_field(self, "progress", progress)
            case protocol.HeartbeatRecorded(_, timestamp):
                outbox.add_transition(self, lambda task, now: timeouts.record_heartbeat(task, timestamp))

    def _store_event(self, payload: str | None, arrived_at: int, task: Task, now: int) -> None:
        if self.keyword is None:
            deferrals.fire_trigger(task, payload, arrived_at, now)
        else:
            deferrals.fire_member(task, self.keyword, payload, arrived_at, now)


def create_claims(task: Task) -> list[TriggerClaim]:
    assert task.trigger is not None and task.trigger_arguments is not None
    return [
        TriggerClaim(task, *fields)
        for fields in list_coroutines(task.trigger, task.trigger_arguments, task.wait_spec)
    ]
