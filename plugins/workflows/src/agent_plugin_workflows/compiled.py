"""A checked graph: running, resuming, streaming, and reading or editing the history of a thread."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypedDict, Unpack

from agent_core import Agent, AgentError, ConfigError, Event, Session, Tool, cancel_and_wait, new_id, pause_for_approval

from .checkpoints import Checkpointer
from .codec import Codec
from .draw import mermaid, outline
from .edges import Arrow, Branch, Join
from .engine import MAX_CONCURRENCY, Run, Scope
from .events import WorkflowEnded
from .host import WorkflowAgent, host_options, thread_session
from .journal import Checkpoint, Journal
from .values import START, UNSET, Command, S, Snapshot, WorkflowResult

if TYPE_CHECKING:
    from .graph import Graph

MAX_STEPS = 1000


class RunOptions(TypedDict, total=False):
    """The keywords that every way of running or reading a thread takes.

    Attributes:
        max_steps: The most steps for this call, in place of the graph's limit.
        max_concurrency: The most nodes of one step that run at once.
        user: Whose thread it is; by default the session's user, or "local".
        session: Whose rights, budget, plugins and listeners the nodes get.
        deps: What nodes, and their agents and tools, get as `context.deps`. It is never saved.
        on_event: Called with each event of the run.
        checkpointer: Used in place of the graph's.
    """

    max_steps: int
    max_concurrency: int
    user: str
    session: Session
    deps: Any
    on_event: Callable[[Event], Any]
    checkpointer: Checkpointer


class CompiledGraph(Generic[S]):
    """A checked graph that can run, made by `Graph.compile`.

    It holds no state of a run, so any number may use it at once.

    Attributes:
        name: The name in events, errors and drawings.
        description: What it does, for when it acts as an agent or a tool.
        schema: The fields of the state, with their types and reducers.
        nodes: The nodes by name.
        checkpointer: Where threads are saved, or None to save nothing.
        max_steps: The most steps of one call to `run` or `resume`.
        interrupt_before: The nodes before which a run pauses.
        interrupt_after: The nodes after which a run pauses.
        edges: The targets of plain edges, by source.
        branches: The conditional edges, by source.
        joins: The joins, under each of their sources.
    """

    def __init__(
        self,
        graph: Graph[S],
        checkpointer: Checkpointer | None,
        interrupt_before: Iterable[str],
        interrupt_after: Iterable[str],
        max_steps: int,
        name: str,
    ) -> None:
        self.name, self.description, self.schema, self.nodes = name, graph.description, graph.schema, dict(graph.nodes)
        self.checkpointer, self.max_steps = checkpointer, max_steps
        self.interrupt_before, self.interrupt_after = (
            frozenset([names] if isinstance(names, str) else names) for names in (interrupt_before, interrupt_after)
        )
        self.edges: dict[str, list[str]] = {}
        self.branches: dict[str, list[Branch]] = {}
        self.joins: dict[str, list[Join]] = {}
        for source, target in graph.edges:
            self.edges.setdefault(source, []).append(target)
        for branch in graph.branches:
            self.branches.setdefault(branch.source, []).append(branch)
        for join in graph.joins:
            for source in join.sources:
                self.joins.setdefault(source, []).append(join)
        nodes = self.nodes.values()
        self._needs_session = any(node.needs_session for node in nodes)
        self._deferred = {node.name for node in nodes if node.defer}
        self._loopless = {  # the nodes whose whole step can be taken in a thread
            node.name
            for node in nodes
            if node.idempotent is not False and not (node.is_async or node.retry or node.timeout)
            if not any(branch.is_async for branch in self.branches.get(node.name, ()))
        }
        modules = {getattr(each, "__module__", "") for each in (self.schema.kind, *(node.source for node in nodes))}
        self._codec = Codec(self.schema.types.values(), sorted(filter(None, modules)))
        self._host: Agent | None = None

    # Running

    async def run(
        self, state: Any = None, *, thread_id: str | None = None, **options: Unpack[RunOptions]
    ) -> WorkflowResult[S]:
        """Run from START until the graph ends or pauses.

        An error that a node raises, and that no retry cures, passes through with a note naming the node.

        Args:
            state: The input. On a thread that has finished, it is an update to where that ended. On one that has not,
                None goes on and `Command(resume=answer)` answers its interrupt.
            thread_id: The name to save the run under, with no slash; by default a new one. Without a checkpointer it is
                ignored.
            **options: `max_steps`, `max_concurrency`, `user`, `session`, `deps`, `on_event` and `checkpointer`.

        Returns:
            The state that was reached and, if the run paused, what it waits for.

        Raises:
            ConfigError: The input or an option is not valid, or an unfinished thread was given new input.
            LimitExceeded: The run reached `max_steps`, or a limit of its session.
            StoreError: Another run has moved the thread on.
        """
        if isinstance(state, Command):
            if state.update or state.goto or state.graph:
                raise ConfigError("A Command given to run() can only resume. Change the state with update_state().")
            return await self.resume(thread_id or "", state.resume, **options)
        saved = options.get("checkpointer", self.checkpointer) is not None
        async with self._open(thread_id if thread_id and saved else new_id(), options) as run:
            earlier = await self._reopen(run) if thread_id else None
            if earlier and earlier.tasks:
                if state is None:
                    return await self._finish(run)
                raise ConfigError(f"The thread {thread_id} has not finished. Resume it, or use another thread.")
            await run.start(state, earlier)
            return await self._finish(run)

    async def resume(
        self,
        thread_id: str,
        answer: Any = UNSET,
        *,
        answers: Mapping[str, Any] | None = None,
        checkpoint_id: int | None = None,
        restart: bool = False,
        **options: Unpack[RunOptions],
    ) -> WorkflowResult[S]:
        """Go on after an interrupt, failure or crash, or again from a past checkpoint.

        Args:
            thread_id: The saved thread.
            answer: The answer to the one interrupt that waits. A breakpoint needs none.
            answers: Answers to several interrupts, by their ids.
            checkpoint_id: A checkpoint from `history` to go on from, in place of the newest.
            restart: Forget what the unfinished step had done, and run all of it again.
            **options: As for `run`.

        Returns:
            The state that was reached and, if the run paused again, what it waits for.

        Raises:
            ConfigError: There is no checkpointer, an answer fits no waiting interrupt, or an answer is given for a step
                that runs again.
            AgentError: The user has no such thread. The errors of `run` apply too.
        """
        async with self._open(thread_id, options) as run:
            head = await self._existing(run)
            base = head if checkpoint_id is None else run.journal.checkpoint(checkpoint_id)
            if restart or base.id != head.id:
                if answers or answer is not UNSET:
                    raise ConfigError("A step that runs again also asks again. Give the answer once it has paused.")
                await self._branch(run, base, {}, afresh=True)
            waiting = {each.id: each for each in run.journal.interrupts(run.head)}
            given, names = dict(answers or {}), ", ".join(waiting) or "none"
            if isinstance(answer, Mapping) and answer and answer.keys() <= waiting.keys():
                given |= answer
            elif answer is not UNSET:
                if len(waiting) != 1:
                    raise ConfigError(f"One answer needs one interrupt that waits. Waiting in {thread_id}: {names}.")
                given[next(iter(waiting))] = answer
            if unknown := given.keys() - waiting.keys():
                raise ConfigError(f"No interrupt {min(unknown)} waits in the thread {thread_id}. Waiting: {names}.")
            await run.answer(given or {id: True for id, each in waiting.items() if each.kind == "breakpoint"})
            return await self._finish(run)

    def run_sync(self, state: Any = None, **options: Any) -> WorkflowResult[S]:
        """Call `run` with the same arguments and wait for its result, where no event loop is running."""
        return asyncio.run(self.run(state, **options))

    async def stream(self, state: Any = None, **options: Any) -> AsyncGenerator[Event, None]:
        """Run the graph and yield its events. Leaving early cancels the run, and its errors are raised here.

        Args:
            state: The input, as for `run`.
            **options: The keywords of `run`, except `on_event`.

        Yields:
            The events of nodes and of the agents and tools in them, and last `WorkflowEnded`.
        """
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(self.run(state, on_event=queue.put_nowait, **options))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            yield WorkflowEnded(task.result())
        finally:
            await cancel_and_wait(task)

    @contextlib.asynccontextmanager
    async def _open(self, thread: str, options: RunOptions) -> AsyncIterator[Run]:
        if unknown := options.keys() - RunOptions.__optional_keys__:
            raise ConfigError(f"A run has no option {min(unknown)}; it takes {', '.join(RunOptions.__annotations__)}.")
        if not (isinstance(thread, str) and thread and "/" not in thread):
            raise ConfigError(f"{thread!r} cannot name a thread: give thread_id= text with no slash.")
        if min(concurrency := options.get("max_concurrency", MAX_CONCURRENCY), options.get("max_steps", 1)) < 1:
            raise ConfigError("max_steps and max_concurrency must be at least 1.")
        store = options.get("checkpointer", self.checkpointer)
        session, emit = options.get("session"), options.get("on_event")
        user = options.get("user", session.user if session else "local")
        deps = options.get("deps")
        if session and deps is not None and deps is not session.deps:
            raise ConfigError("A run in a session has that session's deps. Give them to agent.session(deps=...).")
        async with contextlib.AsyncExitStack() as stack:
            if session is None and self._needs_session:
                session = await stack.enter_async_context(self._own_session(store, thread, user, deps))
                stack.callback(session.agent.forget, session)
            if session:
                stack.enter_context(session.one_budget())
            if session and emit:
                stack.callback(session.events.subscribe(emit))
            steps = options.get("max_steps")
            yield Run(self, Scope(store, user, session, session.emit if session else emit, steps, concurrency), thread)

    def _own_session(self, store: Checkpointer | None, thread: str, user: str, deps: Any) -> Session:
        """With a checkpointer, the conversations of agent nodes are kept beside the checkpoints."""
        self._host = self._host or Agent(**host_options(self, {}))
        if store is None:
            return self._host.session(user=user, deps=deps, approver=pause_for_approval)
        return thread_session(self._host, store, thread, user=user, deps=deps)

    async def _finish(self, run: Run) -> WorkflowResult[S]:
        result, session = await run.finish(), run.scope.session
        return replace(result, usage=session.log.usage) if session else result

    async def _reopen(self, run: Run) -> Checkpoint | None:
        """Bring a run to the newest checkpoint of its thread. Subgraphs and `WorkflowAgent` start with this.

        Returns:
            That checkpoint, or None if the thread is new.

        Raises:
            ConfigError: The thread is at a node that this graph does not have.
        """
        if head := await run.journal.load():
            if gone := [task.node for task in head.tasks if task.node not in self.nodes]:
                raise ConfigError(f"The thread {run.journal.thread} is at {gone[0]}, which {self.name} does not have.")
            run.head = head
        return head

    async def _existing(self, run: Run) -> Checkpoint:
        if run.scope.checkpointer is None:
            raise ConfigError("Nothing was saved. Compile with a checkpointer, such as SqliteCheckpointer(path).")
        if not (head := await self._reopen(run)):
            raise AgentError(f"There is no thread {run.journal.thread} for the user {run.scope.user}.")
        return head

    # History

    async def get_state(self, thread_id: str, **options: Unpack[RunOptions]) -> Snapshot[S]:
        """Return the newest checkpoint of a thread. `options` are as for `run`.

        Raises:
            ConfigError: There is no checkpointer.
            AgentError: The user has no such thread.
        """
        async with self._open(thread_id, options) as run:
            return self._snapshot(run.journal, await self._existing(run))

    async def history(self, thread_id: str, **options: Unpack[RunOptions]) -> list[Snapshot[S]]:
        """Return every checkpoint of a thread, oldest first. `options` are as for `run`.

        Raises:
            ConfigError: There is no checkpointer.
            AgentError: The user has no such thread.
        """
        async with self._open(thread_id, options) as run:
            await self._existing(run)
            return [self._snapshot(run.journal, each) for each in run.journal.checkpoints()]

    async def update_state(
        self, thread_id: str, values: Any, *, checkpoint_id: int | None = None, **options: Unpack[RunOptions]
    ) -> Snapshot[S]:
        """Replace fields of the newest or a past state. That adds a checkpoint, from which `resume` goes on.

        Args:
            thread_id: The saved thread.
            values: The new values by field. They replace the old ones, even in a field with a reducer.
            checkpoint_id: The checkpoint to edit; by default the newest.
            **options: As for `run`.

        Returns:
            The new checkpoint.

        Raises:
            ConfigError: There is no checkpointer or no such checkpoint, or `values` does not fit the state.
            AgentError: The user has no such thread.
        """
        async with self._open(thread_id, options) as run:
            head = await self._existing(run)
            base = head if checkpoint_id is None else run.journal.checkpoint(checkpoint_id)
            await self._branch(run, base, self.schema.fields_of(values, "The edit"), afresh=base.id != head.id)
            return self._snapshot(run.journal, run.head)

    async def _branch(self, run: Run, base: Checkpoint, edits: Mapping[str, Any], *, afresh: bool) -> None:
        tasks = base.tasks
        if afresh:  # under new ids, so that no note applies
            tasks = [task._replace(id=f"{run.journal.position}.{index}") for index, task in enumerate(tasks)]
        values = self.schema.initial({**base.values, **edits})
        run.head = await run.journal.save(base, "edit", values, tasks, base.joins, set(edits))

    def _snapshot(self, journal: Journal, checkpoint: Checkpoint) -> Snapshot[S]:
        state, following = self.schema.view(checkpoint.values), tuple(task.node for task in checkpoint.tasks)
        return Snapshot(*checkpoint[:5], state, following, journal.interrupts(checkpoint))

    # Other shapes

    def as_agent(self, **options: Any) -> WorkflowAgent:
        """Return an `Agent` that runs this graph for each prompt.

        Args:
            **options: `input` and `output` as for `WorkflowAgent`, and the options of any agent.
        """
        return WorkflowAgent(self, **options)

    def as_tool(self, name: str = "", description: str = "") -> Tool:
        """Return a tool through which another agent runs this graph.

        Args:
            name: The tool's name; by default taken from the graph's.
            description: What the model is told about it; by default taken from the graph's.
        """
        return self.as_agent().as_tool(name, description)

    def arrows(self) -> list[Arrow]:
        """Return every edge that is known before the run, those from START first.

        Each has a `source`, a `target`, a `label`, and whether it is `conditional`.
        """
        arrows = [Arrow(source, target) for source, targets in self.edges.items() for target in targets]
        arrows += [Arrow(source, join.target, "join") for source, joins in self.joins.items() for join in joins]
        arrows += [Arrow(node.name, target, "", True) for node in self.nodes.values() for target in node.destinations]
        for branch in (branch for branches in self.branches.values() for branch in branches):
            routes = (branch.routes or {}).items()
            arrows += [Arrow(branch.source, to, "" if label == to else str(label), True) for label, to in routes]
        return sorted(arrows, key=lambda arrow: arrow.source != START)

    def draw(self) -> str:
        """Return the graph as text for a terminal."""
        return outline(self)

    def draw_mermaid(self) -> str:
        """Return the graph as the source of a Mermaid flowchart."""
        return mermaid(self)
