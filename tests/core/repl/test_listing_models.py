import pytest
from agent_core import Agent
from agent_core.builtins.repl.onboarding import served_models

from tests.e2e.proxies import Origin, Server


@pytest.mark.parametrize(
    ("model", "sent"), [("m", "Bearer oa"), ("Qwen/Q", "Bearer oa"), ("groq/x", "Bearer gr"), ("ollama/x", None)]
)
async def test_a_server_is_asked_for_its_models_with_its_own_key_alone(monkeypatch, model, sent):
    monkeypatch.setenv("OPENAI_API_KEY", "oa")
    monkeypatch.setenv("GROQ_API_KEY", "gr")
    with Server(Origin) as server:
        async with Agent(model, api_url=f"http://127.0.0.1:{server.port}") as agent, agent.session() as session:
            await served_models(session)
    assert [headers.get("Authorization") for headers in server.seen] == [sent]
