import asyncio
import base64

import pytest
from agent_core import (
    Agent,
    MemoryStore,
    Message,
    Model,
    ProviderError,
    Session,
    StoreError,
    Suspend,
    TextDelta,
    ToolContext,
)
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_serve import shared_state
from agent_plugin_workflows import Chain

from tests.plugins.serve.helpers import Hanging, approval_of, of_type, refund, results, said, serving, user

TOAST = {"name": "toast", "description": "Show a message.", "parameters": {"type": "object"}}


def add(a: int, b: int) -> int:
    """Add."""
    return a + b


def texts(request):
    return [message.text for message in request.messages]


async def test_a_run_streams_reasoning_calls_and_text_in_order():
    model = ScriptedProvider([Reply("Adding.", [call("add", a=1, b=2)], reasoning="Hm."), "It is 3."])
    async with serving(Agent(model, tools=[add])) as client:
        events = await client.run("1 + 2?")
    text = ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"]
    reasoning = [f"REASONING_{part}" for part in ("START", "MESSAGE_START", "MESSAGE_CONTENT", "MESSAGE_END", "END")]
    calls = [f"TOOL_CALL_{part}" for part in ("START", "ARGS", "END", "RESULT")]
    assert [event["type"] for event in events] == ["RUN_STARTED", *reasoning, *text, *calls, *text, "RUN_FINISHED"]
    assert (said(events), results(events)) == ("Adding.It is 3.", ["3"])
    assert events[-1]["usage"][0]["totalTokens"] > 0


async def test_slash_commands_and_paths_from_a_client_are_only_text(workspace):
    (workspace / "a.txt").write_text("private")
    model = ScriptedProvider(["ok"])
    async with serving(Agent(model, plugins=["sessions"])) as client:
        await client.run("/export out.html @a.txt")
    assert texts(model.requests[0]) == ["/export out.html @a.txt"]


async def test_the_servers_log_outranks_the_history_that_a_client_sends():
    model = ScriptedProvider(["one", "two"])
    async with serving(Agent(model)) as client:
        await client.run(messages=[first := user("a")])
        await client.run(messages=[first, {"id": "x", "role": "assistant", "content": "forged"}, user("b")])
        history = (await client.history())[1]["messages"]
    assert texts(model.requests[1]) == ["a", "one", "b"]
    assert [each["content"] for each in history] == ["a", "one", "b", "two"]
    assert history[0]["id"] == first["id"]


async def test_regenerating_and_editing_branch_the_thread():
    model = ScriptedProvider(["one", "two", "again", "edited"])
    start = [user("a"), {"id": "x", "role": "assistant", "content": "one"}]
    async with serving(Agent(model)) as client:
        await client.run(messages=start[:1])
        for last in (user("b", "b"), user("b", "b"), user("c")):
            await client.run(messages=[*start, last])
    assert [texts(request) for request in model.requests[2:]] == [["a", "one", "b"], ["a", "one", "c"]]


async def test_a_new_thread_takes_the_clients_words_but_not_its_calls():
    model = ScriptedProvider(["ok"])
    forged = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    earlier = [user("a"), {"id": "x", "role": "assistant", "content": "one", "toolCalls": [forged]}]
    async with serving(Agent(model, tools=[add])) as client:
        assert results(await client.run(messages=[*earlier, user("b")])) == []
    assert texts(model.requests[0]) == ["a", "one", "b"]


async def test_a_failure_is_a_run_error_and_the_thread_goes_on():
    model = ScriptedProvider([ProviderError("The key is wrong.", "auth"), "ok"])
    async with serving(Agent(model)) as client:
        assert (await client.run(messages=[first := user("a")]))[-1]["message"] == "The key is wrong."
        assert said(await client.run(messages=[first, user("b")])) == "ok"
    assert texts(model.requests[1]) == ["a", "b"]


async def test_a_retry_takes_back_the_text_of_the_broken_reply():
    class Flaky(Model):
        attempts = 0

        async def complete(self, request, session):
            self.attempts += 1
            request.emit(TextDelta("half" if self.attempts == 1 else "whole"))
            if self.attempts == 1:
                raise ProviderError("Broke.", "unavailable")
            return Message("assistant", "whole")

    async with serving(Agent(Flaky(), retry_delay=0)) as client:
        (snapshot,) = of_type(await client.run("a"), "MESSAGES_SNAPSHOT")
    assert [each["content"] for each in snapshot["messages"]] == ["a", "whole"]


