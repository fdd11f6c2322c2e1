"""Reading and searching the web."""

from __future__ import annotations

from agent_core import Effect, Json, RuleAlias, Session, Setting, Tool, ToolResult, hookimpl, tool

requires = ("documents",)

WEBFETCH_TIMEOUT = Setting("webfetch_timeout", float, 30.0, "Seconds that one web request may take.", minimum=0.01)
WEBFETCH_PAGE_CHARS = Setting(
    "webfetch_page_chars", int, 40_000, "Characters in one part of a fetched page.", minimum=200
)
WEBSEARCH_ENGINE = Setting(
    "websearch_engine",
    str,
    "auto",
    "Search engine; auto takes the first one set up.",
    choices=("auto", "tavily", "brave", "searxng", "duckduckgo"),
)
WEBSEARCH_URL = Setting("websearch_url", str, "", "An address to use in place of the search engine's own.")
TAVILY_API_KEY_SETTING = Setting(
    "tavily_api_key", str, "", "Key for Tavily search.", env=("TAVILY_API_KEY",), secret=True
)
BRAVE_API_KEY_SETTING = Setting("brave_api_key", str, "", "Key for Brave search.", env=("BRAVE_API_KEY",), secret=True)
SEARXNG_URL_SETTING = Setting("searxng_url", str, "", "Base URL of a SearXNG server.", env=("SEARXNG_URL",))


def _fetches(session: Session, arguments: Json) -> list[Effect]:
    from .fetch import parse_url

    return [Effect("host", parse_url(arguments["url"]).raw_host or "")]


def _searches(session: Session, arguments: Json) -> list[Effect]:
    from .search import effects

    return effects(session, arguments["query"])


@tool(
    deferred=True,
    read_only=True,
    effects=_fetches,
    preview=lambda session, arguments: arguments["url"],
    aliases=["fetch", "fetch_url"],
    argument_aliases={"start_index": "offset"},
)
async def webfetch(session: Session, url: str, prompt: str = "", offset: int = 0) -> ToolResult:
    """Fetch a URL and read the web page, document or file as Markdown text. A long one comes in parts.

    Args:
        prompt: What you are looking for; for a long page you are told which parts hold it
        offset: The character to start from
    """
    from .pages import read_page

    return await read_page(session, url, prompt, offset)


@tool(
    deferred=True,
    read_only=True,
    effects=_searches,
    preview=lambda session, arguments: arguments["query"],
    aliases=["google_web_search", "search_web"],
    argument_aliases={"q": "query", "search_term": "query", "max_results": "count", "num_results": "count"},
)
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
def register_settings() -> list[Setting[object]]:
    return [
        WEBFETCH_TIMEOUT,
        WEBFETCH_PAGE_CHARS,
        WEBSEARCH_ENGINE,
        WEBSEARCH_URL,
        TAVILY_API_KEY_SETTING,
        BRAVE_API_KEY_SETTING,
        SEARXNG_URL_SETTING,
    ]


@hookimpl
def register_policy() -> list[RuleAlias]:
    return [RuleAlias("webfetch", "host")]
