"""One run's steps. Each is read back from the ledger, so a fresh process goes on exactly where another stopped."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from agent_core import (
    Approval,
    ApprovalPause,
    ApprovalRequest,
    ConfigError,
    Entry,
    Json,
    LimitExceeded,
    Pending,
    Session,
    Suspend,
    Tool,
    ToolCall,
    ToolResult,
    core_settings,
    resolve,
    to_json,
)

from . import LEDGER_ENTRY
from .decisions import Decision, PlanRequest
from .ledger import FORMAT, LedgerEntry, Run
from .rules import State, check_known

if TYPE_CHECKING:
    from .engine import Engine

_CONCLUSIONS = {"state_transition", "tool_result", "human_input_response", "tool_error"}


class Stop(Exception):
    """The run fails, for this reason."""


class Driver:
    def __init__(self, engine: Engine, session: Session, earlier: Driver | None = None) -> None:
        """`earlier` drove this session before, and has governed its tools already."""
        self._engine, self._rules, self.session = engine, engine.rules, session
        self.run = Run(session.id)
        for entry in session.entries(LEDGER_ENTRY):
            self._follow(entry)
        self._approver = session.approver
        self._tools: dict[str, Tool] = earlier._tools if earlier else {}
        self._cache: dict[str, ToolResult] = {}
        self._executing = False

    async def _record(self, type: str, /, **details: Any) -> None:
        state = self._rules.first if type == "run_started" else self.run.state
        data = {"format": FORMAT, "type": type, "state": state, "details": details}
        self._follow(await self.session.append(LEDGER_ENTRY, data))

    def _follow(self, entry: Entry) -> None:
        if entry.data.get("type") == "run_started":  # a conversation has a run for each prompt
            self.run = Run(self.session.id)
        self.run.follow(entry)

    async def start(self, goal: str, variables: Json) -> None:
        await self._record("run_started", goal=goal, variables=variables, used_before=self._used())

    async def answer(self, answer: Any) -> None:
        if not (question := self.run.question):
            raise ConfigError(f"The run {self.run.id} waits for no answer: it is {self.run.status}.")
        if question.options:
            matching = [option for option in question.options if option.casefold() == str(answer).strip().casefold()]
            if not matching:
                raise ConfigError(f"{answer!r} is not one of the options: {', '.join(question.options)}.")
            answer = answer if answer in matching else matching[0]
        if question.kind == "approval":
            approval = Approval.of(answer)
            if approval.allowed and approval.arguments:
                raise ConfigError("A planner's paused call cannot be edited. Say yes or no.")
            await self._record("approval_result", approved=approval.allowed, reason=approval.reason)
            answer = approval.allowed
        await self._record("run_resumed", answer=answer)

    async def drive(self) -> Run:
        session = self.session
        if "cost" in self._rules.budgets and session.settings[core_settings.MAX_COST] is None:
            session.settings[core_settings.MAX_COST] = self._rules.budgets[
                "cost"
            ]  # so the core refuses a model with no price
        session.approver = self._approve
        try:
            with session.one_budget():
                await self._take_steps()
        finally:
            session.approver = self._approver
        return self.run

    async def _take_steps(self) -> None:
        while self.run.status == "running":
            try:
                await self._step()
            except (Stop, LimitExceeded) as stop:
                await self._charge_usage()
                await self._record("run_failed", reason=str(stop))
            except Exception as error:
                error.add_note(f"The run can go on with resume({self.run.id!r}).")
                raise

    async def govern_tools(self) -> None:
        session = self.session
        offered = await session.toolbox.refresh()
        wanted = {name for names in self._rules.eligibility.values() for name in names}
        check_known("tool", [*wanted, *self._rules.costs], session.toolbox.known)
        for name in wanted & offered.keys() - self._tools.keys():
            own = name in session.toolbox.own  # a plugin's tool, such as bash, keeps its own idea of too long
            self._tools[name] = self._rules.governed(offered[name], self._engine.tool_timeout if own else None)
            session.toolbox.add(self._tools[name], grant=False)

    async def _step(self) -> None:
        step = self.run.this_step()
        if step and step[-1].type == "tool_error" and (self._engine.stop_on_tool_error or step[-1].details["fatal"]):
            raise Stop(f"{step[-1].details['tool_name']}: {step[-1].details['text']}")
        if not step or any(entry.type in _CONCLUSIONS for entry in step):
            await self._decide()
            step = self.run.this_step()
        decision = step[0].details
        match decision["type"]:
            case "call_tool":
                await self._call(decision["tool_name"], decision["input"], step)
            case "ask_human" if answered := [entry for entry in step if entry.type == "run_resumed"]:
                await self._record("human_input_response", question=decision["question"], **answered[0].details)
            case "ask_human":
                await self._record("human_input_request", question=decision["question"], options=decision["options"])
                await self._record(
                    "run_paused", kind="question", prompt=decision["question"], options=decision["options"]
                )
            case "transition" if decision["to_state"] not in (State.DONE, State.FAILED):
                self._check_move(decision["to_state"])
                await self._record("state_transition", to_state=decision["to_state"], reason=decision["reason"])
            case "fail" | "transition" if decision.get("to_state") != State.DONE:
                raise Stop(decision["reason"] or "The planner gave up.")
            case _:
                self._check_move(State.DONE)
                summary = decision.get("summary", decision.get("reason"))
                await self._record("run_completed", summary=summary, result=decision.get("result"))

    def _check_move(self, target: str) -> None:
        if target not in (allowed := self._rules.transitions[self.run.state]):
            raise Stop(f"The run may not go from {self.run.state} to {target}, only to {', '.join(allowed)}.")

    async def _decide(self) -> None:
        run, rules = self.run, self._rules
        if run.steps >= self._engine.max_steps:
            raise Stop(f"Stopped at the limit of {self._engine.max_steps:,} steps (max_steps).")
        await self._charge_usage()
        for name in ("tokens", "cost"):
            await self._afford(name, 1e-12)
        request = PlanRequest(
            run.id,
            run.goal,
            run.state,
            run.steps,
            tuple(run.evidence),
            {name: self._tools[name] for name in rules.eligibility.get(run.state, ()) if name in self._tools},
            rules.transitions[run.state],
            {name: limit - run.spent.get(name, 0) for name, limit in rules.budgets.items()},
            run.variables,
            self.session,
            rules.eligibility,
        )
        decision = await resolve(self._engine.planner.plan(request))
        if not isinstance(decision, Decision):
            raise ConfigError(
                f"A planner must return CallTool, Transition, AskHuman, Finish or Fail, not {decision!r}."
            )
        await self._charge_usage()
        await self._record("decision", type=decision.type, **to_json(decision))

    # Budgets

    async def _afford(self, name: str, amount: float) -> None:
        limit, spent = self._rules.budgets.get(name), self.run.spent.get(name, 0)
        if limit is not None and (spent >= limit or spent + amount > limit + 1e-9) and amount:
            await self._record("budget_exhausted", budget=name, limit=limit, spent=spent)
            raise Stop(f"The budget {name} is exhausted: {spent:,g} of {limit:,g} spent.")

    def _unpaid(self, tool: str) -> dict[str, float]:
        """A call that goes on after a pause or a crash is not charged twice."""
        paid = {entry.details["budget"] for entry in self.run.this_step() if entry.type == "budget_consumed"}
        return {budget: amount for budget, amount in self._rules.price(tool).items() if budget not in paid}

    def _used(self) -> dict[str, float]:
        return {"tokens": self.session.log.usage.total_tokens, "cost": self.session.log.usage.cost or 0}

    async def _charge_usage(self) -> None:
        """The log knows what the planner and any sub-agents have used, even across a crash."""
        before = self.run.ledger[0].details.get("used_before", {})
        for name, total in self._used().items():
            if (amount := total - before.get(name, 0) - self.run.spent.get(name, 0)) > 1e-12:
                await self._record("budget_consumed", budget=name, amount=amount)

    # Tools

    async def _call(self, name: str, arguments: Json, step: list[LedgerEntry]) -> None:
        eligible = self._rules.eligibility.get(self.run.state, ())
        approved: list[str] = []
        resumed = answer = None
        refusal = "" if name in eligible else f"It is not eligible in the state {self.run.state}."
        marks = [entry.type for entry in step if entry.type in ("tool_call", "run_paused")]
        if marks[-1:] == ["tool_call"] and not (name in self._tools and self._tools[name].idempotent):
            refusal = "The call was cut off while it ran, so its outcome is unknown. Check before repeating it."
        for entry in step:
            if entry.type == "run_paused":
                pause = entry.details
            elif entry.type == "run_resumed" and not pause["asked"]:
                resumed = Pending("", name, arguments, pause["kind"], pause["prompt"], pause["data"])
                answer = entry.details["answer"]
            elif entry.type == "run_resumed":
                approved += pause["asked"]
                refusal = refusal if entry.details["answer"] else "Refused by the user."
        if refusal:
            result = ToolResult.error(refusal, "refused")
        else:
            for budget, amount in self._unpaid(name).items():
                await self._afford(budget, amount)
            lift = self.session.restrict(allow=eligible, reason=f"it is not eligible in the state {self.run.state}")
            try:
                result = await self.session.call_tool(
                    name, arguments, approved=approved, resumed=resumed, answer=answer
                )
            except Suspend as raised:
                asked = raised.asked if isinstance(raised, ApprovalPause) else ()
                kind = "approval" if raised.kind == "approval" else "question"
                await self._record(
                    "run_paused", kind=kind, prompt=raised.prompt, options=(), asked=asked, data=raised.data
                )
                return
            finally:
                lift()
        details = result.details or {}
        outcome = {"cached": details.get("cached", False), "fatal": result.outcome == "refused"}
        kind = "tool_error" if result.is_error else "tool_result"
        await self._record(kind, tool_name=name, input=arguments, text=result.text, data=result.data, **outcome)

    async def execute(self, call: ToolCall, tool: Tool, proceed: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        """After the gate: charge, then the cache, the breaker and the tool."""
        if self._executing:  # a call that the tool itself makes
            return await proceed()
        breakers, key = self._engine.breakers, json.dumps([call.name, call.arguments], sort_keys=True)
        if key not in self._cache:
            breakers.admit(call.name)
        for budget, amount in self._unpaid(call.name).items():
            await self._record("budget_consumed", budget=budget, amount=amount)
        await self._record("tool_call", tool_name=call.name, input=call.arguments)
        if cached := self._cache.get(key):
            return ToolResult(cached.text, data=cached.data, details={"cached": True})
        if not tool.read_only:  # it may change what the others would answer
            self._cache.clear()
        self._executing = True
        try:
            result = await proceed()
        finally:
            self._executing = False
        breakers.report(call.name, result.is_error)
        if tool.cacheable and tool.idempotent and not result.is_error:
            self._cache[key] = result
        return result

    async def _approve(self, request: ApprovalRequest) -> Approval:
        name, arguments = (request.call.name, request.call.arguments) if request.call else ("", {})
        risk = self._tools[name].risk if name in self._tools else ""
        await self._record("approval_request", tool_name=name, input=arguments, risk_level=risk, reason=str(request))
        if self._approver is None:
            approval = Approval(False, reason="it needs approval, and the engine has no approver=")
        else:
            approval = Approval.of(await resolve(self._approver(request)))
        await self._record("approval_result", approved=approval.allowed, reason=approval.reason)
        return approval
