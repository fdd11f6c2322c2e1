"""Finding a workflow or agent by name: a YAML file, `file.py[:name]` or `module:name`."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, runtime_checkable

from agent_core import Agent, AgentError, ConfigError, describe_error, suggestion

from .compiled import CompiledGraph
from .graph import Graph, runnable
from .host import WorkflowAgent
from .nodes import digest

_USUAL_NAMES = ("app", "workflow", "graph", "agent")


@runtime_checkable
class _Hostable(Protocol):
    def as_agent(self) -> Agent: ...


def load(target: str | os.PathLike[str], folder: str | os.PathLike[str] = ".") -> CompiledGraph[Any] | Agent:
    """Run a definition's code, and return its workflow or agent.

    Args:
        target: A YAML file, `file.py`, `file.py:name` or `module:name`. Without a name, the file's only graph or agent
            is taken, or else the one called `app`, `workflow`, `graph` or `agent`.
        folder: Where files and modules are sought.

    Raises:
        ConfigError: The target is missing, ambiguous, fails to load, or is neither a workflow nor an agent.
    """
    target = os.fspath(target)
    if target.lower().endswith((".yaml", ".yml")):
        from .definition import read_definition

        return read_definition(Path(folder, target))
    found = runnable(find(target, Path(folder).absolute()))
    if not isinstance(found, CompiledGraph | Agent):
        raise ConfigError(f"{target} is a {type(found).__name__}, not a workflow or an agent.")
    return found


def find(target: str, folder: Path) -> Any:
    """The object that `target` names, looking for files in `folder`."""
    source, _, name = (target, "", "") if target.endswith(".py") or ":" not in target else target.rpartition(":")
    members = vars(_import(source, folder))
    if name:
        if name not in members:
            raise ConfigError(f"{source} defines no {name}.{suggestion(name, members)}")
        return members[name]
    for kind in (CompiledGraph, Graph, WorkflowAgent, Agent, _Hostable):
        names = [name for name, value in members.items() if isinstance(value, kind) and not isinstance(value, type)]
        if chosen := names if len(names) == 1 else [name for name in _USUAL_NAMES if name in names]:
            return members[chosen[0]]
        if names:
            raise ConfigError(f"{source} defines {', '.join(names)}. Name one, as in {source}:{names[-1]}.")
    raise ConfigError(f"{source} defines no workflow. Assign a compiled graph to a name such as `app`.")


def _import(source: str, folder: Path) -> ModuleType:
    path = (folder / source).resolve()
    is_file = source.endswith(".py")
    if is_file and not path.is_file():
        raise ConfigError(f"There is no file {path}.")
    if (root := str(path.parent if is_file else folder)) not in sys.path:
        sys.path.append(root)  # for what lies beside it
    try:
        return _import_file(path) if is_file else importlib.import_module(source)
    except AgentError:
        raise
    except Exception as error:
        raise ConfigError(f"{source} failed to load: {describe_error(error)}") from error


def _import_file(path: Path) -> ModuleType:
    name = f"workflow_{digest(str(path))[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
