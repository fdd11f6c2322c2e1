"""What the model layer adds to a run: price lookups, request encoding and the probe of a local server."""

import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Callable

import orjson
from agent_core import Agent, Endpoint, Message, Request, ToolCall
from agent_core.testing import ScriptedServer
from agent_core.wire import ChatModel
from agent_plugin_litellm.catalog import Catalog
from agent_plugin_providers.anthropic import AnthropicModel
from agent_plugin_providers.responses import ResponsesModel


def milliseconds(work: Callable[[], object], repeats: int = 50) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def show(what: str, figure: float, target: float) -> None:
    print(f"{what:<52}{figure:7.2f} ms   target {target:g} ms")


async def probe() -> float:
    with ScriptedServer(lambda request: "ok") as server:
        async with Agent("mock", api_url=server.url).session() as session:
            await session.run("hi")
            started = time.perf_counter()
            await session.models.context_window()
            return (time.perf_counter() - started) * 1000


def main() -> None:
    for name in ("gpt-5.5", "mock"):
        show(f"price of {name}, first time ever", milliseconds(lambda name=name: Catalog().lookup(name), 1), 20)
        show(f"price of {name}, from the cache file", milliseconds(lambda name=name: Catalog().lookup(name)), 2)
    history = [Message("user", "go")]
    for step in range(200):
        history.append(Message("assistant", calls=(ToolCall(f"call{step}", "read", {"path": f"{step}.txt"}),)))
        history.append(Message("tool", "x" * 500, call_id=f"call{step}"))
    for protocol in (ChatModel, AnthropicModel, ResponsesModel):
        request = Request(protocol("m", Endpoint("http://127.0.0.1/v1")), "system", history)
        figure = milliseconds(lambda request=request: orjson.dumps(request.model.body(request)))
        show(f"request at step 200, {protocol.__name__}", figure, 0.5)
    show("window probe of a server that answers 404", asyncio.run(probe()), 10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CACHE_HOME=home, XDG_CONFIG_HOME=home, XDG_DATA_HOME=home)
        main()
