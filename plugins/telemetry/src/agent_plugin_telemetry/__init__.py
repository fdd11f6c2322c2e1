"""OpenTelemetry spans and metrics by the GenAI conventions. With no exporter set up, nothing is loaded or sent."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from agent_core import Message, Request, Session, Setting, Subcommand, ToolCall, ToolResult, hookimpl

if TYPE_CHECKING:
    from .recorder import Recorder

_SWITCHES = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
    "OTEL_METRICS_EXPORTER",
    "LANGFUSE_PUBLIC_KEY",
    "LANGFUSE_SECRET_KEY",
)


TELEMETRY_CONTENT = Setting("telemetry_content", bool, False, "Record prompts, replies and tool data in spans.")


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [TELEMETRY_CONTENT]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("trace", f"{__name__}.cli:trace", "Draw a stored conversation as a waterfall.")]


def _is_wanted(environ: Mapping[str, str]) -> bool:
    if environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    # A program that has loaded the SDK may have set up providers of its own.
    return "opentelemetry.sdk.trace" in sys.modules or any(map(environ.get, _SWITCHES))


def _recorder(session: Session) -> Recorder | None:
    """One recorder serves a whole tree of sessions, so that members without this plugin are traced too."""
    recorder: Recorder | None = session.state.get("telemetry")
    return recorder or (_recorder(session.parent) if session.parent else None)


@hookimpl
def lifespan(session: Session) -> Iterator[None]:
    stop = None
    if _is_wanted(session.settings.environ) and not _recorder(session):
        from .recorder import record

        stop = record(session)
    yield
    if stop:
        stop()


@hookimpl(trylast=True)
def wrap_model(
    session: Session, request: Request, proceed: Callable[[Request], Awaitable[Message]]
) -> Awaitable[Message]:
    recorder = _recorder(session)
    return recorder.around_request(session, request, proceed) if recorder else proceed(request)


@hookimpl(tryfirst=True)
def wrap_tool(
    session: Session, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
) -> Awaitable[ToolResult]:
    recorder = _recorder(session)
    return recorder.around_call(session, call, proceed) if recorder else proceed(call)
