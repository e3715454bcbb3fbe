"""Redirects a task's logger and `print` calls to the task's log."""

import contextlib
import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TextIO

# The destination of the current step's or trigger's output. It is unset in a slot, whose stdout is the log.
log_sink: ContextVar[Callable[[str], object] | None] = ContextVar("log_sink", default=None)


class _SinkHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            (log_sink.get() or sys.stdout.write)(f"{self.format(record)}\n")
        except Exception:
            self.handleError(record)


class _TaskLogger(logging.Logger):
    """By default `dictConfig` disables every existing logger, which would discard the tasks' tracebacks."""

    disabled = property(lambda _: False, lambda _, value: None)


task_handler = _SinkHandler()
task_handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
task_log = logging.getLogger("deferral.task")
task_log.__class__ = _TaskLogger
task_log.setLevel(logging.INFO)
task_log.propagate = False
task_log.addHandler(task_handler)


class _DecodingBuffer(io.RawIOBase):
    def __init__(self, text_stream: io.TextIOBase) -> None:
        self._text_stream = text_stream

    def write(self, data: Any) -> int:
        self._text_stream.write(bytes(data).decode(errors="replace"))
        return len(data)


class _RedirectedStream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, fallback_stream: TextIO) -> None:
        self._fallback_stream = fallback_stream
        self.buffer = _DecodingBuffer(self)

    def write(self, text: str) -> int:
        (log_sink.get() or self._fallback_stream.write)(text)
        return len(text)

    def flush(self) -> None:
        if not self._fallback_stream.closed:
            self._fallback_stream.flush()

    def fileno(self) -> int:
        return self._fallback_stream.fileno()


def _get_stream(stream: TextIO | None, original_stream: TextIO | None) -> TextIO:
    """A step may be inside `redirect_stdout(None)` while its `on_kill` runs."""
    return stream or original_stream or io.StringIO()


@contextlib.contextmanager
def redirect_output() -> Iterator[None]:
    """Redirect stdout and stderr to `log_sink`, in a process that runs several tasks."""
    with (
        contextlib.redirect_stdout(_RedirectedStream(_get_stream(sys.stdout, sys.__stdout__))),
        contextlib.redirect_stderr(_RedirectedStream(_get_stream(sys.stderr, sys.__stderr__))),
    ):
        yield


@contextlib.contextmanager
def copy_output(write_copy: Callable[[str], object]) -> Iterator[None]:
    """Also pass what the current context logs or prints to `write_copy`."""
    outer_sink = log_sink.get()
    write_original = outer_sink or _get_stream(sys.stdout, sys.__stdout__).write

    def write_output(text: str) -> None:
        write_original(text)
        write_copy(text)

    with log_sink.set(write_output), contextlib.nullcontext() if outer_sink else redirect_output():
        yield
