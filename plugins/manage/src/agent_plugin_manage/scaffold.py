"""A new plugin package: typed, with one tool, one slash command and their tests."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template

from agent_core import Agent, ConfigError

_FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling>=1.27"]
build-backend = "hatchling.build"

[project]
name = "agent-plugin-$dashed"
version = "0.1.0"
description = "The $name plugin for agent-core."
readme = "README.md"
requires-python = ">=3.11"
dependencies = ["agent-core"]

[project.entry-points."agent.plugins"]
$name = "agent_plugin_$name"

[tool.hatch.build.targets.wheel]
packages = ["src/agent_plugin_$name"]

[tool.mypy]
strict = true
""",
    "README.md": """\
# agent-plugin-$dashed

A plugin for agent-core. In this folder:

```sh
agent --plugin . tool run ${name}_greet --input Ada   # try it without installing
agent plugins install --editable .   # keep it; /reload picks up your edits
python -m pytest   # with a Python that has agent-core and pytest
```
""",
    ".gitignore": "__pycache__/\n.*_cache/\n.venv/\ndist/\n",
    "src/agent_plugin_$name/py.typed": "",
    "src/agent_plugin_$name/__init__.py": '''\
"""The $name plugin. This module loads at every start, so import libraries inside the functions that use them."""

from agent_core import Command, Session, Tool, command, hookimpl, tool


@tool(read_only=True)
def ${name}_greet(person: str) -> str:
    """Greet someone by name."""
    return f"Hello, {person}!"


@command(name="$dashed-greet", hint="[NAME]")
def greet(session: Session, args: str) -> None:
    """Greet someone."""
    session.ui.print(f"Hello, {args or 'world'}!")


@hookimpl
def register_tools() -> list[Tool]:
    return [${name}_greet]


@hookimpl
def register_commands() -> list[Command]:
    return [greet]
''',
    "tests/test_$name.py": """\
from pathlib import Path

from agent_core import Agent
from agent_core.testing import AgentCommand, ScriptedProvider, call

PLUGIN = Path(__file__).parents[1]


def test_the_model_can_call_the_tool(agent_workspace: Path) -> None:
    model = ScriptedProvider([call("${name}_greet", person="Ada"), "Done."])
    Agent(model, plugin_paths=[PLUGIN]).run_sync("Greet Ada")
    assert model.requests[-1].messages[-1].text == "Hello, Ada!"


def test_the_slash_command(agent_cli: AgentCommand) -> None:
    assert agent_cli("--plugin", PLUGIN, "-p", "/$dashed-greet Ada").stdout == "Hello, Ada!\\n"
""",
}


def scaffold(agent: Agent, name: str, folder: Path | None) -> Path:
    if not re.fullmatch(r"[a-z](_?[a-z0-9])*", name) or len(name) > 40 or name == "all":
        raise ConfigError(
            f"{name!r} cannot name a plugin. Use up to 40 letters, digits and single hyphens, starting with a letter."
        )
    if any(info.name == name for info in agent.plugins.infos):
        raise ConfigError(f"There is already a plugin called {name}. Choose another name.")
    words = {"name": name, "dashed": name.replace("_", "-")}
    folder = folder or Path(f"agent-plugin-{words['dashed']}")
    if folder.exists() and (not folder.is_dir() or any(entry.name != ".git" for entry in folder.iterdir())):
        raise ConfigError(f"{folder} already exists and is not empty. Choose another folder with --dir.")
    for path, text in _FILES.items():
        file = folder / Template(path).substitute(words)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(Template(text).substitute(words), encoding="utf-8")
    return folder
