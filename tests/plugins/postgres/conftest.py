import pytest
from agent_core import new_id

from tests.plugins.durable.helpers import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def shared_url(postgres):
    return postgres.url


@pytest.fixture
def url(postgres):
    """Of a database that does not exist yet."""
    return f"{postgres.url}_{new_id()}"
