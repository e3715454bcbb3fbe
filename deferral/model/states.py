"""Task states, reasons and reserved method names."""

from enum import StrEnum


class State(StrEnum):
    WAITING = "waiting"
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    RUNNING = "running"
    DEFERRED = "deferred"
    UP_FOR_RETRY = "up_for_retry"
    ABORTING = "aborting"
    SUCCESS = "success"
    SKIPPED = "skipped"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    ABORTED = "aborted"
    UPSTREAM_FAILED = "upstream_failed"

    @classmethod
    def _missing_(cls, value: object) -> State:
        name = str(value).strip().upper().replace("-", "_").replace(" ", "_")
        if name not in cls.__members__:
            raise ValueError(f"{value!r} is not a state; the states are {', '.join(cls)}")
        return cls[name]

    @property
    def is_final(self) -> bool:
        return self in FINAL_STATES


FAILURE_STATES = frozenset({State.FAILED, State.TIMED_OUT, State.ABORTED, State.UPSTREAM_FAILED})
FINAL_STATES = FAILURE_STATES | {State.SUCCESS, State.SKIPPED}

# Reserved values of next_method.
TIMEOUT = "__timeout__"
STOP = "__stop__"
OVERDUE = "__overdue__"  # only in the request for a call of `on_overdue`
LISTENER = "__listener__"  # only in the request for a call of a listener

# Deadline reasons.
SENSOR_TIMEOUT = "sensor_timeout"
EXECUTION_TIMEOUT = "execution_timeout"
TRIGGER_TIMEOUT = "trigger_timeout"
HEARTBEAT_TIMEOUT = "heartbeat_timeout"
SCHEDULE_TIMEOUT = "schedule_timeout"
TOTAL_TIMEOUT = "total_timeout"
RUN_TIMEOUT = "run_timeout"
# These deadlines end the whole try. Any other deadline ends only one wait. Of equal ones, the first wins.
TRY_DEADLINES = (
    RUN_TIMEOUT,
    TOTAL_TIMEOUT,
    SCHEDULE_TIMEOUT,
    SENSOR_TIMEOUT,
    EXECUTION_TIMEOUT,
    HEARTBEAT_TIMEOUT,
)
# The history reason of an extension is the deadline's reason with this suffix.
EXTENDED_SUFFIX = "_extended"

# Stop reasons. A deadline reason is also a valid stop reason.
CANCELLED = "cancelled"
CLEARED = "cleared"
MARKED = "marked"  # only in the history; the hooks read `cancelled`
ORPHANED = "orphaned"
SHUTDOWN = "shutdown"
TRIGGER_FAILED = "trigger_failed"

# The `stop_reason` that `on_kill` reads after a step's own exception. The task's field remains None.
STEP_FAILED = "failed"
STEP_SKIPPED = "skipped"

# The deadline of all attempts at `on_kill`, and the history reason of an attempt that failed.
CLEANUP_TIMEOUT = "cleanup_timeout"
CLEANUP_FAILED = "cleanup_failed"
# The request that reopens a final task to run its hooks again.
RETRY_CLEANUP = "retry_cleanup"

# An edge's state, if its upstream task succeeded and chose to skip its downstream task.
BRANCH_SKIPPED = "branch_skipped"
