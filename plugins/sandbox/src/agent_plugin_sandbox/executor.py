"""The `Executor` service that starts every command in the sandbox."""

from __future__ import annotations

import asyncio
import sys
from contextlib import AsyncExitStack, ExitStack

from agent_core import ConfigError, Executor, Launch, Notice, Process, Session, ToolError
from agent_core.kit.process import LocalExecutor

from .boundary import holds_home
from .mechanisms import OR_GO_WITHOUT, confine, sandbox_program
from .network import Network, open_loopback
from .placeholders import placeholders
from .proxy import Proxy
from .state import Confined, State
from .vault import Vault


def require_sandbox(session: Session) -> None:
    """Stop the session from opening unless its commands really will be confined."""
    if not session.service(Executor).confined:
        raise ConfigError("The sandbox is on for this session only. Set it for the whole agent: Agent(sandbox=True).")
    if isinstance(session.service(Executor), SandboxExecutor):
        require_support(session)


def require_support(session: Session) -> None:
    sandbox_program()
    for root in filter(holds_home, session.rights.workspace):
        raise ConfigError(
            f"A sandbox that may write {root} would expose your whole home folder. "
            f"Start in a project's folder, {OR_GO_WITHOUT}"
        )


class SandboxExecutor:
    confined = True

    async def start(self, session: Session, launch: Launch) -> Process:
        require_sandbox(session)
        state, program, remarks = State.of(session), sandbox_program(), list[str]()
        line = launch.argv[-1]
        boundary = await asyncio.to_thread(state.surveyor.survey, looking=False, writable=launch.writable, line=line)
        vault = _vault(session, state)

        async def leave() -> None:
            remarks.append(await asyncio.to_thread(vault.leave, boundary, line))

        async with AsyncExitStack() as stack:
            await asyncio.to_thread(vault.enter, boundary)
            stack.push_async_callback(leave)
            if not boundary.network and (network := await _network(session, state, program)):
                ticket = network.proxy.admit()
                stack.callback(lambda: remarks.append(network.proxy.dismiss(ticket)))
                boundary.proxy_port, launch = network.proxy.port, network.attach(launch, ticket)
            mounts = stack.enter_context(ExitStack())
            if sys.platform != "darwin":
                mounts.enter_context(placeholders(boundary))
            process = await LocalExecutor().start(session, confine(session, program, boundary, launch, mounts))
            held = stack.pop_all()

        async def finish() -> str:
            await held.aclose()
            return "\n".join(filter(None, remarks))

        return Confined(state, process, finish, stream="stdout" if launch.merge_stderr or launch.tty else "stderr")


def _vault(session: Session, state: State) -> Vault:
    if state.vault is None:
        state.vault = Vault(session)
        state.resources.push_async_callback(asyncio.to_thread, state.vault.close)
    return state.vault


async def _network(session: Session, state: State, program: str) -> Network | None:
    async with state.opening_network:
        if not state.network_tried:
            try:
                listener, spaces = await asyncio.to_thread(open_loopback, program)
            except ToolError as error:
                session.emit(Notice(f"Each sandboxed command has a network of its own, with no way out: {error}."))
            else:
                state.network = Network(Proxy(session), spaces)
                state.resources.push_async_callback(state.network.aclose)
                await state.network.proxy.listen(listener)
            state.network_tried = True
    return state.network
