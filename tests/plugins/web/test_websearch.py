import json

import pytest
from agent_core import Agent

URLS = ["https://docs.alpha.test/a?x=1", "https://notalpha.test/b"]
ITEMS = [{"title": "A & B", "url": url, "content": "About it"} for url in URLS]
BRAVE = [{"title": "A &amp; B", "url": url, "description": "About <strong>it</strong>"} for url in URLS]
DUCK = """<div class="results">
<div class="result result--ad"><a class="result__a" href="https://ads.test/">Buy</a></div>
<div class="result">
<a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fdocs.alpha.test%2Fa%3Fx%3D1&amp;rut=1">
A &amp; B</a><a class="result__snippet">About <b>it</b></a></div>
<div class="result">
<a class="result__a" href="https://notalpha.test/b">A &amp; B</a><a class="result__snippet">About it</a>
</div></div>"""
ENGINES = {
    "tavily": ({"TAVILY_API_KEY": "t-key", "BRAVE_API_KEY": "b-key"}, json.dumps({"results": ITEMS})),
    "brave": ({"BRAVE_API_KEY": "b-key"}, json.dumps({"web": {"results": BRAVE}})),
    "duckduckgo": ({}, DUCK),
}


async def search(settings, **arguments):
    async with Agent(plugins=["web"], **{"mode": "auto"} | settings) as agent, agent.session() as session:
        return await session.call_tool("websearch", {"query": "a & b"} | arguments)


@pytest.mark.parametrize("engine", ENGINES)
async def test_each_engine_gives_the_same_results(site, monkeypatch, engine):
    variables, reply = ENGINES[engine]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    site.pages["/"] = {"text": reply}
    result = await search({"websearch_url": site.url})
    assert result.data == [{"title": "A & B", "url": url, "snippet": "About it"} for url in URLS]
    request, body = site.requests[0]
    assert (json.loads(body)["query"] if body else request.query["q"]) == "a & b"
    keys = request.headers.get("Authorization"), request.headers.get("X-Subscription-Token")
    assert keys == {"tavily": ("Bearer t-key", None), "brave": (None, "b-key"), "duckduckgo": (None, None)}[engine]


async def test_searxng_with_count_and_domain_filters(site):
    site.pages["/search"] = {"text": json.dumps({"results": ITEMS})}

    async def urls(**arguments):
        return [hit["url"] for hit in (await search({"searxng_url": site.url}, **arguments)).data]

    assert await urls(count=1) == URLS[:1]
    assert await urls(allowed_domains=["Alpha.test"]) == URLS[:1]
    assert await urls(blocked_domains=["https://alpha.test/"]) == URLS[1:]
    assert site.requests[0][0].query["format"] == "json"


async def test_searching_follows_the_mode_and_deny_rules(site):
    for settings in ({"mode": "ask"}, {"disallowed_tools": ["host(127.0.0.1)"]}):
        assert "Refused" in (await search({"searxng_url": site.url} | settings)).text
    assert site.requests == []


@pytest.mark.parametrize(
    ("settings", "page", "advice"),
    [
        ({}, {"status": 202}, "limits automated"),
        ({}, {"text": "<p>Are you human?</p>"}, "check for robots"),
        ({"brave_api_key": "k"}, {"status": 401}, "Check BRAVE_API_KEY"),
        ({"tavily_api_key": "k"}, {"status": 432}, "credits or spending limit"),
        ({"tavily_api_key": "k"}, {"text": "<html>"}, "not a list of tavily results"),
        ({"websearch_engine": "brave"}, {}, "needs BRAVE_API_KEY"),
    ],
)
async def test_failures_name_the_remedy(site, settings, page, advice):
    site.pages["/"] = page
    result = await search({"websearch_url": site.url} | settings)
    assert result.is_error and advice in result.text
