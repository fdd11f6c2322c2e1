import asyncio
import contextlib
import gc
import itertools
import tempfile
from pathlib import Path

from agent_core import ConfigError, Message, ToolCall, tool
from agent_core.testing import call
from agent_plugin_sessions import SqliteStore
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.plugins.compaction.helpers import Server, assert_valid, fetch, make_agent


async def test_2000_steps_in_a_16k_window_keep_memory_flat_and_step_3_retrievable():
    steps, live_messages = itertools.count(1), {}

    def script(request):
        step = next(steps)
        model.requests.clear()
        if step in (500, 2000):
            gc.collect()
            live_messages[step] = sum(type(each) is Message for each in gc.get_objects())
        if step == 2001:
            assert not any("7731" in message.text for message in request.messages)
            return call("history_search", query="what is the vault code?")
        if step == 2002:
            return request.messages[-1].text
        return call("fetch", label="The vault code is 7731." if step == 3 else f"page{step}")

    model = Server(script)
    result = await make_agent(model, ["sessions"], max_steps=3000).run("Read on.")
    assert result.steps == 2002 and "vault code is 7731" in result.text
    assert live_messages[2000] < live_messages[500] + 150  # one window's worth, against 3,000 messages added


ACTIONS = st.one_of(
    st.tuples(st.sampled_from(["ask", "interrupt", "steer"]), st.lists(st.integers(10, 14_000), max_size=3)),
    st.tuples(st.sampled_from(["/compact", "/fork", "/tree", "/fork at", "model", "reopen"]), st.integers(0, 5)),
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(ACTIONS, min_size=3, max_size=14))
def test_any_mix_of_interrupts_compactions_forks_and_model_changes_gives_valid_requests(actions):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(SqliteStore(Path(folder, "s.db"))) as store:
        asyncio.run(play([*actions, ("ask", [])], store))


async def play(actions, store):
    replies, hanging = [], asyncio.Event()

    @tool
    async def hang() -> str:
        """Never return."""
        hanging.set()
        await asyncio.Event().wait()

    def script(request):
        assert_valid(request.messages)
        assert list(request.messages) == list(session.messages)  # valid as stored, with nothing to heal
        return replies.pop() if replies else "done"

    models = [Server(script, window, believed=16_000, name=f"model{window}") for window in (16_000, 4_000)]
    async with make_agent(models[0], ["sessions"], [fetch, hang], store=store).session() as session:
        for action, value in actions:
            if action == "model":
                session.model = models[value % 2]
            elif action == "reopen":
                await session.switch(session.id)
            elif action.startswith("/"):
                with contextlib.suppress(ConfigError):  # no such turn
                    await session.submit({"/tree": f"/tree {value}", "/fork at": f"/fork {value}"}.get(action, action))
            else:
                calls = [ToolCall("same", "fetch", {"label": "x", "size": size}) for size in value]
                calls += [call("hang"), call("fetch", label="late")] * (action == "interrupt")
                replies[:] = [calls] if calls else []
                if action == "steer":
                    session.steer("Also this.")
                run = asyncio.create_task(session.run("go"))
                if action == "interrupt":
                    await asyncio.wait_for(hanging.wait(), 30)
                    hanging.clear()
                    run.cancel()
                    await asyncio.wait([run])
                else:
                    assert (await run).text == "done"
