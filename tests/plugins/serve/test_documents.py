import base64

from agent_core import Agent
from agent_core.testing import ScriptedProvider

from tests.plugins.documents import samples
from tests.plugins.serve.helpers import serving, user


def upload(content):
    source = {"type": "data", "value": base64.b64encode(content).decode(), "mimeType": "application/octet-stream"}
    return [user([{"type": "text", "text": "See"}, {"type": "document", "source": source}])]


async def test_an_uploaded_document_reaches_the_model_as_text():
    model = ScriptedProvider(["ok"])
    async with serving(Agent(model, plugins=["documents"])) as client:
        await client.run(messages=upload(samples.slides()))
        refusal = await client.ask(messages=upload(samples.slides()[:3000]))
    assert "[slide 1]\nGrouped gecko" in model.requests[0].messages[0].text
    assert "it is damaged" in refusal.text


async def test_retrieval_sources_reach_the_client(workspace):
    (workspace / "a.md").write_text("The kiwi is ripe.")
    agent = Agent(ScriptedProvider(["ok"]), plugins=["rag"], rag_enabled=True, rag_dense=False)
    async with serving(agent) as client:
        events = await client.run("kiwi?")
    (found,) = (event["value"]["sources"] for event in events if event.get("name") == "sources")
    assert [(each["citation"], each["text"]) for each in found] == [("a.md:1", "The kiwi is ripe.")]
