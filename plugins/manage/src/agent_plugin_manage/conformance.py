"""`agent doctor --connect`: a few short requests that show whether a model can do what the agent needs."""

from __future__ import annotations

import io
import json
from collections.abc import Awaitable, Callable
from typing import Any

from agent_core import AgentError, Message, ProviderError, Session, Usage, attach, tool

Finding = tuple[str, str]  # ok, warn or fail; and the detail

_REQUESTS = 8
_MOST_OUTPUT = 2000  # tokens a request, thinking included
_CACHED_LINES = 600  # about 6,000 tokens: some providers cache nothing under 4,096
_INPUT = 16_000  # tokens in all
_WORD = "walrus"
_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@tool(read_only=True)
def look_up(key: str) -> str:
    """Look up the word that is stored under a key."""
    return _WORD


def forecast(session: Session) -> str:
    info, start = session.models.info(), f"{session.model.name} gets {_REQUESTS} requests, about {_INPUT:,} tokens"
    usual, most = (info.cost(Usage(_INPUT, _REQUESTS * output)) for output in (200, _MOST_OUTPUT))
    if usual is None or most is None:
        return f"{start}, at a price that is not known here."
    return (
        f"{start}, which cost about ${usual:.3f}, or ${most:.2f} if it thinks at length." if most else f"{start}, free."
    )


async def findings(session: Session) -> dict[str, Finding]:
    """The model must answer and call tools. The agent works without the rest, so their absence only warns."""
    name = session.model.name
    try:
        await _ask(session, "Reply with OK.", retest=True)
    except AgentError as error:
        return {"model": ("fail", str(error))}
    found = {"model": ("ok", f"{name} answers")}
    probes: dict[str, Callable[[Session], Awaitable[Finding]]] = {
        "tool cycle": _tool_cycle,
        "image": _image,
        "thinking": _thinking,
        "structured output": _structured_output,
        "prompt cache": _cache,
    }
    for subject, probe in probes.items():
        try:
            found[subject] = await probe(session)
        except AgentError as error:
            is_throttled = isinstance(error, ProviderError) and error.kind == "rate_limit"
            found[subject] = ("fail" if probe is _tool_cycle and not is_throttled else "warn", str(error))
    spent = session.log.usage
    dollars = "the price is unknown" if spent.cost is None else f"${spent.cost:.4f}"
    return found | {"cost": ("ok", f"{spent.total_tokens:,} tokens, {dollars}")}


async def _ask(session: Session, prompt: str | list[Message], fields: Any = None, **options: Any) -> Message:
    return await session.complete(prompt, max_tokens=_MOST_OUTPUT, options=options, **fields or {})


def _said(reply: Message) -> str:
    return f"It said: {' '.join(reply.text.split())[:80]!r}"


async def _tool_cycle(session: Session) -> Finding:
    """The reply goes back with its reasoning and signatures, as in a real conversation."""
    history = [Message("user", "Call look_up with the key 'a', then tell me the word.")]
    first = await _ask(session, history, {"tools": [look_up]})
    if not first.calls:
        return "fail", f"It called no tool. {_said(first)}. If that is a call written as text, set text_tool_calls."
    history += [first, *(Message("tool", _WORD, call_id=call.id, tool=call.name) for call in first.calls)]
    second = await _ask(session, history, {"tools": [look_up]})
    if _WORD not in second.text.lower():
        return "warn", f"It called a tool, but did not use the result. {_said(second)}"
    return "ok", "It called a tool and used the result."


async def _image(session: Session) -> Finding:
    from PIL import Image

    Image.new("RGB", (128, 128), "blue").save(buffer := io.BytesIO(), "PNG")
    question = Message("user", "Name this image's colour in one word.", (attach(buffer.getvalue(), "image/png"),))
    reply = await _ask(session, [question])
    if "blue" in reply.text.lower():
        return "ok", "It saw a blue square."
    return "warn", f"It did not see a blue square, so it may read only text. {_said(reply)}"


async def _thinking(session: Session) -> Finding:
    reply = await _ask(session, "How many primes lie between 100 and 130? Give only the number.", thinking="high")
    if reply.reasoning or (reply.usage and reply.usage.reasoning_tokens):
        return "ok", "It thought before it answered."
    return "warn", "It showed no thinking at the level high."


async def _structured_output(session: Session) -> Finding:
    reply = await _ask(session, "What is the capital of Norway?", {"output_schema": _SCHEMA})
    try:
        city = json.loads(reply.text.strip().removeprefix("```json").strip("`"))["city"]
    except (ValueError, LookupError, TypeError):
        city = None
    if isinstance(city, str):
        return "ok", "Its answer fitted a schema."
    return "warn", f"Its answer did not fit the schema. {_said(reply)}"


async def _cache(session: Session) -> Finding:
    system = "\n".join(f"Shelf {number} of the store holds {number * 7 % 31} boxes." for number in range(_CACHED_LINES))
    history = [Message("user", "Reply with OK.")]
    first = await _ask(session, history, {"system": system}, cache_key=session.id)
    history = [*history, first, Message("user", "Once more.")]
    usage = (await _ask(session, history, {"system": system}, cache_key=session.id)).usage or Usage()
    if usage.cache_read_tokens:
        return "ok", f"{usage.cache_read_tokens:,} of {usage.input_tokens:,} tokens came from the cache."
    return "warn", "A repeated prompt reported no cache hit, so long conversations may cost the full price."
