"""One run of a graph, in steps: all ready nodes run together, their updates are folded in, and edges pick the next."""

from __future__ import annotations

import asyncio
import inspect
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_core import (
    AgentError,
    Approval,
    ConfigError,
    Event,
    Json,
    LimitExceeded,
    Notice,
    Session,
    Suspend,
    cancel_and_wait,
    describe_error,
    in_thread,
    resolve,
    suggestion,
)

from .checkpoints import Checkpointer
from .context import UNKNOWN_OUTCOME, NodeContext, Paused, current_node
from .events import NodeEnded, NodeStarted, NodeStatus
from .journal import Checkpoint, Journal, Task
from .state import add_messages
from .values import END, START, UNSET, Command, Interrupt, Send, ToParent, WorkflowResult

if TYPE_CHECKING:
    from .compiled import CompiledGraph
    from .nodes import Node

Outcome = tuple[Json, Sequence[str | Send | ToParent]]  # a node's update, and where it said to go
_DEFERRED = "__deferred__"  # among a checkpoint's joins: the nodes that wait for all others
MAX_CONCURRENCY = 1000
MOST_THREADS = 64
_STEPS_BETWEEN_BREATHS = 16


class Scope(NamedTuple):
    """What a run shares with its subgraphs."""

    checkpointer: Checkpointer | None
    user: str
    session: Session | None
    emit: Callable[[Event], None] | None
    max_steps: int | None  # in place of each graph's own
    max_concurrency: int

    @property
    def is_job(self) -> bool:
        """Whether a crash is recovered from with nobody deciding to. The runner of a job marks its session."""
        session = self.session
        while session and "durable" not in session.state:
            session = session.parent
        return session is not None


