"""The trace that a task belongs to. No process runs during a wait, so the next step reports its span."""

import json
from typing import NamedTuple, Self


class TraceState(NamedTuple):
    """Stored as JSON in `Task.trace`, which is NULL unless the submit was traced."""

    headers: dict[str, str]  # W3C trace context
    # Of a wait that no step has reported yet.
    trigger: str | None = None
    wait_started_at: int | None = None
    wait_ended_at: int | None = None

    def dumps(self) -> str:
        return json.dumps(self)

    @classmethod
    def loads(cls, text: str) -> Self:
        return cls(*json.loads(text))


def remove_wait(trace: str | None) -> str | None:
    return None if trace is None else TraceState(TraceState.loads(trace).headers).dumps()
