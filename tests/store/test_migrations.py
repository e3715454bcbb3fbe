"""Creating, changing and recognising the schema."""

import contextlib
import sqlite3
import stat

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from deferral import Client
from deferral.model.errors import DeferralError, SetupError
from deferral.store import schema
from deferral.store.migrate import downgrade, upgrade
from tests.store.simulation import NoOpOperator
from tests.support.services import REPOSITORY_ROOT


@pytest.fixture(params=["sqlite", "postgresql"])
def url_factory(request, tmp_path_factory):
    """A function that creates an empty database and returns its URL."""
    if request.param == "sqlite":
        return lambda: f"sqlite:///{tmp_path_factory.mktemp('empty')}/engine.db"
    return request.getfixturevalue("postgres").create_database


@contextlib.contextmanager
def begin_transaction(url):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def list_tables(url):
    with begin_transaction(url) as connection:
        return set(sa.inspect(connection).get_table_names())


def describe_tables(url):
    """Return the tables as the database reports them. Alembic's comparison skips checks and predicates."""
    with begin_transaction(url) as connection:
        inspector = sa.inspect(connection)
        postgres = "SELECT indexdef FROM pg_indexes WHERE tablename = :name"
        sqlite = "SELECT sql FROM sqlite_master WHERE type = 'index' AND tbl_name = :name AND sql IS NOT NULL"
        indexes = sa.text(sqlite if connection.dialect.name == "sqlite" else postgres)
        return {
            name: (
                {
                    column["name"]: (repr(column["type"]), column["nullable"], column["default"])
                    for column in columns
                },
                inspector.get_pk_constraint(name)["constrained_columns"],
                inspector.get_check_constraints(name),
                inspector.get_table_options(name) if connection.dialect.name == "sqlite" else None,
                sorted(connection.scalars(indexes, {"name": name})),
            )
            for name in schema.metadata.tables
            for columns in [inspector.get_columns(name)]
        }


def set_revision(url, revision):
    with begin_transaction(url) as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '{revision}'")


def test_schema_revision_is_latest_migration():
    assert ScriptDirectory(REPOSITORY_ROOT / "migrations").get_heads() == [schema.REVISION]


def test_migrations_match_schema_module(url_factory):
    url, expected_url = url_factory(), url_factory()
    upgrade(url)
    with begin_transaction(expected_url) as connection:
        schema.metadata.create_all(connection)
    assert describe_tables(url) == describe_tables(expected_url)
    assert list_tables(url) == list_tables(expected_url) | {schema.VERSION_TABLE}


def test_repeated_upgrade_preserves_tasks(url):
    with Client(url) as client:
        id = client.submit(NoOpOperator())
        upgrade(url)
        assert client.get(id).state == "scheduled"


def test_downgrade_drops_only_engine_tables_and_is_reversible(url_factory):
    url = url_factory()
    with begin_transaction(url) as connection:
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES ('the application''s own')")
    upgrade(url)
    downgrade(url, "base")
    assert list_tables(url) == {"alembic_version", schema.VERSION_TABLE}
    with Client(url) as client:
        with pytest.raises(SetupError, match="has no deferral tables; run `deferral db upgrade`"):
            client.counts()
        upgrade(url)
        assert client.get(client.submit(NoOpOperator())).state == "scheduled"


def test_failed_upgrade_is_rolled_back(url_factory):
    url = url_factory()
    with begin_transaction(url) as connection:
        connection.exec_driver_sql("CREATE TABLE deferral_pool (unrelated INTEGER)")
    with pytest.raises(DeferralError, match=r"deferral_pool.* already exists"):
        upgrade(url)
    assert list_tables(url) == {"deferral_pool"}


_INITIALIZE_SCRIPT = """
import os, sys, time
import alembic.command
from deferral.store import migrate
from deferral.store.database import Database

database = Database(sys.argv[1])
print("ready")
while not os.path.exists("barrier"):
    time.sleep(0.001)
migrate.create_if_empty(database)
"""


@pytest.mark.slow
def test_concurrent_processes_initialize_empty_database(url_factory, services):
    url = url_factory()
    processes = [services.start_python("-c", _INITIALIZE_SCRIPT, url) for _ in range(4)]
    for process in processes:
        process.wait_for_output("ready")
    (services.directory / "barrier").touch()
    assert [(process.wait(), process.output) for process in processes] == [(0, "ready\n")] * 4
    with Client(url) as client:
        assert client.submit(NoOpOperator()) == 1


@pytest.mark.parametrize(
    ("revision", "message"),
    [
        ("0000", r"schema 0000, which is older .* run `deferral db upgrade`"),
        ("9999", r"schema 9999, which is newer .* install the release"),
    ],
)
def test_revision_mismatch_error_suggests_fix(url, revision, message):
    set_revision(url, revision)
    with Client(url) as client, pytest.raises(SetupError, match=message):
        client.submit(NoOpOperator())


@pytest.mark.slow
def test_newer_schema_is_neither_upgraded_nor_served(url, services):
    set_revision(url, "9999")
    with pytest.raises(SetupError, match="newer"):
        upgrade(url)
    result = services.run_command("scheduler", db=url)
    assert result.returncode != 0
    assert "newer" in result.stderr and "Traceback" not in result.stderr


def test_new_sqlite_files_are_readable_only_by_owner(tmp_path):
    url = f"sqlite:///{tmp_path}/engine.db"
    upgrade(url)
    with Client(url) as client:
        client.submit(NoOpOperator())
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["engine.db", "engine.db-wal", "engine.db-shm"], 0o600)


def test_upgrade_enables_wal_mode(tmp_path):
    upgrade(f"sqlite:///{tmp_path}/engine.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "engine.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize("name", ["with space.db", "100%.db", "a#b.db", "données.db"])
def test_sqlite_file_name_is_preserved(tmp_path, name):
    url = sa.URL.create("sqlite", database=str(tmp_path / name))
    upgrade(url)
    with Client(url) as first, Client(first.url) as second:
        assert second.get(first.submit(NoOpOperator())).state == "scheduled"
    assert [path.name for path in tmp_path.iterdir()] == [name]