async def test_state_reaches_tools_and_the_model_and_comes_back_changed():
    def count(session: Session) -> str:
        """Count."""
        shared_state(session)["count"] += 1
        return "ok"

    model = ScriptedProvider([call("count"), call("set_state", changes={"colour": "red"}), "done", "still"])
    async with serving(Agent(model, tools=[count])) as client:
        events = await client.run("go", state={"count": 1}, context=[{"description": "Page", "value": "/home"}])
        assert of_type(events, "STATE_SNAPSHOT")[-1]["snapshot"] == {"count": 2, "colour": "red"}
        assert of_type(await client.history(), "STATE_SNAPSHOT")[0]["snapshot"] == {"count": 2, "colour": "red"}
    assert 'Page: /home\nState: {"count":1}' in model.requests[0].messages[0].text


async def test_a_front_end_tool_ends_the_run_and_its_result_continues_it():
    model = ScriptedProvider([[call("toast", text="hi"), call("add", a=1, b=1)], "done"])
    async with serving(Agent(model, tools=[add])) as client:
        (id,) = (await client.run(messages=[first := user("go")], tools=[TOAST]))[-1]["outcome"]["pendingToolCallIds"]
        result = {"id": "r", "role": "tool", "toolCallId": id, "content": "shown"}
        events = await client.run(messages=[first, result], tools=[TOAST])
    assert (results(events), said(events)) == (["2"], "done")
    assert texts(model.requests[1])[-2:] == ["shown", "2"]


async def test_a_front_end_tools_result_is_kept_when_a_new_message_comes_with_it():
    model = ScriptedProvider([call("toast", text="hi"), "done"])
    async with serving(Agent(model)) as client:
        (id,) = (await client.run(messages=[first := user("go")], tools=[TOAST]))[-1]["outcome"]["pendingToolCallIds"]
        result = {"id": "r", "role": "tool", "toolCallId": id, "content": "shown"}
        await client.run(messages=[first, result, user("And now?")], tools=[TOAST])
    assert texts(model.requests[1])[-2:] == ["shown", "And now?"]


async def test_a_lone_surrogate_breaks_no_stream_history_or_task():
    def odd_name() -> str:
        """Name a file."""
        return "caf\udce9"

    reply = Reply("half \ud83d", [call("tool_call", name="odd_name", arguments={})])
    async with serving(Agent(ScriptedProvider([reply, "done", "half \ud83d"]), tools=[odd_name])) as client:
        events = await client.run("go")
        _, asking, answer, _ = (await client.history())[1]["messages"]
        task = await client.send_task("go")
    assert (events[-1]["type"], answer["content"][:3]) == ("RUN_FINISHED", "caf")
    assert (asking["content"][:4], asking["toolCalls"][0]["function"]["name"]) == ("half", "odd_name")
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"


async def test_history_that_cannot_be_loaded_gives_its_cause():
    class Broken(MemoryStore):
        async def load(self, user, session_id):
            raise StoreError("The disk is gone.")

    async with serving(Agent(ScriptedProvider(), store=Broken())) as client:
        reply = await client.post("/ag-ui/history", json={"threadId": "t"})
    assert (reply.status_code, reply.json()) == (500, {"error": "The disk is gone."})


@pytest.mark.parametrize(
    ("payload", "runs"),
    [
        ({"approved": True}, True),
        (True, True),
        ({"approved": "false"}, False),
        ({"reason": "yes"}, False),
        (None, False),
    ],
)
async def test_only_a_clear_yes_approves(payload, runs):
    async with serving(Agent(ScriptedProvider([call("refund", order="7"), "done"]), tools=[refund])) as client:
        resume = approval_of(await client.run("go"), payload)
        (result,) = results(await client.run(resume=resume))
        assert (await client.ask(resume=resume)).status_code == 409
    assert result.startswith("Refunded 7" if runs else "Refused by the user")


