"""Serializes tasks for the API, with secrets masked and without loss of precision in JavaScript."""

import json
from typing import Any

from starlette.responses import Response

from deferral.model import encryption
from deferral.model.cleanup_state import IncompleteCleanup
from deferral.model.clock import SECOND, to_datetime
from deferral.model.deadlines import Deadline, get_earliest_deadline
from deferral.model.errors import TaskError
from deferral.model.notes import load_notes_for_display
from deferral.model.secrets import Secrets, mask_secrets
from deferral.model.task import Task
from deferral.model.transitions import timeouts
from deferral.monitoring import values

type JsonObject = dict[str, Any]

# In stored characters. The dashboard refetches a task on each change, so larger results use /result.
_MAX_INLINE_RESULT_LENGTH = 256 * 1024
_MAX_ERROR_SUMMARY_LENGTH = 300

_UNCONVERTED_FIELDS = (
    *("id", "state", "try_number", "version", "operator", "queue", "pool", "priority", "next_method"),
    *("trigger", "signal", "trigger_timeout_reason", "timeout_reason", "stop_reason", "parent_id"),
)
# These may be URLs that contain passwords.
_MASKED_FIELDS = ("task_id", "run", "key")
_TIMESTAMP_FIELDS = (
    *("created_at", "start_date", "first_start_date", "end_date"),
    *("wake_at", "trigger_timeout", "overdue_at"),
)


def build_json_response(content: Any, status_code: int = 200) -> Response:
    """Encode `content` as ASCII, because a task's text may contain a lone surrogate."""
    return Response(json.dumps(content, separators=(",", ":")), status_code, media_type="application/json")


def format_timestamp(timestamp: int | None) -> str | None:
    return None if timestamp is None else to_datetime(timestamp).isoformat()


def serialize_value(value: Any, secrets: Secrets = ()) -> Any:
    """Convert `value` as the CLI's `--json` does, except that integers of 2**53 or more become strings."""
    return _stringify_large_integers(values.to_masked_json(value, secrets))


def _stringify_large_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _stringify_large_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_stringify_large_integers(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) >= 2**53 else value


def serialize_progress(encoded_progress: str | None) -> JsonObject | None:
    if encoded_progress is None:
        return None
    return dict(zip(("done", "total"), serialize_value(json.loads(encoded_progress)), strict=True))


def serialize_summary(task: Task) -> JsonObject:
    deadline, error = _get_next_deadline(task), mask_secrets(TaskError.loads(task.error))
    return {
        **{name: getattr(task, name) for name in _UNCONVERTED_FIELDS},
        **{name: mask_secrets(getattr(task, name)) for name in _MASKED_FIELDS},
        **{name: format_timestamp(getattr(task, name)) for name in _TIMESTAMP_FIELDS},
        "wait_id": task.wait_id if task.has_wait else None,
        "cleanup_incomplete": bool(task.cleanup_incomplete),
        "progress": serialize_progress(task.progress),
        "deadline": deadline and {"at": format_timestamp(deadline.timestamp), "reason": deadline.reason},
        "error": error and {"type": error["type"], "message": error["message"][:_MAX_ERROR_SUMMARY_LENGTH]},
    }


def _get_next_deadline(task: Task) -> Deadline | None:
    if task.has_wait and task.trigger_timeout is not None:
        return Deadline(task.trigger_timeout, task.trigger_timeout_reason or "")
    return get_earliest_deadline(timeouts.get_pending_deadlines(task))


def serialize_detail(task: Task) -> JsonObject:
    arguments, policy = encryption.load_for_display(task.arguments), task.parsed_policy
    redactor = values.build_redactor(arguments)
    is_inline = len(task.result or "") <= _MAX_INLINE_RESULT_LENGTH
    return serialize_summary(task) | {
        "arguments": serialize_value(arguments, redactor),
        "result": serialize_value(encryption.load_for_display(task.result), redactor) if is_inline else None,
        "result_omitted": not is_inline,
        "notes": serialize_value(load_notes_for_display(task.notes), redactor),
        "error": mask_secrets(TaskError.loads(task.error), redactor),
        "retries": policy.retries,
        "trigger_rule": policy.trigger_rule,
        "upstream_failed_count": task.upstream_failed,
        "is_branch_skipped": task.upstream_branched > 0,
        "cleanup_error": mask_secrets(task.cleanup_state.error, redactor),
        "can_retry_cleanup": task.end_date is not None
        and bool(task.cleanup_incomplete & IncompleteCleanup.CURRENT_TRY.value),
        "execution_timeout": policy.execution_timeout and policy.execution_timeout / SECOND,
    }


def serialize_result(task: Task) -> Any:
    redactor = values.build_redactor(encryption.load_for_display(task.arguments))
    return serialize_value(encryption.load_for_display(task.result), redactor)
