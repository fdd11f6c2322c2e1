"""A first agent: a streamed conversation of many turns, with a calculator and a clock.

python chat.py

Try "What time is it? Then work out 15 * 23 + 100". An empty line leaves. Ctrl+C cancels the run and leaves.
"""

import asyncio
import contextlib

from agent_core import Agent, TextDelta, ToolStarted, printable

agent = Agent(plugins=["analysis"], allowed_tools=["calculator", "current_time"])


async def answer(prompt: str) -> None:
    async with agent.session("chat") as session:  # the same id goes on with the same conversation
        async for event in session.stream(prompt):
            if isinstance(event, TextDelta):
                print(printable(event.text), end="", flush=True)
            elif isinstance(event, ToolStarted):
                print(f"[{printable(event.call.name)}]")
    print()


if __name__ == "__main__":
    with asyncio.Runner() as loop, contextlib.suppress(EOFError, KeyboardInterrupt):
        while prompt := input("> ").strip():
            loop.run(answer(prompt))
