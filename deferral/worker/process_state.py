"""Isolates the steps in a slot from each other's changes to process-wide state."""

import _signal  # type: ignore[import-not-found]
import concurrent.futures.thread
import contextvars
import decimal
import locale
import logging
import os
import random
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from deferral.authoring.output import task_log
from deferral.process import descendants

_CATCHABLE_SIGNALS = [int(number) for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}]
_INTERVAL_TIMERS = signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF


def _get_environment() -> dict[bytes, bytes]:
    # Copying `os.environ` itself decodes every variable, which would double the cost of a trivial step.
    return dict(vars(os.environ)["_data"])


def _set_environment(variables: dict[bytes, bytes]) -> None:
    os.environb.clear()
    os.environb.update(variables)
    time.tzset()


def _get_umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def _get_working_directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # it was deleted
        return None


def _get_signal_handlers() -> list[Any]:
    # `signal.getsignal` converts each result to an enum, at twenty times the cost.
    return list(map(_signal.getsignal, _CATCHABLE_SIGNALS))


def _set_signal_handlers(handlers: list[Any]) -> None:
    for signal_number, handler in zip(_CATCHABLE_SIGNALS, handlers, strict=True):
        if handler is not None and handler != _signal.getsignal(signal_number):
            signal.signal(signal_number, handler)


def _set_streams(streams: tuple[Any, ...]) -> None:
    sys.stdin, sys.stdout, sys.stderr = streams


def _get_log_settings() -> tuple[Any, ...]:
    return logging.root.manager.disable, task_log.level, [*task_log.handlers], [*task_log.filters]


def _set_log_settings(settings: tuple[Any, ...]) -> None:
    disabled_level, level, task_log.handlers[:], task_log.filters[:] = settings
    logging.disable(disabled_level)
    task_log.setLevel(level)


# A getter and a setter for each process-wide setting.
_SETTING_ACCESSORS: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
    (_get_environment, _set_environment),
    (_get_umask, os.umask),
    (_get_working_directory, os.chdir),
    (_get_signal_handlers, _set_signal_handlers),
    (
        lambda: _signal.pthread_sigmask(signal.SIG_BLOCK, ()),
        lambda mask: signal.pthread_sigmask(signal.SIG_SETMASK, mask),
    ),
    (lambda: (sys.stdin, sys.stdout, sys.stderr), _set_streams),
    (_get_log_settings, _set_log_settings),
    (socket.getdefaulttimeout, socket.setdefaulttimeout),
    (sys.getrecursionlimit, sys.setrecursionlimit),
    (lambda: locale.setlocale(locale.LC_ALL), lambda name: locale.setlocale(locale.LC_ALL, name)),
]


class ProcessState:
    """The state of a slot before its first step, including the apps' import-time side effects."""

    def __init__(self) -> None:
        self._initial_values = [get_value() for get_value, _ in _SETTING_ACCESSORS]
        self._decimal_context = decimal.getcontext()
        self._initial_threads = set(threading.enumerate())
        self.app_child_pids = descendants.find_child_pids() if _has_children() else set()

    def run_step[T](self, step: Callable[[], T]) -> T:
        """Call `step` with its own context variables, decimal context and random seeds."""
        context = contextvars.copy_context()
        context.run(decimal.setcontext, self._decimal_context.copy())
        random.seed(int.from_bytes(os.urandom(16)))
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed(list(memoryview(os.urandom(16)).cast("I")))
        return context.run(step)

    def restore_settings(self) -> bool:
        """Undo the changes of the last step. Return False if one cannot be undone."""
        for timer in _INTERVAL_TIMERS:
            signal.setitimer(timer, 0)
        try:
            for (get_value, set_value), value in zip(_SETTING_ACCESSORS, self._initial_values, strict=True):
                if get_value() != value:
                    set_value(value)
            sys.stdout.flush()
            sys.stderr.flush()
        except OSError, ValueError, TypeError:  # a closed stream, or a deleted directory
            return False
        return True

    def find_leftover_threads(self) -> list[threading.Thread]:
        """Return the threads that steps started, except the idle workers of a thread pool."""
        threads = [thread for thread in threading.enumerate() if thread not in self._initial_threads]
        if not threads:
            return threads
        frames, idle_code = sys._current_frames(), concurrent.futures.thread._worker.__code__
        busy_thread_ids = {thread_id for thread_id, frame in frames.items() if frame.f_code is not idle_code}
        return [thread for thread in threads if thread.ident in busy_thread_ids]

    def has_leftover_subprocesses(self) -> bool:
        if not self.app_child_pids:
            return _has_children()
        return bool(descendants.find_child_pids() - self.app_child_pids)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
