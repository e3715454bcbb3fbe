"""Submitting inside the caller's own transaction."""

import asyncio
import contextlib
import threading

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from deferral import AsyncClient, Client
from deferral.model.errors import InvalidArgument
from deferral.store.listener import ListenerThread
from tests.store.simulation import NoOpOperator, finish_step
from tests.support.waiting import wait_until

INSERT_ORDER = sa.text("INSERT INTO orders VALUES (1)")
parametrize_end_method = pytest.mark.parametrize("end_method", ["commit", "rollback"])


@pytest.fixture
def engine(simulation):
    """The application's own engine, with default settings."""
    simulation.execute_sql("CREATE TABLE orders (id INTEGER)")
    return sa.create_engine(simulation.url, poolclass=sa.NullPool)


def build_chain():
    first, second = NoOpOperator(), NoOpOperator()
    first >> second
    return [first, second]


def assert_atomic(simulation, end_method):
    tables = "orders", "deferral_task", "deferral_history", "deferral_edge", "deferral_run"
    counts = [
        simulation.execute_sql(f"SELECT count(*) FROM {table}")[0][0]
        for table in (*tables, "deferral_subscriber")
    ]
    assert counts == ([1, 3, 3, 2, 1, 1] if end_method == "commit" else [0] * 6)
    assert len(simulation.create_scheduler().run_once()) == (end_method == "commit")


@parametrize_end_method
@pytest.mark.parametrize("open_connection", [sa.Engine.connect, Session], ids=["Connection", "Session"])
def test_submit_is_atomic_with_external_transaction(simulation, engine, open_connection, end_method):
    with open_connection(engine) as connection:
        ids = simulation.submit_many(build_chain(), run="monday", connection=connection)
        connection.execute(INSERT_ORDER)
        last_id = simulation.submit(
            NoOpOperator(), upstream=ids[1], key="report", owner="ann", connection=connection
        )
        assert simulation.submit(NoOpOperator(), key="report", connection=connection) == last_id
        assert simulation.submit_many(build_chain(), run="monday", connection=connection) == ids
        assert simulation.tasks() == []
        getattr(connection, end_method)()
    assert_atomic(simulation, end_method)


@parametrize_end_method
@pytest.mark.parametrize(
    "open_connection", [AsyncEngine.connect, AsyncSession], ids=["Connection", "Session"]
)
def test_submit_is_atomic_with_async_external_transaction(simulation, engine, open_connection, end_method):
    url = engine.url.set(drivername="sqlite+aiosqlite") if engine.name == "sqlite" else engine.url

    async def submit_tasks():
        async_engine = create_async_engine(url, poolclass=sa.NullPool)
        async with AsyncClient(url) as client, open_connection(async_engine) as connection:
            ids = await client.submit_many(build_chain(), run="monday", connection=connection)
            await connection.execute(INSERT_ORDER)
            await client.submit(
                NoOpOperator(), upstream=ids[1], key="report", owner="ann", connection=connection
            )
            assert await client.tasks() == []
            await getattr(connection, end_method)()

    asyncio.run(submit_tasks())
    assert_atomic(simulation, end_method)


def test_savepoint_rollback_discards_only_nested_submit(simulation, engine):
    with Session(engine) as session, session.begin():
        committed_id = simulation.submit(NoOpOperator(), connection=session)
        with session.begin_nested() as savepoint:
            simulation.submit(NoOpOperator(), upstream=committed_id, connection=session)
            savepoint.rollback()
    assert [task.id for task in simulation.tasks()] == [committed_id]
    assert simulation.downstream(committed_id) == []


def test_autocommit_connection_is_rejected(simulation, engine):
    connection = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
    with connection, pytest.raises(InvalidArgument, match="AUTOCOMMIT"):
        simulation.submit(NoOpOperator(), connection=connection)
    assert simulation.tasks() == []


@parametrize_end_method
def test_sqlite_engine_with_explicit_begin_is_accepted(sqlite_url, end_method):
    """SQLAlchemy's recipe for savepoints puts the driver in the same mode as AUTOCOMMIT does."""
    engine = sa.create_engine(sqlite_url, poolclass=sa.NullPool, connect_args={"isolation_level": None})
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    with Client(sqlite_url) as client, engine.connect() as connection:
        client.submit(NoOpOperator(), connection=connection)
        getattr(connection, end_method)()
        assert len(client.tasks()) == (end_method == "commit")


def test_commit_notifies_once_for_many_submits(simulation, engine, monkeypatch):
    partition_keys, threads = [], []
    start = threading.Thread.start
    with contextlib.closing(
        ListenerThread(
            simulation.create_database(),
            lambda notification: partition_keys.extend(notification.partitions or ["poll"]),
        )
    ):
        wait_until(lambda: partition_keys)
        monkeypatch.setattr(threading.Thread, "start", lambda thread: (threads.append(thread), start(thread)))
        with engine.begin() as connection:
            for _ in range(50):
                simulation.submit(NoOpOperator(), connection=connection)
        wait_until(lambda: any(NoOpOperator.stored_name in partition_key for partition_key in partition_keys))
    assert len(threads) <= 1


def test_open_transaction_blocks_only_its_upstream_task(postgres_simulation):
    simulation, scheduler = postgres_simulation, postgres_simulation.create_scheduler()
    upstream, other = simulation.submit_many([NoOpOperator(), NoOpOperator()])
    steps = scheduler.run_once()
    with sa.create_engine(simulation.url, poolclass=sa.NullPool).begin() as connection:
        dependent = simulation.submit(NoOpOperator(), upstream=upstream, connection=connection)
        for step in steps:
            finish_step(step)
        assert scheduler.run_once() == []
        assert (simulation.get(upstream).state, simulation.get(other).state) == ("running", "success")
    assert wait_until(scheduler.run_once)[0].id == dependent
