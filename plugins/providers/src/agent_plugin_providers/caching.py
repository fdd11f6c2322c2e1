"""Showing what the provider's prompt cache has done."""

from __future__ import annotations

from collections.abc import Iterator

from agent_core import Event, Session, StepEnded, Usage

from . import PROMPT_CACHE


def saving(session: Session) -> float | None:
    """Dollars saved on reads less the surcharge on writes, at the current model's prices."""
    usage, info = session.log.usage, session.models.info()._replace(tiers=())  # the sum is no one long prompt
    paid, uncached = info.cost(usage), info.cost(Usage(usage.input_tokens, usage.output_tokens))
    return None if paid is None or uncached is None else uncached - paid


def report(session: Session) -> str:
    usage = session.log.usage
    if not (usage.cache_read_tokens or usage.cache_write_tokens):
        return "No cache hits so far." + ("" if session.settings[PROMPT_CACHE] else " prompt_cache is off.")
    text = (
        f"{usage.cache_read_tokens:,} of {usage.input_tokens:,} input tokens ({_share(usage)}) came from the cache, "
        f"and {usage.cache_write_tokens:,} were written to it."
    )
    if saved := saving(session):
        text += f" That saved ${saved:.4f}." if saved > 0 else f" So far that cost ${-saved:.4f} more."
    return text


def _share(usage: Usage) -> str:
    return f"{usage.cache_read_tokens / max(usage.input_tokens, 1):.0%}"


def shown_in_status_line(session: Session) -> Iterator[None]:
    def update(event: Event) -> None:
        if isinstance(event, StepEnded) and event.usage.cache_read_tokens:
            saved = saving(session) or 0
            amount = f", saved ${saved:.2f}" if saved >= 0.01 else ""
            session.ui.status("cache", f"cache {_share(session.log.usage)}{amount}")

    unsubscribe = session.events.subscribe(update)
    yield
    unsubscribe()
    session.ui.status("cache", "")
