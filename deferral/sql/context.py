"""The running step's context, or a null object when called from a script or a unit test."""

import contextlib
from typing import Any

from deferral import Context, OutsideWork, current_context


class NullContext:
    """The context outside a step: no stop is ever requested, and reports are discarded."""

    def get(self, key: str) -> Any:
        return None

    def shield(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def stop_requested(self) -> bool:
        return False

    def raise_if_stopped(self) -> None: ...
    def own(self, work: OutsideWork) -> None: ...
    def disown(self, work: OutsideWork) -> None: ...
    def note(self, **values: Any) -> None: ...
    def count(self, metric: str, **labels: str) -> None: ...


def get_step_context() -> Context | NullContext:
    return current_context() or NullContext()
