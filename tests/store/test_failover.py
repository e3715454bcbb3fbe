"""Failover from a PostgreSQL server that has become read-only. The servers and PgBouncer are real."""

import contextlib
import select

import psycopg
import pytest
import sqlalchemy as sa

from deferral import Client, DatabaseUnavailable
from deferral.store.database import Database
from deferral.store.migrate import upgrade
from tests.executors.operators import DeferOnceOperator
from tests.store.simulation import NoOpOperator
from tests.support.servers import HOST, PgBouncer, Postgres
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow


def query_value(server, sql):
    with psycopg.connect(server.get_url(), autocommit=True) as connection:
        return connection.execute(sql).fetchone()[0]


def set_read_only(server, read_only):
    """Existing connections stay open, as they do when a managed service demotes its primary."""
    setting = "on" if read_only else "off"
    with psycopg.connect(server.get_url(), autocommit=True) as connection:
        connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {setting}")
        connection.execute("SELECT pg_reload_conf()")
    wait_until(lambda: query_value(server, "SHOW transaction_read_only") == setting)


def count_tasks(server):
    return query_value(server, "SELECT count(*) FROM deferral_task")


@pytest.fixture(scope="module")
def servers():
    with Postgres() as first, Postgres() as second:
        upgrade(first.get_url())
        upgrade(second.get_url())
        yield first, second


@pytest.fixture
def primary(servers):
    set_read_only(servers[0], False)
    return servers[0]


@pytest.fixture
def standby(servers):
    """An independent server with the same schema, and no replication."""
    set_read_only(servers[1], True)
    return servers[1]


@pytest.fixture
def multi_host_url(primary, standby):
    return f"postgresql://postgres@/postgres?host={HOST}:{primary.port}&host={HOST}:{standby.port}"


def fail_over(primary, standby):
    set_read_only(primary, True)
    set_read_only(standby, False)


@pytest.mark.parametrize(
    "write", [lambda client: client.submit(NoOpOperator()), lambda client: client.set_pool("warehouse", 1)]
)
def test_write_moves_to_new_primary(primary, standby, multi_host_url, write):
    with Client(multi_host_url) as client:
        write(client)
        fail_over(primary, standby)
        write(client)
        old_count, new_count = count_tasks(primary), count_tasks(standby)
        client.submit(NoOpOperator())
    assert (count_tasks(primary), count_tasks(standby)) == (old_count, new_count + 1)


def test_read_moves_to_new_primary(primary, standby, multi_host_url):
    with contextlib.closing(Database(multi_host_url)) as database:

        def get_port():
            return database.run_query(
                lambda connection: connection.fetch_scalar(sa.select(sa.func.inet_server_port()))
            )

        assert get_port() == primary.port
        fail_over(primary, standby)
        get_port()  # its response reports the changed setting
        assert get_port() == standby.port


def test_listener_is_disconnected_and_its_replacement_uses_new_primary(primary, standby, multi_host_url):
    with Client(multi_host_url) as client:
        with contextlib.closing(client._database.create_listener()) as listener:
            fail_over(primary, standby)
            client.submit(NoOpOperator())
            with pytest.raises(ConnectionError):
                while select.select([listener], [], [], WAIT_TIMEOUT_SECONDS)[0]:
                    listener.read_payloads()
        with contextlib.closing(client._database.create_listener()) as listener:
            client.submit(NoOpOperator())
            assert wait_until(listener.read_payloads)


def test_service_runs_tasks_on_new_primary(primary, standby, multi_host_url, services):
    service = services.start_standalone(multi_host_url, app="tests.executors.operators")
    service.wait_for_output("ready on")
    fail_over(primary, standby)
    with Client(standby.get_url()) as client:
        assert client.wait(client.submit(DeferOnceOperator()), WAIT_TIMEOUT_SECONDS).state == "success"
    sql = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"
    wait_until(lambda: (query_value(primary, sql), query_value(standby, sql)) == (0, 1))


def test_read_only_server_is_rejected_unless_url_accepts_it(standby):
    with Client(standby.get_url()) as client, pytest.raises(DatabaseUnavailable, match="read-only"):
        client.counts()
    with Client(f"{standby.get_url()}?target_session_attrs=any") as client:
        assert len(client.tasks()) == count_tasks(standby)
        with pytest.raises(DatabaseUnavailable, match=r"in a read-only transaction$"):
            client.submit(NoOpOperator())


def test_pgbouncer_drops_its_read_only_server_connection(postgres, postgres_url):
    with PgBouncer(postgres, default_pool_size=1) as pooler, Client(pooler.get_url(postgres_url)) as client:
        client.submit(NoOpOperator())
        with psycopg.connect(client.url, autocommit=True) as connection:
            connection.execute("SET default_transaction_read_only = on")
        assert client.submit(NoOpOperator()) == 2


def test_pgbouncer_started_on_read_only_server_works_after_promotion(standby):
    with PgBouncer(standby) as pooler, Client(pooler.get_url(standby.get_url())) as client:
        with pytest.raises(DatabaseUnavailable, match="read-only"):
            client.submit(NoOpOperator())
        set_read_only(standby, False)
        assert client.get(client.submit(NoOpOperator())).state == "scheduled"
