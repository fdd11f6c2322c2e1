"""Reading and searching the web."""

from __future__ import annotations

from agent_core import Effect, Json, Session, Setting, Tool, ToolResult, hookimpl, tool


def _fetches(session: Session, arguments: Json) -> list[Effect]:
    from .fetch import parse_url

    return [Effect("host", parse_url(arguments["url"]).raw_host or "")]


def _searches(session: Session, arguments: Json) -> list[Effect]:
    from .search import effects

    return effects(session, arguments["query"])


@tool(deferred=True, read_only=True, effects=_fetches, preview=lambda session, arguments: arguments["url"])
async def webfetch(session: Session, url: str, prompt: str = "", offset: int = 0) -> ToolResult:
    """Fetch a URL and read the web page, PDF or file as Markdown text. A long one comes in parts.

    Args:
        prompt: What you are looking for; for a long page you are told which parts hold it
        offset: The character to start from
    """
    from .pages import read_page

    return await read_page(session, url, prompt, offset)


@tool(deferred=True, read_only=True, effects=_searches, preview=lambda session, arguments: arguments["query"])
async def websearch(
    session: Session,
    query: str,
    count: int = 5,
    allowed_domains: list[str] | None = None,
    blocked_domains: list[str] | None = None,
) -> ToolResult:
    """Search the web. Gives up to 10 titles, URLs and snippets; read a result with webfetch."""
    from .search import search

    return await search(session, query, count, allowed_domains or [], blocked_domains or [])


@hookimpl
def register_tools() -> list[Tool]:
    return [webfetch, websearch]


@hookimpl
def register_settings() -> list[Setting]:
    engines = ("auto", "tavily", "brave", "searxng", "duckduckgo")
    return [
        Setting("webfetch_timeout", float, 30.0, "Seconds that one web request may take.", minimum=0.01),
        Setting("webfetch_page_chars", int, 40_000, "Characters in one part of a fetched page.", minimum=200),
        Setting("websearch_engine", str, "auto", "Search engine; auto takes the first one set up.", choices=engines),
        Setting("websearch_url", str, "", "An address to use in place of the search engine's own."),
        Setting("tavily_api_key", str, "", "Key for Tavily search.", env=("TAVILY_API_KEY",), secret=True),
        Setting("brave_api_key", str, "", "Key for Brave search.", env=("BRAVE_API_KEY",), secret=True),
        Setting("searxng_url", str, "", "Base URL of a SearXNG server.", env=("SEARXNG_URL",)),
    ]
