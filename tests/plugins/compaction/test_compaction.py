import itertools
import json
import re

import pytest
from agent_core import ConfigError, ProviderError, Suspend, ToolContext, Usage, config_dir, hookimpl, tool
from agent_core.testing import Reply, call

from tests.plugins.compaction.helpers import Server, assert_valid, fetch, make_agent, size_of


def fetches(count, size=1000):
    return [call("fetch", label=f"page{number}", size=size) for number in range(count)]


async def test_it_compacts_at_the_threshold_and_announces_it():
    triggers, events = [], []

    class Watcher:
        @hookimpl(optionalhook=True)
        def before_compact(self, session, trigger):
            triggers.append((trigger, session.entries("summary")))

    model = Server([*fetches(14, 4000), "done"])
    async with make_agent(model, [Watcher()]).session(on_event=events.append) as session:
        assert (await session.run("Read all pages, never page 99.")).text == "done"
        assert len([entry for entry in await session.log.branch() if entry.kind == "message"]) == 30
    assert triggers == [("auto", [])]
    started, ended = (event.to_json() for event in events if event.type.startswith("compaction"))
    assert started["reason"] == "threshold" and 12_000 <= ended["tokens_before"] < 13_500
    assert ended["tokens_after"] < 5_000 and not ended["error"]
    first, last = model.requests[0], model.requests[-1]
    assert "SUMMARY" in last.messages[0].text and "Read all pages, never page 99." in last.messages[0].text
    assert [each.name for each in first.tools] == ["fetch"]
    assert "history_search" in [each.name for each in last.tools]


async def test_the_servers_own_count_decides_when_it_is_higher():
    model = Server([Reply("one", usage=Usage(13_000, 10)), "two", "three"])
    async with make_agent(model).session() as session:
        for prompt in "abc":
            await session.run(prompt)
    assert [request.purpose for request in model.requests] == ["step", "compaction", "step", "step"]
    assert model.requests[2].messages[-1].text == "b"


async def test_no_cut_parts_a_call_from_its_results():
    batches = [fetches(1 + number % 4, 300 + 37 * number) for number in range(60)]
    model = Server([*batches, "done"], window=4_000)
    kept = []
    async with make_agent(model).session() as session:
        session.events.subscribe(lambda event: event.type == "compaction" and kept.append(list(session.messages)))
        await session.run("go")
    assert len(kept) > 10
    for messages in kept:  # the stored history itself, before the core heals a request
        assert_valid(messages)


def fail(error):
    def summarise(request):
        raise error

    return summarise


@pytest.mark.parametrize(
    "summarise",
    [lambda request: " \n", fail(ProviderError("Broken.", "unavailable")), fail(ProviderError("Long.", "overflow"))],
)
async def test_a_failed_summary_keeps_the_history_and_never_loops(summarise):
    events = []
    model = Server([*fetches(50), "done"], summarise=summarise)
    async with make_agent(model).session(on_event=events.append) as session:
        assert (await session.run("go")).text == "done"
        assert len(session.messages) == 102 and not session.entries("summary")
    sizes = [size_of(request) for request in model.asked("compaction")]
    assert sizes[0] > sizes[1] > sizes[2] and len(sizes) <= 25
    assert any(event.type == "notice" and "history is unchanged" in event.text for event in events)
    assert all(event.error for event in events if event.type == "compaction")


async def test_an_overflow_with_no_summary_is_a_clear_error_and_can_be_mended():
    model = Server([*fetches(30), "done"], window=4_000, believed=100_000, summarise=lambda request: "")
    async with make_agent(model).session() as session:
        with pytest.raises(ProviderError, match="history is unchanged"):
            await session.run("go")
        assert session.messages[0].text == "go"
        model.summarise = lambda request: "SUMMARY"
        assert (await session.run("go on")).text == "done"


@pytest.mark.parametrize("refusal", ["Too long.", "This model's maximum context length is 6000 tokens."])
async def test_a_window_smaller_than_believed_is_learned(refusal):
    model = Server([*fetches(150), "done"], window=6_000, believed=128_000, refusal=refusal)
    assert (await make_agent(model).run("go")).text == "done"
    assert sum(size_of(request) > 6_000 for request in model.requests) <= 2


@pytest.mark.parametrize("believed", [8_000, 128_000])
async def test_one_huge_result_is_shortened_and_can_be_reread(believed):
    def reread(request):
        text = request.messages[-1].text
        assert "huge begins." in text and "huge ends." in text and "Fetch it." in text
        return call("history_read", id=re.search(r"history_read id=(\w+)", text)[1], offset=89_000)

    model = Server([call("fetch", label="huge", size=90_000), reread, "done"], window=8_000, believed=believed)
    assert (await make_agent(model).run("Fetch it.")).text == "done"
    assert "huge ends." in model.requests[-1].messages[-1].text


