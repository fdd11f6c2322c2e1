"""Running the cases of a set, several at once and each in a folder of its own."""

from __future__ import annotations

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agent_core import (
    UI,
    Agent,
    AgentError,
    Approver,
    ConfigError,
    Json,
    Model,
    ProviderError,
    Session,
    cancel_and_wait,
    core_settings,
    describe_error,
    in_thread,
)

from . import EVAL_JUDGE_MODEL
from .caller import Caller
from .loading import Source, load_set
from .metrics import metrics_of
from .replay import Replay, map_text
from .results import CaseResult, Report, Trial
from .scoring import Plan, plan
from .spending import BudgetSpent, Spending
from .trial import Attempt
from .workspace import Blueprint, fill

MOST_REPEATS = 1000


async def evaluate(
    agent: Agent,
    source: Source,
    *,
    repeats: int = 1,
    concurrency: int = 4,
    keep: bool = False,
    user: str | None = None,
    deps: Any = None,
    approver: Approver | None = None,
    output_type: Any = None,
    **settings: Any,
) -> Report:
    """Run a set with the agent's model, plugins, tools and rights, each trial in a temporary folder.

    Args:
        agent: The agent under test.
        source: The set, as for `load_set`.
        repeats: How many trials each case gets, from 1 to 1,000.
        concurrency: The most trials that run at once.
        keep: Leave each trial's folder in place, and name it in the trial's `workspace`.
        user: Who talks to the agent, in the cases that name nobody; by default a new user for each trial.
        deps: An object for the cases with no `deps` of their own. Or a function, sync or async, that makes one for
            each trial, from the case's `deps` if it has any.
        approver: In place of the agent's.
        output_type: In place of the agent's and the cases'.
        **settings: Settings for the cases, in place of the agent's.

    Returns:
        The report. A trial that broke is in it with the status "error".

    Raises:
        ConfigError: The set, an argument or a setting is not valid.
        ProviderError: The provider refused the key or the quota is spent, so every case would fail.
        AgentError: The trials and their judge have together spent `max_cost`.
    """
    caller = Caller(user, deps, approver, output_type)
    return await Runner(agent, source, repeats, concurrency, keep, caller, settings).run()


