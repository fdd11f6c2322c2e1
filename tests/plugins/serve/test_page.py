"""The chat page in Chromium. What the person does and sees is in tests/node/serve/page.mjs."""

import json

import pytest
from agent_core import Usage
from agent_core.testing import Reply, call, require_program
from PIL import Image

from tests.plugins.serve.helpers import ADA, BOB, command, node, node_program

ANSWER = """The plan has **two** steps. <img src=x> ![chart](https://example.com/chart.png)

1. Merge the options:

   ```python
   merged = f(**a, **b)
   ```

2. Compare the results.

| Case | Seconds |
|---|--:|
| Before | 12.5 |
| After | 3.1 |
"""


@pytest.fixture
def browse(agent_cli, model_server, workspace):
    def browse(scenario):
        node_program()
        agent_cli.plugins = ["builtin_tools", "shell", "todo"]
        with command(agent_cli, "--ask", "edit,write,bash") as (_, url, token):
            assert node("page.mjs", url, token or ADA, require_program("chromium"), workspace, scenario, BOB) == []
        return json.dumps(model_server.requests[-1].body["messages"])

    return browse


def test_each_approval_acts_on_its_own(browse, model_server, workspace):
    for name in ("a.py", "b.py"):
        (workspace / name).write_text('def greet(name):\n    return f"Hello, {name}"\n')
    edits = [call("edit", path=name, old_string="greet", new_string="welcome") for name in ("a.py", "b.py")]
    reading = [call("read", path="a.py"), call("read", path="b.py")]
    model_server.add(reading, Reply("Both define `greet`, which I will rename.", edits, usage=Usage(2310, 84)))
    model_server.add(call("ask_user", question="Which colour?", options=["Red", "Blue"]), "Blue it is.")
    model_server.add([call("write", path="c.txt", content="a\u202eb"), call("write", path="d.txt", content="d")])
    model_server.add("As you wish.")
    told = browse("approvals")
    assert all(text in told for text in ("Leave b alone", "answered: Blue", "Never mind the first."))


def test_runs_outlive_the_page_and_errors_keep_the_draft(browse, model_server):
    model_server.add(
        call("bash", command="echo building; until test -e go; do sleep 0.05; done; touch built"), "Built."
    )
    model_server.add(Reply("**Once upon** " + "a time " * 2000, pace=0.05))
    model_server.add(Reply("The model is out of order.", status=400), "Mended.", "Here again.")
    told = browse("runs")
    assert (told.count("This one fails."), told.count("anybody"), "Interrupted while" in told) == (1, 1, False)


def test_files_formatting_and_earlier_conversations(browse, model_server, workspace):
    (workspace / "notes.txt").write_text("Ship on Friday.")
    Image.new("RGB", (40, 40), "teal").save(workspace / "dot.png")
    todos = [{"content": "Read the notes", "status": "completed"}, {"content": "Explain", "status": "completed"}]
    model_server.add(Reply(calls=[call("todo", todos=todos)], reasoning="A list will help."), Reply(ANSWER, pace=0.01))
    told = browse("conversations")
    assert "Ship on Friday." in told and "data:image/png" in told


def test_tabs_and_users_share_a_browser(browse, agent_cli, model_server, workspace):
    agent_cli.env["AGENT_SERVE_TOKENS"] = json.dumps({"ada": ADA, "bob": BOB})
    model_server.add(call("bash", command="until test -e go; do sleep 0.05; done"))
    model_server.add([call("write", path=name, content="text") for name in ("a.txt", "b.txt")])
    assert "Thanks" not in browse("sharing")
    assert (workspace / "a.txt").exists() and not (workspace / "b.txt").exists()