async def test_a_prompt_that_cannot_fit_is_refused_whole_and_does_not_block_the_next():
    model = Server(["fine"], window=4_000)
    async with make_agent(model).session() as session:
        with pytest.raises(ProviderError, match="latest message are too large"):
            await session.run("word " * 20_000)
        assert len(model.requests) == 1
        assert (await session.run("Never mind.")).text == "fine"


async def test_a_threshold_below_the_instructions_does_not_compact_at_every_step():
    model = Server([*fetches(40, 400), "done"])
    await make_agent(model, auto_compress_threshold=5, append_system_prompt=["rule " * 1000]).run("go")
    assert 1 <= len(model.asked("compaction")) <= 3


async def test_it_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("AUTO_COMPRESS", "0")
    model = Server(fetches(30), window=4_000)
    with pytest.raises(ProviderError, match="Too long"):
        await make_agent(model).run("go")
    assert not model.asked("compaction")


async def test_compact_takes_a_focus_and_updates_the_earlier_summary():
    numbers = itertools.count(1)
    model = Server(["a " * 1000, "b " * 1000], summarise=lambda request: f"SUMMARY{next(numbers)}")
    async with make_agent(model).session() as session:
        await session.run("first")
        await session.submit("/compact the database")
        await session.run("second")
        await session.submit("/compress")
        assert "SUMMARY2" in session.messages[0].text
    first, second = (request.messages[0].text for request in model.asked("compaction"))
    assert "focus on: the database" in first and "SUMMARY1" in second


@pytest.mark.parametrize(("prompt", "requests"), [("", 0), ("hello", 0), ("word " * 400, 1)])
async def test_compact_never_makes_a_conversation_larger(prompt, requests):
    model = Server(["hi"], summarise=lambda request: "wordy " * 400)
    async with make_agent(model).session() as session:
        if prompt:
            await session.run(prompt)
        before = list(session.messages)
        await session.submit("/compact")
        assert "nothing to gain" in session.ui.text and list(session.messages) == before
    assert len(model.asked("compaction")) == requests


async def test_a_paused_call_survives_compaction():
    @tool
    def wait(context: ToolContext) -> str:
        """Wait."""
        if not context.resumed:
            raise Suspend("Ready?")
        return context.answer

    model = Server([call("fetch", label="x", size=4000), [call("wait"), call("fetch", label="y")], "done"])
    async with make_agent(model, tools=[fetch, wait]).session() as session:
        (pending,) = (await session.run("go")).pending
        await session.submit("/compact")
        assert session.entries("summary")
        assert (await session.resume({pending.call_id: "yes"})).text == "done"
        assert_valid(session.messages)


async def test_history_is_paged_without_gaps():
    model = Server([*fetches(3, 5000), "done"], window=8_000)
    async with make_agent(model).session() as session:
        await session.run("go")
        await session.submit("/compact")
        text, arguments = "", {}
        while arguments is not None:
            page = (await session.call_tool("history_read", arguments)).text
            more = re.search(r"\n\n\[More: history_read id=(\w+) offset=(\d+)\]$", page)
            text += re.sub(r"\[.*id=\w+\]\n", "", page[: more.start()] if more else page)
            arguments = {"id": more[1], "offset": int(more[2])} if more else None
        assert all(fetch(f"page{number}", 5000) in text for number in range(3))
        assert (await session.call_tool("history_read", {"id": "nope"})).is_error


async def test_context_and_contextlength():
    async with make_agent(Server([*fetches(4, 4000), "done"])).session() as session:
        await session.run("go")
        await session.submit("/context")
        assert re.search(r"of 16,000 tokens \(2\d%\). Compacts at 12,000", session.ui.text)
        assert re.search(r"Tool results +4,\d{3} +████░+ 2\d%", session.ui.text)
        await session.submit("/contextlength 32k")
        assert await session.models.context_window() == 32_000
        assert json.loads((config_dir() / "config.json").read_text())["model_context_length"] == 32_000
        await session.submit("/contextlength auto")
        assert await session.models.context_window() == 16_000
        with pytest.raises(ConfigError, match="Usage"):
            await session.submit("/contextlength -5")


def test_the_command_recovers_from_a_real_overflow_reply(agent_cli, model_server):
    agent_cli.plugins = ["compaction", "sessions"]
    refusal = Reply("This model's maximum context length is 8192 tokens.", status=400)
    model_server.add("one", refusal, "SUMMARY", "two " * 500, "SHORTER", "three")
    agent_cli("-p", "first", "--disallowed-tools", "history_read")
    lines = agent_cli("-c", "-p", "second", "-o", "stream-json").stdout.splitlines()
    events = {event["type"]: event for event in map(json.loads, lines)}
    assert events["compaction"]["reason"] == "overflow" and events["agent_end"]["result"]["text"].startswith("two")
    assert "Compacted" in agent_cli("-c", "-p", "/compact").stdout
    assert agent_cli("-c", "-p", "third").stdout == "three\n"
    assert "SHORTER" in model_server.requests[-1].body["messages"][1]["content"]
