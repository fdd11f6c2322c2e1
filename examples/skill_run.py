"""The model loads the skill in skills/word-count and runs its script. You are asked before each command.

python skill_run.py "Which word is the most common in: to be or not to be"
"""

import sys
from pathlib import Path

from agent_core import Agent, ApprovalRequest, printable

if len(sys.argv) != 2:
    sys.exit(__doc__)


def ask(request: ApprovalRequest) -> bool:
    what = f"Run {request.call.name} {request.call.arguments}" if request.call else f"Allow {request}"
    return input(printable(f"{what}? [y/N] ")).strip().lower() == "y"


agent = Agent(plugins=["skills"], skill_roots=[str(Path(__file__).resolve().parent / "skills")], approver=ask)
print(printable(agent.run_sync(sys.argv[1]).text))
