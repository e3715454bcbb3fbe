"""Fixtures for the warehouses and for a real engine that is configured to use all of them."""

import contextlib
import socket
import uuid

import pytest

from deferral import Engine
from tests.sql import app  # noqa: F401
from tests.sql.warehouses import impala, snowflake, views
from tests.sql.warehouses.mariadb import MariaDB
from tests.sql.warehouses.redshift import RedshiftProxy
from tests.support.servers import HOST, PgBouncer

# Emulates the system view that the Redshift strategy reads, from pg_stat_activity.
REDSHIFT_VIEW_SQL = """
    CREATE VIEW sys_query_history AS
    SELECT pid AS session_id, query AS query_text,
        CASE state WHEN 'active' THEN 'running' ELSE 'success' END::char(10) AS status
    FROM pg_stat_activity
"""
# A login role whose sessions start as another role.
DEFAULT_ROLE_SQL = """
    CREATE ROLE warehouse_owner;
    CREATE ROLE warehouse_login LOGIN IN ROLE warehouse_owner;
    ALTER ROLE warehouse_login SET role = warehouse_owner
"""


@pytest.fixture(scope="session")
def _warehouses(postgres, tmp_path_factory):
    directory = tmp_path_factory.mktemp("warehouses")
    (directory / "connections.toml").write_text(snowflake.CONNECTION_PROFILE)
    (directory / "connections.toml").chmod(0o600)
    with contextlib.ExitStack() as stack:
        enter_context = stack.enter_context
        direct_url, separate_url = postgres.create_database(), postgres.create_database()
        mariadb, impala_server, snowflake_server = (
            enter_context(MariaDB()),
            enter_context(impala.FakeImpalaServer()),
            enter_context(snowflake.Snowflake()),
        )
        # Accepts connections and never responds.
        unresponsive_socket = enter_context(socket.create_server((HOST, 0)))
        warehouse_list = [
            views.PostgreSQL("postgresql", direct_url, direct_url),
            views.PostgreSQL("pgbouncer", enter_context(PgBouncer(postgres)).get_url(direct_url), direct_url),
            views.PostgreSQL(
                "single_connection_pool",
                enter_context(PgBouncer(postgres, default_pool_size=1)).get_url(direct_url),
                direct_url,
            ),
            views.Redshift("redshift", enter_context(RedshiftProxy(direct_url)).url, direct_url),
            views.PostgreSQL("customdb", direct_url.replace("postgresql", "customdb", 1), direct_url),
            views.PostgreSQL("otherdb", direct_url.replace("postgresql", "otherdb", 1), direct_url),
            views.PostgreSQL(
                "default_role", direct_url.replace("postgres@", "warehouse_login@", 1), direct_url
            ),
            views.PostgreSQL("separate_database", separate_url, direct_url),
            views.MariaDB("mariadb", mariadb.url, mariadb.driver_url),
            views.EmbeddedWarehouse("sqlite", f"sqlite:///{directory}/warehouse.db"),
            views.EmbeddedWarehouse("duckdb", f"duckdb:///{directory}/warehouse.duckdb"),
            views.FakeWarehouse("impala", impala_server.url, impala_server),
            views.FakeWarehouse("snowflake", snowflake_server.url, snowflake_server),
            views.FakeWarehouse(
                "unresponsive",
                f"postgresql://app@{HOST}:{unresponsive_socket.getsockname()[1]}/none",
                unresponsive_socket,
            ),
        ]
        warehouse_list[0].execute_sql(REDSHIFT_VIEW_SQL)
        warehouse_list[0].execute_sql(DEFAULT_ROLE_SQL)
        environment = {
            f"DEFERRAL_CONN_{warehouse.conn_id.upper()}": warehouse.url for warehouse in warehouse_list
        }
        environment |= {**snowflake.OFFLINE_ENVIRONMENT, "SNOWFLAKE_HOME": str(directory)}
        yield {warehouse.conn_id: warehouse for warehouse in warehouse_list}, environment
        for warehouse in warehouse_list:
            if isinstance(warehouse, views.RealWarehouse):
                warehouse.direct_engine.dispose()


@pytest.fixture
def warehouses(_warehouses, monkeypatch):
    """Every warehouse by its conn_id, with its URL in the environment."""
    warehouses_by_id, environment = _warehouses
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    warehouses_by_id["snowflake"].server.reset_state()
    return warehouses_by_id


@pytest.fixture
def warehouse(request, warehouses):
    """The warehouse that `parametrize_warehouses` selects."""
    return warehouses[request.param]


@pytest.fixture(scope="session")
def _engine(_warehouses, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in _warehouses[1].items():
                patch.setenv(name, value)
            engine = stack.enter_context(Engine(f"sqlite:///{tmp_path_factory.mktemp('engine')}/engine.db"))
        yield engine


@pytest.fixture
def engine(_engine, warehouses):
    yield _engine
    for task in _engine.tasks():
        if task.end_date is None:
            _engine.cancel(task.id)


@pytest.fixture
def marker():
    """A unique SQL identifier that distinguishes this test's queries and tables."""
    return f"q{uuid.uuid4().hex[:12]}"
