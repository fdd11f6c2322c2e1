"""One agent serves over A2A, and another uses it as a tool.

export AGENT_SERVE_TOKEN=a-long-random-text
agent serve examples/a2a_agent.py:converter --port 8001 &
python examples/a2a_agent.py http://127.0.0.1:8001 "How far is a marathon of 26.2 miles?"
"""

import os
import sys

from agent_core import Agent
from agent_plugin_serve import RemoteAgent


def to_kilometres(miles: float) -> float:
    """Convert miles to kilometres."""
    return round(miles * 1.609344, 2)


converter = Agent(name="converter", description="Converts units.", tools=[to_kilometres])

if __name__ == "__main__":
    url, question = sys.argv[1:]
    remote = RemoteAgent(url, token=os.environ["AGENT_SERVE_TOKEN"], name="converter", description="Converts units.")
    print(Agent(tools=[remote]).run_sync(question).text)