class Run:
    def __init__(self, graph: CompiledGraph[Any], scope: Scope, thread: str, parent: str = "") -> None:
        self.graph, self.scope, self.parent = graph, scope, parent
        self.journal = Journal(scope.checkpointer, graph._codec, scope.user, thread)
        self.head: Checkpoint
        self.for_parent: list[ToParent] = []  # any of these ends the run
        self._steps = 0
        self._waiting: list[Interrupt] = []
        self._abandoned = False
        self._loop = asyncio.get_running_loop()
        self._threads = asyncio.Semaphore(MOST_THREADS)
        store = scope.checkpointer
        self.is_job = scope.is_job
        self._needs_loop = bool(scope.emit or (store and inspect.iscoroutinefunction(store.append)))

    def path_of(self, task: Task) -> str:
        return f"{self.parent}/{task.id}" if self.parent else task.id

    async def start(self, given: Any, earlier: Checkpoint | None) -> None:
        """Begin at START, with the state that the thread had come to if it has run before."""
        schema, update = self.graph.schema, self.graph.schema.fields_of(given, "The input")
        if not self.parent and "user_input" in update and schema.reducers.get("messages") is add_messages:
            update = {"messages": [update["user_input"]], "last_response": ""} | update  # a new turn
            update = {name: value for name, value in update.items() if schema.has(name)}
        updates = [(START, update)]
        values = schema.apply(earlier.values, updates) if earlier else schema.initial(update)
        tasks, joins = await self.plan(values, {START: []}, {})
        self.head = await self.journal.save(earlier, "input", values, tasks, joins, schema.replaced(updates))

    async def answer(self, answers: Mapping[str, Any]) -> None:
        """Save the answers that are awaited, and ignore the rest."""
        for each in self.journal.interrupts(self.head):
            if each.id in answers and (each.kind != "breakpoint" or Approval.of(answers[each.id]).allowed):
                await self.journal.note(each.id.partition("/")[0], f"answer {each.id}", answers[each.id])

    async def finish(self) -> WorkflowResult[Any]:
        """Take steps until nothing is left to run, or something waits for a person."""
        try:
            while self.head.tasks and not (self._waiting or self.for_parent):
                if self._fits_a_thread():
                    await in_thread(self._step_in_this_thread)
                else:
                    await self._step(inline=False)
                    if not self._steps % _STEPS_BETWEEN_BREATHS:
                        await asyncio.sleep(0)  # nodes that never wait must not shut out other tasks, or a cancel
        finally:
            self._abandoned = True
        if not (self._waiting or self.for_parent):
            self._warn_of_unfinished_joins()
        state = self.graph.schema.view(self.head.values)
        status: Any = "paused" if self._waiting else "done"
        return WorkflowResult(state, status, self.journal.thread, self._steps, tuple(self._waiting))

    @property
    def _is_resumed(self) -> bool:
        """Whether the step that is due was planned by an earlier run, or by an edit."""
        return self.head.source == "edit" or self.journal.was_loaded(self.head)

    def _fits_a_thread(self) -> bool:
        tasks = self.head.tasks
        if self._is_resumed:
            return False
        return len(tasks) == 1 and not self._needs_loop and tasks[0].node in self.graph._loopless

    def _step_in_this_thread(self) -> None:
        """A sync node may block, so it needs a thread. Staying there for the next one saves most of a step's cost."""
        while self._fits_a_thread() and not (self._waiting or self._abandoned or self.for_parent):
            _run_without_loop(self._step(inline=True))

    async def _step(self, inline: bool) -> None:
        head, schema = self.head, self.graph.schema
        if self._steps >= (limit := self.scope.max_steps or self.graph.max_steps):
            for task in head.tasks:
                await self.journal.note(task.id, "running", False)
            raise LimitExceeded(
                f"The workflow {self.graph.name} stopped at its limit of {limit:,} steps, before "
                f"{head.tasks[0].node}. Give its loop a way out, or raise max_steps."
            )
        alone = len(head.tasks) == 1
        outcomes = [await self._perform(head.tasks[0], inline)] if alone else await self._together(head.tasks)
        if self._waiting or self._abandoned:
            return
        finished: dict[str, list[str | Send]] = {}
        updates = []
        for task, outcome in zip(head.tasks, outcomes, strict=True):
            assert outcome
            updates.append((task.node, outcome[0]))
            targets = finished.setdefault(task.node, [])
            for target in outcome[1]:
                if isinstance(target, ToParent):
                    self.for_parent.append(target)
                else:
                    targets.append(target)
        if self.for_parent:  # the step stays open, so that after a crash its notes give the same commands again
            if alone:
                await self.journal.note(head.tasks[0].id, "done", outcomes[0])
            return
        values = schema.apply(head.values, updates)
        try:
            tasks, joins = await self.plan(values, finished, head.joins)
        except (Exception, asyncio.CancelledError):
            if alone:  # otherwise the checkpoint stands in for this note
                await self.journal.note(head.tasks[0].id, "done", outcomes[0])
            raise
        self.head = await self.journal.save(head, "step", values, tasks, joins, schema.replaced(updates))
        self._steps += 1

    async def _together(self, tasks: list[Task]) -> list[Outcome | None]:
        outcomes: list[Outcome | None] = [None] * len(tasks)
        queue = (each for each in enumerate(tasks))
        unstoppable: set[Any] = set()

        async def work() -> None:
            worker = asyncio.current_task()
            for index, task in queue:
                (unstoppable.discard if self.graph.nodes[task.node].is_async else unstoppable.add)(worker)
                outcomes[index] = await self._perform(task, inline=False, keep=True)

        workers = [asyncio.create_task(work()) for _ in range(min(len(tasks), self.scope.max_concurrency))]
        try:
            await asyncio.gather(*workers)
        except Exception:
            queue.close()
            if self.scope.checkpointer:  # a thread runs to its end anyway, and resuming must not repeat its work
                await cancel_and_wait(*(each for each in workers if each not in unstoppable))
                await asyncio.wait(workers)
            raise
        finally:
            await cancel_and_wait(*workers)
        if self._waiting:
            self._waiting = list(self.journal.interrupts(self.head))  # in the order of the tasks
        return outcomes

    async def _perform(self, task: Task, inline: bool, keep: bool = False) -> Outcome | None:
        """Run a task unless it has run before. None means that it waits for a person."""
        journal, node, emit = self.journal, self.graph.nodes[task.node], self.scope.emit
        if journal.has_notes(task.id):
            if done := journal.read(task.id, "done"):
                return done[0], done[1]
            waits = [Interrupt(*each) for each in journal.read(task.id, "waits", ())]
            if waits and all(journal.read(task.id, f"answer {each.id}", UNSET) is UNSET for each in waits):
                self._waiting += waits
                return None
        started = time.perf_counter()
        if emit:
            emit(NodeStarted(self.graph.name, task.node, self.path_of(task), self.parent, self.head.step + 1))
        status: NodeStatus = "cancelled"
        outcome, problem = None, ""
        try:
            if task.held:
                NodeContext(self, task, 0)._wait_for("break", f"Go on with {task.node}?", "breakpoint")
            state = self.graph.schema.view(self.head.values) if task.arg is UNSET else task.arg
            key = node.cache.key(self.scope.user, state, self.graph._codec) if node.cache else ""
            deps = self.scope.session.deps if node.needs_session and self.scope.session else None
            if node.cache and (outcome := node.cache.get(key, deps, self.graph._codec)):
                status = "cached"
            else:
                outcome = await self._attempt(node, task, state, inline)
                if node.cache and not journal.read(task.id, "waits"):  # a person's answer is for one run only
                    node.cache.put(key, deps, outcome, self.graph._codec)
                status = "done"
            if keep:
                await journal.note(task.id, "done", outcome)
        except Paused as pause:
            await journal.note(task.id, "waits", [list(each) for each in pause.interrupts])
            self._waiting += pause.interrupts
            status = "paused"
        except Exception as error:
            error.add_note(f"In the node {task.node} of the workflow {self.graph.name}.")
            status, problem = "failed", describe_error(error)
            if node.idempotent is None and not isinstance(error, TimeoutError) and self._is_unmarked(task):
                await journal.note(task.id, "running", False)
            raise
        finally:
            if emit:
                seconds, update = time.perf_counter() - started, outcome[0] if outcome else None
                emit(NodeEnded(self.graph.name, task.node, self.path_of(task), status, seconds, update, problem))
        return outcome

    async def _attempt(self, node: Node, task: Task, state: Any, inline: bool) -> Outcome:
        attempt, lengths = 0, self.graph.schema.lengths(self.head.values)
        while True:
            attempt += 1
            context = NodeContext(self, task, attempt)
            token = current_node.set(context)
            try:
                if inline:
                    value = node.action(state, context)
                    if type(value) is not dict and inspect.isawaitable(value):  # from a lambda around an async call
                        value = asyncio.run_coroutine_threadsafe(resolve(value), self._loop).result()
                else:
                    careful = self.is_job or self._is_resumed
                    repeatable = not careful if node.idempotent is None else node.idempotent
                    value = await (self._call if repeatable else self._call_once)(node, state, context)
                goto: Any = ()
                if type(value) is Command:
                    value, goto = self._read_command(node, value)
                update = self.graph.schema.fields_of(value, f"The update from {node.name}")
                for name, length in lengths.items():
                    if (items := update.get(name)) is self.head.values[name]:  # as by `return state`: add what is new
                        update = update | {name: items[length:]}
                        del items[length:]
                return update, goto
            except Suspend as error:
                raise AgentError(
                    f"The node {node.name} raised Suspend. In a node, use interrupt() or context.call_tool()."
                ) from error
            except Exception as error:
                await context._forget_failed_calls()
                if not node.retry or (delay := node.retry.delay(attempt, error)) is None:
                    raise
            finally:
                current_node.reset(token)
            await asyncio.sleep(delay)

    def _read_command(self, node: Node, command: Command[Any]) -> tuple[Any, Sequence[str | Send | ToParent]]:
        goto = [command.goto] if isinstance(command.goto, str | Send) else list(command.goto)
        if command.graph is None:
            return command.update, goto
        if command.graph != Command.PARENT:
            raise ConfigError(f"The node {node.name} gave graph={command.graph!r}. It takes only Command.PARENT.")
        if not self.parent:
            raise ConfigError(f"The node {node.name} used Command.PARENT, but {self.graph.name} is no subgraph here.")
        return None, [ToParent(command.update, goto)]

    def _is_unmarked(self, task: Task) -> bool:
        return self.journal.read(task.id, "running") is None

    async def _call_once(self, node: Node, state: Any, context: NodeContext) -> Any:
        task = context._graph_task.id
        # To save a write for each step, a first try is not marked. So a resumed task that has left no word was running.
        unmarked = node.idempotent is None and not self.is_job and self._is_unmarked(context._graph_task)
        if unmarked and self.journal.was_due(context._graph_task) and not self.journal.read(task, "waits"):
            await self.journal.note(task, "running", True)
        what, ask = f"The node {node.name}", node.idempotent is None
        if self.journal.read(task, "running") and not await context._may_repeat(what, ask=ask):
            raise ConfigError(f"The node {node.name} {UNKNOWN_OUTCOME}")
        await self.journal.note(task, "running", True)
        try:
            return await self._call(node, state, context)
        except (Paused, Exception) as error:
            if not isinstance(error, TimeoutError):  # it is known how the node ended
                await self.journal.note(task, "running", False)
            raise

    async def _call(self, node: Node, state: Any, context: NodeContext) -> Any:
        if node.timeout is None:
            return await (node.action(state, context) if node.is_async else self._in_thread(node, state, context))
        try:
            async with asyncio.timeout(node.timeout) as deadline:
                return await (node.action(state, context) if node.is_async else self._in_thread(node, state, context))
        except TimeoutError:
            if deadline.expired():
                raise TimeoutError(f"The node {node.name} timed out after {node.timeout:g} s.") from None
            raise

    async def _in_thread(self, node: Node, state: Any, context: NodeContext) -> Any:
        async with self._threads:
            return await resolve(await in_thread(node.action, state, context))

    async def plan(
        self, values: Json, finished: Mapping[str, Iterable[str | Send]], joins: Mapping[str, list[str]]
    ) -> tuple[list[Task], dict[str, list[str]]]:
        """The tasks that follow the finished nodes, and the joins that still wait."""
        graph, waiting = self.graph, dict(joins)
        targets: list[str | Send] = []
        for name, goto in finished.items():
            targets += goto
            targets += graph.edges.get(name, ())
            for branch in graph.branches.get(name, ()):
                choice = branch.router(graph.schema.view(values))
                targets += branch.targets(await choice if branch.is_async else choice)
            for join in graph.joins.get(name, ()):
                waiting[join.name] = sorted({*waiting.get(join.name, ()), name})
                if len(waiting[join.name]) == len(join.sources):
                    del waiting[join.name]
                    targets.append(join.target)
        if deferred := self._deferred(targets, waiting.pop(_DEFERRED, [])):
            targets = [target for target in targets if target != END and target not in deferred]
            if targets:
                waiting[_DEFERRED] = deferred
            else:
                targets += deferred
        tasks: list[Task] = []
        named = {END}
        stop = not graph.interrupt_after.isdisjoint(finished)
        for target in targets:
            name, arg = (target.node, target.arg) if isinstance(target, Send) else (target, UNSET)
            if arg is UNSET and name in named:
                continue
            if name not in graph.nodes:
                hint = suggestion(str(name), graph.nodes)
                raise ConfigError(f"After {', '.join(finished)} the workflow went to {name!r}, which is no node.{hint}")
            if arg is UNSET:
                named.add(name)
            tasks.append(
                Task(f"{self.journal.position}.{len(tasks)}", name, stop or name in graph.interrupt_before, arg)
            )
        return tasks, waiting

    def _deferred(self, targets: list[str | Send], earlier: list[str]) -> list[str]:
        if not (earlier or self.graph._deferred):
            return []
        due = [target for target in targets if isinstance(target, str) and target in self.graph._deferred]
        return list(dict.fromkeys([*earlier, *due]))

    def _warn_of_unfinished_joins(self) -> None:
        for name, arrived in self.head.joins.items():
            text = f"The workflow {self.graph.name} ended while the join {name} had only {', '.join(arrived)}."
            if self.scope.emit:
                self.scope.emit(Notice(text))
            else:
                logging.getLogger(__package__).warning("%s", text)


def _run_without_loop(coroutine: Coroutine[Any, Any, None]) -> None:
    try:
        coroutine.send(None)
    except StopIteration:
        return
    raise AgentError("A checkpointer's sync `append` returned something to wait for. Make it `async def`.")
