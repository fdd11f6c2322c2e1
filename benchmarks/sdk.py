"""The SDK with `deps` and guards beside agno, and streamed structured output beside pydantic-ai.

The peers are virtual environments under $PEERS_ROOT: `agno` with agno[openai], and `pydantic-ai-ag-ui` with
pydantic-ai-slim[openai]. One that is missing is left out. Every program gets the same replies over HTTP.
"""

import asyncio
import gc
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

PEERS = Path(os.environ.get("PEERS_ROOT", f"{tempfile.gettempdir()}/peers"))
PYTHONS = {
    "ours": sys.executable,
    "agno": PEERS / "agno/bin/python",
    "pydantic-ai": PEERS / "pydantic-ai-ag-ui/bin/python",
}
STEPS, RUNS, LATENCY, PIECE, ITEMS, ROUNDS = 200, 200, 0.05, 16, (100, 400, 1600), 3


async def serve(request):
    """The prompt is `calls N LATENCY` or `items N`."""
    from aiohttp import web

    body = await request.json()
    arrived, messages = time.perf_counter(), body["messages"]
    kind, count, *latency = next(each["content"] for each in messages if each["role"] == "user").split()
    done = sum(each["role"] == "tool" for each in messages)
    if kind == "items":
        name = body["tools"][0]["function"]["name"]
        text = json.dumps({"items": [{"name": f"Item number {n}", "cents": n} for n in range(int(count))]})
    else:
        name, text = "page" if done < int(count) else "", json.dumps({"number": done})
        await asyncio.sleep(float(latency[0]))
    call = {"index": 0, "id": f"call{done}", "type": "function", "function": {"name": name, "arguments": text}}
    message = {"role": "assistant"} | ({"tool_calls": [call]} if name else {"content": "Done."})
    frame = {"id": "c", "created": 1, "model": "scripted"}
    end = {"index": 0, "finish_reason": "tool_calls" if name else "stop"}
    if not body.get("stream"):
        response = web.json_response(frame | {"object": "chat.completion", "choices": [end | {"message": message}]})
    else:
        deltas = [message]
        if kind == "items":
            call["function"]["arguments"] = ""
            pieces = (text[start : start + PIECE] for start in range(0, len(text), PIECE))
            deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in pieces]
        choices = [*({"index": 0, "delta": delta} for delta in deltas), end | {"delta": {}}]
        chunks = (json.dumps(frame | {"object": "chat.completion.chunk", "choices": [each]}) for each in choices)
        events = "".join(f"data: {chunk}\n\n" for chunk in (*chunks, "[DONE]"))
        response = web.Response(text=events, content_type="text/event-stream")
    if count == str(STEPS):
        request.app["steps"].append((arrived, time.perf_counter()))
    return response


def runner_of(name, url):
    if name == "agno":
        from agno.agent import Agent
        from agno.models.openai import OpenAIChat

        async def page(number: int) -> str:
            """Read a page."""
            return f"{number:04} " * 400

        agent = Agent(model=OpenAIChat(id="scripted", base_url=url, api_key="key"), tools=[page], telemetry=False)
        return agent.arun
    from agent_core import Agent, ToolContext, tool

    @tool(name="page", read_only=True)
    async def typed_page(context: ToolContext[int], number: int) -> str:
        """Read a page."""
        return f"{number:04} " * context.deps

    guards = [lambda text: "A card number." if "4111" in text else None]
    agent = Agent("scripted", api_url=url, deps_type=int, tools=[typed_page], input_guards=guards, output_guards=guards)
    return lambda prompt: agent.run(prompt, deps=400)


async def measure_calls(name, url):
    run = runner_of(name, url)
    await run("calls 1 0")
    await run(f"calls {STEPS} 0")
    started, cpu = time.perf_counter(), time.process_time()
    await asyncio.gather(*(run(f"calls 4 {LATENCY}") for _ in range(RUNS)))
    return {f"{RUNS} concurrent runs": time.perf_counter() - started, "  their CPU": time.process_time() - cpu}


async def measure_output(name, url):
    from pydantic import BaseModel

    class Item(BaseModel):
        name: str
        cents: int

    class Basket(BaseModel):
        items: list[Item]

    if name == "ours":
        from agent_core import Agent, PartialOutput

        agent = Agent("scripted", api_url=url, output_type=Basket)

        async def stream(prompt):
            events = [event async for event in agent.stream(prompt)]
            assert any(isinstance(event, PartialOutput) for event in events)
            return events[-1].result.output
    else:
        from pydantic_ai import Agent

        agent = Agent("openai-chat:scripted", output_type=Basket)

        async def stream(prompt):
            async with agent.run_stream(prompt) as result:  # with its default debouncing
                return [each async for each in result.stream_output()][-1]

    await stream("items 5")
    seconds = {}
    for count in ITEMS:
        gc.collect()  # or the garbage of the imports falls to the first one
        cpu = time.process_time()
        assert len((await stream(f"items {count}")).items) == count
        seconds[f"CPU to stream {count} items"] = time.process_time() - cpu
    return seconds


async def sample(name, task, url, steps):
    steps.clear()
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "key"}
        command = (PYTHONS[name], "-I", Path(__file__).resolve(), name, task, url)
        child = await asyncio.create_subprocess_exec(*command, env=environment, cwd=home, stdout=-1)
        figures = json.loads((await child.communicate())[0].splitlines()[-1])
    if gaps := [arrived - replied for (_, replied), (arrived, _) in itertools.pairwise(steps)]:
        figures |= {"A step, 1-20": statistics.median(gaps[:20]), "A step, 180-200": statistics.median(gaps[-20:])}
    return figures


async def main():
    from aiohttp import web

    app = web.Application(client_max_size=10**8)
    app["steps"] = []
    app.router.add_post("/v1/chat/completions", serve)
    server = web.AppRunner(app)
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0, backlog=1000).start()
    url = f"http://127.0.0.1:{server.addresses[0][1]}/v1"
    for task, peer, target in (("calls", "agno", "0.5x a step, 0.4x concurrently"), ("output", "pydantic-ai", "0.33x")):
        names = [name for name in ("ours", peer) if os.path.exists(PYTHONS[name])]
        rounds = [[await sample(name, task, url, app["steps"]) for name in names] for _ in range(ROUNDS)]
        print(f"Milliseconds: {' and '.join(names)}. Target: {target}.")
        for figure in rounds[0][0]:
            medians = [statistics.median(each[index][figure] for each in rounds) for index in range(len(names))]
            ratio = f"{medians[0] / medians[1]:8.2f}x" if medians[1:] else ""
            print(f"{figure:28}{''.join(f'{1000 * each:10.1f}' for each in medians)}{ratio}")
    await server.cleanup()


if sys.argv[1:]:
    measure = measure_calls if sys.argv[2] == "calls" else measure_output
    print(json.dumps(asyncio.run(measure(sys.argv[1], sys.argv[3]))))
else:
    asyncio.run(main())
