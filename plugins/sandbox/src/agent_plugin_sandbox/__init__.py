"""A sandbox for commands, and the run_code tool."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from typing import Literal

from agent_core import (
    Agent,
    CommandParser,
    Effect,
    Executor,
    Flag,
    Json,
    Message,
    PromptSection,
    RunResult,
    Service,
    Session,
    Setting,
    Tool,
    ToolContext,
    ToolResult,
    core_settings,
    hookimpl,
    tool,
)

SANDBOX = Setting("sandbox", bool, False, "Confine commands to the workspace, and run them without asking.")
SANDBOX_NETWORK = Setting("sandbox_network", bool, False, "Let sandboxed commands use the network.")
SANDBOX_WRITABLE = Setting(
    "sandbox_writable", list, None, "Another folder that sandboxed commands may write.", merge=True
)
RUN_FENCED_CODE = Setting(
    "run_fenced_code", bool, False, "Run the Python and shell blocks of a reply through run_code."
)


def _runs(session: Session, arguments: Json) -> list[Effect]:
    if arguments["language"] == "shell":
        return session.service(CommandParser).effects(session, arguments["code"])
    confined = session.service(Executor).confined
    return [Effect("command", f"python -c {arguments['code']}", opaque=True, confined=confined)]


@tool(deferred=True, effects=_runs, preview=lambda session, arguments: arguments["code"])
async def run_code(
    context: ToolContext, code: str, language: Literal["python", "shell"] = "python", timeout_ms: int = 120_000
) -> ToolResult:
    """Execute a Python or shell snippet in the workspace and get what it prints. Variables do not carry over."""
    from .snippets import run_snippet

    return await run_snippet(context, code, language, timeout_ms)


def _executor(agent: Agent) -> Executor:
    from .executor import SandboxExecutor

    return SandboxExecutor()


@hookimpl(tryfirst=True)
def register_tools() -> list[Tool]:
    return [run_code]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [SANDBOX, SANDBOX_NETWORK, SANDBOX_WRITABLE, RUN_FENCED_CODE]


@hookimpl
def register_cli() -> list[Flag]:
    return [Flag("--sandbox", "sandbox"), Flag("--sandbox-network", "sandbox_network")]


@hookimpl
def register_services(agent: Agent) -> list[Service]:
    return [Service(Executor, _executor)] if agent.settings[SANDBOX] else []


@hookimpl
def register_prompt_sections(session: Session) -> Iterator[PromptSection]:
    if session.settings[SANDBOX]:
        network = "" if session.settings[SANDBOX_NETWORK] else " There is no network."
        text = "Commands run in a sandbox: they can write only the workspace (not git's hooks or config) and $TMPDIR."
        hidden = " Secrets files are unreadable; if git stops at one, leave it out: git add -A -- ':!.env'."
        yield PromptSection("sandbox", text + network + hidden)
    if session.settings[RUN_FENCED_CODE]:
        text = "Fenced python and sh blocks in your reply are run, and you get their output. Fence other text as text."
        yield PromptSection("fenced_code", text)


@hookimpl
def lifespan(session: Session) -> Iterator[None]:
    if session.settings[SANDBOX]:
        from .executor import require_sandbox

        require_sandbox(session)
    try:
        yield
    finally:
        if scratch := session.state.get("sandbox"):
            scratch.cleanup()


@hookimpl
async def wrap_run(
    session: Session, prompt: Message | None, proceed: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    result = await proceed(prompt)
    if not session.settings[RUN_FENCED_CODE] or session.settings[core_settings.NO_TOOLS]:
        return result
    from .snippets import run_fenced_code

    return await run_fenced_code(session, result, proceed)
