from contextlib import closing

import pytest
from agent_core.testing import StoreConformance
from agent_plugin_sessions import SqliteStore


class TestSqliteStore(StoreConformance):
    @pytest.fixture
    def store(self):
        with closing(SqliteStore()) as store:
            yield store

    @pytest.fixture
    def twin(self):
        with closing(SqliteStore()) as store:
            yield store
