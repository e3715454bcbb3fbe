"""An unusable database raises one error, which suggests a fix."""

import pytest

from deferral import Client
from deferral.model.errors import DatabaseUnavailable, SetupError
from deferral.store.migrate import upgrade
from tests.store.simulation import NoOpOperator
from tests.support.servers import Postgres


def query_database(url):
    with Client(url) as client:
        client.counts()


@pytest.mark.parametrize("open_database", [query_database, upgrade])
def test_non_database_file_is_rejected_and_unmodified(tmp_path, open_database):
    path, text = tmp_path / "orders.csv", "id,total\n" + "1,20\n" * 500
    path.write_text(text)
    with pytest.raises(SetupError, match=r"orders\.csv is not a SQLite database"):
        open_database(f"sqlite:///{path}")
    assert path.read_text() == text
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("open_database", [query_database, upgrade])
def test_directory_path_raises_setup_error(tmp_path, open_database):
    with pytest.raises(SetupError, match="is a directory"):
        open_database(f"sqlite:///{tmp_path}")


def test_missing_file_is_not_created(tmp_path):
    with pytest.raises(SetupError, match=r"no database at .*typo\.db; `deferral db upgrade` creates one"):
        query_database(f"sqlite:///{tmp_path}/typo.db")
    assert list(tmp_path.iterdir()) == []


def test_missing_directory_error_includes_path(tmp_path):
    with pytest.raises(SetupError, match=r"cannot create .*absent/engine\.db: No such file"):
        upgrade(f"sqlite:///{tmp_path}/absent/engine.db")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("engine.db", "not valid; use sqlite:///PATH or postgresql://"),
        ("", "not valid"),
        ("postgresql://ann:hunter2@db.invalid:port/app", "not valid"),
        ("postgresql://ann:hunter2@x@db.invalid/app", "write it as %40"),
        ("mysql://ann:hunter2@db.invalid/app", "mysql cannot hold the engine's tables"),
        ("sqlite://", "must name a file"),
        ("sqlite:///:memory:", "must name a file"),
        ("sqlite://engine.db", "must name a file"),
        ("sqlite://data/engine.db", "must name a file"),
    ],
)
def test_invalid_url_is_rejected_without_leaking_password(url, message):
    with pytest.raises(SetupError, match=message) as error_info:
        Client(url)
    assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg2", "postgresql+asyncpg"])
def test_postgresql_url_accepts_any_driver_name(postgres_url, scheme):
    with Client(f" {postgres_url.replace('postgresql', scheme, 1)}\n") as client:
        assert client.get(client.submit(NoOpOperator())).state == "scheduled"


def test_missing_driver_error_names_extra(postgres, services):
    script = "import sys; sys.modules['psycopg'] = None; from deferral.cli import main; main()"
    command = services.start_python("-c", script, "db", "upgrade", "--db", postgres.get_url())
    assert command.wait() != 0
    assert 'install the "postgres" extra' in command.output and "Traceback" not in command.output


def test_missing_database_error_omits_password(postgres):
    with pytest.raises(DatabaseUnavailable, match='database "absent" does not exist') as error_info:
        query_database(postgres.get_url("absent").replace("postgres@", "postgres:hunter2@"))
    assert "hunter2" not in str(error_info.value)


@pytest.mark.slow
def test_client_raises_during_outage_and_recovers_after_restart():
    with Postgres() as server, Client(server.create_database()) as client:
        upgrade(client.url)
        ids = [client.submit(NoOpOperator())]
        server.restart(crash=True)
        ids.append(client.submit(NoOpOperator()))
        server.stop()
        with pytest.raises(DatabaseUnavailable, match="is unavailable"):
            client.submit(NoOpOperator())
        server.start()
        assert [task.id for task in client.tasks()] == ids
