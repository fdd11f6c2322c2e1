"""Beginning a conversation with messages that the caller has kept."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .._base.errors import ConfigError
from .._base.messages import Json, Message
from .log import HANDOFF, Log
from .transfers import DECLINED, target_of

History = Iterable[Message | Json]


def read_history(history: History) -> list[Message]:
    return [_message(each) for each in history]


def _message(given: Message | Json) -> Message:
    if isinstance(given, dict) and given.get("role") in ("user", "assistant", "tool") and "content" not in given:
        try:
            return Message.from_json(given)
        except TypeError:
            pass
    if not isinstance(given, Message):
        raise ConfigError(f"history takes what result.messages gives, or their to_json(), and not {given!r:.80}.")
    return given


async def begin_with(log: Log, history: list[Message]) -> None:
    async with log.writing():
        if log.messages:
            raise ConfigError("This conversation is stored, and has its own history. Pass either id= or history=.")
        earlier = None
        for message in history:
            await log._append("message", replace(message, usage=None) if message.usage else message)  # paid for then
            if name := target_of(message):
                earlier = log._latest(HANDOFF)
                await log._record(HANDOFF, name)
            elif message.origin == DECLINED:
                await log._record(HANDOFF, earlier)
