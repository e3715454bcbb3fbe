"""Submitting in the transaction of a real Django or psycopg connection."""

import asyncio
import contextlib
import sqlite3

import django.db
import psycopg
import pytest
import sqlalchemy as sa
from django.conf import settings
from django.db import transaction
from psycopg.rows import dict_row

from deferral import AsyncClient, Client, Conflict, InvalidArgument
from deferral.store.database import Database
from deferral.testing import Harness
from tests.harness.operators import JobOperator
from tests.store.simulation import NoOpOperator
from tests.support.waiting import wait_until

TEXT = "100% of 'it' %s ? \\ \N{SNOWMAN}"
parametrize_commit = pytest.mark.parametrize("should_commit", [True, False], ids=["commit", "rollback"])


@contextlib.contextmanager
def connect_django(url, **options):
    """Make `url` Django's default database."""
    if not settings.configured:
        settings.configure(LOGGING_CONFIG=None)
        django.setup()
    url = sa.make_url(url)
    database = {
        "ENGINE": f"django.db.backends.{url.get_backend_name().replace('sqlite', 'sqlite3')}",
        "NAME": url.database,
        "USER": url.username or "",
        "PASSWORD": url.password or "",
        "HOST": url.host or "",
        "PORT": url.port or "",
        "OPTIONS": options,
    }
    django.db.connections["default"] = django.db.ConnectionHandler({"default": database})["default"]
    try:
        yield django.db.connection
    finally:
        django.db.connection.close()
        del django.db.connections["default"]


@pytest.fixture
def harness(url):
    with Harness(url) as harness:
        yield harness


@pytest.fixture
def connection(url):
    with connect_django(url) as connection:
        connection.cursor().execute("CREATE TABLE orders (id INTEGER)")
        yield connection


def get_conninfo(url):
    return sa.make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)


def submit_pipeline(client, connection):
    """Uses every statement of a submit: a run, edges, a key, a pool and a subscriber."""
    first, second = NoOpOperator(task_id=TEXT), NoOpOperator(pool="main")
    first >> second
    ids = client.submit_many([first, second], run=TEXT, connection=connection)
    last_id = client.submit(NoOpOperator(), upstream=ids, key=TEXT, owner="ann", connection=connection)
    assert client.submit_many([first, second], run=TEXT, connection=connection) == ids
    assert client.submit(NoOpOperator(), key=TEXT, connection=connection) == last_id
    assert client.tasks() == []
    return [*ids, last_id]


def assert_outcome(harness, ids, should_commit):
    if should_commit:
        assert harness.wait(ids[-1]).state == "success"
        assert (harness.get(ids[0]).task_id, harness.get(ids[0]).run) == (TEXT, TEXT)
    assert len(harness.tasks()) == (3 if should_commit else 0)


@parametrize_commit
def test_submit_joins_django_atomic_block(harness, connection, should_commit):
    harness.set_pool("main", 1)
    with transaction.atomic():
        connection.cursor().execute("INSERT INTO orders VALUES (1)")
        ids = submit_pipeline(harness, connection)
        transaction.set_rollback(not should_commit)
    assert_outcome(harness, ids, should_commit)
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM orders")
        assert cursor.fetchone() == (should_commit,)


def test_django_server_side_binding_is_supported(postgres_url):
    with Client(postgres_url) as client, connect_django(postgres_url, server_side_binding=True) as connection:
        client.set_pool("main", 1)
        with transaction.atomic():
            submit_pipeline(client, connection)
        assert len(client.tasks()) == 3


def test_nested_rollback_and_rejected_submit_preserve_outer_block(harness, connection):
    with transaction.atomic():
        id = harness.submit(NoOpOperator(), key="report", connection=connection)
        with transaction.atomic():
            harness.submit(NoOpOperator(), upstream=id, connection=connection)
            transaction.set_rollback(True)
        with pytest.raises(Conflict):
            harness.submit(JobOperator(), key="report", connection=connection)
    assert [task.id for task in harness.tasks()] == [id]
    assert harness.downstream(id) == []


def test_django_autocommit_and_broken_block_are_rejected(harness, connection):
    with pytest.raises(InvalidArgument, match=r"AUTOCOMMIT.*transaction\.atomic"):
        harness.submit(NoOpOperator(), connection=connection)
    with transaction.atomic(), pytest.raises(transaction.TransactionManagementError):
        transaction.set_rollback(True)
        harness.submit(NoOpOperator(), connection=connection)
    assert harness.tasks() == []


@parametrize_commit
def test_submit_joins_manual_django_transaction(harness, connection, should_commit):
    harness.set_pool("main", 1)
    transaction.set_autocommit(False)
    ids = submit_pipeline(harness, connection)
    transaction.commit() if should_commit else transaction.rollback()
    assert_outcome(harness, ids, should_commit)