class Runner:
    """`report()` holds what has finished, also after `run` was interrupted."""

    def __init__(
        self,
        agent: Agent,
        source: Source,
        repeats: int = 1,
        concurrency: int = 4,
        keep: bool = False,
        caller: Caller | None = None,
        settings: Json | None = None,
        judge: Agent | None = None,
        spending: Spending | None = None,
    ) -> None:
        """`judge` is the agent whose settings name the judge model, if not the one under test."""
        settings = settings or {}
        self._caller, self._judge = caller or Caller(), judge or agent
        if not (1 <= repeats <= MOST_REPEATS and concurrency >= 1):
            raise ConfigError(f"Repeats must be from 1 to {MOST_REPEATS:,}, and concurrency at least 1.")
        self._agent, self._set, self._settings = agent, load_set(source), settings
        self._repeats, self._concurrency, self._keep = repeats, concurrency, keep
        metrics = metrics_of(agent)
        self._plans = [plan(case, metrics) for case in self._set.cases]
        for case in self._set.cases:
            if case.folder and not os.path.isdir(case.folder):
                raise ConfigError(f"Case {case.id}: the folder {case.folder} does not exist.")
        self.total = len(self._plans) * repeats
        self._trials: dict[str, list[Trial]] = {case.id: [] for case in self._set.cases}
        self._spending = spending or spending_for(agent, settings)
        self._judge_tokens, self._model_name = 0, "replay"
        self._started, self._clock = datetime.now(UTC), time.perf_counter()

    async def run(self, on_trial: Callable[[Trial], None] = lambda trial: None, ui: UI | None = None) -> Report:
        await self._agent.open()
        if any(not (case.is_replay or case.is_trace) for case in self._set.cases):
            async with _bare_session(self._agent, self._agent.resolve_model(), ui) as session:
                self._model_name = session.model.name
                await session.models.context_window()  # a model that must first be loaded does so on no case's clock
        blueprint = Blueprint(self._agent, await self._skill_roots() | self._settings)
        queue = (each for _ in range(self._repeats) for each in self._plans)

        async def work() -> None:
            for each in queue:
                trial = await self._trial(each, blueprint)
                self._trials[each.case.id].append(trial)
                on_trial(trial)

        workers = [asyncio.create_task(work()) for _ in range(min(self._concurrency, self.total))]
        try:
            await asyncio.gather(*workers)
        finally:
            await cancel_and_wait(*workers)
        return self.report()

    @property
    def finished(self) -> int:
        return sum(map(len, self._trials.values()))

    def report(self, stopped: str = "") -> Report:
        done = ((case, self._trials[case.id]) for case in self._set.cases)
        return Report(
            name=self._set.name,
            model=self._model_name,
            started=self._started.isoformat(timespec="seconds"),
            seconds=time.perf_counter() - self._clock,
            stopped=stopped,
            judge_tokens=self._judge_tokens,
            cases=[CaseResult(id=case.id, prompt=case.turns[0].prompt, trials=ran) for case, ran in done if ran],
        )

    async def _skill_roots(self) -> dict[str, Any]:
        """The agent under test has the skills that it has at home, though it works elsewhere as another user."""
        agent = self._agent
        if "skill_roots" not in agent.settings.declared:
            return {}
        given = await agent.session().call_hook("register_skill_roots")
        folders = [agent.settings.project / ".agents/skills", *(agent.cwd / root for roots in given for root in roots)]
        return {"skill_roots": [*agent.settings["skill_roots"], *(str(each) for each in folders if each.is_dir())]}

    async def _trial(self, plan: Plan, blueprint: Blueprint) -> Trial:
        case, started = plan.case, time.perf_counter()
        scratch = Path(tempfile.mkdtemp(prefix="agent-eval-")).resolve()
        root = scratch / (Path(case.origin).name.lstrip(".~") or "workspace")
        replay = Replay(case, root) if case.is_replay or case.is_trace else None
        attempt = Attempt(plan, replay, self._ask_judge, self._caller.output_type)
        trial, model = attempt.trial, replay or self._agent.resolve_model()
        limits = self._limits(plan)
        try:
            await in_thread(fill, root, case, replay)
            folders = (root / (case.cwd or ""), scratch / ".state")
            agent = blueprint.build(model, *folders, attempt, self._spending, self._caller.approver, limits)
            deps = await self._caller.deps_for(case, agent)
            async with agent, agent.session(user=self._caller.user_for(case), deps=deps) as session:
                with self._spending.counting(session):
                    await attempt.run(session)
        except Exception as error:
            is_shut_out = isinstance(error, ProviderError) and error.kind in ("auth", "quota")
            if is_shut_out or isinstance(error, ConfigError | BudgetSpent):
                raise  # every other case would fail in the same way
            trial.status, trial.reason = "error", describe_error(error)
        finally:
            if self._keep:
                trial.workspace = str(root)
            else:
                await in_thread(shutil.rmtree, scratch, ignore_errors=True)
        trial.seconds = time.perf_counter() - started
        return Trial.model_validate(map_text(trial.model_dump(), self._presentable))

    def _limits(self, plan: Plan) -> dict[str, Any]:
        """A case may lower the user's limit on steps, but not raise it."""
        if plan.case.is_replay:  # the recording bounds it, and holds no summaries
            return {"auto_compress": False, "max_steps": 10**9, "max_repeats": 10**9}
        allowed = self._settings.get("max_steps") or self._agent.settings[core_settings.MAX_STEPS]
        return {"max_steps": min(allowed, plan.case.max_steps or allowed)}

    def _presentable(self, text: str) -> str:
        return str(self._agent.secrets.mask(text)).encode(errors="replace").decode()

    async def _ask_judge(self, system: str, prompt: str) -> str:
        agent = self._judge
        self._spending.check()
        judge = agent.resolve_model(agent.settings.get(EVAL_JUDGE_MODEL))
        text, tokens = await ask(agent, judge, system, prompt, self._spending)
        self._judge_tokens += tokens
        return text


def spending_for(agent: Agent, settings: Json) -> Spending:
    return Spending(settings.get("max_cost", agent.settings[core_settings.MAX_COST]))


@asynccontextmanager
async def _bare_session(agent: Agent, model: Model, ui: UI | None = None) -> AsyncIterator[Session]:
    """With the user's settings but none of their plugins, so that none of those acts on it."""
    without: Json = dict.fromkeys(("tools", "plugins", "handoffs", "input_guards", "output_guards"), ())
    without |= dict.fromkeys(("approver", "store", "runner", "services", "deps_type"))
    bare = agent.derive(model=model, ui=ui, **without)
    async with bare, bare.session() as session:
        yield session


async def ask(
    agent: Agent, model: Model, system: str, prompt: str, spending: Spending | None = None
) -> tuple[str, int]:
    """One reply, and its tokens."""
    async with _bare_session(agent, model) as session:
        with (spending or Spending(None)).counting(session):
            reply = await session.complete(agent.secrets.mask(prompt), system=system, purpose="evaluation")
    if reply.truncated:
        raise AgentError(f"The reply of {model.name} was cut off. Raise max_tokens, or choose another model.")
    return reply.text, reply.usage.total_tokens if reply.usage else 0
