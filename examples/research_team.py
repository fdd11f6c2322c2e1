"""A research team: two researchers work at once, then a writer revises a report until a reviewer accepts it.

python research_team.py "QUESTION"
agent workflow show research_team.py

It uses the model that the `agent` command is set up with, and reads the files of the working folder.
"""

import sys

from agent_core import Agent, AgentError, printable
from agent_plugin_workflows import Chain, Loop, Parallel


def researcher(name: str, angle: str) -> Agent:
    prompt = f"You are a researcher. Search the files here for {angle}, and name the file behind each finding."
    return Agent(name=name, system_prompt=prompt, plugins=["builtin_tools"], allowed_tools=["read", "grep", "find"])


writer = Agent(name="writer", system_prompt="You are the writer. Write a short report, following any review.")
reviewer = Agent(name="reviewer", system_prompt="You are the reviewer. Reply APPROVED, or say what must change.")

team = Chain(
    Parallel(researcher("supporter", "evidence in favour"), researcher("sceptic", "evidence against"), name="research"),
    Loop(writer, reviewer, until=lambda review: review.strip().startswith("APPROVED"), max_iterations=3, name="revise"),
    name="research_team",
    output=lambda state: state["node_responses"]["writer"],
)

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        print(printable(team.run_sync(sys.argv[1]).text))
    except AgentError as error:
        sys.exit(str(error))
