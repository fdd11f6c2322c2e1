"""Named, versioned files for each conversation or user."""

from __future__ import annotations

from agent_core import (
    Agent,
    ArtifactStore,
    Effect,
    Json,
    Service,
    Session,
    Subcommand,
    Tool,
    ToolResult,
    hookimpl,
    tool,
)

USER_PREFIX = "user:"


def _saving(session: Session, arguments: Json) -> list[Effect]:
    name, path = arguments["name"], arguments.get("path")
    # What every later conversation can read follows the permission mode; this conversation's own files do not.
    return [
        Effect("call" if name.startswith(USER_PREFIX) else "state", name, no_files=True),
        *([Effect("read", path)] if path else []),
    ]


@tool(deferred=True, group="artifacts", effects=_saving)
async def artifact_save(session: Session, name: str, content: str | None = None, path: str = "") -> str:
    """Keep text, or a copy of the file at `path`, as a new version of a named artifact.

    A name that starts with "user:" is shared by all of the user's conversations.
    """
    from .tools import save

    return await save(session, name, content, path)


@tool(deferred=True, group="artifacts", read_only=True)
async def artifact_load(session: Session, name: str, version: int | None = None, offset: int = 0) -> ToolResult:
    """Read an artifact, by default its newest version. `offset` continues a long text."""
    from .tools import load

    return await load(session, name, version, offset)


@tool(deferred=True, group="artifacts", read_only=True)
async def artifact_list(session: Session) -> str:
    """List the names of the saved artifacts."""
    return "\n".join(await session.service(ArtifactStore).names(session)) or "No artifacts are saved."


@hookimpl
def register_tools() -> list[Tool]:
    return [artifact_save, artifact_load, artifact_list]


@hookimpl
def register_services() -> list[Service]:
    return [Service(ArtifactStore, _open_store)]


def _open_store(agent: Agent) -> ArtifactStore:
    from .store import Artifacts

    return Artifacts(agent)


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("artifacts", "agent_plugin_artifacts.cli:app", "List, fetch and remove saved artifacts.")]
