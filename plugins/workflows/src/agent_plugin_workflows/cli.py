"""`agent workflow run|resume|show|history|edit`."""

from __future__ import annotations

import asyncio
import json
import shlex
import sys
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import typer
from agent_core import (
    Agent,
    AgentError,
    ConfigError,
    Event,
    Notice,
    Session,
    Settings,
    core_settings,
    describe_error,
    format_table,
    new_id,
    printable,
    to_json,
)
from agent_core.kit.sql import SharedDatabase
from agent_core.kit.terminal import aside

from .checkpoints import DatabaseCheckpointer, MemoryCheckpointer, SqliteCheckpointer
from .compiled import CompiledGraph, RunOptions
from .events import NodeStarted, WorkflowEnded
from .host import WorkflowAgent, state_from_text, thread_session
from .loading import load
from .nodes import as_text
from .values import UNSET, WorkflowResult

app = typer.Typer()
Target = Annotated[str, typer.Argument(help="A YAML file, file.py[:name] or module:name.", metavar="DEFINITION")]
Thread = Annotated[str, typer.Argument(help="The thread that `run` printed.")]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Set one state field.")]
Database = Annotated[str, typer.Option("--db", metavar="PATH", help="The SQLite file for checkpoints.")]
Steps = Annotated[int | None, typer.Option("--max-steps", min=1, help="Most steps of the workflow.")]
Past = Annotated[int | None, typer.Option("--checkpoint", help="Start from this past checkpoint.")]


@app.command()
def run(
    ctx: typer.Context,
    target: Target,
    text: Annotated[str, typer.Argument(metavar="[INPUT]", help="The state as JSON, or a request as text.")] = "",
    input: Annotated[str, typer.Option("--input", "-i", help="The same as INPUT.")] = "",
    assignments: Assignments = None,
    thread: Annotated[str, typer.Option(help="Name the thread; by default it gets a new id.")] = "",
    max_steps: Steps = None,
    db: Database = "",
) -> None:
    """Run a workflow and print its final state."""
    graph, thread = _graph(ctx.obj, target, db), thread or new_id()
    state = state_from_text(graph, text or input) if text or input else None
    state = {**(state or {}), **_assigned(graph, assignments)} if assignments else state
    _execute(
        ctx.obj, graph, target, thread, db, max_steps, lambda options: graph.run(state, thread_id=thread, **options)
    )


@app.command()
def resume(
    ctx: typer.Context,
    target: Target,
    thread: Thread,
    answer: Annotated[str | None, typer.Option(help="The answer, as JSON or text.")] = None,
    interrupt: Annotated[str, typer.Option(help="Which interrupt it answers, if several wait.")] = "",
    checkpoint: Past = None,
    restart: Annotated[bool, typer.Option("--restart", help="Run all of the unfinished step again.")] = False,
    max_steps: Steps = None,
    db: Database = "",
) -> None:
    """Go on after an interrupt, a failure or a crash."""
    graph = _graph(ctx.obj, target, db)
    if interrupt and answer is None:
        raise ConfigError("--interrupt needs --answer.")
    given = UNSET if answer is None else _value(answer)
    one, several = (UNSET, {interrupt: given}) if interrupt else (given, None)

    def start(options: RunOptions) -> Awaitable[WorkflowResult[Any]]:
        return graph.resume(thread, one, answers=several, checkpoint_id=checkpoint, restart=restart, **options)

    _execute(ctx.obj, graph, target, thread, db, max_steps, start)


@app.command()
def show(
    ctx: typer.Context,
    target: Target,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="As a Mermaid chart.")] = False,
) -> None:
    """Draw a workflow."""
    graph = _graph(ctx.obj, target, "")
    print(graph.draw_mermaid() if mermaid else graph.draw())


@app.command()
def history(ctx: typer.Context, target: Target, thread: Thread, db: Database = "") -> None:
    """List the checkpoints of a thread."""
    rows = (
        (each.checkpoint_id, each.source, ", ".join(dict.fromkeys(each.next)) or "END", as_text(each.state)[:100])
        for each in asyncio.run(_graph(ctx.obj, target, db).history(thread))
    )
    print(format_table(("checkpoint", "source", "next", "state"), rows))


