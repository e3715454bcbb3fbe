"""Releasing the steps of a killed scheduler. Its fork server runs this, after killing the slots.

Otherwise they would wait for the lease to expire, and those that never started would each lose a retry.
"""

import contextlib
import time

from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import DatabaseUnavailable, DeferralError
from deferral.service.lease import release_holder
from deferral.store.database import Database
from deferral.worker.journal import read_started_steps

_RETRY_DELAY_SECONDS = 0.5


def main(lease_end: float, journal_fd: int, database_url: str, holder: int) -> None:
    """After `lease_end` or any other error, the reaper of another service releases the steps."""
    started_steps = read_started_steps(journal_fd)
    with (
        contextlib.suppress(DeferralError),
        contextlib.closing(Database(database_url, lock_timeout=2)) as database,
    ):
        while True:
            try:
                release_holder(database, "recovery", holder, started_steps)
                return
            except DatabaseUnavailable:
                if read_monotonic_clock() >= lease_end:
                    return
                time.sleep(_RETRY_DELAY_SECONDS)
