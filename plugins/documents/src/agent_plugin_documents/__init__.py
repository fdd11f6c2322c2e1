"""PDFs, Word files, workbooks, slides and notebooks, as text with its places."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from agent_core import Agent, DocumentPart, DocumentReader, Service, Setting, hookimpl, hookspec

__all__ = ["DocumentFormat"]

TIMEOUT = Setting("documents_timeout", float, 30.0, "Seconds that reading one document may take.", minimum=0.001)
MEMORY = Setting("documents_memory_mb", int, 1024, "MiB of memory that reading one document may take.", minimum=128)


class DocumentFormat(NamedTuple):
    """A format that a plugin adds with `register_document_formats`.

    Attributes:
        suffixes: The endings of its files' names, such as `(".eml",)`. Letter case does not matter.
        read: Takes a file's content and gives its parts. It runs in a thread of the agent's own process.
    """

    suffixes: tuple[str, ...]
    read: Callable[[bytes], Iterable[DocumentPart]]


@hookspec
def register_document_formats() -> Iterable[DocumentFormat]:
    """More formats. One that claims a built-in format's suffix takes its place."""
    return ()


def _open(agent: Agent) -> DocumentReader:
    from .service import Documents

    formats = agent.plugins.collect_now("register_document_formats")
    return Documents(formats, agent.settings[TIMEOUT], agent.settings[MEMORY])


@hookimpl
def register_services() -> list[Service]:
    return [Service(DocumentReader, _open)]


@hookimpl
def register_hookspecs() -> list[Any]:
    return [sys.modules[__name__]]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [TIMEOUT, MEMORY]
