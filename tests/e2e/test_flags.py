import json

import pytest

from tests.e2e.helpers import KEY, last_text, offered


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
