"""Advice on a word of the command line that nothing supplies."""

from __future__ import annotations

from .._runtime.agent import Agent


def how_to_get(agent: Agent, name: str) -> str:
    """Sentences that each follow a space, or nothing if no plugin knows."""
    return "".join(f" {advice}" for advice in agent.plugins.collect_now("explain_missing", agent=agent, name=name))
