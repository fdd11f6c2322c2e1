"""Improving a prompt from the cases that fail, judged by cases that the improver never sees."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from agent_core import Agent, AgentError, ConfigError

from . import EVAL_JUDGE_MODEL
from .caller import Caller
from .loading import Source, load_set
from .results import Report
from .runner import Runner, ask, spending_for
from .sets import EvalSet
from .spending import Spending

_INSTRUCTIONS = """You improve the instructions of an AI agent. You get them as JSON, with cases that the agent failed \
and earlier attempts that did not help. Find the general cause of the failures. Do not copy answers or details of \
single cases, because your text is judged on other cases.
Reply with the complete new instructions between <prompt> and </prompt>."""
_MOST_FAILURES_SHOWN = 12


class Round(NamedTuple):
    """One prompt that `optimize` tried.

    Attributes:
        number: The round; 0 is the prompt as it was given.
        prompt: The text that was tried.
        held_out: Its score on the held-out cases.
        kept: Whether it was the best so far.
    """

    number: int
    prompt: str
    held_out: float
    kept: bool


class Optimized(NamedTuple):
    """What `optimize` arrived at.

    Attributes:
        prompt: The best prompt, which is the given one if none beat it.
        before: The given prompt's report on the held-out cases.
        after: The best prompt's report on them.
        rounds: Every prompt that was tried, in order.
    """

    prompt: str
    before: Report
    after: Report
    rounds: list[Round]


def split(cases: EvalSet) -> tuple[EvalSet, EvalSet]:
    """The cases to learn from, and those held out: the marked ones, or else a third chosen by id."""
    live = [case for case in cases.cases if not (case.is_replay or case.is_trace)]
    shuffled = sorted(live, key=lambda case: hashlib.sha256(case.id.encode()).digest())
    held = {case.id for case in [case for case in live if case.held_out] or shuffled[: max(1, round(len(live) / 3))]}
    if len(held) == len(live):
        raise ConfigError("Optimising needs two or more cases that run the model, of which one is not held_out.")
    return cases.only([c for c in live if c.id not in held]), cases.only([c for c in live if c.id in held])


async def optimize(
    agent: Agent,
    source: Source,
    prompt: str = "",
    *,
    rounds: int = 3,
    replace: bool = False,
    on_round: Callable[[Round], None] = lambda round: None,
    judge: Agent | None = None,
    **options: Any,
) -> Optimized:
    """Have a model rewrite a prompt from the cases that fail, and keep what scores higher on held-out cases.

    The cases marked `held_out` are held out, or else a third chosen by id. The agent is not changed.

    Args:
        agent: The agent under test. Its `eval_judge_model`, or else its own model, does the rewriting.
        source: The set, as for `load_set`.
        prompt: The text to start from.
        rounds: The most rewrites. It stops sooner if either group of cases all pass.
        replace: Use the prompt as the base of the system prompt, instead of appending it.
        on_round: Called with each `Round` once it is scored.
        judge: Another agent, whose model judges and rewrites.
        **options: As for `evaluate`. `max_cost` binds all rounds together.

    Returns:
        The best `prompt`, the reports `before` and `after`, and all `rounds`.

    Raises:
        ConfigError: The set is not valid, or lacks a case to learn from and another to hold out.
        AgentError: A case could not be scored, so prompts cannot be compared.
    """
    training, held_out = split(load_set(source))
    caller = Caller(**{name: options.pop(name) for name in Caller.__annotations__ if name in options})
    running: dict[str, Any] = {
        name: options.pop(name) for name in ("repeats", "concurrency", "keep") if name in options
    }
    running["judge"] = judge
    spending = spending_for(agent, options)

    async def measure(cases: EvalSet, text: str) -> Report:
        text = text and f"{text}\n"  # with a line break, it cannot be taken for a file's name
        appended = [*(agent.settings.arguments.get("append_system_prompt") or ()), text]
        setting = {"system_prompt": text} if replace else {"append_system_prompt": appended}
        report = await Runner(
            agent, cases, caller=caller, settings=options | setting, spending=spending, **running
        ).run()
        for trial in (trial for case in report.cases for trial in case.trials if trial.status == "error"):
            raise AgentError(f"A case could not be scored, so prompts cannot be compared: {trial.reason}")
        return report

    before = best = await measure(held_out, prompt)
    history = [Round(0, prompt, best.score, True)]
    on_round(history[0])
    practice: Report | None = None
    while len(history) <= rounds and best.score < 1:
        practice = practice or await measure(training, prompt)
        if practice.score == 1:
            break
        useless = [each.prompt for each in history if not each.kept]
        candidate = await _propose(judge or agent, prompt, practice, useless, spending)
        report = best if candidate == prompt else await measure(held_out, candidate)
        history.append(Round(len(history), candidate, report.score, report.score > best.score + 1e-9))
        if history[-1].kept:
            prompt, best, practice = candidate, report, None
        on_round(history[-1])
    return Optimized(prompt, before, best, history)


async def _propose(agent: Agent, prompt: str, practice: Report, useless: list[str], spending: Spending) -> str:
    spending.check()
    failures = [
        {
            "task": case.prompt[:2000],
            "calls": trial.calls[:20],
            "answer": trial.answer[:2000],
            "why": trial.reason[:2000],
        }
        for case in practice.cases
        for trial in [trial for trial in case.trials if trial.status == "failed"][:1]
    ]
    brief = {"instructions": prompt, "failures": failures[:_MOST_FAILURES_SHOWN], "did_not_help": useless}
    model = agent.resolve_model(agent.settings.get(EVAL_JUDGE_MODEL))
    reply, _ = await ask(agent, model, _INSTRUCTIONS, json.dumps(brief, ensure_ascii=False, indent=1), spending)
    found = re.search(r"<prompt>(.*)</prompt>", reply, re.DOTALL)
    return (found[1] if found else reply).strip() or prompt
