"""Shell commands: bash, background jobs, terminal sessions, and the parser through which the gate judges them."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from agent_core import (
    Command,
    CommandParser,
    ConfigError,
    Effect,
    Executor,
    Json,
    Service,
    Session,
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
    command,
    hookimpl,
    tool,
)

from .spellings import bash_arguments

if TYPE_CHECKING:
    from .jobs import Jobs

_JOB_ID = dict.fromkeys(("shell_id", "task_id", "job_id", "id"), "bash_id")


def _jobs(session: Session) -> Jobs:
    from .jobs import Jobs

    return Jobs.of(session)


def _parser(agent: object) -> CommandParser:
    from .parser import BashParser

    return BashParser()


def _runs(session: Session, arguments: Json) -> list[Effect]:
    return session.service(CommandParser).effects(session, arguments["command"])


def _types(session: Session, arguments: Json) -> list[Effect]:
    """What is typed may reach a shell, so deny rules and the sensitive list apply to the line so far."""
    line = _jobs(session).get(arguments["bash_id"]).unsent_line + arguments["input"]
    verdicts = ((effect, session.rights.judge(effect)) for effect in _runs(session, {"command": line}))
    concerns = [effect for effect, verdict in verdicts if verdict.action == "refuse" or verdict.sensitive]
    return [Effect("call", line, confined=session.service(Executor).confined), *concerns]


def _seconds(milliseconds: int) -> float:
    if milliseconds < 0:
        raise ToolError("A time in milliseconds cannot be negative.")
    return min(milliseconds / 1000, 600)


@tool(
    effects=_runs,
    preview=lambda session, arguments: arguments["command"],
    aliases=["shell", "shell_command", "exec_command", "execute_command", "run_shell_command", "run_terminal_cmd"],
    argument_aliases={"cmd": "command", "background": "run_in_background", "is_background": "run_in_background"},
    ignores=["description", "reason", "yield_time_ms", "max_output_tokens", "login"],
    adapt=bash_arguments,
)
async def bash(context: ToolContext, command: str, timeout_ms: int = 0, run_in_background: bool = False) -> ToolResult:
    """Run a command in a fresh shell in the workspace, with no input. For files, prefer read, edit, grep and find.

    Args:
        timeout_ms: Default 120000, at most 600000
        run_in_background: For servers and long jobs; you are told when it ends
    """
    _seconds(timeout_ms)
    jobs = _jobs(context.session)
    if not run_in_background:
        return await jobs.run(context, command, timeout_ms)
    started = (await jobs.start(command, timeout_ms)).id
    text = f"Started {started}. Read it with bash_output; stop it with kill_bash."
    return ToolResult(text, details={"summary": f"started {started}", "bash_id": started})


@tool(read_only=True, idempotent=False, polls=True, argument_aliases=_JOB_ID)
async def bash_output(session: Session, bash_id: str = "", wait_ms: int = 0) -> ToolResult:
    """Get a background job's new output, waiting up to wait_ms for it to end. With no bash_id, list the jobs."""
    if not bash_id:
        return ToolResult("\n".join(map("\t".join, _jobs(session).rows())) or "There are no background jobs.")
    entry = _jobs(session).get(bash_id)
    await entry.job.wait(_seconds(wait_ms))
    return entry.report()


@tool(
    idempotent=True,
    effects=lambda session, arguments: [Effect("state", arguments["bash_id"])],
    aliases=["kill_shell"],
    argument_aliases=_JOB_ID,
)
async def kill_bash(session: Session, bash_id: str) -> ToolResult:
    """Stop a background job and its children."""
    entry = _jobs(session).get(bash_id)
    entry.end_known = True
    await _jobs(session).kill(entry)
    return entry.report()


@tool(deferred=True, effects=_runs, preview=lambda session, arguments: arguments["command"])
async def open_terminal_session(session: Session, command: str, wait_ms: int = 3000) -> ToolResult:
    """Start an interactive program, such as a REPL, debugger or installer, on a pseudo-terminal (pty).

    Type with send_terminal_input, read more with bash_output, and close it with kill_bash.
    """
    seconds = _seconds(wait_ms)
    entry = await _jobs(session).start(command, terminal=True)
    await entry.job.settle(seconds)
    report = entry.report()
    return ToolResult(report.text, details={**(report.details or {}), "bash_id": entry.id})


@tool(deferred=True, polls=True, effects=_types, preview=lambda session, arguments: arguments["input"])
async def send_terminal_input(
    session: Session, bash_id: str, input: str, submit: bool = True, wait_ms: int = 3000
) -> ToolResult:
    """Type into an interactive terminal session and get the reply.

    Args:
        input: Text; \\u0003 is Ctrl-C and \\u0004 is Ctrl-D
        submit: Press Enter afterwards
    """
    entry, seconds = _jobs(session).get(bash_id), _seconds(wait_ms)
    if not entry.terminal:
        raise ToolError(f"{entry.id} takes no input. Start the program with open_terminal_session.")
    if not entry.job.running:
        raise ToolError(f"{entry.id} has ended: {entry.status}.")
    typed = input + "\n" * (submit and not input.endswith(("\n", "\x03", "\x04")))
    entry.unsent_line = (entry.unsent_line + typed).rpartition("\n")[2].rpartition("\x03")[2]
    entry.job.write(typed.replace("\n", "\r"))
    await entry.job.settle(seconds)
    return entry.report()


def _complete_bg(session: Session, typed: str) -> list[str]:
    return ["list", *(f"{verb} {id}" for verb in ("view", "kill") for id in _jobs(session).background)]


@command(hint="list | view ID | kill ID", complete=_complete_bg)
async def bg(session: Session, args: str) -> None:
    """List, view or stop background commands."""
    from agent_core.kit.output import readable

    jobs = _jobs(session)
    match args.split():
        case [] | ["list"] if jobs.background:
            session.ui.table(["id", "status", "time", "command"], [session.mask(list(row)) for row in jobs.rows()])
        case [] | ["list"]:
            session.ui.print("There are no background jobs.")
        case ["view", id]:
            entry = jobs.get(id)
            session.ui.print(f"{session.mask(readable(entry.log.text())).rstrip()}\n[{entry.id}: {entry.status}]")
        case ["kill", id]:
            await jobs.kill(entry := jobs.get(id))
            session.ui.print(f"{entry.id}: {entry.status}")
        case _:
            raise ConfigError("Usage: /bg list, /bg view ID or /bg kill ID.")


@hookimpl(tryfirst=True)
def register_tools() -> list[Tool]:
    return [bash, bash_output, kill_bash, open_terminal_session, send_terminal_input]


@hookimpl
def register_commands() -> list[Command]:
    return [bg]


@hookimpl(tryfirst=True)
def register_services() -> list[Service]:
    return [Service(CommandParser, _parser)]


@hookimpl
async def lifespan(session: Session) -> AsyncIterator[None]:
    try:
        yield
    finally:
        if jobs := session.state.get("shell"):
            await jobs.close()
