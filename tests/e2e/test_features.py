"""Features that span plugins, through the real command with every plugin loaded."""

import json
import re
import shlex
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from agent_core import Agent, config_dir
from agent_core.testing import Reply, ScriptedProvider, call

from tests.core.repl.helpers import ENTER, TAB, Terminal

ROOT = Path(__file__).parents[2]
MCP_SERVER = shlex.join([sys.executable, str(ROOT / "tests/plugins/mcp/plain_server.py")])
KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture(autouse=True)
def every_plugin(agent_cli):
    agent_cli.plugins = ["all"]
    agent_cli.env["RAG_DENSE"] = "0"


@pytest.fixture
def agent(agent_cli):
    """Runs the command, which must succeed, and returns what it printed."""

    def run(*arguments, **env):
        done = agent_cli(*arguments, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def documents(workspace):
    (folder := workspace / "handbook").mkdir()
    for number in range(8):
        (folder / f"page{number}.md").write_text(f"Authentication rule {number}: sign each request.")
    return folder


def write_config(**settings):
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / "config.json").write_text(json.dumps(settings))


def offered(request):
    return {tool["function"]["name"] for tool in request.body.get("tools", ())}


def snippets(request):
    return len(set(re.findall(r"Authentication rule \d", str(request.body))))


def last_text(request):
    return request.body["messages"][-1]["content"]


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


def test_slash_commands_change_what_the_next_run_sends(agent, model_server, documents):
    model_server.add("one", "two")
    for line in ("/rag on", "/rag path ./handbook", "/subagents off", f"/mcp add time {MCP_SERVER}"):
        agent("-p", line)
    agent("Explain authentication")
    assert "time" in agent("-p", "/mcp list")
    for line in ("/rag off", "/subagents on", "/mcp remove time"):
        agent("-p", line)
    agent("Explain authentication")
    seen = [(snippets(sent), offered(sent) & {"task", "mcp__time__echo"}) for sent in model_server.requests]
    assert seen == [(5, {"mcp__time__echo"}), (0, {"task"})]


def test_help_lists_the_commands_of_every_plugin(agent):
    names = "help model provider config rag shell compress contextlength stream subagents session todo notes agent mcp"
    assert {*names.split(), "quit", "compact"} <= set(re.findall(r"/([\w-]+)", agent("-p", "/help")))


def test_a_tour_of_the_commands_at_a_terminal(agent_cli, model_server, workspace):
    (notes := workspace / ".agent/notes").mkdir(parents=True)
    (notes / "deploying.md").write_text("Never on Fridays.")
    create = call("create_agent_definition", name="poet", system_prompt="Speak in verse.", temperature=0.9)
    model_server.add("A long answer. " * 400, "The summary.", create, "A verse.")
    environment = agent_cli.environment({"TERM": "xterm-256color"})
    with closing(Terminal([*agent_cli.argv, "--trust"], environment, columns=120)) as terminal:

        def enter(*exchanges):
            for line, shown in exchanges:
                before = terminal.text.count(shown)
                terminal.enter(line)
                terminal.until(lambda shown=shown, before=before: terminal.text.count(shown) > before, repr(shown))

        terminal.expect("project |")
        enter(
            ("/model gpt-4-turbo", "Model set to"),
            (f"/provider {model_server.url}/other", "Provider URL"),
            ("/stream off", "Streaming disabled"),
            ("/contextlength 64000", "64,000 tokens"),
            ("/config", "SOURCE"),
            ("first topic", "A long answer."),
        )
        terminal.idle()
        enter(
            ("/compress", "Compacted"),
            ("/session new", "Started the conversation"),
            ("/session list", "UPDATED"),
            ("/session restore first topic", "Resumed"),
            ("/agent studio a poet", "/agent use poet"),
            ("/agent view poet", "Speak in verse."),
            ("/agent use poet", "Now running as poet"),
            ("second topic", "A verse."),
        )
        terminal.idle()
        enter(("/agent clear", "Now running as default"), ("/agent rm poet", "emoved"))
        enter(("/session rm first topic", "Delete"))
        terminal.send("y" + ENTER)
        terminal.expect("Deleted")
        terminal.send("/notes view dep")
        terminal.expect("view deploying")
        terminal.send(TAB + ENTER)
        terminal.expect("Never on Fridays.")
        enter(("/shell", "shell>"), ("echo sum-$((20+22))", "sum-42"))
        terminal.enter("exit")
        terminal.idle()
        terminal.send("/quit" + ENTER)
        assert terminal.exit_code() == 0
    first, last = model_server.requests[0], model_server.requests[-1]
    assert (first.path, first.body["model"]) == ("/v1/other/chat/completions", "gpt-4-turbo")
    assert not first.body.get("stream")
    assert last.body["temperature"] == 0.9 and "Speak in verse." in last.body["messages"][0]["content"]


def test_todos_notes_and_instructions_carry_over(agent, model_server, workspace):
    (workspace / "AGENTS.md").write_text("Always handle errors.")
    note = call("create_note", name="api_authentication", content="JWT with RS256")
    model_server.add([call("todo", todos=[{"content": "Write docs", "status": "in-progress"}]), note], "Saved.", "Hi.")
    agent("Plan and remember")
    assert "Write docs" in agent("-p", "/todo")
    assert "api_authentication" in agent("-p", "/notes list")
    assert "JWT with RS256" in agent("-p", "/notes view api_authentication")
    agent("A new conversation")
    system = model_server.requests[-1].body["messages"][0]["content"]
    assert "JWT with RS256" in system and "Always handle errors." in system


