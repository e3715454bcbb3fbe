"""Fixtures shared by all tests. The `harness` fixture comes from the package's pytest plugin."""

import contextlib
import os
import signal
import sqlite3

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Postgres
from tests.support.services import Services

# These tests need the Airflow environment, and run only when selected, as by `make test-airflow`.
collect_ignore = ["airflow"]

# Generate the same examples on every run, and disable the checks that depend on machine load.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure():
    # Tests must never write to the database in a developer's $DEFERRAL_DB.
    for name in [name for name in os.environ if name.startswith("DEFERRAL_")]:
        del os.environ[name]
    # Background jobs of a shell ignore SIGINT. Subprocesses would inherit SIG_IGN and miss a test's SIGINT.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


def _fail_skipped_report(report):
    """Report a skip as a failure if $FAIL_ON_SKIP is set, so a missing program cannot disable tests in CI."""
    if report.skipped and os.environ.get("FAIL_ON_SKIP") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (an error, because FAIL_ON_SKIP is set)"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skipped_report((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = _fail_skipped_report((yield))
    if report.failed and (services := item.stash.get(_SERVICES_KEY, None)):
        report.sections.append(("Output of the services", services.format_output()))
    # xdist cannot send the lone surrogates that some tests log.
    report.sections = [(name, text.encode(errors="replace").decode()) for name, text in report.sections]
    return report


_SERVICES_KEY = pytest.StashKey[Services]()


@pytest.fixture
def services(request, tmp_path_factory):
    """Starts subprocesses, reports their output if the test fails, and kills them at teardown."""
    with Services(tmp_path_factory.mktemp("services")) as services:
        request.node.stash[_SERVICES_KEY] = services
        yield services


@pytest.fixture(scope="session")
def postgres():
    """A server shared within one pytest process. A test that stops a server must create its own."""
    with Postgres() as server:
        yield server


def _migrate_database(url):
    from deferral.store.migrate import upgrade

    upgrade(url)
    return url


@pytest.fixture(scope="session")
def _sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "engine.db"
    _migrate_database(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def _postgres_template(postgres):
    return _migrate_database(postgres.create_database())


@pytest.fixture
def sqlite_url(_sqlite_template, tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "engine.db"
    path.touch(mode=0o600)
    with (
        contextlib.closing(sqlite3.connect(_sqlite_template)) as template_connection,
        contextlib.closing(sqlite3.connect(path)) as target_connection,
    ):
        template_connection.backup(target_connection)
    return f"sqlite:///{path}"


@pytest.fixture
def postgres_url(postgres, _postgres_template):
    url = postgres.create_database(template=_postgres_template)
    yield url
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    """The URL of a new, migrated database on each backend."""
    return request.getfixturevalue("sqlite_url" if request.param == "sqlite" else "postgres_url")
