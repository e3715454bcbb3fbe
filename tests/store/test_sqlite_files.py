"""SQLite's files: their replacement while in use, and checkpoints on versions with the WAL-reset bug."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa

from deferral import Client, DatabaseUnavailable
from deferral.monitoring.health import get_health
from deferral.store.backends.sqlite import has_wal_reset_bug
from deferral.store.backends.sqlite_connection import SqliteDriverConnection
from deferral.store.database import Database
from tests.store.simulation import NoOpOperator

MEBIBYTE = 1024 * 1024


@pytest.fixture
def path(sqlite_url):
    return Path(sqlite_url.removeprefix("sqlite:///"))


@pytest.fixture
def backup(path, tmp_path):
    return Path(shutil.copy(path, tmp_path / "backup.db"))


def rename_over(path, backup):
    os.replace(shutil.copy(backup, path.with_suffix(".new")), path)


def delete_wal_and_copy(path, backup):
    for suffix in ("-wal", "-shm"):
        os.unlink(f"{path}{suffix}")
    shutil.copyfile(backup, path)


def delete_and_copy(path, backup):
    path.unlink()
    delete_wal_and_copy(path, backup)


@pytest.mark.parametrize("replace", [rename_over, delete_wal_and_copy, delete_and_copy])
def test_client_stops_writing_to_replaced_file(sqlite_url, path, backup, replace):
    with Client(sqlite_url) as client:
        client.submit(NoOpOperator())
        replace(path, backup)
        for request in (lambda: client.submit(NoOpOperator()), client.counts):
            with pytest.raises(DatabaseUnavailable, match="was replaced or deleted while in use"):
                request()
    assert path.read_bytes() == backup.read_bytes()


def test_deletion_during_transaction_fails_its_commit(sqlite_url, path):
    with (
        contextlib.closing(Database(sqlite_url)) as database,
        pytest.raises(DatabaseUnavailable, match=r"engine\.db was replaced or deleted"),
    ):
        database.run_transaction(lambda transaction: path.unlink())


def test_new_connection_rejects_replaced_file(sqlite_url, path, backup):
    with contextlib.closing(Database(sqlite_url)) as database:
        database.get_timestamp()
        database.close()
        database.get_timestamp()  # with a new WAL, since closing the last connection deleted the old one
        database.close()
        rename_over(path, backup)
        with pytest.raises(DatabaseUnavailable, match="was replaced"):
            database.get_timestamp()


def test_restore_through_backup_api_is_not_replacement(sqlite_url, path, backup):
    with Client(sqlite_url) as client:
        client.submit(NoOpOperator())
        with (
            contextlib.closing(sqlite3.connect(backup)) as source,
            contextlib.closing(sqlite3.connect(path)) as target,
        ):
            source.backup(target)
        assert client.submit(NoOpOperator()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("replace", [rename_over, delete_wal_and_copy])
def test_service_stops_writing_to_replaced_file(sqlite_url, path, backup, services, replace):
    service = services.start_standalone(sqlite_url)
    service.wait_for_output("ready on")
    replace(path, backup)
    service.wait_for_output("was replaced or deleted while in use")
    assert service.stop() == 0
    assert path.read_bytes() == backup.read_bytes()


@pytest.mark.parametrize(
    ("affected", "fixed"),
    [
        ((3, 40, 1), (3, 44, 6)),
        ((3, 44, 5), (3, 44, 7)),
        ((3, 45, 1), (3, 50, 7)),
        ((3, 50, 6), (3, 51, 3)),
        ((3, 51, 2), (3, 53, 0)),
    ],
)
def test_wal_reset_bug_is_detected_by_version(affected, fixed):
    assert has_wal_reset_bug(affected)
    assert not has_wal_reset_bug(fixed)


@pytest.mark.parametrize(("version", "warning_count"), [((3, 40, 1), 1), ((3, 51, 3), 0)])
def test_health_warns_on_affected_version(sqlite_url, monkeypatch, version, warning_count):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    with contextlib.closing(Database(sqlite_url)) as database:
        assert ["WAL-reset bug" in text for text in get_health(database).warnings] == [True] * warning_count


@pytest.mark.slow
def test_service_warns_at_startup_on_affected_version(sqlite_url, services):
    program = "import sqlite3; sqlite3.sqlite_version_info = 3, 40, 1; from deferral.cli import main; main()"
    service = services.start_python("-c", program, "standalone", "--db", sqlite_url)
    service.wait_for_output("ready on")
    assert service.output.count("WAL-reset bug") == 1


def test_affected_version_checkpoints_only_under_write_lock(sqlite_url, path, monkeypatch):
    """The version number is mocked, and a second connection tries to write as each checkpoint begins."""
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 40, 1))
    was_locked = []

    def execute(connection, sql, *parameters):
        if "wal_checkpoint" in sql:
            with contextlib.closing(sqlite3.connect(path, timeout=0)) as writer:
                try:
                    writer.execute("BEGIN IMMEDIATE")
                    was_locked.append(False)
                except sqlite3.OperationalError as error:
                    was_locked.append(error.sqlite_errorcode == sqlite3.SQLITE_BUSY)
        return sqlite3.Connection.execute(connection, sql, *parameters)

    monkeypatch.setattr(SqliteDriverConnection, "execute", execute)
    with contextlib.closing(Database(sqlite_url)) as database:

        def execute_write(sql):
            return database.run_transaction(
                lambda transaction: transaction.connection.fetch_all(sa.text(sql))
            )

        assert execute_write("PRAGMA wal_autocheckpoint") == [(0,)]
        execute_write("CREATE TABLE padding (data)")
        for _ in range(10):
            execute_write(f"INSERT INTO padding VALUES (zeroblob({MEBIBYTE}))")
            assert os.path.getsize(f"{path}-wal") < 6 * MEBIBYTE
    assert was_locked == [True, True]
