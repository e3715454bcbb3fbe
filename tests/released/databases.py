"""Restores a database that the release wrote, and upgrades it with the current code."""

import contextlib
import datetime as dt
import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import psycopg

from deferral import Client
from deferral.store.migrate import upgrade
from deferral.testing import Harness
from tests.released.snapshot import read_snapshot

DATA_DIRECTORY = Path(__file__).parent / "data"
VARIANTS = ("sqlite-plain", "sqlite-encrypted", "postgresql-plain", "postgresql-encrypted")
# A Fernet key that is used only for these fixtures.
ENCRYPTION_KEY = "Zml4dHVyZS1rZXktZml4dHVyZS1rZXktZml4dHVyZS0="
# The time between the dump and the start of the harness. It exceeds the leases of the killed services.
DOWNTIME = dt.timedelta(minutes=2)


@dataclass(frozen=True)
class ReleasedDatabase:
    url: str
    dumped_at: dt.datetime
    expected_snapshot: dict

    def assert_snapshot_unchanged(self):
        with Client(self.url) as client:
            snapshot = read_snapshot(client)
        assert snapshot.keys() == self.expected_snapshot.keys()
        for name, expected_value in self.expected_snapshot.items():
            assert snapshot[name] == expected_value, (
                f"{name}: read {snapshot[name]}, expected {expected_value}"
            )

    def create_harness(self):
        return Harness(self.url, start=self.dumped_at + DOWNTIME)


def restore_database(scenario, request):
    """Restore and upgrade the variant `request.param` of `scenario`, for the duration of one test.

    The working directory becomes the test's `tmp_path`, because stored triggers have relative paths.
    """
    monkeypatch, directory = request.getfixturevalue("monkeypatch"), request.getfixturevalue("tmp_path")
    monkeypatch.chdir(directory)
    path = DATA_DIRECTORY / f"{scenario}-{request.param}"
    dump = path.with_suffix(".sql").read_text(encoding="utf-8")
    if request.param.startswith("sqlite"):
        url = f"sqlite:///{directory}/released.db"
        with contextlib.closing(sqlite3.connect("released.db")) as connection:
            connection.executescript(dump)
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.create_database()
        request.addfinalizer(lambda: postgres.drop_database(url))
        with psycopg.connect(url) as connection:
            connection.execute(dump)
    # The key is set afterwards: a migration must not need to decrypt anything.
    upgrade(url)
    if request.param.endswith("encrypted"):
        monkeypatch.setenv("DEFERRAL_ENCRYPTION_KEY", ENCRYPTION_KEY)
    snapshot = json.loads(path.with_suffix(".json").read_text())
    return ReleasedDatabase(url, dt.datetime.fromisoformat(snapshot.pop("dumped_at")), snapshot)


def get_task(client, task_id):
    [task] = client.tasks(task_id=task_id)
    return task
