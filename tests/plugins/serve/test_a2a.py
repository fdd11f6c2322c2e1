import asyncio

import pytest
from agent_core import Agent, AgentError, ProviderError
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_serve import RemoteAgent
from agent_plugin_workflows import Chain

from tests.plugins.serve.helpers import ADA, Hanging, a2a_message, events_in, refund, serving


def answer(task):
    return task["artifacts"][0]["parts"][0]["text"]


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


async def test_the_card_needs_no_token_and_asks_for_one():
    async with serving(Agent(ScriptedProvider(), name="clerk", description="Refunds.")) as client:
        card = (await client.get("/.well-known/agent-card.json", headers={"Authorization": ""})).json()
    assert (card["name"], card["description"], card["capabilities"]["streaming"]) == ("clerk", "Refunds.", True)
    assert "bearer" in card["securitySchemes"]


async def test_tasks_of_one_context_share_a_conversation_and_can_be_listed():
    model = ScriptedProvider(["one", "two", ProviderError("The key is wrong.", "auth")])
    async with serving(Agent(model)) as client:
        first = await client.send_task("a")
        second = await client.send_task("b", contextId=first["contextId"])
        failed = await client.send_task("c")
        assert await client.rpc("GetTask", id=first["id"]) == first
        page = await client.rpc("ListTasks", contextId=first["contextId"], pageSize=1)
        rest = await client.rpc("ListTasks", contextId=first["contextId"], pageToken=page["nextPageToken"])
        assert (await client.rpc("CancelTask", id=first["id"]))["code"] == -32002
        assert (await client.send_task("more", taskId=first["id"]))["code"] == -32004
    assert (state(second), answer(second), len(model.requests[1].messages)) == ("COMPLETED", "two", 3)
    assert [task["id"] for task in page["tasks"] + rest["tasks"]] == [second["id"], first["id"]]
    assert (state(failed), failed["status"]["message"]["parts"]) == ("FAILED", [{"text": "The key is wrong."}])


async def test_clients_of_protocol_0_3_are_served():
    message = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
    async with serving(Agent(ScriptedProvider(["one", "two"]))) as client:
        del client.headers["A2A-Version"]
        assert answer(await client.rpc("message/send", message=message)) == "one"
        request = {"jsonrpc": "2.0", "id": 1, "method": "message/stream", "params": {"message": message}}
        last = events_in(await client.post("/a2a", json=request))[-1]["result"]
    assert (last["status"]["state"], last["final"]) == ("completed", True)


async def test_a_waiting_task_survives_a_restart():
    async with serving(
        Agent(ScriptedProvider([Reply("Wait.", [call("refund", order="7")])]), tools=[refund])
    ) as client:
        task = await client.send_task("go")
    assert state(task) == "INPUT_REQUIRED"
    assert '"order":"7"' in task["status"]["message"]["parts"][0]["text"]
    async with serving(Agent(ScriptedProvider([lambda request: request.messages[-1].text]), tools=[refund])) as client:
        assert answer(await client.send_task("yes", taskId=task["id"])) == "Refunded 7"


async def test_a_yes_to_an_old_question_does_not_approve_a_newer_call():
    model = ScriptedProvider([call("refund", order="7"), call("refund", order="8")])
    async with serving(Agent(model, tools=[refund])) as client:
        old = await client.send_task("go")
        new = await client.send_task("no, the other", contextId=old["contextId"])
        assert state(await client.send_task("yes", taskId=old["id"])) == "FAILED"
        assert state(await client.rpc("CancelTask", id=new["id"])) == "CANCELED"


async def test_a_background_task_can_be_watched_and_cancelled():
    tool = Hanging()
    async with serving(Agent(ScriptedProvider([call("hang")]), tools=[tool.hang])) as client:
        task = await client.send_task("go", {"returnImmediately": True})
        await tool.started.wait()
        request = {"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": {"id": task["id"]}}
        async with client.stream("POST", "/a2a", json=request) as watching:
            assert state(await client.rpc("CancelTask", id=task["id"])) == "CANCELED"
            await watching.aread()
    assert tool.cancelled.is_set()
    assert state(events_in(watching)[-1]["result"]["statusUpdate"]) == "CANCELED"


