import json

import pytest

from tests.e2e.stored.packing import SAMPLES, placeholders, replaced, unpack
from tests.e2e.stored.programs import tracker_server


@pytest.fixture
def tracker():
    with tracker_server() as server:
        yield server


@pytest.fixture(autouse=True)
def seen(agent_home, agent_cli, model_server, tracker, monkeypatch):
    """Fills the home folder with what 2fbd3cc stored, and gives what that version read back from it."""
    values = placeholders(agent_home, MODEL_URL=model_server.url, TRACKER_URL=tracker.url, GITHUB_URL=tracker.url)
    unpack(agent_home, values)
    for name, value in agent_cli.env.items():
        monkeypatch.setenv(name, value)
    return json.loads(replaced((SAMPLES / "seen.json").read_text(encoding="utf-8"), values.items()))


@pytest.fixture
def agent(agent_cli):
    """Runs the command with the plugins named first. It must succeed, and what it printed is returned."""

    def run(plugins, *arguments, **options):
        agent_cli.plugins = plugins.split()
        done = agent_cli(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
