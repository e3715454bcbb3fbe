import pytest

from tests.store.simulation import Simulation


@pytest.fixture
def simulation(url):
    with Simulation(url) as simulation:
        yield simulation


@pytest.fixture
def postgres_simulation(postgres_url):
    """For row locks, which SQLite does not have."""
    with Simulation(postgres_url) as simulation:
        yield simulation
