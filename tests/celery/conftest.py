import contextlib

import pytest

from tests.celery.brokers import Redis, start_broker
from tests.executors.clusters import CeleryCluster


@pytest.fixture(scope="session")
def broker():
    with start_broker() as url:
        yield url


@pytest.fixture
def cluster(services, sqlite_url, broker):
    """A cluster on SQLite with no process started."""
    with contextlib.closing(CeleryCluster(services, sqlite_url, broker)) as cluster:
        yield cluster


@pytest.fixture
def cluster_on_each_backend(services, url, broker):
    with contextlib.closing(CeleryCluster(services, url, broker)) as cluster:
        yield cluster


@pytest.fixture
def redis():
    """A function-scoped broker, which the test can flush or stop."""
    with Redis() as server:
        yield server


@pytest.fixture
def cluster_on_redis(services, sqlite_url, redis):
    with contextlib.closing(CeleryCluster(services, sqlite_url, redis.url)) as cluster:
        yield cluster
