import pytest

from deferral.authoring.registry import get_loaded_classes


@pytest.fixture(autouse=True)
def _unload_schedules():
    """Otherwise the `Engine` of a later test would import the test modules that defined them."""
    yield
    for name in [name for name in get_loaded_classes() if name.startswith("schedule:")]:
        del get_loaded_classes()[name]
