"""The engine that users configure. `driver.py` takes the steps of each run."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any, Self

from agent_core import Agent, ConfigError, Json, RunResult, Session, Tool, ToolCall, ToolResult, Turn, hookimpl

from .breaker import Breakers
from .conversation import take_turn
from .decisions import Planner
from .driver import Driver
from .ledger import Run
from .planners import ModelPlanner
from .rules import DEFAULT_TRANSITIONS, Rules


class Engine:
    """A planner proposes each step, and the engine takes it only if the rules allow.

    Args:
        planner: Decides each step; by default a `ModelPlanner`.
        eligibility: For each state, the tools that may be called in it.
        transitions: For each state, the states that may follow it.
        budgets: Limits by name, for one run.
        costs: For each tool, what one call takes from each budget.
        max_steps: The most decisions in one run.
        approval_risk: A tool of this risk or more waits for a person's yes.
        stop_on_tool_error: Whether a failed call fails the run, or goes back to the planner.
        tool_timeout: Seconds for a tool of `tools=` that states no limit of its own.
        breaker_threshold: How many failures in a row take a tool out of use.
        breaker_cooldown: Seconds until it is tried again.
        plugins: As for `Agent`.
        **options: Any other keyword of `Agent`, such as `model`, `tools`, `approver` or `store`.

    Attributes:
        planner: As given.
        max_steps: As given.
        stop_on_tool_error: As given.
        tool_timeout: As given.
        rules: The transitions, eligibility, budgets and costs, checked.
        breakers: Which tools are out of use.
        agent: The agent whose sessions hold the runs.

    Raises:
        ConfigError: The rules name a state or budget that does not exist.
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
        self.agent = Agent(
            plugins=[*([plugins] if isinstance(plugins, str) else plugins), _Execution()],
            runner=_EngineRunner(self),
            **options,
        )
        self._busy: set[tuple[str, str]] = set()

    async def run(self, goal: str, *, variables: Json | None = None, run_id: str | None = None, **options: Any) -> Run:
        """Work until the run completes, fails or pauses. A failure is the run's `status`, not an exception.

        Args:
            goal: What the planner is to achieve.
            variables: JSON data that the planner can read.
            run_id: By default a new one.
            **options: As for `Agent.session`, such as `user`.

        Raises:
            ConfigError: A run of that id exists, or is under way.
        """
        async with self._open(run_id, options) as driver:
            if driver.run.ledger:
                raise ConfigError(f"The run {run_id} exists. Resume it, or choose another id.")
            await driver.start(goal, variables or {})
            run = await driver.drive()
        if run.status != "paused" and not run_id:  # nobody will come back to it, and a service must not grow
            self.agent.forget(driver.session)
        return run

    def run_sync(self, goal: str, **options: Any) -> Run:
        """`run` for a plain script, with the same arguments."""
        return asyncio.run(self.run(goal, **options))

    async def resume(self, run_id: str, answer: Any = None, **options: Any) -> Run:
        """Give a paused run its `answer`, or go on with one that was cut off. `options` are as for `run`.

        Raises:
            ConfigError: There is no such run, it is under way, or the answer is none of its options.
        """
        async with self._open(run_id, options) as driver:
            _existing(driver.run)
            if answer is not None:
                await driver.answer(answer)
            return await driver.drive()

    async def get(self, run_id: str, **options: Any) -> Run:
        """A stored run as it stands. Raises `ConfigError` if there is none."""
        async with self.agent.session(run_id, **options) as session:
            return _existing(Driver(self, session).run)

    def as_agent(self) -> Agent:
        """An `Agent` that takes each prompt as the goal of a run, and answers with that run's summary."""
        return self.agent

    def as_tool(self, name: str = "", description: str = "") -> Tool:
        """`as_agent()` as another agent's tool, by default with that agent's name and description."""
        return self.agent.as_tool(name, description)

    async def __aenter__(self) -> Self:
        await self.agent.open()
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


class _EngineRunner:
    """Takes each prompt of the engine's agent as a run's goal."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def run(self, session: Session, turn: Turn) -> RunResult:
        return await take_turn(await _driver_of(self._engine, session), turn)


class _Execution:
    """Hands the driver each call that has passed the gate."""

    @hookimpl
    def wrap_execute(
        self, session: Session, call: ToolCall, tool: Tool, proceed: Callable[[], Awaitable[ToolResult]]
    ) -> Awaitable[ToolResult]:
        driver: Driver | None = session.state.get("planner")
        return driver.execute(call, tool, proceed) if driver else proceed()
