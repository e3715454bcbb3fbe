import tempfile

import pytest

from tests.processes.cluster import Cluster


@pytest.fixture(autouse=True)
def state_directory(tmp_path_factory, monkeypatch):
    """The parent of the jobs' directories, in this process and in the services."""
    directory = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def cluster(sqlite_url, services):
    with Cluster(sqlite_url, services) as cluster:
        yield cluster