@pytest.mark.parametrize(
    "flags", ["-p -m -u -k -P -o -n", "--print --model --base-url --api-key --protocol --output-format --no-tools"]
)
def test_short_and_long_flags(agent, model_server, flags):
    *with_values, no_tools = flags.split()
    values = ["hi", "chosen", f"{model_server.url}/other", KEY, "openai", "stream-json"]
    model_server.add("hello")
    output = agent(*(word for pair in zip(with_values, values, strict=True) for word in pair), no_tools)
    events, (request,) = [json.loads(line) for line in output.splitlines()], model_server.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/other/chat/completions", f"Bearer {KEY}")
    assert (request.body["model"], offered(request)) == ("chosen", set())
    assert events[-1]["result"]["text"] == "hello" and len({event["session_id"] for event in events}) == 1


def test_long_flags_list_resume_and_continue(agent, model_server):
    model_server.add("one", "two", "three")
    session_id = json.loads(agent("-p", "first", "-o", "json"))["session_id"]
    assert session_id in agent("--list-sessions")
    agent("--resume", session_id, "-p", "second")
    agent("--continue", "-p", "third")
    said = [message["content"] for message in model_server.requests[-1].body["messages"][1:]]
    assert said == ["first", "one", "second", "two", "third"]


def test_prompt_flags(agent, model_server, workspace):
    (workspace / "extra.txt").write_text("From a file.")
    (workspace / "greet.md").write_text("Greet $1 in ${2:-English}: $@")
    model_server.add(last_text)
    flags = ["--system-prompt", "Be a poet.", "--prompt-template", "greet.md"]
    flags += ["--append-system-prompt", "extra.txt", "--append-system-prompt", "As text."]
    assert agent(*flags, "-p", "/greet Ada") == "Greet Ada in English: Ada\n"
    system = model_server.requests[0].body["messages"][0]["content"]
    assert system.startswith("Be a poet.") and "From a file." in system and "As text." in system


@pytest.mark.parametrize(
    ("flags", "runs"),
    [
        ("", False),
        ("--approve", True),
        ("--allow-permission tool.bash", True),
        ("--approve --allowed-tools read,grep", False),
        ("--approve --allowed-tools bash --disallowed-tools bash", False),
    ],
)
def test_a_command_runs_only_when_approved_and_not_denied(agent, model_server, workspace, flags, runs):
    model_server.add(call("bash", command="mkdir made && cd made && touch here"), "Done.")
    agent("Make a folder", *flags.split())
    assert (workspace / "made/here").exists() is runs
    assert ("bash" in offered(model_server.requests[0])) is ("-tools" not in flags)


@pytest.mark.parametrize("granted", [True, False])
def test_default_deny_over_the_responses_api(agent, model_server, granted):
    def reply(*output):
        response = {"id": "r", "status": "completed", "output": output}
        return Reply(chunks=[{"type": "response.completed", "response": response}])

    echo = {"type": "function_call", "call_id": "c", "name": "echo", "arguments": '{"text": "hello there"}'}
    model_server.add(reply(echo), reply({"type": "message", "content": [{"type": "output_text", "text": "Done."}]}))
    grant = ["--allow-permission", "tool.echo"] if granted else []
    assert agent("-P", "responses", "--default-deny", *grant, "-p", "Echo it") == "Done.\n"
    request = model_server.requests[-1]
    assert (request.path, request.body["store"]) == ("/v1/responses", False)
    assert (request.body["input"][-1]["output"] == "hello there") is granted


def test_the_key_template_is_refused_and_no_dotenv_file_is_read(agent, agent_cli, model_server, workspace):
    template = Path(shutil.copy(ROOT / "examples/.env.example", workspace / ".env")).read_text()
    name, placeholder = template.splitlines()[-1].split("=")
    refused = agent_cli("Say hello", env={name: placeholder})
    assert (refused.returncode, model_server.requests) == (2, []) and "placeholder" in refused.stderr
    model_server.add("Hello.")
    agent("Say hello")
    assert placeholder not in str(model_server.requests[0].headers)


async def test_an_agent_has_only_the_plugins_that_it_names():
    async def tools(**options):
        await Agent(model := ScriptedProvider(["ok"]), **options).run("hi")
        return {tool.name for tool in model.requests[0].tools}

    assert await tools() == await tools(plugins="all", no_tools=True) == set()
    assert await tools(plugins=["builtin_tools"]) == {"read", "write", "edit", "grep", "find"}
    assert {"read", "bash", "todo", "task"} <= await tools(plugins="all")


def test_every_test_that_the_feature_list_names_exists():
    page = (ROOT / "docs/features.md").read_text(encoding="utf-8")
    named = re.findall(r"\[(\w+)\]\(\.\./(tests/[\w/]+\.py)\)", page)
    rows = re.findall(r"^\| (?!Feature \|).*", page, re.MULTILINE)
    assert len(named) == len(rows) > 100
    sources = {path: (ROOT / path).read_text(encoding="utf-8") for _, path in named}
    assert [(path, name) for name, path in named if f"def test_{name}(" not in sources[path]] == []
