"""How full the window is. This runs on every step, so it looks only at the messages that are new."""

from __future__ import annotations

from collections.abc import Sequence

from agent_core import Message, Model, Request, Session, Tool, core_settings, estimate_tokens

from .declarations import AUTO_COMPRESS_BEFORE_TIER, AUTO_COMPRESS_THRESHOLD

# Below this, finding out the window (a server may have to be asked) is not worth it.
_SURELY_FITS = 500
SMALLEST_WINDOW = 2_000
_LOWEST_TIER = 100_000  # tokens; staying under a lower one would cost more in summaries than it saves


def tool_tokens(tools: Sequence[Tool]) -> int:
    return sum(len(tool.name) + len(tool.description) + len(str(tool.schema)) + 60 for tool in tools) // 4


def prefix_tokens(request: Request) -> int:
    return len(request.system.encode(errors="replace")) // 4 + tool_tokens(request.tools)


class Meter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._messages: Sequence[Message] | None = None
        self._counted = self._estimate = self._reported = 0
        self._prefix: tuple[object, int] = (None, 0)
        self._learned: dict[Model, int] = {}
        self.quiet_until = 0  # tokens; keeps a compaction that failed or freed little from repeating at each step

    @classmethod
    def of(cls, session: Session) -> Meter:
        meter: Meter = session.state.get("compaction") or session.state.setdefault("compaction", cls(session))
        return meter

    def used(self, request: Request) -> int:
        """The server's last count plus what came since, or our estimate if higher: some servers truncate silently."""
        self._catch_up()
        if self._prefix[0] is not request.system:
            self._prefix = (request.system, prefix_tokens(request))
        return max(self._reported, self._estimate + self._prefix[1])

    async def window(self, model: Model) -> int:
        believed = await self._session.models.context_window(model)  # Ollama tells it only once the model is loaded
        return min(believed, self._learned.get(model, believed))

    def learn(self, model: Model, window: int) -> None:
        """The server has shown that its window is at most this."""
        self._learned[model] = min(window, self._learned.get(model, window))

    def forget(self) -> None:
        self._learned.clear()
        self.quiet_until = 0

    async def limit(self, request: Request) -> int:
        window = await self.window(request.model)
        threshold = int(window * self._session.settings[AUTO_COMPRESS_THRESHOLD] / 100)
        return min(threshold, max(window - (request.max_tokens or 0), window // 2), *self._dearer_from(request.model))

    def _dearer_from(self, model: Model) -> list[int]:
        """A little short of each length at which the whole prompt costs half as much again, or more."""
        if not self._session.settings[AUTO_COMPRESS_BEFORE_TIER]:
            return []
        info = self._session.models.info(model)
        dearer = (tier for tier in info.tiers if tier.input_price >= 1.5 * (info.input_price or 0))
        return [tier.above * 9 // 10 for tier in dearer if tier.above >= _LOWEST_TIER]

    async def is_due(self, request: Request) -> bool:
        if len(self._session.messages) < 2:
            return False
        used = self.used(request)
        if used < self.quiet_until or (
            used < _SURELY_FITS and not self._session.settings[core_settings.MODEL_CONTEXT_LENGTH]
        ):
            return False
        return used >= await self.limit(request)

    def _catch_up(self) -> None:
        messages = self._session.messages
        if messages is not self._messages:  # a summary or a branch move
            self._messages, self._reported, self.quiet_until = messages, 0, 0
            self._counted = len(messages) - self._count_since_summary()
            self._estimate = estimate_tokens(messages[: self._counted])
        for message in messages[self._counted :]:
            tokens = estimate_tokens((message,))
            self._estimate += tokens
            if message.usage:
                self._reported = message.usage.total_tokens - message.usage.reasoning_tokens
            elif self._reported:
                self._reported += tokens
        self._counted = len(messages)

    def _count_since_summary(self) -> int:
        """The replies that a summary kept still carry the token counts of the longer history."""
        count = 0
        for entry in self._session.entries():
            count = 0 if entry.kind == "summary" else count + (entry.kind == "message")
        return count
