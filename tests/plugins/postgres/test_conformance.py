from contextlib import closing

import pytest
from agent_core.testing import StoreConformance
from agent_plugin_postgres import PostgresStore


class TestPostgresStore(StoreConformance):
    @pytest.fixture
    def store(self, shared_url):
        with closing(PostgresStore(shared_url)) as store:
            yield store

    @pytest.fixture
    def twin(self, shared_url):
        with closing(PostgresStore(shared_url)) as store:
            yield store
