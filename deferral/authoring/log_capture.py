"""Writes the records of every logger to the log of the task whose code emitted them.

It wraps `Logger.callHandlers`. A handler would miss a logger that does not propagate, and `dictConfig` or
`basicConfig(force=True)` would remove it.
"""

import contextlib
import functools
import logging
import sys
from collections.abc import Callable, Iterator

from deferral.authoring.context import CurrentStep
from deferral.authoring.output import log_sink, task_handler, task_log
from deferral.model import imports

# Replaces the root logger's default level. A record below WARNING that only this level admits is for the
# task's log alone, so the app's handlers receive the same records as before.
_CAPTURE_LEVEL = logging.INFO - 1
_ENGINE_PACKAGES = ("deferral", "triggerer")
_CAPTURED_KEY = "_is_in_task_log"
_formatter = logging.Formatter("%(levelname)s %(name)s: %(message)s")

# An extension point for adapters of libraries that have secrets of their own.
text_maskers: list[Callable[[str], str]] = []


@contextlib.contextmanager
def capture_log_records() -> Iterator[None]:
    """Enter it after the apps have configured logging."""
    _wrap_call_handlers()
    if is_default_level := logging.root.level == logging.WARNING:
        logging.root.setLevel(_CAPTURE_LEVEL)
    try:
        yield
    finally:
        if is_default_level and logging.root.level == _CAPTURE_LEVEL:
            logging.root.setLevel(logging.WARNING)


@functools.cache
def _wrap_call_handlers() -> None:
    original_call_handlers = logging.Logger.callHandlers

    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        is_extra = record.levelno < logging.WARNING and logger.getEffectiveLevel() == _CAPTURE_LEVEL
        if _belongs_to_task(logger) and (not is_extra or _is_from_app(record)):
            _capture_record(logger, record)
        if not is_extra:
            original_call_handlers(logger, record)

    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign,assignment]


def _belongs_to_task(logger: logging.Logger) -> bool:
    if log_sink.get() is None and CurrentStep.step is None:
        return False
    if logger is task_log:
        return task_handler not in logger.handlers  # a `dictConfig` that names "deferral" removes it
    # The harness runs the services within a step's request.
    is_engine_logger = imports.get_package_name(logger.name) in _ENGINE_PACKAGES
    return not is_engine_logger


def _is_from_app(record: logging.LogRecord) -> bool:
    """A library's INFO records, such as one for each HTTP request, need an explicit level."""
    app_packages = map(imports.get_package_name, [*imports.root_modules])
    return (
        not imports.is_library_file(record.pathname) or imports.get_package_name(record.name) in app_packages
    )


def _capture_record(logger: logging.Logger, record: logging.LogRecord) -> None:
    try:
        text = _formatter.format(record)
        for mask_text in text_maskers:
            text = mask_text(text)
        (log_sink.get() or sys.stdout.write)(f"{text}\n")
    except Exception:
        task_handler.handleError(record)
    vars(record)[_CAPTURED_KEY] = True
    # In a slot the console is the task's log. Elsewhere it is the service's, which masks no task's secrets.
    for handler in _iter_handlers(logger):
        if _is_console_handler(handler):
            handler.addFilter(_is_uncaptured)


def _iter_handlers(logger: logging.Logger | None) -> Iterator[logging.Handler]:
    while logger is not None:
        yield from logger.handlers
        logger = logger.parent if logger.propagate else None
    if logging.lastResort is not None:
        yield logging.lastResort


def _is_console_handler(handler: logging.Handler) -> bool:
    if not isinstance(handler, logging.StreamHandler):
        return False
    try:
        return handler.stream in (sys.stdout, sys.stderr) or handler.stream.fileno() in (1, 2)
    except AttributeError, OSError, ValueError:  # it has no open file
        return False


def _is_uncaptured(record: logging.LogRecord) -> bool:
    return _CAPTURED_KEY not in vars(record)
