from agent_core import Agent, config_dir
from agent_core.testing import ScriptedProvider


def save_agent(name, text, folder=None):
    folder = folder or config_dir() / "agents"
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / name).write_bytes(text.encode())
    return path


def agent_with(steps, **options):
    model = ScriptedProvider(steps)
    return Agent(model=model, **{"plugins": ["subagents"]} | options), model


def is_child(request):
    return "You are a sub-agent" in request.system


def in_turn(parent, child):
    """Separate scripts for the parent and its sub-agents, however their requests interleave."""
    parent, child = list(parent), list(child)
    return lambda request: (child if is_child(request) else parent).pop(0)


def tool_names(request):
    return [tool.name for tool in request.tools]
