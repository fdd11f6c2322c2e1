import json
import os
import subprocess
from pathlib import Path

import docx
import pytest
from agent_core import Agent, ConfigError, Notice, cache_dir
from agent_core.testing import ScriptedProvider, ScriptedUI, require_program
from agent_plugin_rag import Embedder
from agent_plugin_rag.chunks import MAX_CHARS, split
from agent_plugin_rag.walk import walk
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.kit.helpers import make_pdf
from tests.plugins.rag.helpers import write

# Read now, because the fixtures move the home folder.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")


@pytest.fixture
def project(agent_workspace, monkeypatch):
    monkeypatch.setenv("RAG_DENSE", "0")
    return agent_workspace


async def search(query, notices=None, **options):
    def listen(event):
        if isinstance(event, Notice) and notices is not None:
            notices.append(event.text)

    options = {"plugins": ["rag"], "rag_enabled": True} | options
    async with Agent(**options) as agent, agent.session(on_event=listen) as session:
        result = await session.call_tool("rag_search", {"query": query})
    assert not result.is_error, result.text
    return result.data


async def paths(query, **options):
    return [passage["path"] for passage in await search(query, **options)]


async def test_a_changed_document_changes_the_snippets(project):
    write(project, {"docs/auth.md": "# Login\n\nTokens expire after ten minutes.\n", "docs/food.md": "Soup."})
    model = ScriptedProvider(lambda request: "ok")
    async with Agent(model, plugins=["rag"], rag_enabled=True, rag_path="docs") as agent, agent.session() as session:

        async def snippets():
            before = len(session.messages)
            await session.run("When do tokens expire?")
            return "".join(message.text for message in model.requests[-1].messages[before:-1])

        first = await snippets()
        assert "docs/auth.md:1-3" in first and "ten minutes" in first and "Soup" not in first
        assert "shown earlier" in await snippets()
        write(project, {"docs/auth.md": "# Login\n\nTokens expire after six minutes.\n"})
        changed = await snippets()
        assert "six minutes" in changed and "ten minutes" not in changed
        (project / "docs/auth.md").unlink()
        assert await snippets() == ""


async def test_each_format_is_read_and_cited(project):
    word = docx.Document()
    word.add_heading("Policy")
    word.add_paragraph("Holi").add_run("days are approved by walrus.")
    word.add_table(1, 1).cell(0, 0).text = "tabular"
    word.save(project / "Policy.DOCX")
    page = '<meta charset="windows-1252">\n<script>\nhidden()</script>\n<p\nclass=a>Caf\xe9 <b>z</b>ebra</p><p>next</p>'
    files = {
        "manual.pdf": make_pdf("Cover", "The otter valve opens left"),
        "page.html": page.encode("cp1252"),
        "code.py": "\n" * 9 + "def computeYakTotal(): ...\n",
        "中文.txt": "\ufeff第一行\r\n数据库每天备份一次。\r\n",
    }
    write(project, files)
    expected = {
        "holidays tabular": ("Policy.DOCX", "paragraph", 1, 3),
        "otter": ("manual.pdf", "page", 2, 2),
        "zebra": ("page.html", "line", 5, 5),
        "yak total": ("code.py", "line", 10, 10),
        "多久备份？": ("中文.txt", "line", 1, 2),
    }
    for query, place in expected.items():
        assert tuple((await search(query))[0].values())[:4] == place
    assert (await search("cafe"))[0]["text"] == "Café zebra next"
    assert await search("hidden") == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
async def test_text_reads_the_same_however_it_was_saved(project, encoding):
    text = "Café\r\nEl niño ändert die Größe.\r\n".encode(encoding)
    write(project, {"a.txt": text} | ({} if encoding == "utf-16-le" else {"b.log": text}))
    found = [(passage["last"], passage["text"]) for passage in await search("niño")]
    assert found == [(2, "Café\nEl niño ändert die Größe.")] * len(os.listdir(project))


async def test_unreadable_documents_are_named_and_the_rest_is_searched(project):
    broken = {"a.docx": "no zip", "b.pdf": "no pdf", "d.pdf": make_pdf(""), "e.doc": "x"}
    broken["c.txt"] = "kiwi to słodki owoc".encode("cp1250")
    write(project, broken | {"good.md": "kiwi", "image.png": b"\x89PNG\0kiwi", "empty.md": ""})
    os.mkfifo(project / "pipe.txt")
    notices, ui = [], ScriptedUI()
    assert await paths("kiwi", notices=notices) == ["good.md"]
    assert "a.docx" in notices[0] and "4 more" in notices[0]
    async with Agent(plugins=["rag"], ui=ui) as agent, agent.session() as session:
        await session.submit("/rag status")
    assert all(f"Skipped {name}" in ui.text for name in broken)


async def test_ignore_files_are_followed_as_they_change(project):
    write(project, {"a.md": "kiwi", "b.log": "kiwi", ".gitignore": "*.log\n"})
    assert await paths("kiwi") == ["a.md"]
    write(project, {".gitignore": "\ufeff*.md\r\n!\r\n"})
    assert await paths("kiwi") == ["b.log"]


