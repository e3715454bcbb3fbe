"""Redirects providers' log records to the task log."""

import logging
from typing import Any

import structlog
from airflow.sdk._shared.secrets_masker import redact

from deferral.authoring.context import current_context
from deferral.authoring.log_capture import text_maskers
from deferral.authoring.output import log_sink, task_log

_METADATA_FIELDS = ("timestamp", "level", "logger", "loc", "filename", "lineno")

# Importing Airflow sends every INFO record to stdout, including those of the engine's migrations.
logging.getLogger("alembic.runtime.migration").setLevel(logging.WARNING)
text_maskers.append(redact)


def redirect_logs() -> None:
    # Mutated in place, because existing loggers reference this list. The last processor is the renderer.
    processors = structlog.get_config()["processors"]
    if _write_to_task_log not in processors:
        processors.insert(-1, _write_to_task_log)


def _write_to_task_log(logger: Any, method_name: str, event: Any) -> Any:
    if log_sink.get() is None and current_context() is None:
        return event
    level = logging.getLevelNamesMapping().get(str(event.get("level")).upper(), logging.INFO)
    fields = dict(structlog.processors.format_exc_info(logger, method_name, event))
    message, traceback = fields.pop("event", ""), fields.pop("exception", "")
    field_text = "".join(f" {name}={value}" for name, value in fields.items() if name not in _METADATA_FIELDS)
    # Airflow's masker holds the secrets of every connection and variable that has been read.
    task_log.log(level, "%s", redact(f"{message}{field_text}\n{traceback}".rstrip()))
    raise structlog.DropEvent
