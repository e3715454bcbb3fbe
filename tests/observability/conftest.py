import pytest

from deferral.authoring import listeners, step_wrappers
from deferral.testing import Harness


@pytest.fixture(autouse=True)
def _unregister_hooks():
    yield
    listeners.listeners_by_name.clear()
    step_wrappers._sync_wrappers.clear()
    step_wrappers._async_wrappers.clear()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def harness(url):
    with Harness(url) as harness:
        yield harness
