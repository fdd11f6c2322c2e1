import pytest


@pytest.fixture(autouse=True)
def workspace(agent_workspace):
    """Every test runs in an empty project, with an empty home folder."""
    return agent_workspace
