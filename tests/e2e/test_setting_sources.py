"""The config file and variables, through the real command with every plugin loaded."""

import json
import re
import shutil
from pathlib import Path

from agent_core import config_dir
from agent_core.testing import call

from tests.e2e.helpers import KEY, MCP_SERVER, ROOT, last_text, offered, snippets


def write_config(**settings):
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / "config.json").write_text(json.dumps(settings))


def test_each_key_of_a_flat_config_file_takes_effect(agent, agent_cli, model_server, documents):
    del agent_cli.env["AGENT_MODEL"], agent_cli.env["OPENAI_BASE_URL"]
    write_config(
        api_url=model_server.url.removesuffix("/v1"),
        model="gpt-4-turbo",
        api_key=KEY,
        rag_path=str(documents),
        temp=0.1,
        max_tokens=1000,
        rag_enabled=True,
        rag_snippets=2,
        auto_compress=True,
        auto_compress_threshold=20,
        model_context_length=100_000,
        stream=False,
        subagents_enabled=False,
        mcp_servers={"context7": {"name": "context7", "command": MCP_SERVER}},
    )
    model_server.add(call("mcp__context7__echo", text="ping"), last_text)
    assert "ping" in agent("-a", "How does authentication work?")
    request = model_server.requests[0]
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    body = request.body
    assert (body["model"], body["temperature"], body.get("stream", False)) == ("gpt-4-turbo", 0.1, False)
    assert body.get("max_tokens", body.get("max_completion_tokens")) == 1000
    assert snippets(request) == 2
    assert "mcp__context7__echo" in offered(request) and "task" not in offered(request)
    assert re.search(r"of 100,000 tokens.*Compacts at 20,000", agent("-p", "/context"))


def test_variables_take_effect_and_beat_the_file(agent, agent_cli, model_server, documents):
    del agent_cli.env["AGENT_MODEL"], agent_cli.env["OPENAI_BASE_URL"]
    write_config(api_url=f"{model_server.url}/file", model="file", api_key="file", rag_snippets=1, auto_compress=False)
    agent_cli.env |= {"OPENAI_BASE": model_server.url, "OPENAI_KEY": KEY, "OPENAI_MODEL": "from-env"}
    agent_cli.env |= {"RAG_ENABLED": "1", "RAG_PATH": str(documents), "RAG_SNIPPETS": "3"}
    agent_cli.env |= {"AUTO_COMPRESS": "1", "AUTO_COMPRESS_THRESHOLD": "10", "MODEL_CONTEXT_LENGTH": "50000"}
    model_server.add("long " * 5000, "SUMMARY", "short", "flag")
    agent("What about authentication?")
    first = model_server.requests[0]
    assert (first.path, first.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (first.body["model"], snippets(first)) == ("from-env", 3)
    assert agent("-c", "Go on") == "short\n" and "SUMMARY" in str(model_server.requests[2].body)
    agent("-m", "from-flag", "What about authentication?", RAG_ENABLED="0")
    assert (model_server.requests[3].body["model"], snippets(model_server.requests[3])) == ("from-flag", 0)


def test_the_key_template_is_refused_and_no_dotenv_file_is_read(agent, agent_cli, model_server, workspace):
    template = Path(shutil.copy(ROOT / "examples/.env.example", workspace / ".env")).read_text()
    name, placeholder = template.splitlines()[-1].split("=")
    refused = agent_cli("Say hello", env={name: placeholder})
    assert (refused.returncode, model_server.requests) == (2, []) and "placeholder" in refused.stderr
    model_server.add("Hello.")
    agent("Say hello")
    assert placeholder not in str(model_server.requests[0].headers)
