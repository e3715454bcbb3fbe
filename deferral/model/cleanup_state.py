"""The stored state of a stop that is not confirmed yet."""

import json
from enum import IntFlag
from typing import NamedTuple, Self

from deferral.model.outcomes import Outcome


class IncompleteCleanup(IntFlag):
    """The bits of `Task.cleanup_incomplete`."""

    UNREPEATABLE = 1  # the handle was discarded, so the hooks cannot stop the external work
    CURRENT_TRY = 2  # the saved attributes are retained for `retry_cleanup`


class CleanupState(NamedTuple):
    """Stored as JSON in `Task.cleanup`, which is NULL unless a hook has failed or deferred."""

    reason: str | None = None  # the `stop_reason` that the hooks read
    # The outcome of the last step. Its result and error are in the task's columns.
    outcome: Outcome | None = None
    deadline: int | None = None  # an `on_kill` attempt that ends after this timestamp is the last
    failure_count: int = 0
    error: str | None = None  # of the last hook that failed
    resume_method: str | None = None  # set from the deferral of `on_kill` until the next attempt ends
    is_abandoned: bool = False  # the attempts at `on_kill` ended without a confirmation
    # A job that the hooks cannot stop may be running: a child's, or one whose handle a timeout step replaced.
    has_lost_handle: bool = False

    @property
    def follows_step_error(self) -> bool:
        return self.outcome is not None and self.outcome.is_step_error

    def dumps(self) -> str:
        return json.dumps(self._asdict() | {"outcome": self.outcome and self.outcome._asdict()})

    @classmethod
    def loads(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"outcome": fields["outcome"] and Outcome(**fields["outcome"])})


EMPTY_CLEANUP_STATE = CleanupState()
