"""Web search through Tavily, Brave, SearXNG or DuckDuckGo."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from agent_core import Effect, Session, ToolError, ToolResult
from agent_core.kit.http import Http, read_limited
from bs4 import BeautifulSoup
from yarl import URL

from . import BRAVE_API_KEY_SETTING, SEARXNG_URL_SETTING, WEBSEARCH_ENGINE, WEBSEARCH_URL
from .fetch import MAX_BYTES, parse_url, reaching

MAX_RESULTS = 10
MAX_SNIPPET_CHARS = 500

_NEEDS = {"tavily": "tavily_api_key", "brave": "brave_api_key", "searxng": "searxng_url"}
_ENDPOINTS = {
    "tavily": "https://api.tavily.com/search",
    "brave": "https://api.search.brave.com/res/v1/web/search",
    "duckduckgo": "https://html.duckduckgo.com/html/",
}
_OTHERS = "Try again later, or set TAVILY_API_KEY, BRAVE_API_KEY or SEARXNG_URL."


class Hit(NamedTuple):
    title: str
    url: str
    snippet: str


def _engine(session: Session) -> tuple[str, URL]:
    settings = session.settings
    name = settings[WEBSEARCH_ENGINE]
    if name == "auto":
        name = next((engine for engine, key in _NEEDS.items() if settings[key]), "duckduckgo")
    if name in _NEEDS and not settings[_NEEDS[name]]:
        raise ToolError(f"Searching with {name} needs {_NEEDS[name].upper()}. Set it, or change websearch_engine.")
    own = _ENDPOINTS.get(name) or settings[SEARXNG_URL_SETTING].rstrip("/").removesuffix("/search") + "/search"
    return name, parse_url(settings[WEBSEARCH_URL] or own)


def effects(session: Session, query: str) -> list[Effect]:
    host = Effect("host", _engine(session)[1].raw_host or "")
    # The user chose this server, so a private address is no reason to ask.
    return [Effect("call", query) if session.rights.judge(host, tool="websearch").sensitive else host]


async def search(session: Session, query: str, count: int, allowed: list[str], blocked: list[str]) -> ToolResult:
    if not query.strip():
        raise ToolError("The query is empty. Say what to search for.")
    name, url = _engine(session)
    allowed, blocked = ([_domain(each) for each in given if each.strip()] for given in (allowed, blocked))
    method, options = _request(session, name, query, allowed, blocked)
    async with reaching(session, url), session.shared(Http).request(method, str(url), **options) as reply:
        if reply.status != 200:
            raise ToolError(f"{name} answered {reply.status} {reply.reason}. {_advice(name, reply.status)}")
        body = await read_limited(reply, MAX_BYTES)
    try:
        found = {hit.url: hit for hit in (_from_page(body) if name == "duckduckgo" else _from_json(name, body))}
        hits = [hit for hit in found.values() if (not allowed or _within(hit, allowed)) and not _within(hit, blocked)]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ToolError(f"The reply of {url.host} is not a list of {name} results. Check the address.") from None
    hits = hits[: min(max(count, 1), MAX_RESULTS)]
    text = "\n\n".join(f"{n}. {hit.title}\n{hit.url}\n{hit.snippet}".rstrip() for n, hit in enumerate(hits, 1))
    data = [hit._asdict() for hit in hits]
    return ToolResult(text or "No results.", data=data, details={"summary": f"{len(hits)} results from {name}"})


def _request(
    session: Session, name: str, query: str, allowed: list[str], blocked: list[str]
) -> tuple[str, dict[str, Any]]:
    if name == "tavily":
        body = {"query": query, "max_results": MAX_RESULTS, "include_domains": allowed, "exclude_domains": blocked}
        return "POST", {"json": body, "headers": {"Authorization": f"Bearer {session.settings['tavily_api_key']}"}}
    query = f"{query} {' OR '.join(f'site:{domain}' for domain in allowed)}".strip()
    if name == "brave":
        headers = {"X-Subscription-Token": session.settings[BRAVE_API_KEY_SETTING], "Accept": "application/json"}
        return "GET", {"params": {"q": query, "count": 20}, "headers": headers}
    return "GET", {"params": {"q": query} | ({"format": "json"} if name == "searxng" else {})}


def _advice(name: str, status: int) -> str:
    if name == "duckduckgo":
        return f"It limits automated searches. {_OTHERS}"
    if name == "searxng" and status == 403:
        return "Add json to search.formats in the server's settings.yml."
    if name == "tavily" and status in (432, 433):
        return "The plan's credits or spending limit are used up. Raise them at Tavily, or use another engine."
    return "Try again later." if status == 429 or status >= 500 else f"Check {_NEEDS[name].upper()}."


def _from_json(name: str, body: bytes) -> Iterator[Hit]:
    data = json.loads(body)
    for item in data.get("web", {}).get("results", []) if name == "brave" else data["results"]:
        title, snippet = item.get("title") or "", item.get("content") or item.get("description") or ""
        if name == "brave":  # it marks the matches up
            title, snippet = (BeautifulSoup(f"<p>{text}", "lxml").get_text() for text in (title, snippet))
        yield _hit(title, item["url"], snippet)


def _from_page(body: bytes) -> Iterator[Hit]:
    page = BeautifulSoup(body, "lxml", from_encoding="utf-8")
    if not page.select_one(".result, .results, .no-results"):
        raise ToolError(f"DuckDuckGo sent no result page, probably a check for robots. {_OTHERS}")
    for result in page.select(".result:not(.result--ad)"):
        if link := result.select_one("a.result__a[href]"):
            href, snippet = str(link["href"]), result.select_one(".result__snippet")
            target = parse_qs(urlsplit(href).query).get("uddg", [href])[0]  # links go through a redirector
            if "duckduckgo.com/y.js" not in target:  # an advertisement
                yield _hit(link.get_text(), target, snippet.get_text() if snippet else "")


def _hit(title: str, url: str, snippet: str) -> Hit:
    return Hit(" ".join(title.split()), url, " ".join(snippet.split())[:MAX_SNIPPET_CHARS])


def _domain(text: str) -> str:
    return parse_url(text.strip().removeprefix("*.")).raw_host or ""


def _within(hit: Hit, domains: list[str]) -> bool:
    return f".{URL(hit.url).raw_host}".endswith(tuple(f".{domain}" for domain in domains))
