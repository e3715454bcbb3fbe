import pytest

from tests.processes.cluster import Cluster
from tests.processes.proxy import FaultProxy
from tests.support.event_log import EventLog


@pytest.fixture
def event_log(tmp_path_factory):
    return EventLog(tmp_path_factory.mktemp("event_log") / "events")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def cluster(request):
    """A cluster on each database backend."""
    return request.getfixturevalue("sqlite_cluster" if request.param == "sqlite" else "postgres_cluster")


@pytest.fixture
def sqlite_cluster(sqlite_url, services):
    """For tests that do not depend on the database backend."""
    with Cluster(sqlite_url, services) as cluster:
        yield cluster


@pytest.fixture
def postgres_cluster(postgres_url, services):
    """For tests that need a database server."""
    with Cluster(postgres_url, services) as cluster:
        yield cluster


@pytest.fixture
def proxy(postgres_url):
    """A TCP proxy to the database of `postgres_cluster`."""
    with FaultProxy(postgres_url) as proxy:
        yield proxy