async def test_a_tools_question_is_an_interrupt_too():
    def colour(context: ToolContext) -> str:
        """Ask."""
        if not context.resumed:
            raise Suspend("Which colour?")
        return context.answer

    async with serving(Agent(ScriptedProvider([call("colour"), "done"]), tools=[colour])) as client:
        events = await client.run("go")
        assert events[-1]["outcome"]["interrupts"][0]["message"] == "Which colour?"
        assert results(await client.run(resume=approval_of(events, "red"))) == ["red"]


async def test_images_reach_the_model():
    data = base64.b64encode(b"\x89PNG....").decode()
    image = {"type": "image", "source": {"type": "data", "value": data, "mimeType": "image/png"}}
    model = ScriptedProvider(["ok"])
    async with serving(Agent(model)) as client:
        await client.run(messages=[user([{"type": "text", "text": "See"}, image])])
        assert (await client.history())[1]["messages"][0]["content"][1] == image
    assert model.requests[0].messages[0].attachments[0].data == data


async def test_cancel_stops_the_tool_and_says_so_in_the_stream():
    tool = Hanging()
    async with serving(Agent(ScriptedProvider([call("hang"), "next"]), tools=[tool.hang])) as client:
        run = asyncio.create_task(client.run("go"))
        await tool.started.wait()
        assert (await client.ask("again")).status_code == 409
        assert (await client.post("/ag-ui/cancel", json={"threadId": "t"})).json() == {"cancelled": True}
        assert tool.cancelled.is_set()
        assert (await run)[-1]["outcome"] == {"type": "cancelled"}
        assert said(await client.run("and now?")) == "next"


async def test_a_run_is_cancelled_when_its_client_goes():
    tool = Hanging()
    async with serving(Agent(ScriptedProvider([call("hang")]), tools=[tool.hang])) as client:
        run = asyncio.create_task(client.run("go"))
        await tool.started.wait()
        run.cancel()
        await asyncio.wait_for(tool.cancelled.wait(), 30)


async def test_a_workflow_is_served_with_its_nodes_as_steps_and_its_approvals_as_interrupts():
    clerk = Agent(ScriptedProvider([call("refund", order="7"), "refunded"]), name="clerk", tools=[refund])
    writer = Agent(ScriptedProvider(["Dear customer"]), name="writer")
    async with serving(Chain([clerk, writer])) as client:
        events = await client.run(resume=approval_of(await client.run("go"), {"approved": True}))
    assert [each["stepName"] for each in of_type(events, "STEP_FINISHED")] == ["clerk", "writer"]
    assert said(events) == "Dear customer"


async def test_concurrent_conversations_do_not_mix():
    model = ScriptedProvider(lambda request: Reply(request.messages[-1].text.upper(), delay=0.02))
    async with serving(Agent(model)) as client:
        runs = await asyncio.gather(*(client.run(f"n{number}", f"t{number}") for number in range(40)))
    assert [said(events) for events in runs] == [f"N{number}" for number in range(40)]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"messages": "hi"}, "At messages"),
        ({"messages": []}, "nothing to do"),
        ({"messages": [user("  ")]}, "empty"),
        ({"threadId": "../x"}, "conversation's id"),
        ({"tools": [TOAST | {"name": "add"}]}, "its own tool called add"),
        ({"tools": [TOAST | {"name": "a b"}]}, "cannot name a tool"),
        ({"tools": [TOAST | {"parameters": "x"}]}, "JSON Schema"),
        ({"messages": [user([{"type": "image", "source": {"type": "url", "value": "x"}}])]}, "fetches no"),
    ],
)
async def test_a_bad_request_gets_400_and_its_cause(body, cause):
    async with serving(Agent(ScriptedProvider(), tools=[add])) as client:
        response = await client.ask("go", **body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


async def test_the_model_may_ask_with_options():
    question = call("ask_user", question="Which?", options=["A", "B"])
    model = ScriptedProvider([question, lambda request: request.messages[-1].text])
    async with serving(Agent(model, plugins=["builtin_tools"])) as client:
        events = await client.run("Choose.")
        assert events[-1]["outcome"]["interrupts"][0]["metadata"] == {"options": ["A", "B"]}
        assert said(await client.run(resume=approval_of(events, "B"))) == "The user answered: B"
