"""On PostgreSQL, a process's time is the server's. The server is real, and the host's clocks are mocked."""

import contextlib

import pytest

from deferral.model import clock
from deferral.model.clock import SECOND, read_uptime, read_wall_clock
from deferral.store import database as database_module
from deferral.store.database import Database

HOUR = 3600 * SECOND


class HostClocks:
    wall_error = uptime_error = 0


@pytest.fixture
def host(monkeypatch):
    host = HostClocks()
    for module in (clock, database_module):
        monkeypatch.setattr(module, "read_wall_clock", lambda: read_wall_clock() + host.wall_error)
        monkeypatch.setattr(module, "read_uptime", lambda: read_uptime() + host.uptime_error)
    return host


@pytest.fixture
def database(postgres_url, host):
    with contextlib.closing(Database(postgres_url)) as database:
        yield database


def assert_is_server_time(get_time):
    # The tolerance covers a slow round trip, and is far below the injected errors.
    assert get_time() == pytest.approx(read_wall_clock(), abs=60 * SECOND)


@pytest.mark.parametrize("error", [HOUR, -HOUR])
def test_first_transaction_uses_server_time(database, host, error):
    host.wall_error = error
    assert_is_server_time(lambda: database.run_transaction(lambda transaction: transaction.now))


@pytest.mark.parametrize("step", [HOUR, -HOUR])
def test_wall_clock_step_has_no_effect_between_measurements(database, host, step):
    database.get_timestamp()
    host.wall_error = step
    assert_is_server_time(database.clock.get_timestamp)
    assert_is_server_time(database.get_timestamp)


def test_vm_pause_is_corrected_before_next_transaction(database, host):
    database.get_timestamp()
    host.uptime_error = -HOUR
    assert_is_server_time(lambda: database.run_transaction(lambda transaction: transaction.now))


def test_drift_of_both_local_clocks_is_corrected_before_next_transaction(database, host):
    database.get_timestamp()
    host.wall_error = host.uptime_error = HOUR
    assert_is_server_time(lambda: database.run_transaction(lambda transaction: transaction.now))