@app.command()
def edit(
    ctx: typer.Context,
    target: Target,
    thread: Thread,
    assignments: Assignments = None,
    checkpoint: Past = None,
    db: Database = "",
) -> None:
    """Change the newest or a past state, for `resume` to go on from."""
    graph = _graph(ctx.obj, target, db)
    _print_json(asyncio.run(graph.update_state(thread, _assigned(graph, assignments), checkpoint_id=checkpoint)).state)


def _graph(agent: Agent, target: str, db: str) -> CompiledGraph[Any]:
    found = load(target)
    graph = found.graph if isinstance(found, WorkflowAgent) else found
    if isinstance(graph, Agent):
        raise ConfigError(f"{target} is an agent, not a workflow. Put it in a Chain or a graph.")
    if db or isinstance(graph.checkpointer, MemoryCheckpointer | None):  # the next command is another process
        if not db and (shared := agent.find_service(SharedDatabase)):
            graph.checkpointer = DatabaseCheckpointer(shared)
        else:
            graph.checkpointer = SqliteCheckpointer(db or agent.settings.state_dir / "workflows.db")
    return graph


def _keep_limits(session: Session, team: Settings) -> None:
    """The command's agent runs a team's graph, and must not lift the limits that the team was given."""
    session.restrict(*team["disallowed_tools"], allow=team["allowed_tools"] or None)
    for name in ("max_cost", "max_total_tokens", "max_tool_calls"):
        limits = (each[name] for each in (session.settings, team) if each[name] is not None)
        session.settings[name] = min(limits, default=None)


def _execute(
    agent: Agent,
    graph: CompiledGraph[Any],
    target: str,
    thread: str,
    db: str,
    max_steps: int | None,
    start: Callable[[RunOptions], Awaitable[WorkflowResult[Any]]],
) -> None:
    output, started, session_id = agent.settings[core_settings.OUTPUT_FORMAT], False, ""
    resume_command, defined = _resume_command(target, thread, db), load(target)

    def show(event: Event) -> None:
        nonlocal started
        started = started or isinstance(event, NodeStarted)
        if output == "stream-json":
            print(json.dumps(event.to_json()), flush=True)
        event = event.unwrapped
        if isinstance(event, Notice):
            aside(event.text)
        elif isinstance(event, NodeStarted) and sys.stderr.isatty():
            aside(f"> {event.node}")

    async def work() -> WorkflowResult[Any]:
        nonlocal session_id
        assert graph.checkpointer
        async with thread_session(agent, graph.checkpointer, thread, on_event=show) as session:
            session_id = session.id
            if isinstance(defined, Agent):
                _keep_limits(session, defined.settings)
            return await start({"session": session, "max_steps": max_steps} if max_steps else {"session": session})

    try:
        result = asyncio.run(work())
    except KeyboardInterrupt:
        aside(f"Interrupted. Go on with: {resume_command}")
        raise typer.Exit(130) from None
    except Exception as error:
        if isinstance(error, AgentError) and not started:
            raise
        lines = [describe_error(error), *getattr(error, "__notes__", ()), f"Go on from there with: {resume_command}"]
        raise AgentError(agent.secrets.mask("\n".join(lines))) from error
    if output == "json":
        print(json.dumps({"type": "result", "session_id": session_id, **to_json(result)}))
    elif output == "stream-json":
        print(json.dumps(WorkflowEnded(result, session_id=session_id).to_json()))
    elif result.status == "done":
        _print_json(result.state)
    for each in result.interrupts:
        which = f" --interrupt {each.id}" if len(result.interrupts) > 1 else ""
        aside(f"Paused at {each.node}: {as_text(each.value)}\nAnswer with: {resume_command}{which} --answer ANSWER")
    if result.status != "done":
        raise typer.Exit(1)


def _resume_command(target: str, thread: str, db: str) -> str:
    return shlex.join(["agent", "workflow", "resume", target, thread, *(["--db", db] if db else [])])


def _assigned(graph: CompiledGraph[Any], assignments: list[str] | None) -> dict[str, Any]:
    values = {}
    for name, equals, text in (each.partition("=") for each in assignments or ()):
        if not equals:
            raise ConfigError(f"--set takes FIELD=VALUE, not {name!r}.")
        values[name] = text if graph.schema.types.get(name) is str else _value(text)
    return values


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _print_json(value: Any) -> None:
    print(printable(json.dumps(to_json(value), indent=2, ensure_ascii=False)))
