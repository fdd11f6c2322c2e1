"""Runs commands on this machine, unless another plugin provides an `Executor`."""

from __future__ import annotations

from agent_core import Agent, Executor, Service, hookimpl


@hookimpl(tryfirst=True)  # the last service of a protocol wins, and a sandbox must never lose to this one
def register_services() -> list[Service]:
    return [Service(Executor, _local_executor)]


def _local_executor(agent: Agent) -> Executor:
    from agent_core.kit.process import LocalExecutor

    return LocalExecutor()
