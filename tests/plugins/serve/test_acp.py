import asyncio
import contextlib
import os

import pytest
from acp import PROTOCOL_VERSION, RequestError, spawn_agent_process
from acp import schema as acp
from agent_core.testing import Reply, call

from tests.plugins.serve.helpers import node

PLUGINS = ["serve", "builtin_tools", "sessions", "todo", "mcp"]


class Editor:
    def __init__(self, *choices):
        self.choices, self.updates = list(choices), []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, **_):
        return acp.RequestPermissionResponse(
            outcome=acp.AllowedOutcome(outcome="selected", option_id=self.choices.pop(0))
        )

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def text(self):
        return "".join(update.content.text for update in self.of("agent_message_chunk"))


@contextlib.asynccontextmanager
async def connected(agent_cli, editor, *args):
    agent_cli.plugins = PLUGINS
    async with spawn_agent_process(editor, *agent_cli.argv, "acp", *args, env=agent_cli.environment()) as (agent, _):
        await agent.initialize(protocol_version=PROTOCOL_VERSION)
        yield agent


async def ask(agent, id, text, *more):
    return (await agent.prompt(session_id=id, prompt=[acp.TextContentBlock(type="text", text=text), *more])).stop_reason


async def test_sigterm_ends_the_commands_that_run(agent_cli, model_server, workspace):
    model_server.add(call("bash", command="echo $$ > new; mv new pid; exec sleep 60"))
    agent_cli.plugins, argv = ["serve", "shell"], (*agent_cli.argv, "acp", "-a")
    async with spawn_agent_process(Editor(), *argv, env=agent_cli.environment()) as (agent, process):
        await agent.initialize(protocol_version=PROTOCOL_VERSION)
        id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        asking = asyncio.create_task(ask(agent, id, "go"))
        while not ((workspace / "pid").exists() or asking.done()):
            await asyncio.sleep(0.02)
        process.terminate()
        assert await process.wait() == 0
    await asyncio.gather(asking, return_exceptions=True)
    with pytest.raises(ProcessLookupError):
        os.kill(int((workspace / "pid").read_text()), 0)


def test_the_official_client_is_asked_with_a_diff(agent_cli, model_server, agent_home):
    (folder := agent_home / "other").mkdir()
    (folder / "a.txt").write_text("one\nhelo\nthree")
    model_server.add(call("edit", path="a.txt", old_string="helo", new_string="hello"), "Mended it.")
    agent_cli.plugins = PLUGINS
    seen = node("acp.mjs", folder, *agent_cli.argv, "acp", env=agent_cli.environment())
    diff = {
        "type": "diff",
        "path": str(folder / "a.txt"),
        "oldText": "one\nhelo\nthree",
        "newText": "one\nhello\nthree",
    }
    assert seen["asked"][0]["content"][0] == diff
    (ended,) = [each for each in seen["updates"] if each["sessionUpdate"] == "tool_call_update"]
    assert (ended["status"], ended["content"]) == ("completed", [diff])
    chunks = [each["content"]["text"] for each in seen["updates"] if each["sessionUpdate"] == "agent_message_chunk"]
    assert ("".join(chunks), seen["stopReason"], seen["exitCode"]) == ("Mended it.", "end_turn", 0)
    assert (folder / "a.txt").read_text() == "one\nhello\nthree"


