import pytest
from agent_core.testing import Reply, call

from tests.e2e.helpers import offered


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
