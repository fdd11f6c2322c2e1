import asyncio

import pytest
from agent_core import Agent, MemoryStore
from agent_core.testing import ScriptedProvider, call


@pytest.mark.parametrize("hangs", [False, True])
async def test_a_second_cancel_waits_for_the_clean_up_but_not_for_ever(hangs):
    started, cleaning, go_on = asyncio.Event(), asyncio.Event(), asyncio.Event()

    class SlowStore(MemoryStore):
        async def append(self, session, entry):
            if started.is_set():
                cleaning.set()
                await go_on.wait()
            await super().append(session, entry)

    async def wait() -> None:
        started.set()
        await asyncio.Event().wait()

    agent = Agent(model=ScriptedProvider([[call("wait"), call("wait")]]), tools=[wait], store=SlowStore())
    async with agent.session() as session:
        running = asyncio.create_task(session.run("Go"))
        for event in (started, cleaning):
            await event.wait()
            running.cancel()
        await asyncio.sleep(0)
        if not hangs:
            go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert [message.role for message in session.messages[2:]] == ([] if hangs else ["tool", "tool"])
