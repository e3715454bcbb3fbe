"""Submitting inside the caller's transaction, and from async code."""

import asyncio

import pytest
import sqlalchemy
from sqlalchemy.orm import Session

from deferral import AsyncClient, Client, Conflict
from tests.harness.operators import JobOperator, OneStepOperator, advance_and_get_task


@pytest.fixture
def engine(url):
    """An application's SQLAlchemy engine, with default settings, for the same database."""
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE orders (id INTEGER)")
    return engine


def test_task_is_visible_only_after_caller_commits(harness, engine):
    with engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO orders VALUES (1)")
        id = harness.submit(OneStepOperator(), connection=connection)
        assert harness.tasks() == []
    assert advance_and_get_task(harness, id).state == "success"


@pytest.mark.parametrize(
    "open_connection", [sqlalchemy.Engine.connect, Session], ids=["connection", "session"]
)
def test_rollback_discards_tasks_key_and_run(harness, engine, open_connection):
    with open_connection(engine) as connection:
        harness.submit(OneStepOperator(), key="report", connection=connection)
        harness.submit_many([OneStepOperator(), OneStepOperator()], run="monday", connection=connection)
        connection.rollback()
    assert harness.tasks() == []
    harness.submit(JobOperator(), key="report")
    assert len(harness.submit_many([JobOperator()], run="monday")) == 1


def test_rejected_submit_does_not_abort_caller_transaction(harness, engine):
    harness.submit(JobOperator(), key="report")
    with engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO orders VALUES (1)")
        with pytest.raises(Conflict):
            harness.submit(OneStepOperator(), key="report", connection=connection)
        connection.exec_driver_sql("INSERT INTO orders VALUES (2)")
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM orders").scalar() == 2
    assert len(harness.tasks()) == 1


def test_async_client_has_every_public_method_of_client():
    assert {name for name in dir(Client) if not name.startswith("_")} <= set(dir(AsyncClient))


def test_async_wait_does_not_block_event_loop_and_returns_final_task(url):
    async def submit_from_coroutine():
        async with AsyncClient(url) as client:
            id = await client.submit(OneStepOperator())
            with pytest.raises(TimeoutError):
                await client.wait(id, timeout=0.01)
            task, _ = await asyncio.gather(client.wait(id), client.cancel(id))
            return task

    assert asyncio.run(submit_from_coroutine()).state == "aborted"
