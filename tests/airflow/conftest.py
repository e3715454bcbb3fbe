"""Configures Airflow and the AWS libraries to connect only to local mock servers."""

import atexit
import os
import shutil
import tempfile

import pytest

from tests.airflow.http_server import FakeHttpServer

# Set at import time, because Airflow reads its configuration when the first test module imports it.
_AIRFLOW_HOME = tempfile.mkdtemp(prefix="airflow-home-")
atexit.register(shutil.rmtree, _AIRFLOW_HOME, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("AIRFLOW", "AWS_", "OTEL_"))]:
    del os.environ[_name]
os.environ.update(
    AIRFLOW_HOME=_AIRFLOW_HOME,
    AIRFLOW_CONN_FS_DEFAULT="fs://",
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    OTEL_SDK_DISABLED="true",
    no_proxy="127.0.0.1",
)


@pytest.fixture(scope="session")
def http_server():
    """The HTTP server for the connection `http_default`."""
    with FakeHttpServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_HTTP_DEFAULT", server.url)
        yield server


@pytest.fixture
def log_path(tmp_path):
    return str(tmp_path / "events.log")
