"""Freezing the clock."""

import contextlib
import datetime as dt
import threading
from collections.abc import Callable, Iterator
from importlib.machinery import ExtensionFileLoader
from typing import Any
from unittest import mock

import pendulum  # noqa: F401  (imported under a frozen clock, it would subclass the fake datetime)

from deferral.model.errors import SetupError

try:
    from freezegun import api
except ImportError:
    raise SetupError('the Harness needs the freezegun package: install the "testing" extra') from None

# These modules measure test durations, so they need the real clock.
_UNFROZEN_MODULES = ["_pytest.timing", "_pytest.runner", "_pytest.terminal", "pytest_timeout"]

_load_count_lock = threading.Lock()
_load_count = 0


@contextlib.contextmanager
def freeze_clock(start: dt.datetime) -> Iterator[Any]:
    """Yield freezegun's time factory."""
    wrapped_methods: dict[str, Any] = {
        name: _wrap_loader_method(getattr(ExtensionFileLoader, name))
        for name in ("create_module", "exec_module")
    }
    with (
        api.freeze_time(start, ignore=_UNFROZEN_MODULES, real_asyncio=True) as frozen_time,
        mock.patch.multiple(ExtensionFileLoader, **wrapped_methods),
        mock.patch.object(api, "datetime_to_fakedatetime", _to_fake_datetime),
    ):
        yield frozen_time


def _to_fake_datetime(value: dt.datetime) -> api.FakeDatetime:
    """freezegun's own conversion discards `fold`, so `astimezone` is wrong in a repeated DST hour."""
    fields = value.year, value.month, value.day, value.hour, value.minute, value.second, value.microsecond
    return api.FakeDatetime(*fields, value.tzinfo, fold=value.fold)


def _wrap_loader_method(load: Callable[..., Any]) -> Callable[..., Any]:
    """C code that subclasses the fake datetime crashes the process, as pandas does on its first import."""

    def load_with_real_classes(*args: Any) -> Any:
        _update_load_count(+1)
        try:
            return load(*args)
        finally:
            _update_load_count(-1)

    return load_with_real_classes


def _update_load_count(delta: int) -> None:
    """Loads nest, and may overlap on threads or end after the harness is closed."""
    global _load_count
    with _load_count_lock:
        _load_count += delta
        if _load_count or not api.freeze_factories:
            vars(dt).update(datetime=api.real_datetime, date=api.real_date)
        else:
            vars(dt).update(datetime=api.FakeDatetime, date=api.FakeDate)
