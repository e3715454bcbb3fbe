"""Creating and changing the schema, always through Alembic."""

from pathlib import Path

import sqlalchemy as sa

from deferral.model.errors import SetupError
from deferral.store import schema
from deferral.store.backends.sqlite import SqliteBackend
from deferral.store.database import Database

_PACKAGE_DIRECTORY = Path(__file__).parent.parent


def upgrade(url: str | sa.URL | None = None) -> None:
    """Migrate a database, empty or not, to this release's schema. Concurrent calls are safe."""
    _run_alembic(url, "upgrade", "head")


def downgrade(url: str | sa.URL | None, revision: str) -> None:
    _run_alembic(url, "downgrade", revision)


def create_if_empty(database: Database) -> None:
    """Create the schema if there is none. Raises `SetupError` if an existing one has another revision."""
    if isinstance(database.backend, SqliteBackend):
        database.backend.create_file()
    if database.get_revision() is None:
        upgrade(database.url)
    database.check_schema()


def _run_alembic(url: str | sa.URL | None, direction: str, revision: str) -> None:
    from alembic import command, config, util  # deferred, since the import takes 0.3 s

    database = Database(url, lock_timeout=120)
    backend = database.backend
    # The wheel has the scripts inside the package; a checkout has them in the repository root.
    script_directory = _PACKAGE_DIRECTORY / "_migrations"
    if not script_directory.is_dir():
        script_directory = _PACKAGE_DIRECTORY.parent / "migrations"
    alembic_config = config.Config()
    alembic_config.set_main_option("script_location", str(script_directory).replace("%", "%%"))

    def run_migrations(_: object) -> None:
        with backend.engine.connect() as connection:
            pooled_connection = backend.wrap_connection(connection.connection)
            if isinstance(backend, SqliteBackend):
                pooled_connection.execute(sa.text("PRAGMA journal_mode = WAL"))
            pooled_connection.begin()
            try:
                if not isinstance(backend, SqliteBackend):
                    backend.lock_names(pooled_connection, ["schema"])
                connection.begin()  # Alembic does not commit a transaction that it did not begin
                alembic_config.attributes.update(connection=connection, version_table=schema.VERSION_TABLE)
                getattr(command, direction)(alembic_config, revision)
                pooled_connection.commit()
            finally:
                pooled_connection.roll_back()

    try:
        if isinstance(backend, SqliteBackend):
            backend.create_file()
        database.run_with_retry(run_migrations)
    except util.CommandError as error:
        database.check_schema()
        raise SetupError(f"cannot migrate {database.masked_url}: {error}") from None
    finally:
        database.close()
