from agent_core import Agent
from agent_core.testing import ScriptedProvider

from tests.plugins.serve.helpers import serving, user


async def test_a_client_hears_why_a_run_was_blocked_and_nothing_of_the_reply():
    agent = Agent(ScriptedProvider(["4111"]), output_guards=[lambda text: "A card number."])
    body = {"threadId": "t", "runId": "r", "messages": [user("Hi")], "tools": [], "context": []}
    async with serving(agent) as client:
        sent = (await client.post("/ag-ui", json=body | {"state": {}, "forwardedProps": {}})).text
    assert '"message":"A card number.","code":"blocked"' in sent and '"4111"' not in sent


async def test_a_blocked_task_is_rejected():
    async with serving(Agent(ScriptedProvider(), input_guards=[lambda text: "Off topic."])) as client:
        task = await client.send_task("Hi")
        assert await client.rpc("GetTask", id=task["id"]) == task
    assert task["status"]["state"] == "TASK_STATE_REJECTED"
    assert task["status"]["message"]["parts"] == [{"text": "Off topic."}]
