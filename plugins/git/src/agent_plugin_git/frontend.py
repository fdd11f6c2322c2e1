"""`--worktree NAME`: the usual front end, for an agent that has moved there."""

from __future__ import annotations

import contextlib

from agent_core import Agent, Frontend
from agent_core.kit.terminal import aside

from . import WORKTREE
from .worktrees import Worktree


class InWorktree:
    async def run(self, agent: Agent) -> int:
        worktree = await Worktree.enter(agent, agent.settings[WORKTREE])
        try:
            aside(f"Working in {worktree.folder}, on the branch {worktree.branch}.")
            async with worktree.agent_for(agent) as moved:
                with contextlib.chdir(moved.cwd):
                    return await moved.service(Frontend).run(moved)
        finally:
            if await worktree.leave():
                aside(f"The worktree {worktree.name} is unchanged, and has been removed.")
            else:
                aside(f"The work is in {worktree.folder}, on the branch {worktree.branch}.")
                aside(f"Go on with `agent --worktree {worktree.name} -c`, or commit there and merge that branch.")
