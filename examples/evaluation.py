"""Scores an agent on four cases, then has a model rewrite its prompt until the held-out ones score higher.

python evaluation.py
"""

import asyncio

from agent_core import Agent, Json, printable
from agent_plugin_evals import evaluate, optimize

CASES: list[Json] = [
    {"id": "norway", "prompt": "The capital of Norway?", "expect": {"exact": "Oslo"}},
    {"id": "peru", "prompt": "The capital of Peru?", "expect": {"exact": "Lima"}},
    {"id": "kenya", "prompt": "The capital of Kenya?", "expect": {"exact": "Nairobi"}, "held_out": True},
    {"id": "japan", "prompt": "The capital of Japan?", "expect": {"exact": "Tokyo"}, "held_out": True},
]


async def main() -> None:
    agent = Agent()
    print(f"All cases: {(await evaluate(agent, CASES)).score:.0%}")
    best = await optimize(agent, CASES, "Answer questions about geography.", rounds=2)
    print(f"Held out: {best.before.score:.0%} before, {best.after.score:.0%} after")
    print(f"Best prompt: {printable(best.prompt)}")


asyncio.run(main())
