"""One agent is another's tool. The inner one has its own history, and spends the outer one's budget.

python agent_tool.py "Write a note to the team: 3 tickets at 19.99 each, and what they cost in all."
"""

import sys

from agent_core import Agent, printable

if len(sys.argv) != 2:
    sys.exit(__doc__)

accountant = Agent(
    name="accountant",
    description="Works out sums exactly.",
    system_prompt="You are an accountant. Use the calculator for every sum.",
    plugins=["analysis"],
    allowed_tools=["calculator"],
)
writer = Agent(system_prompt="You write short notes. Leave all arithmetic to the accountant.", tools=[accountant])
print(printable(writer.run_sync(sys.argv[1]).text))