def test_atomic_block_within_manual_django_transaction_is_supported(harness, connection):
    transaction.set_autocommit(False)
    connection.cursor().execute("INSERT INTO orders VALUES (1)")
    with transaction.atomic():
        harness.submit(NoOpOperator(), connection=connection)
    assert harness.tasks() == []
    transaction.commit()
    assert len(harness.tasks()) == 1


def assert_only_commit_notifies(url, connection, open_transaction):
    with (
        Client(url) as client,
        contextlib.closing(Database(url)) as database,
        contextlib.closing(database.create_listener()) as listener,
    ):
        with pytest.raises(ZeroDivisionError), open_transaction():
            client.submit(NoOpOperator(queue="discarded"), connection=connection)
            raise ZeroDivisionError
        with open_transaction():
            client.submit(NoOpOperator(queue="committed"), connection=connection)
            assert listener.read_payloads() == []
        (payload,) = wait_until(listener.read_payloads)
    assert "committed" in payload
    assert "discarded" not in payload


def test_django_commit_notifies_services(url, connection):
    assert_only_commit_notifies(url, connection, transaction.atomic)


def test_psycopg_commit_notifies_services(postgres_url):
    with psycopg.connect(get_conninfo(postgres_url), autocommit=True) as connection:
        assert_only_commit_notifies(postgres_url, connection, connection.transaction)


def test_connection_of_another_database_or_type_is_rejected(sqlite_url, postgres_url, tmp_path):
    with Client(sqlite_url) as client:
        for open_connection in (
            lambda: connect_django(postgres_url),
            lambda: connect_django(f"sqlite:///{tmp_path}/other.db"),
            lambda: psycopg.connect(get_conninfo(postgres_url)),
            lambda: contextlib.closing(sqlite3.connect(":memory:")),
        ):
            with open_connection() as connection, pytest.raises(InvalidArgument, match="connection must be"):
                client.submit(NoOpOperator(), connection=connection)
        assert client.tasks() == []


@parametrize_commit
@pytest.mark.parametrize("options", [{}, {"row_factory": dict_row, "cursor_factory": psycopg.RawCursor}])
def test_submit_joins_psycopg_transaction(postgres_url, options, should_commit):
    with Client(postgres_url) as client, psycopg.connect(get_conninfo(postgres_url), **options) as connection:
        client.set_pool("main", 1)
        submit_pipeline(client, connection)
        connection.commit() if should_commit else connection.rollback()
        assert len(client.tasks(run=TEXT)) == (2 if should_commit else 0)


def test_psycopg_autocommit_and_pipeline_mode_are_rejected(postgres_url):
    with Client(postgres_url) as client, psycopg.connect(get_conninfo(postgres_url)) as connection:
        with connection.pipeline(), pytest.raises(InvalidArgument, match="pipeline mode"):
            client.submit(NoOpOperator(), connection=connection)
        connection.autocommit = True
        with pytest.raises(InvalidArgument, match=r"AUTOCOMMIT.*connection\.transaction"):
            client.submit(NoOpOperator(), connection=connection)
        assert client.tasks() == []


@parametrize_commit
def test_submit_joins_async_psycopg_transaction(postgres_url, should_commit):
    async def submit_task():
        connection = await psycopg.AsyncConnection.connect(get_conninfo(postgres_url))
        async with AsyncClient(postgres_url) as client, connection:
            await client.submit(NoOpOperator(), key="report", connection=connection)
            assert await client.tasks() == []
            await (connection.commit() if should_commit else connection.rollback())
            with Client(postgres_url) as sync_client, pytest.raises(InvalidArgument, match="AsyncClient"):
                sync_client.submit(NoOpOperator(), connection=connection)
            return await client.tasks()

    assert len(asyncio.run(submit_task())) == should_commit


def test_cancelled_async_submit_writes_nothing_after_rollback(postgres_url):
    conninfo = get_conninfo(postgres_url)

    async def cancel_blocked_submit(lock_holder):
        connection = await psycopg.AsyncConnection.connect(conninfo)
        async with AsyncClient(postgres_url) as async_client, connection:
            task = asyncio.create_task(async_client.submit(NoOpOperator(), key="a", connection=connection))
            query = "SELECT 1 FROM pg_locks WHERE NOT granted AND pid = %s"
            pid = connection.info.backend_pid
            await asyncio.to_thread(wait_until, lambda: lock_holder.execute(query, [pid]).fetchall())
            task.cancel()
            lock_holder.rollback()
            await asyncio.wait([task])
            await connection.rollback()
            # A second submit of the key would wait for the cancelled one's lock, or join its task.
            await async_client.submit(JobOperator(), key="a")
            assert connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE

    with Client(postgres_url) as client, psycopg.connect(conninfo) as lock_holder:
        client.submit(NoOpOperator(), key="a", connection=lock_holder)
        asyncio.run(cancel_blocked_submit(lock_holder))
        assert [task.task_id for task in client.tasks()] == ["JobOperator"]
