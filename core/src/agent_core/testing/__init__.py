"""Test plugins and agents with no key: a scripted model, a scripted HTTP server and a scripted person.

Installing agent-core also gives pytest the fixtures in `agent_core.testing.fixtures`.
"""

from .scripted import Reply, ScriptedProvider, ScriptedUI, call
from .server import ScriptedServer
from .system import AgentCommand, require_program

__all__ = ["AgentCommand", "Reply", "ScriptedProvider", "ScriptedServer", "ScriptedUI", "call", "require_program"]
