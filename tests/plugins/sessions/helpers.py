"""Killing a real run at a random moment. The benchmark uses this too."""

import json
import threading
import time

from agent_core.testing import AgentCommand, Reply, ScriptedServer, call

PLUGINS = ["builtin_tools", "sessions"]


def kill_and_resume(folder, delay):
    """Returns how many steps had finished, having checked that the resumed conversation holds them all."""
    began = threading.Event()

    def script(request):
        if request.body["messages"][-1]["content"] == "resume":
            return "resumed"
        began.set()
        return Reply(calls=[call("write", path=f"{len(request.body['messages'])}.txt", content="x" * 500)])

    with ScriptedServer(script) as server:
        agent = AgentCommand(server.url)
        agent.plugins = PLUGINS
        with agent.start("-a", "-p", "work", "--max-steps", 10**6, cwd=folder) as process:
            try:
                assert began.wait(60)
                time.sleep(delay)
            finally:
                process.kill()
        result = agent("-c", "-p", "resume", cwd=folder)
    assert result.stdout == "resumed\n", result.stderr
    *_, seen, resumed = (request.body["messages"] for request in server.requests)
    assert resumed[: len(seen)] == seen
    calls = [each for message in resumed for each in message.get("tool_calls", ())]
    assert [message["tool_call_id"] for message in resumed if message["role"] == "tool"] == [c["id"] for c in calls]
    written = {json.loads(each["function"]["arguments"])["path"] for each in calls}
    assert {path.name for path in folder.glob("*.txt")} <= written
    return sum(message["role"] == "tool" for message in seen)
