"""Celery's `threads` pool, corrected for a worker that reconnects to its broker."""

from concurrent.futures import Future
from typing import Any

from celery.concurrency.thread import TaskPool


class FlushableThreadPool(TaskPool):  # type: ignore[misc]
    """The base class keeps its prefetched tasks after the broker has requeued them, so each runs twice."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._futures: set[Future[Any]] = set()

    def on_apply(self, *args: Any, **kwargs: Any) -> Any:
        result = super().on_apply(*args, **kwargs)
        self._futures.add(result.f)
        result.f.add_done_callback(self._futures.discard)
        return result

    def flush(self) -> None:
        """Celery calls this when it loses the broker's connection. Running tasks are not affected."""
        for future in self._futures.copy():
            future.cancel()
