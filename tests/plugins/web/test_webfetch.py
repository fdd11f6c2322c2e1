import asyncio
import gzip
import re
import socket

import pytest
from agent_core import Agent

from tests.core.kit.helpers import make_pdf
from tests.plugins.documents import samples

PAGE = """<!doctype html><title>Guide</title><nav>Menu</nav><script>track()</script>
<main><h2>Caf\xe9 set_up</h2><p>See <a href="../next">the next page</a>.</p>
<pre><code class="language-python"><span>def</span> f(a_b, *c):
    return a_b &lt; 2


print("```")</code></pre>
<table><tr><td class="linenos"><pre>1\n2</pre></td><td><pre>one<br>  two</pre></td></tr></table>
<table><tr><th>Key</th></tr><tr><td>value</td></tr></table></main>"""


def loopback(**settings):
    return Agent(**{"plugins": ["web"], "allow_permissions": ["webfetch(127.0.0.1)"], "mode": "auto"} | settings)


async def fetch(url, **settings):
    async with loopback(**settings) as agent, agent.session() as session:
        return await session.call_tool("webfetch", {"url": url})


def redirect(location):
    return {"status": 302, "headers": {"Location": location}}


async def test_html_becomes_markdown_with_its_code_intact(site):
    site.pages["/a/b"] = {"body": PAGE.encode("latin-1"), "content_type": "text/html", "charset": "latin-1"}
    text = (await fetch(f"{site.url}/a/b")).text
    assert text.startswith("# Guide\n\n## Café set_up")
    assert '````python\ndef f(a_b, *c):\n    return a_b < 2\n\n\nprint("```")\n````' in text
    assert "```\none\n  two\n```" in text
    assert f"[the next page]({site.url}/next)" in text and "| value |" in text
    assert "Menu" not in text and "track" not in text


async def test_other_kinds_of_content(site):
    site.pages |= {
        "/pdf": {"body": make_pdf("First", "Second"), "content_type": "application/octet-stream"},
        "/json": {"text": '{"a": "<b>"}', "content_type": "application/json"},
        "/source": {"text": "<html><b>x</b>", "content_type": "text/plain"},
        "/png": {"body": b"\x89PNG\0", "content_type": "image/png"},
        "/zip": {"body": b"PK\0\0"},
        "/deep": {"text": "<div>" * 1500 + "bottom", "content_type": "text/html"},
        "/list": {"text": "<ol>" + "<li>item" * 600, "content_type": "text/html"},
        "/empty": {"text": "", "content_type": "text/html"},
    }
    assert (await fetch(f"{site.url}/pdf")).text == "[page 1]\nFirst\n[page 2]\nSecond"
    assert (await fetch(f"{site.url}/json")).text == '{"a": "<b>"}'
    assert (await fetch(f"{site.url}/source")).text == "<html><b>x</b>"
    assert (await fetch(f"{site.url}/png")).attachments[0].media_type == "image/png"
    assert "binary file" in (await fetch(f"{site.url}/zip")).text
    assert (await fetch(f"{site.url}/deep")).text == "bottom"
    assert (await fetch(f"{site.url}/list")).text.endswith("600. item")
    assert "no text" in (await fetch(f"{site.url}/empty")).text
    assert "404" in (await fetch(f"{site.url}/missing")).text


async def test_paging_returns_all_of_one_copy_and_keeps_code_blocks_whole(site):
    page = "Some prose here.\n" * 12 + "```\n" + "code line\n" * 15 + "```\n" + "More prose.\n" * 60 + "The zebra.\n"
    site.pages["/long"] = {"text": page}
    parts, offset = [], 0
    async with loopback(webfetch_page_chars=300) as agent, agent.session() as session:
        while offset is not None:
            arguments = {"url": f"{site.url}/long", "offset": offset, "prompt": "zebra"}
            part, _, footer = (await session.call_tool("webfetch", arguments)).text.partition("\n\n[Characters")
            parts.append(part)
            assert not footer or "prompt: offset=900" in footer
            offset = int(re.search(r"offset=(\d+)", footer)[1]) if footer else None
        assert (await session.call_tool("webfetch", arguments | {"offset": 9999})).is_error
    assert "".join(parts) == page and len(site.requests) == 1
    assert all(part.count("```") in (0, 2) for part in parts)


async def test_size_time_and_redirect_limits(site):
    async def stall(request):
        await asyncio.sleep(60)

    site.pages |= {
        "/big": {
            "body": gzip.compress(b"x" * 2**24),
            "content_type": "text/plain",
            "headers": {"Content-Encoding": "gzip"},
        },
        "/slow": stall,
        "/loop": redirect("/loop"),
    }
    assert (await fetch(f"{site.url}/big")).text.startswith("[Only the first 5 MiB")
    assert "within 0.1 s" in (await fetch(f"{site.url}/slow", webfetch_timeout=0.1)).text
    assert "10 redirects" in (await fetch(f"{site.url}/loop")).text


async def test_a_private_address_asks_even_in_auto_mode(site):
    assert "private network address" in (await fetch(site.url, allow_permissions=["webfetch"])).text
    assert site.requests == []


async def test_redirects_pass_the_gate(site):
    site.pages |= {"/go": redirect(site.url.replace("127.0.0.1", "localhost") + "/end"), "/end": {"text": "arrived"}}
    assert "host localhost" in (await fetch(f"{site.url}/go")).text
    assert [request.path for request, _ in site.requests] == ["/go"]
    allowed = (await fetch(f"{site.url}/go", approver=lambda request: True)).text
    assert "Redirected to http://localhost" in allowed and allowed.endswith("arrived")


async def test_a_name_that_leads_to_a_private_address_asks_and_is_resolved_once(site, monkeypatch):
    lookups, real = [], socket.getaddrinfo

    def resolve(host, *args, **options):
        lookups.append(host)
        return real("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    site.pages["/"] = {"text": "inside"}
    url = site.url.replace("127.0.0.1", "docs.site.test")
    assert "leads to this private" in (await fetch(url, allow_permissions=[])).text
    assert site.requests == []
    lookups.clear()
    assert (await fetch(url)).text == "inside"
    assert lookups == ["docs.site.test"]


async def test_the_proxy_variables_are_followed(site, monkeypatch):
    def resolve(*args, **options):
        raise socket.gaierror("only the proxy knows")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setenv("http_proxy", site.url)
    site.pages["/page"] = {"text": "proxied"}
    assert (await fetch("http://docs.site.test/page")).text == "proxied"


@pytest.mark.parametrize("url", ["file:///notes.txt", "", "http://", "http://[", "http://127.0.0.1:99999"])
async def test_only_web_addresses_are_taken(site, url):
    assert "not a web address" in (await fetch(url)).text


async def test_documents_are_known_by_their_content(site):
    site.pages |= {
        "/get.php": {"body": samples.xlsx({"S": [["otter"]]}), "content_type": "application/x-download"},
        "/scan.pdf": {"body": samples.scan(), "content_type": "application/pdf"},
        "/viewer.pdf": {"text": "<p>Log in</p>", "content_type": "text/html"},
    }
    assert (await fetch(f"{site.url}/get.php")).text == '[sheet "S"]\nrow 1: otter'
    assert (await fetch(f"{site.url}/scan.pdf")).attachments[0].media_type == "image/jpeg"
    assert (await fetch(f"{site.url}/viewer.pdf")).text == "Log in"
