import json
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core import ConfigError, Usage
from agent_core.testing import Reply, call
from agent_plugin_workflows import load

PYTHON = """
from dataclasses import dataclass
from typing import TypedDict
from agent_plugin_workflows import END, START, Graph, interrupt

@dataclass
class Order:
    item: str

class State(TypedDict):
    item: str
    order: Order
    outcome: str

def prepare(state):
    with open("effects", "a") as file:
        file.write("prepared\\n")
    return {"order": Order(state["item"])}

def confirm(state):
    return {"outcome": f"{state['order'].item} {interrupt('Ship it?')}"}

app = Graph(State).add_sequence([prepare, confirm]).add_edge(START, "prepare").compile()
"""
YAML = """
state:
  topics: list
  notes: {reducer: append}
  verdict: {type: str, default: none}
nodes:
  research: {agent: {instructions: Be exact., tools: []}, input: "About {topic}", output: notes}
  review: {ask: "Publish {notes}?", output: verdict}
  publish: {function: "steps.py:publish"}
edges:
  - {from: START, each: topics, as: topic, to: research}
  - [research, review]
  - {from: review, by: verdict, routes: {yes: publish}, otherwise: END}
"""


@pytest.fixture
def cli(agent_cli):
    agent_cli.plugins = ["workflows"]
    return agent_cli


def test_an_interrupted_graph_resumes_in_another_process(cli):
    Path("flow.py").write_text(PYTHON)
    paused = cli("workflow", "run", "flow.py", "tea", "--thread", "t1")
    assert (paused.returncode, paused.stdout) == (1, "")
    assert "Ship it?\nAnswer with: agent workflow resume flow.py t1 --answer" in paused.stderr
    done = cli("workflow", "resume", "flow.py:app", "t1", "--answer", "shipped", "-o", "json")
    assert json.loads(done.stdout)["state"]["outcome"] == "tea shipped"
    assert Path("effects").read_text() == "prepared\n"
    assert "prepare" in cli("workflow", "history", "flow.py", "t1").stdout
    cli("workflow", "edit", "flow.py", "t1", "--checkpoint", "0", "--set", "item=coffee")
    assert json.loads(cli("workflow", "resume", "flow.py", "t1", "-o", "json").stdout)["state"]["order"] == {
        "item": "coffee"
    }


def test_a_yaml_workflow_runs_with_the_commands_model(cli, model_server):
    Path("flow.yaml").write_text("\ufeff" + YAML, newline="\r\n")
    Path("steps.py").write_text("def publish(state):\n    return {'last_response': ' & '.join(state['notes'])}")
    model_server.add("fact", "fact")
    paused = json.loads(cli("workflow", "run", "flow.yaml", '{"topics": ["a", "b"]}', "-o", "json").stdout)
    assert (paused["interrupts"][0]["value"], paused["state"]["verdict"]) == ('Publish ["fact", "fact"]?', "none")
    done = cli("workflow", "resume", "flow.yaml", paused["thread_id"], "--answer", "Yes")
    assert json.loads(done.stdout)["last_response"] == "fact & fact"
    assert "research (agent)" in cli("workflow", "show", "flow.yaml").stdout
    assert '-.->|"yes"|' in cli("workflow", "show", "flow.yaml", "--mermaid").stdout


