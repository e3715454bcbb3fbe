import contextlib

import pytest

from deferral.store.migrate import upgrade
from tests.celery.brokers import start_broker
from tests.executors.clusters import CeleryCluster, LocalCluster
from tests.support.services import Services

CONFIGURATIONS = [
    pytest.param(("local", "sqlite"), id="local-sqlite"),
    pytest.param(("local", "postgresql"), id="local-postgresql", marks=pytest.mark.slow),
    pytest.param(("celery", "sqlite"), id="celery-sqlite", marks=pytest.mark.slow),
    pytest.param(("celery", "postgresql"), id="celery-postgresql", marks=pytest.mark.slow),
]


@pytest.fixture(scope="session")
def broker():
    with start_broker() as url:
        yield url


@pytest.fixture(scope="module", params=CONFIGURATIONS)
def configuration(request):
    return request.param


@contextlib.contextmanager
def _start_cluster(request, services, executor, url):
    if executor == "local":
        cluster = LocalCluster(services, url)
    else:
        cluster = CeleryCluster(services, url, request.getfixturevalue("broker"))
    with contextlib.closing(cluster):
        cluster.start()
        yield cluster


@pytest.fixture
def empty_cluster(request, configuration, services):
    """A function-scoped cluster to which the test adds the processes that run steps."""
    executor, backend = configuration
    url = request.getfixturevalue("sqlite_url" if backend == "sqlite" else "postgres_url")
    with _start_cluster(request, services, executor, url) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def _shared_cluster(request, configuration, tmp_path_factory):
    executor, backend = configuration
    with Services(tmp_path_factory.mktemp("cluster")) as services:
        if backend == "sqlite":
            url = f"sqlite:///{services.directory}/engine.db"
        else:
            url = request.getfixturevalue("postgres").create_database()
        upgrade(url)
        with _start_cluster(request, services, executor, url) as cluster:
            cluster.add_runner(slots=getattr(request.module, "SLOT_COUNT", 2))
            yield cluster


@pytest.fixture
def cluster(_shared_cluster):
    """A running cluster with two slots, or the module's `SLOT_COUNT`. A module shares it, to start once."""
    yield _shared_cluster
    print(_shared_cluster.services.format_output())
    for task in _shared_cluster.client.tasks():
        _shared_cluster.client.cancel(task.id)
        _shared_cluster.wait_for_completion(task.id)
