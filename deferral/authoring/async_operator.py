"""The base classes of operators and sensors whose steps share an event loop."""

import functools
import inspect
from typing import Any

from deferral.authoring.context import Context
from deferral.authoring.deferred import TaskDeferred
from deferral.authoring.operator import BaseOperator
from deferral.authoring.registry import get_loaded_classes
from deferral.authoring.sensor import BaseSensorOperator, get_poke_value
from deferral.model.errors import InvalidArgument

_ASYNC_METHOD_NAMES = ("execute", "poke", "on_defer_timeout", "on_kill", "on_cleanup")


@functools.lru_cache(4096)
def _require_async_method(cls: type, name: str) -> None:
    method = getattr(cls, name, None)
    # A decorator may wrap a coroutine function in a plain function.
    if inspect.isfunction(method) and not (
        inspect.iscoroutinefunction(method) or inspect.iscoroutinefunction(inspect.unwrap(method))
    ):
        raise InvalidArgument(
            f"{cls.__name__}.{name} must be `async def`, since it shares an event loop with other tasks; "
            "use asyncio.to_thread for a blocking call, or subclass BaseOperator"
        )


class BaseAsyncOperator(BaseOperator):
    """An operator whose steps and hooks are `async def`, and run concurrently in a shared process."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        operator_class: type = cls
        for name in _ASYNC_METHOD_NAMES:
            _require_async_method(operator_class, name)
        super().__init_subclass__(**kwargs)

    async def execute(self, context: Context) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `async def execute(self, context)`")

    async def on_defer_timeout(self, context: Context) -> Any:
        return BaseOperator.on_defer_timeout(self, context)

    async def on_kill(self) -> Any:
        pass

    async def on_cleanup(self, context: Context) -> Any:
        pass

    async def on_overdue(self, context: Context) -> Any:
        pass

    async def checkpoint(self) -> None:  # type: ignore[override]
        """Save the attributes, so that `on_kill` can read them after a crash. Returns after the commit."""
        if self._step is not None:
            await self._step.await_checkpoint()

    def _prepare_deferral(self, deferred: TaskDeferred) -> None:
        super()._prepare_deferral(deferred)
        cls: type = type(self)
        _require_async_method(cls, deferred.method_name)


class BaseAsyncSensorOperator(BaseAsyncOperator, BaseSensorOperator):
    """A sensor whose `poke` is `async def`. With `mode="poke"` it sleeps on the shared event loop."""

    async def poke(self, context: Context) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `async def poke(self, context)`")

    async def execute(self, context: Context) -> Any:
        return await self._poke_until_done(context)

    async def _poke_until_done(self, context: Context, event: Any = None, pokes: int = 0) -> Any:
        while not (poke_result := await self.poke(context)):
            pokes += 1
            step, interval = self._defer_unless_sleeping(pokes)
            await step.await_sleep(interval)
        return get_poke_value(poke_result)


def overrides_hook(cls: type[BaseOperator], name: str) -> bool:
    hook = getattr(cls, name)
    return hook is not getattr(BaseOperator, name) and hook is not getattr(BaseAsyncOperator, name)


def get_async_class_names() -> list[str]:
    """Return the stored names of the loaded classes whose steps can share a process."""
    return sorted(
        name
        for name, cls in get_loaded_classes().items()
        if issubclass(cls, BaseAsyncOperator) and cls.__module__ != __name__
    )
