import pytest

from deferral.testing import Harness
from tests.harness import job_service, operators

# These modules barely depend on the backend, so their PostgreSQL variants are marked `slow`.
_BACKEND_INDEPENDENT_MODULES = {
    "attributes",
    "branching",
    "composite_triggers",
    "confirmed_stop",
    "deferred_stop",
    "forced_and_run_cancel",
    "handles",
    "harness",
    "notes",
    "operator_changes",
    "operators",
    "retries",
    "retry_cleanup",
    "sensors",
    "timeout_steps",
    "triggers",
}


def pytest_itemcollected(item):
    if "postgresql" in item.name and item.path.stem.removeprefix("test_") in _BACKEND_INDEPENDENT_MODULES:
        item.add_marker("slow")


@pytest.fixture
def harness(url):
    """Overrides the plugin's fixture so that every test runs on both backends."""
    with Harness(url) as harness:
        yield harness


@pytest.fixture(autouse=True)
def _empty_call_logs():
    operators.calls.clear()
    operators.trigger_calls.clear()


@pytest.fixture(autouse=True)
def _empty_job_service():
    job_service.service.reset_state()
