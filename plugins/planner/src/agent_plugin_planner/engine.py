"""The engine that users configure. `driver.py` takes the steps of each run."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any, Self

from agent_core import Agent, ConfigError, Json, Message, RunResult, Session, Tool, ToolCall, ToolResult, hookimpl

from .breaker import Breakers
from .conversation import converse
from .decisions import Planner
from .driver import Driver
from .ledger import Run
from .planners import ModelPlanner
from .rules import DEFAULT_TRANSITIONS, Rules


class Engine:
    """A planner proposes each step, and the engine takes it only if the policy allows.

    Any other keyword, such as `model`, `tools`, `approver`, `plugins` or `store`, is one of `Agent`.
    """

    def __init__(
        self,
        planner: Planner | None = None,
        *,
        eligibility: Mapping[str, Iterable[str]] | None = None,
        transitions: Mapping[str, Iterable[str]] = DEFAULT_TRANSITIONS,
        budgets: Mapping[str, float] | None = None,
        costs: Mapping[str, Mapping[str, float]] | None = None,
        max_steps: int = 100,
        approval_risk: str = "high",
        stop_on_tool_error: bool = True,
        tool_timeout: float | None = 30,
        breaker_threshold: int = 5,
        breaker_cooldown: float = 30,
        plugins: str | Iterable[Any] = (),
        **options: Any,
    ) -> None:
        self.planner = planner or ModelPlanner()
        self.rules = Rules(transitions, eligibility or {}, budgets or {}, costs or {}, approval_risk)
        self.max_steps, self.stop_on_tool_error, self.tool_timeout = max_steps, stop_on_tool_error, tool_timeout
        self.breakers = Breakers(breaker_threshold, breaker_cooldown)
        self.agent = Agent(plugins=[*([plugins] if isinstance(plugins, str) else plugins), _Execution(self)], **options)
        self._busy: set[tuple[str, str]] = set()

    async def run(self, goal: str, *, variables: Json | None = None, run_id: str | None = None, **options: Any) -> Run:
        """Work until the run completes, fails or pauses. `options` are those of a session, such as `user`."""
        async with self._open(run_id, options) as driver:
            if driver.run.ledger:
                raise ConfigError(f"The run {run_id} exists. Resume it, or choose another id.")
            await driver.start(goal, variables or {})
            run = await driver.drive()
        if run.status != "paused" and not run_id:  # nobody will come back to it, and a service must not grow
            self.agent.memory_store.discard(options.get("user", "local"), run.id)
        return run

    def run_sync(self, goal: str, **options: Any) -> Run:
        return asyncio.run(self.run(goal, **options))

    async def resume(self, run_id: str, answer: Any = None, **options: Any) -> Run:
        """Answer a paused run, or go on with one that was cut off."""
        async with self._open(run_id, options) as driver:
            _existing(driver.run)
            if answer is not None:
                await driver.answer(answer)
            return await driver.drive()

    async def get(self, run_id: str, **options: Any) -> Run:
        async with self.agent.session(run_id, **options) as session:
            return _existing(Driver(self, session).run)

    def as_agent(self) -> Agent:
        """An `Agent` that takes each prompt as the goal of a run, and answers with that run's summary."""
        return self.agent

    def as_tool(self, name: str = "", description: str = "") -> Tool:
        return self.agent.as_tool(name, description)

    async def __aenter__(self) -> Self:
        await self.agent.open_services()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.agent.aclose()

    @contextlib.asynccontextmanager
    async def _open(self, run_id: str | None, options: Json) -> AsyncIterator[Driver]:
        session = self.agent.session(run_id, **options)
        if (key := (session.user, session.id)) in self._busy:
            raise ConfigError(f"The run {run_id} is under way already.")
        self._busy.add(key)
        try:
            async with session:
                yield await _driver_of(self, session)
        finally:
            self._busy.discard(key)


async def _driver_of(engine: Engine, session: Session) -> Driver:
    driver = Driver(engine, session, session.state.get("planner"))
    await driver.govern_tools()
    session.state["planner"] = driver
    return driver


def _existing(run: Run) -> Run:
    if not run.ledger:
        raise ConfigError(f"There is no run {run.id}. To keep runs between processes, pass plugins=['sessions'].")
    return run


class _Execution:
    """Has a driver answer the prompts of the engine's agent, and hands it each call that has passed the gate."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @hookimpl(trylast=True)
    async def wrap_run(
        self,
        session: Session,
        prompt: Message | None,
        answers: Mapping[str, Any],
        proceed: Callable[[Message | None], Awaitable[RunResult]],
    ) -> RunResult:
        if session.parent and session.parent.agent is session.agent:  # a sub-agent that one of the tools started
            return await proceed(prompt)
        result = await converse(session, await _driver_of(self._engine, session), prompt, answers)
        if result.pending:
            return result
        if said_meanwhile := session.inbox.steering or session.inbox.follow_ups:
            return await self.wrap_run(session, said_meanwhile.pop(0), {}, proceed)
        closing = await proceed(None)  # asks no model, unless an `output_type` is wanted that the text does not fit
        return result if closing.output is None else closing

    @hookimpl
    def wrap_execute(
        self, session: Session, call: ToolCall, tool: Tool, proceed: Callable[[], Awaitable[ToolResult]]
    ) -> Awaitable[ToolResult]:
        driver: Driver | None = session.state.get("planner")
        return driver.execute(call, tool, proceed) if driver else proceed()
