"""select_session: each folder has one conversation, which every start continues."""

import hashlib

from agent_core import Agent, hookimpl


@hookimpl(trylast=True)  # -c and -r come first
def select_session(agent: Agent) -> str:
    return hashlib.sha256(bytes(agent.cwd)).hexdigest()[:16]