@pytest.mark.parametrize("method", ["SendMessage", "SendStreamingMessage"])
async def test_a_task_is_cancelled_when_its_client_goes(method):
    tool = Hanging()
    async with serving(Agent(ScriptedProvider([call("hang")]), tools=[tool.hang])) as client:
        request = asyncio.create_task(client.rpc(method, message=a2a_message("go")))
        await tool.started.wait()
        request.cancel()
        await asyncio.wait_for(tool.cancelled.wait(), 30)


async def test_a_remote_agent_is_a_tool_whose_approval_pauses_the_caller():
    far = ScriptedProvider([Reply("Let me see.", [call("refund", order="7")]), "Refunded it."])
    async with serving(Agent(far, tools=[refund])) as client:
        near = ScriptedProvider([call("clerk", request="Refund 7"), lambda request: request.messages[-1].text])
        async with Agent(near, tools=[RemoteAgent(client.url, token=ADA, name="clerk")]).session() as session:
            (pending,) = (await session.run("go")).pending
            assert pending.kind == "approval"
            assert (await session.resume({pending.call_id: True})).text == "Refunded it."
    assert far.requests[1].messages[-1].text == "Refunded 7"


async def test_a_remote_agent_is_a_workflow_node_and_keeps_a_conversation():
    async with serving(Agent(ScriptedProvider(lambda request: f"far {len(request.messages)}"))) as client:
        remote = RemoteAgent(client.url, token=ADA)
        last = Agent(ScriptedProvider(lambda request: request.messages[-1].text), name="last")
        assert "far 1" in (await Chain([remote, last]).run("go")).text
        async with remote.session() as session:
            assert [(await session.run("go")).text for _ in range(2)] == ["far 1", "far 3"]


async def test_cancelling_the_caller_cancels_the_remote_task():
    tool = Hanging()
    async with serving(Agent(ScriptedProvider([call("hang")]), tools=[tool.hang])) as client:
        run = asyncio.create_task(RemoteAgent(client.url, token=ADA).run("go"))
        await tool.started.wait()
        run.cancel()
        await asyncio.wait([run])
        await asyncio.wait_for(tool.cancelled.wait(), 30)


async def test_remote_failures_name_their_cause():
    async with serving(Agent(ScriptedProvider([ProviderError("No credit.", "quota")]))) as client:
        for remote, cause in [
            (RemoteAgent(client.url, token="wrong"), "401"),
            (RemoteAgent(f"{client.url}/nowhere", token=ADA), "404"),
            (RemoteAgent(client.url, token=ADA), "ended as failed. No credit."),
            (RemoteAgent(client.url, token=ADA, disallowed_tools=["host(*)"]), "Refused"),
        ]:
            with pytest.raises(AgentError, match=cause):
                await remote.run("go")


@pytest.mark.parametrize(("mode", "expected"), [("auto", "far"), ("ask", "Refused")])
async def test_configured_remote_agents_are_tools_that_follow_the_mode(monkeypatch, mode, expected):
    monkeypatch.setenv("CLERK_TOKEN", ADA)
    async with serving(Agent(ScriptedProvider(["far"]))) as client:
        agents = {"clerk": {"url": client.url, "token_env": "CLERK_TOKEN"}}
        async with Agent(plugins=["serve"], a2a_agents=agents, mode=mode).session() as session:
            assert (await session.call_tool("clerk", {"request": "go"})).text.startswith(expected)


async def test_a_remote_agent_is_told_the_output_type_and_held_to_it():
    far = ScriptedProvider(["[1, 2]", "One and two"])
    async with serving(Agent(far)) as client:
        remote = RemoteAgent(client.url, token=ADA)
        assert (await remote.run("Count", output_type=list[int])).output == [1, 2]
        with pytest.raises(AgentError, match="not of the requested type"):
            await remote.run("Count", output_type=list[int])
    assert '"array"' in far.requests[0].messages[-1].text