def test_the_walk_agrees_with_git(project):
    git = require_program("git")
    names = ["a.md", "a.log", "keep.log", "build/x.md", "top.txt", "sub/top.txt", "sub/b.log", "sub/deep/c.tmp"]
    ignores = {".gitignore": "*.log\nbuild/\n", "docs/.gitignore": "!keep.log\n/top.txt\n**/deep/*.tmp\n"}
    write(project, {f"docs/{name}": "x" for name in names} | ignores | {"docs/sub/.gitignore": "!b.log\n"})
    subprocess.run([git, "init", "-q"], check=True)
    listed = subprocess.check_output([git, "ls-files", "-o", "--exclude-standard", "docs"], text=True).split()
    found = {os.path.relpath(path) for path, _ in walk(project / "docs", {})}
    assert found == {name for name in listed if ".gitignore" not in name}
    assert len(list(walk(project / "docs/build", {}))) == 1


async def test_read_rules_bind_retrieval(project, agent_home):
    write(project, {"open.md": "kiwi and more", "prod.env": "kiwi", ".env": "kiwi"})
    write(project, {f"private/{number}.md": "kiwi" for number in range(70)})
    write(agent_home, {"outside.md": "kiwi"})
    (project / "link.md").symlink_to(agent_home / "outside.md")
    assert len(await paths("kiwi", rag_snippets=100)) == 71
    assert await paths("kiwi", disallowed_tools=["read(private)"], mode="auto") == ["open.md"]


async def test_the_command_saves_its_settings(project, agent_home):
    write(agent_home, {"my docs/a.md": "The kiwi is ripe."})
    model, ui = ScriptedProvider(lambda request: "ok"), ScriptedUI()
    async with Agent(model, plugins=["rag"], ui=ui) as agent, agent.session() as session:
        assert "rag_search" not in await session.toolbox.refresh()
        with pytest.raises(ConfigError, match="does not exist"):
            await session.submit("/rag path nowhere")
        await session.submit("/rag path ~/my docs")
        await session.submit("/rag on")
    async with Agent(model, plugins=["rag"], ui=ui) as agent, agent.session() as session:
        await session.submit("kiwi?")
        assert "The kiwi is ripe." in session.messages[0].text
        await session.submit("/rag off")
        await session.submit("kiwi?")
        assert [message.origin for message in session.messages].count("rag") == 1


def test_index_and_search_from_the_command_line(project, agent_cli, model_server):
    agent_cli.plugins = ["rag"]
    write(project, {"docs/a.md": "The kiwi is ripe.\x1b[2J", "docs/b.md": "A kiwi.", "docs/c.md": "Nothing."})
    assert "3 files read" in agent_cli("rag", "index", "docs").stdout
    assert agent_cli("rag", "search", "ripe", "--path", "docs").stdout == "docs/a.md:1\nThe kiwi is ripe.\n"
    found = agent_cli("rag", "search", "kiwi", "-o", "json", env={"RAG_PATH": "docs", "RAG_SNIPPETS": "1"})
    assert len(json.loads(found.stdout)) == 1
    next((cache_dir() / "rag").glob("*.db")).write_text("damaged " * 100)
    model_server.add("Answered anyway.")
    run = agent_cli("-p", "kiwi?", env={"RAG_PATH": "docs", "RAG_ENABLED": "1"})
    assert (run.returncode, run.stdout.strip()) == (0, "Answered anyway.") and "damaged" in run.stderr
    assert "3 files read" in agent_cli("rag", "index", "docs", "--rebuild").stdout


async def test_an_embedder_service_embeds_only_what_changed(project):
    pytest.importorskip("numpy")
    seen = []

    class Animals:
        name = "animals"

        def embed(self, texts):
            seen.extend(texts)
            return [[1, 0] if "cat" in text or "feline" in text else [0, 1] for text in texts]

    options = {"services": {Embedder: Animals()}, "rag_dense": True}
    write(project, {"a.md": "a cat", "b.md": "a ship"})
    assert await paths("feline", **options) == ["a.md"]
    write(project, {"a.md": "a cat", "b.md": "a boat"})
    seen.clear()
    await paths("feline", **options)
    assert seen == ["a boat", "feline"]


async def test_a_missing_model_leaves_keyword_search(project):
    pytest.importorskip("onnxruntime")
    write(project, {"a.md": "kiwi"})
    notices = []
    assert await paths("kiwi", notices=notices, rag_dense=True, rag_model="./no-model") == ["a.md"]
    assert "keywords only" in notices[0]


def test_dense_search_is_on_once_installed_and_finds_by_meaning(agent_cli, agent_workspace):
    pytest.importorskip("onnxruntime")
    agent_cli.plugins = ["rag"]
    write(agent_workspace, {"a.md": "Replace the tyres of your car yearly.", "b.md": "Knead dough before baking."})
    found = agent_cli("rag", "search", "automobile maintenance", env={"HF_HOME": MODEL_CACHE})
    if "keywords only" in found.stderr and not os.environ.get("CI"):
        pytest.skip("the embedding model cannot be downloaded")
    assert found.stdout.startswith("a.md:1") and "b.md" not in found.stdout


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.sampled_from(["", "# Title", "```", "short", "word " * 150, "word. " * 900, "长" * 4500]), max_size=12)
)
def test_passages_lose_no_text_and_cite_their_lines(lines):
    chunks = list(split("\n".join(lines), headings=True))
    assert "".join("".join(chunk.text for chunk in chunks).split()) == "".join("".join(lines).split())
    for chunk in chunks:
        assert len(chunk.text) <= MAX_CHARS
        assert "".join(chunk.text.split()) in "".join("".join(lines[chunk.first - 1 : chunk.last]).split())
