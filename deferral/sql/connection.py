"""Opens SQLAlchemy connections whose queries are cancelled when the step stops."""

import contextlib
import math
from collections.abc import Iterator

from sqlalchemy import Connection

from deferral import TaskDeferred
from deferral.authoring.context import get_current_step
from deferral.model.clock import SECOND
from deferral.sql.cancellable_connection import CancellableConnection
from deferral.sql.cancellation import cancel_unconfirmed_queries
from deferral.sql.session import acquire_session, idle_cache
from deferral.sql.strategy import CancelStrategy, create_strategy

# The statement timeout is a fallback. This margin, the default kill_grace, lets a cancel act first.
_TIMEOUT_MARGIN_SECONDS = 30
# The largest statement timeout that every engine accepts.
_MAX_TIMEOUT_SECONDS = 7 * 24 * 3600


@contextlib.contextmanager
def connect(conn_id: str, *, autocommit: bool = False) -> Iterator[Connection]:
    """Connect to the URL in `$DEFERRAL_CONN_<ID>`. A stop or crash of the step cancels the running query.

    Commits when the block exits, and rolls back if the block raises.
    """
    with connect_with_strategy(create_strategy(conn_id), autocommit=autocommit) as connection:
        yield connection


@contextlib.contextmanager
def connect_with_strategy(
    strategy: CancelStrategy, *, autocommit: bool, allow_reuse: bool = False
) -> Iterator[Connection]:
    """With `allow_reuse`, the caller must not expose the connection: only its server-side state is reset."""
    cancel_unconfirmed_queries(strategy.conn_id)
    session = acquire_session(strategy, autocommit=autocommit, allow_reuse=allow_reuse)
    with contextlib.ExitStack() as exit_stack:
        exit_stack.callback(session.close)
        connection = session.connection
        strategy.open(connection, _get_statement_timeout())
        if connection.in_transaction():
            connection.commit()
        if allow_reuse:
            session.enable_reuse(strategy)
        cancellable_connection, has_failed = CancellableConnection(strategy, connection), True
        try:
            cancellable_connection.install_hooks()
            task_deferred = None
            try:
                yield connection
            except TaskDeferred as exception:
                task_deferred = exception
            if not strategy.is_detached:
                connection.commit()
            has_failed = False
            if session.fingerprint is not None and cancellable_connection.try_release():
                exit_stack.pop_all()
                exit_stack.callback(idle_cache.put_session, session)
            if task_deferred is not None:
                raise task_deferred
        finally:
            cancellable_connection.close(has_failed=has_failed)


def _get_statement_timeout() -> int | None:
    if (step := get_current_step()) is None or (deadline := step.step_deadline) is None:
        return None
    remaining_seconds = (deadline - step.get_timestamp()) / SECOND
    # A hook that runs after the deadline is bounded by kill_grace instead.
    if not 0 < remaining_seconds < _MAX_TIMEOUT_SECONDS - _TIMEOUT_MARGIN_SECONDS:
        return None
    return math.ceil(remaining_seconds) + _TIMEOUT_MARGIN_SECONDS
