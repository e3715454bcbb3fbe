"""Prunes old tasks in a thread of a scheduler, with a connection of its own."""

import contextlib
import logging
import threading
from collections.abc import Iterator

from deferral.model.clock import SECOND
from deferral.model.errors import DeferralError
from deferral.store import maintenance
from deferral.store.database import Database

log = logging.getLogger("deferral.retention")

# Tasks are pruned this many times per retention period, within these bounds.
_PRUNES_PER_PERIOD = 10
_MIN_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS = 1, 3600


@contextlib.contextmanager
def prune_in_background(url: str, retention_seconds: float) -> Iterator[None]:
    stop_event = threading.Event()
    arguments = url, retention_seconds, stop_event
    threading.Thread(
        target=_prune_until_stopped, args=arguments, name="deferral-retention", daemon=True
    ).start()
    try:
        yield
    finally:
        stop_event.set()  # it is not joined, since each batch is a transaction and may be abandoned


def _prune_until_stopped(url: str, retention_seconds: float, stop_event: threading.Event) -> None:
    interval_seconds = min(
        max(retention_seconds / _PRUNES_PER_PERIOD, _MIN_INTERVAL_SECONDS), _MAX_INTERVAL_SECONDS
    )
    with contextlib.closing(Database(url, lock_timeout=2, idle_transaction_timeout=10)) as database:
        while not stop_event.is_set():
            deleted_count = 0
            try:
                ended_before = database.get_timestamp() - round(retention_seconds * SECOND)
                for batch in maintenance.prune_tasks(database, ended_before):
                    deleted_count += batch.deleted_count
                    if stop_event.is_set():
                        break
            except DeferralError as error:
                log.warning("cannot prune, and will try again: %s", error)
            except Exception:
                log.exception("pruning failed, and will be repeated")
            if deleted_count:
                log.info("pruned %d tasks", deleted_count)
            stop_event.wait(interval_seconds)
