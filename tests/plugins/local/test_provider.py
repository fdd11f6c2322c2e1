"""`-m local` through the SDK and the command."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core import Agent, Attachment, Message, Model, ProviderError, Tool, hookimpl
from agent_plugin_local import model as local_model
from agent_plugin_local.simplify import PROMPT, simplify

from tests.plugins.local.helpers import MODEL_TIMEOUT, real_model

BRIEF = {"*": {"grammar": 'root ::= "a"'}}  # a model of random weights would never stop


@pytest.fixture
def servers(monkeypatch):
    """Every server that the plugin starts."""
    started, start = [], local_model.LocalServer

    def record(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(local_model, "LocalServer", record)
    return started


async def test_one_server_serves_all_sessions_for_free_and_stops(agent_workspace, tiny_model, servers):
    async with Agent(f"local/{tiny_model}", model_options=BRIEF, max_cost=0.01, local_max_context=2048) as agent:
        results = await asyncio.gather(agent.run("one"), agent.run("two"))
        async with agent.session() as session:
            assert await session.models.context_window() == 2048
        assert [server.running for server in servers] == [True]
    assert all(result.usage.cost == 0 and result.usage.input_tokens for result in results)
    assert not servers[0].running


async def test_a_crashed_server_is_replaced(agent_workspace, tiny_model, servers):
    async with Agent(f"local/{tiny_model}", model_options=BRIEF, retry_delay=0.05) as agent:
        await agent.run("one")
        os.kill(servers[0].pid, signal.SIGTERM)
        while servers[0].running:
            await asyncio.sleep(0.01)
        assert (await agent.run("two")).usage.input_tokens
        assert [server.running for server in servers] == [False, True]


async def test_cancelling_the_start_leaves_no_process(agent_workspace, tiny_model, servers):
    async with Agent(f"local/{tiny_model}") as agent:
        run = asyncio.create_task(agent.run("one"))
        while not servers:
            await asyncio.sleep(0)
        run.cancel()
        await asyncio.wait([run])
        assert not servers[0].running


async def test_images_are_left_out_and_overflow_is_recognised(agent_workspace, tiny_model):
    picture = Attachment(media_type="image/png", data="AAAA", name="a.png")
    async with Agent(f"local/{tiny_model}", model_options=BRIEF) as agent, agent.session() as session:
        assert (await session.run(Message("user", "Look", (picture,)))).usage.input_tokens
        with pytest.raises(ProviderError) as failure:
            await session.run("word " * 2000)
    assert failure.value.kind == "overflow"


def test_first_run_shows_progress_on_stderr_and_no_log(agent_cli, hub, monkeypatch):
    for name, value in {**hub.settings, "AGENT_MODEL_OPTIONS": json.dumps(BRIEF)}.items():
        monkeypatch.setenv(name, value)
    first, second = (agent_cli("-m", "local", "-n", "-p", "hi") for _ in range(2))
    assert "The model hub refused" in first.stderr
    assert "Downloading model.safetensors [####################] 100%" in first.stderr
    assert "Downloading" not in first.stdout + second.stderr
    assert "llama" not in first.stderr


def read(path: str, offset: int = 1) -> str:
    """Read a file, a page at a time."""
    return path


def named(name, **options):
    return Tool(read, name=name, **options)


class Standard:
    @hookimpl
    def register_tools(self):
        return [*map(named, ["read", "bash", "grep", "find", "todo"]), named("calculator", deferred=True)]


class Recorder(Model):
    async def complete(self, request, session):
        self.request = simplify(request, session)
        return Message("assistant", "ok")


@pytest.mark.parametrize(
    ("prompt", "extra"),
    [("Please find my task", []), ("Use the calculator tool", ["calculator"]), ("Try `grep`", ["grep"])],
)
async def test_small_models_get_few_tools_and_a_short_prompt(agent_workspace, prompt, extra):
    (agent_workspace / "AGENTS.md").write_text("Answer in French.")
    model = Recorder()
    await Agent(model, plugins=[Standard()], tools=[named("mine")], terminal=True).run(prompt)
    assert [tool.name for tool in model.request.tools] == ["read", "bash", "mine", *extra]
    assert [list(tool.schema["properties"]) for tool in model.request.tools[1:3]] == [["path"], ["path", "offset"]]
    assert model.request.system == f"{PROMPT}\n\nInstructions from AGENTS.md:\nAnswer in French."


@pytest.mark.alone
@pytest.mark.timeout(MODEL_TIMEOUT)
def test_real_model_reads_a_file_it_has_never_seen(agent_cli, agent_workspace):
    (agent_workspace / "examples").mkdir()
    (agent_workspace / "examples/note.txt").write_text("Buy eggs.\nThe secret word is quokka.\n")
    agent_cli.plugins = ["builtin_tools"]
    prompt = "Read examples/note.txt and tell me the secret word"
    done = agent_cli("-m", f"local/{real_model()}", "--max-steps", "3", "-p", prompt, timeout=MODEL_TIMEOUT)
    assert done.returncode == 0, done.stderr
    assert "quokka" in done.stdout
    assert "Retry" not in done.stderr


async def test_what_is_hidden_from_a_small_model_is_a_setting(agent_workspace):
    model = Recorder()
    await Agent(model, plugins=[Standard()], local_hidden=["bash", "tool_search", "tool_call"], terminal=True).run("hi")
    assert [tool.name for tool in model.request.tools] == ["read", "grep", "find", "todo"]
    assert "Working directory" in model.request.system


def test_the_documented_server_example(hub):
    page = (Path(__file__).parents[3] / "docs/local-model.md").read_text()
    code = re.search("```python\n(.*?)```", page, re.DOTALL)[1]
    done = subprocess.run([sys.executable, "-c", code], env=hub.env, capture_output=True, text=True)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/v1 \S{32} 4096\n", done.stdout), done.stderr
