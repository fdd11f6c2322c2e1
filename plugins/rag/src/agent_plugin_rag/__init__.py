"""Retrieval: passages of the user's documents, cited by file and lines."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from agent_core import (
    Command,
    ConfigError,
    Message,
    RunResult,
    Session,
    Setting,
    Subcommand,
    Tool,
    ToolResult,
    command,
    hookimpl,
    lazy_names,
    tool,
)

if TYPE_CHECKING:
    from .events import SourcesFound
else:
    __getattr__ = lazy_names(__name__, events=["SourcesFound"])

__all__ = ["Embedder", "SourcesFound"]

requires = ("documents",)

FOLDERS_FILE = "rag-folders.json"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


RAG_ENABLED = Setting(
    "rag_enabled", bool, False, "Add passages from your documents to each prompt.", env=("RAG_ENABLED",)
)
RAG_PATH_SETTING = Setting(
    "rag_path", str, "", "The folder of documents; the working folder by default.", env=("RAG_PATH",), path=True
)
RAG_SNIPPETS = Setting("rag_snippets", int, 5, "Passages for each prompt or search.", env=("RAG_SNIPPETS",))
RAG_DENSE = Setting("rag_dense", bool, True, "Also search by meaning, with the dense extra.", env=("RAG_DENSE",))
RAG_MODEL = Setting("rag_model", str, DEFAULT_MODEL, "The ONNX embedding model: a Hugging Face name or a folder.")


class Embedder(Protocol):
    """An optional service that takes the place of the ONNX model. It is called from a worker thread."""

    @property
    def name(self) -> str:
        """The model's name. Stored vectors are made again when this changes."""

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """Turn passages or a query into vectors, which are compared by cosine.

        Returns:
            One vector for each of `texts`, in order. All have the same length, and need not be normalised.
        """


@tool(deferred=True, read_only=True)
async def rag_search(session: Session, query: str, limit: int = 0) -> ToolResult:
    """Search the user's documents for passages about a question or some keywords. Each is cited by file and lines."""
    from .context import search_tool

    return await search_tool(session, query, limit)


@command(hint="on | off | path PATH | status", complete=lambda session, typed: ["on", "off", "path ", "status"])
async def rag(session: Session, args: str) -> None:
    """Add passages from your documents to each prompt."""
    from .commands import run

    await run(session, args)


@hookimpl
def register_tools(session: Session) -> list[Tool]:
    return [rag_search] if session.settings[RAG_ENABLED] or _has_folder(session) else []


def _has_folder(session: Session) -> bool:
    given = session.settings[RAG_PATH_SETTING]
    known: dict[str, bool] = session.state.setdefault("rag", {})  # this is asked before every step
    if given not in known:
        known[given] = False
        if given or (session.settings.state_dir / FOLDERS_FILE).exists():
            from .folders import chosen_path

            try:
                known[given] = bool(chosen_path(session))
            except ConfigError as error:
                session.warn(str(error))
    return known[given]


@hookimpl(optionalhook=True)
def project_moved(session: Session, old: str) -> None:
    from .folders import move

    move(session, old)


@hookimpl
def register_commands() -> list[Command]:
    return [rag]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("rag", "agent_plugin_rag.cli:app", "Index and search your documents.")]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [RAG_ENABLED, RAG_PATH_SETTING, RAG_SNIPPETS, RAG_DENSE, RAG_MODEL]


# Innermost, so that it searches for the prompt as others have rewritten it, and not at all for one they block.
@hookimpl(trylast=True)
async def wrap_run(
    session: Session, prompt: Message | None, proceed: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    if prompt and not prompt.origin and session.settings[RAG_ENABLED] and session.settings[RAG_SNIPPETS]:
        from .context import add_passages

        await add_passages(session, prompt.text)
    return await proceed(prompt)
