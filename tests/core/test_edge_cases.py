"""What fuzzing and the trial of limits found."""

import asyncio
import errno
import os
import sys

import pytest
from agent_core import MASK, Agent, ConfigError, Effect, StoreError
from agent_core._runtime.log import MemoryStore
from agent_core.kit.files import atomic_write
from agent_core.kit.process import run, tool_result
from agent_core.testing import Reply, ScriptedProvider, call
from agent_core.wire.sse import EventParser


@pytest.mark.parametrize("size", [1, 2, 1000])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_stream_may_have_a_bom_and_any_line_ending(size, ending):
    stream, parser = b"\xef\xbb\xbfdata: a\ndata: b\n\ndata: c\n\n".replace(b"\n", ending), EventParser()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert [event for chunk in chunks for event in parser.feed(chunk)] == [b"a\nb", b"c"]


@pytest.mark.parametrize("rule", ["bash( )", "host(https://)", "bash(rm *) bash(git push *)", "read(a) edit write(b)"])
async def test_a_deny_rule_that_could_match_nothing_is_an_error(rule):
    with pytest.raises(ConfigError, match=r"empty pattern|commas"):
        await Agent(model=ScriptedProvider(["Hi"]), plugins=["builtin_tools"], disallowed_tools=[rule]).run("Hi")


@pytest.mark.parametrize(("pattern", "far"), [(".", "ask"), ("./", "ask"), ("/", "refuse")])
async def test_a_rule_can_name_the_whole_workspace_or_machine(pattern, far):
    agent = Agent(model=ScriptedProvider(), mode="auto", disallowed_tools=[f"write({pattern})"])
    async with agent.session() as session:
        verdicts = [session.policy.judge("write", Effect("write", path)).action for path in ("a/b.txt", "../far")]
    assert verdicts == ["refuse", far]


@pytest.mark.parametrize("shown", [5, 20, 39, 40])
async def test_the_cut_in_long_output_leaves_no_part_of_a_secret(monkeypatch, shown):
    monkeypatch.setenv("SITE_TOKEN", secret := "ABCDEFGHIJ" * 2 + "KLMNOPQRST" * 2)
    script = f"print({secret!r}.join(['.' * {500 - shown}, '.' * 5000, '.' * {500 - shown}]), end='')"
    async with Agent(model=ScriptedProvider()).session() as session:
        job = await run([sys.executable, "-c", script], session=session, limit=1000, on_output=(live := []).append)
    head, _, tail = tool_result(job).text.split("\n")
    assert "".join(live).count(MASK) == 2
    assert (head.lstrip("."), tail.rstrip(".")) == (MASK, MASK)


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


def test_a_hard_linked_file_that_cannot_be_put_back_leaves_a_whole_copy(workspace, monkeypatch):
    (target := workspace / "work.txt").write_text("old")
    os.link(target, workspace / "other")

    def failing_disk(descriptor):
        if os.path.samestat(os.fstat(descriptor), target.stat()):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", failing_disk)
    with pytest.raises(StoreError, match="Restore it from"):
        atomic_write(target, "new")
    assert [path.read_text() for path in workspace.glob(".work.txt.*")] == ["new"]


def chat_reply(usage=None, **message):
    return Reply(body={"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


@pytest.mark.parametrize(
    "bad",
    [
        chat_reply(content=7),
        chat_reply(tool_calls=[{"id": 7, "function": {"name": "read"}}]),
        chat_reply(tool_calls=[{"id": "a", "function": {"name": ["read"]}}]),
        Reply(body={"error": {"code": "²"}}),
    ],
)
async def test_a_reply_with_a_field_of_the_wrong_type_is_asked_for_again(model_server, bad):
    model_server.add(bad, chat_reply({"prompt_tokens": "3"}, content="Fine"))
    async with Agent("m", api_url=model_server.url, retry_delay=0.001) as agent:
        assert (await agent.run("Hi")).text == "Fine"
