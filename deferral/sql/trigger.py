"""The trigger that polls a detached query while its task is deferred."""

import anyio.to_thread

from deferral.model.clock import Duration
from deferral.sql.strategy import ResumableStrategy, create_strategy
from deferral.triggers import PollingTrigger


class QueryTrigger(PollingTrigger):
    """Fires when the query terminates with any status. It is read-only, so another triggerer can rerun it."""

    def __init__(self, *, conn_id: str, query_id: str, interval: Duration) -> None:
        super().__init__(interval)
        self._conn_id, self._query_id = conn_id, query_id
        self._strategy: ResumableStrategy | None = None

    async def poll(self) -> bool:
        return not await anyio.to_thread.run_sync(self._is_query_running, abandon_on_cancel=True)

    async def cleanup(self) -> None:
        if self._strategy is not None:
            await anyio.to_thread.run_sync(self._strategy.close_control_connection, abandon_on_cancel=True)

    def _is_query_running(self) -> bool:
        # Created on the worker thread, because importing a driver would block the event loop.
        strategy = self._strategy or create_strategy(self._conn_id)
        assert isinstance(strategy, ResumableStrategy)
        self._strategy = strategy
        try:
            return strategy.is_running(self._query_id)
        except Exception:
            strategy.close_control_connection()
            raise
