"""Configures service logging to stderr. Only commands call this; the library never does."""

import datetime as dt
import json
import logging
from enum import StrEnum

from deferral.cli.terminal import escape_control_characters
from deferral.model.secrets import mask_text
from deferral.service.event_lines import EventBatch


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class _Formatter(logging.Formatter):
    def __init__(self, format: LogFormat) -> None:
        super().__init__()
        self._format = format

    def format(self, record: logging.LogRecord) -> str:
        timestamp = dt.datetime.fromtimestamp(record.created, dt.UTC).isoformat(timespec="milliseconds")
        batch = record.msg if isinstance(record.msg, EventBatch) else None
        if self._format is LogFormat.TEXT:
            prefix = f"{timestamp} {record.levelname} {record.name}: "
            if batch is not None:
                return "\n".join([prefix + line for line in batch.iter_text_lines()])
            message = escape_control_characters(mask_text(super().format(record)))
            # Continuation lines are indented, so that a message cannot forge a log record.
            return prefix + message.replace("\n", "\n    ")
        fields = {
            "time": timestamp,
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
        }
        if batch is not None:
            prefix = json.dumps(fields).removesuffix("}")
            return "\n".join([f"{prefix}, {members}}}" for members in batch.iter_json_members()])
        return json.dumps(fields | {"message": mask_text(super().format(record))})


def configure_logging(format: LogFormat, level: LogLevel) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(format))
    # Other libraries stay at WARNING, because lower levels log SQL statements with their parameters.
    root_level = logging.ERROR if level is LogLevel.ERROR else logging.WARNING
    logging.basicConfig(handlers=[handler], level=root_level)
    logging.captureWarnings(True)
    for name in ("deferral", "triggerer"):
        logging.getLogger(name).setLevel(level.name)