def test_a_failing_node_gives_no_traceback_and_says_how_to_go_on(cli):
    Path("flow.py").write_text(PYTHON)
    failed = cli("workflow", "run", "flow.py")
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
    assert "KeyError: 'item'\nIn the node prepare" in failed.stderr
    assert "agent workflow resume flow.py" in failed.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a valid workflow"),
        ("nodes: [", "not valid YAML"),
        ("nodes: {a: {asks: x}}", "nodes.a.asks"),
        ("nodes: {a: {ask: x, tool: y}}", "exactly one of"),
        ("nodes: {a: {workflow: flow.yaml}}", "includes itself"),
        ("nodes: {a: {function: 'gone.py:f'}}", "There is no file"),
        ("nodes: {a: {ask: x}}\nedges: [[START, b]]", "no node 'b'"),
        ("nodes: {a: &x {ask: x}, b: *x}", "alias"),
        ("nodes: {a: {ask: x}, a: {ask: y}}", "the key a is given twice"),
        pytest.param("[" * 800_000, "64 levels", id="deep"),
        ("nodes: {a: {agent: {mode: auto}}}", "mode"),
    ],
)
def test_a_bad_definition_names_its_cause(text, message):
    Path("flow.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load("flow.yaml")


TEAM = """
from agent_plugin_workflows import Chain, Prompt
team = Chain(*(Prompt("Go on.") for _ in range(4)), %s)
"""


@pytest.mark.parametrize(("option", "flags"), [("", ["--max-total-tokens", "150"]), ("max_total_tokens=150", [])])
def test_a_limit_bounds_the_whole_workflow(cli, model_server, option, flags):
    Path("team.py").write_text(TEAM % option)
    model_server.add(*[Reply("more", usage=Usage(90, 10))] * 4)
    result = cli("workflow", "run", "team.py", "go", *flags)
    assert (result.returncode, len(model_server.requests)) == (1, 2)
    assert "max_total_tokens" in result.stderr


def test_the_command_keeps_a_teams_deny_rules(cli, model_server):
    cli.plugins = ["workflows", "builtin_tools"]
    Path("team.py").write_text(TEAM % 'disallowed_tools=["write"]')
    model_server.add(call("write", path="made", content="x"), *["done"] * 4)
    assert cli("workflow", "run", "team.py", "go", "-a").returncode == 0
    assert not Path("made").exists()


def test_a_member_with_no_sandbox_runs_no_command_in_a_sandboxed_workflow(cli, model_server):
    cli.plugins = ["workflows", "sandbox", "shell"]
    Path("team.py").write_text(
        "from agent_core import Agent\nfrom agent_plugin_workflows import Chain\n"
        "team = Chain(Agent(plugins=['shell'], mode='auto'))"
    )
    model_server.add(call("bash", command="touch made"), "done")
    assert cli("workflow", "run", "team.py", "go", "-a", "--sandbox").returncode == 0
    assert not Path("made").exists()


async def test_a_yaml_workflow_as_an_agent_takes_its_own_fields_as_json():
    Path("flow.yaml").write_text("state: {topic: {default: none}}\nnodes: {a: {ask: '{topic}'}}")
    prompts = ('{"topic": "tea"}', '{"topic": "tea", "messages": []}', '{"other": 1}', "{broken")
    asked = [(await load("flow.yaml").as_agent().run(each)).pending[0].prompt for each in prompts]
    assert asked == ["tea", "none", "none", "none"]


def test_naming_the_plugin_imports_none_of_its_parts():
    code = "import sys, agent_core; agent_core.Agent(plugins=['workflows']); print(*sys.modules)"
    assert "agent_plugin_workflows." not in subprocess.check_output([sys.executable, "-c", code], text=True)


CRASHING = """
import os
from typing import TypedDict
from agent_plugin_workflows import START, Graph

class State(TypedDict):
    paid: bool

def pay(state):
    with open("effects", "a") as file:
        file.write("paid ")
    if os.path.exists("crash"):
        os._exit(9)
    return {"paid": True}

app = Graph(State).add_node("pay", pay).add_edge(START, "pay").compile()
"""


def test_a_function_that_was_cut_off_runs_again_only_after_a_yes(agent_cli):
    agent_cli.plugins = ["workflows"]
    Path("flow.py").write_text(CRASHING)
    Path("crash").touch()
    assert agent_cli("workflow", "run", "flow.py:app", "--thread", "t").returncode == 9
    Path("crash").unlink()
    resume = ("workflow", "resume", "flow.py:app", "t")
    assert "outcome is unknown" in agent_cli(*resume).stderr
    assert agent_cli(*resume, "--answer", "no").returncode == 1
    assert "Run it again?" in agent_cli(*resume).stderr and Path("effects").read_text() == "paid "
    assert json.loads(agent_cli(*resume, "--answer", "yes").stdout) == {"paid": True}
