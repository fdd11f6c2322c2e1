"""A policy-bound agent that reads a file, in four steps.

python planner_quickstart.py            plays a script, with no model
python planner_quickstart.py MODEL      lets that model plan
"""

import os
import sys
from pathlib import Path

from agent_core import Effect, tool
from agent_plugin_planner import (
    CallTool,
    Engine,
    Finish,
    ModelPlanner,
    Planner,
    ScriptedPlanner,
    ScriptStep,
    State,
    Transition,
)


# Step 1: a tool. Its annotations decide about retries, caching and approval; its effects go before the gate.
@tool(read_only=True, cacheable=True, risk="low", effects=lambda session, given: [Effect("read", given["path"])])
def read_file(path: str) -> dict[str, str]:
    """Read the contents of a file."""
    return {"content": Path(path).read_text()}


# Step 2: the policy. A tool runs only in the states that list it.
ELIGIBILITY: dict[str, list[str]] = {State.EXPLORE: ["read_file"]}
BUDGETS = {"tool_calls": 50, "tokens": 10_000}


# Step 3: the engine.
def build_engine(planner: Planner) -> Engine:
    return Engine(planner, tools=[read_file], eligibility=ELIGIBILITY, budgets=BUDGETS, max_steps=100)


# Step 4: a script in place of the model, for tests.
def scripted_planner(path: str) -> ScriptedPlanner:
    return ScriptedPlanner(
        ScriptStep(State.INTAKE, Transition(State.EXPLORE, "look around")),
        ScriptStep(State.EXPLORE, CallTool("read_file", {"path": path}, "the goal names this file")),
        ScriptStep(State.EXPLORE, Finish("the file was read", {"summary": "config loaded"})),
    )


if __name__ == "__main__":
    path = "config.yaml"
    if not Path(path).exists():  # read this very file instead; only the working folder may be read
        os.chdir(Path(__file__).parent)
        path = Path(__file__).name
    planner = ModelPlanner(sys.argv[1]) if sys.argv[1:] else scripted_planner(path)
    run = build_engine(planner).run_sync(f"Read and summarise {path}")
    print(f"Final state: {run.state}\nResult: {run.result or run.error}")
    sys.exit(run.state != State.DONE)