async def test_refusal_modes_plans_commands_cancel_and_loading(agent_cli, model_server, workspace):
    write, plan = call("write", path="a.txt", content="x"), call("todo", todos=[{"content": "Go", "status": "pending"}])
    model_server.add(write, "Refused.", [write, plan], "Written.", Reply("never", delay=100))
    file = acp.TextResourceContents(uri="file:///b.py", text="print(1)")
    async with connected(agent_cli, editor := Editor("no")) as agent:
        id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        await ask(agent, id, "Write.", acp.EmbeddedResourceContentBlock(type="resource", resource=file))
        assert not (workspace / "a.txt").exists()
        assert "print(1)" in str(model_server.requests[0].body["messages"][-1])

        await agent.set_session_mode(session_id=id, mode_id="edits")
        await ask(agent, id, "Now write.")
        assert (workspace / "a.txt").exists()
        assert editor.of("plan")[0].entries[0].content == "Go"

        await ask(agent, id, "/session")
        assert id in editor.text

        turn = asyncio.create_task(ask(agent, id, "Wait."))
        while len(model_server.requests) < 5 or not editor.of("available_commands_update"):
            await asyncio.sleep(0.02)
        await agent.cancel(session_id=id)
        assert await turn == "cancelled"
        with pytest.raises(RequestError, match="no more replies"):
            await ask(agent, id, "More.")

    async with connected(agent_cli, editor := Editor()) as agent:
        await agent.load_session(cwd=str(workspace), session_id=id, mcp_servers=[])
        assert editor.text == "Refused.Written."
        assert [each.status for each in editor.of("tool_call_update")] == ["failed", "completed", "completed"]
        with pytest.raises(RequestError, match="no stored conversation"):
            await agent.load_session(cwd=str(workspace), session_id="nope", mcp_servers=[])


async def test_an_agent_that_prints_and_asks_leaves_the_protocol_intact(agent_cli, model_server, workspace):
    (workspace / "mine.py").write_text(
        "from agent_core import Agent, Suspend, ToolContext\n"
        "print('loading')\n"
        "def colour(context: ToolContext) -> str:\n"
        "    print('noise', end='', flush=True)\n"
        "    if not context.resumed: raise Suspend('Which colour?')\n"
        "    return context.answer\n"
        "agent = Agent(tools=[colour])\n"
    )
    model_server.add(call("colour"), lambda request: request.body["messages"][-1]["content"])
    async with connected(agent_cli, editor := Editor(), "mine:agent") as agent:
        id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        assert [await ask(agent, id, text) for text in ("Paint.", "red")] == ["end_turn"] * 2
    assert editor.text == "Which colour?red"


async def test_the_editors_mcp_servers_are_used(agent_cli, model_server, workspace):
    (workspace / "a.txt").write_text("over MCP")
    program, *arguments = agent_cli.argv
    env = [acp.EnvVariable(name="AGENT_PLUGINS", value="mcp,builtin_tools")]
    files = acp.McpServerStdio(name="files", command=program, args=[*arguments, "mcp", "serve"], env=env)
    model_server.add(call("mcp__files__read", path="a.txt"), "Read.")
    async with connected(agent_cli, Editor("once")) as agent:
        await ask(agent, (await agent.new_session(cwd=str(workspace), mcp_servers=[files])).session_id, "Read.")
    assert "over MCP" in str(model_server.requests[1].body["messages"])


async def test_the_model_asks_and_a_plan_is_offered(agent_cli, model_server, workspace):
    question = call("ask_user", question="Which name?", options=["a.txt", "b.txt"])
    model_server.add(question, "Write b.txt.", call("write", path="b.txt", content="x"), "Written.")
    async with connected(agent_cli, editor := Editor("once"), "-a") as agent:
        id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        await ask(agent, id, "/plan a file")
        assert editor.text.endswith("Which name?\n1. a.txt\n2. b.txt")
        await ask(agent, id, "2")
    assert "option 2 is: b.txt" in model_server.requests[1].body["messages"][-1]["content"]
    assert (workspace / "b.txt").exists() and not editor.choices


async def test_a_refusal_and_a_cut_off_reply_have_their_own_stop_reasons(agent_cli, model_server, workspace):
    for reason in ("content_filter", *["length"] * 4):
        model_server.add(Reply(chunks=[{"choices": [{"delta": {"content": "So"}, "finish_reason": reason}]}]))
    async with connected(agent_cli, Editor()) as agent:
        id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        assert [await ask(agent, id, "go") for _ in range(2)] == ["refusal", "max_tokens"]
