"""Tools of your own beside those of plugins. Read-only calls in one reply run at the same time.

python multi_tools.py "How many words has note.txt, and what are 3 miles in kilometres?"
"""

import sys
from typing import Literal

from agent_core import Agent, Event, ToolEnded, printable, tool

if len(sys.argv) != 2:
    sys.exit(__doc__)

METRES = {"metre": 1, "kilometre": 1000, "foot": 0.3048, "mile": 1609.344}
Unit = Literal["metre", "kilometre", "foot", "mile"]


@tool(read_only=True)
def convert(length: float, source: Unit, target: Unit) -> float:
    """Convert a length from one unit to another."""
    return round(length * METRES[source] / METRES[target], 3)


def report(event: Event) -> None:
    if isinstance(event, ToolEnded):
        print(f"[{printable(event.call.name)}: {'failed' if event.result.is_error else 'done'}]")


agent = Agent(tools=[convert], plugins=["builtin_tools", "analysis"], disallowed_tools=["write", "edit"])
print(printable(agent.run_sync(sys.argv[1], on_event=report).text))
