import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from agent_core import (
    Agent,
    Attachment,
    ConfigError,
    Entry,
    MemoryStore,
    Message,
    Service,
    SessionInfo,
    SessionStore,
    StoreError,
    ToolCall,
    data_dir,
    hookimpl,
    new_id,
)
from agent_core.testing import ScriptedProvider, ScriptedUI
from agent_plugin_sessions import Catalog, SqliteStore
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

KEY = "sk-0123456789abcdefghij"


def make_agent(*plugins, **options):
    model = ScriptedProvider(lambda request: f"re: {request.messages[-1].text}")
    return Agent(model, plugins=["sessions", *plugins], ui=ScriptedUI(), api_key=KEY, **options)


@pytest.fixture
async def session(workspace):
    async with make_agent() as agent, agent.session() as session:
        yield session


async def say(session, *lines):
    session.ui.lines.clear()
    for line in lines:
        await session.submit(line)
    return session.ui.text


def prompts(session):
    return [message.text for message in session.messages if message.role == "user"]


async def test_new_list_restore_rename_and_rm(session):
    await say(session, "Fix the\nlogin page")
    first = session.id
    assert f"agent -r {first}" in await say(session, "/session new Taxes", "about tax")
    assert re.search(r"just now +Taxes\n.*Fix the login page", await say(session, "/session list"))
    await say(session, "/session restore fix the login page", "/session rename Login")
    assert session.id == first and prompts(session) == ["Fix the\nlogin page"]
    assert "Login" in await say(session, "/session")
    session.ui.answers[:] = [False, True]
    await say(session, "/session rm Login")
    assert session.id == first
    await say(session, "/session rm Login")
    assert session.id != first and [each.title for each in Catalog.of(session).recent()] == ["Taxes"]


@pytest.mark.parametrize(
    "line",
    ["/session lst", "/session rm", "/session rm %", "/session search ?", "/fork", "/tree 7", "/export", "/resume x"],
)
async def test_bad_usage_is_explained(session, line):
    with pytest.raises(ConfigError):
        await say(session, line)


async def test_resume_offers_a_picker_and_an_ambiguous_title_is_refused(session):
    await say(session, "same")
    first = session.id
    await say(session, "/session new", "same")
    with pytest.raises(ConfigError, match="Several"):
        await say(session, "/session rm same")
    session.ui.answers.append(first)
    await say(session, "/resume")
    assert session.id == first


async def test_tree_moves_between_branches_and_fork_copies_one(session):
    await say(session, "a", "b", "/tree mark plan", "c", "/tree 1", "d")
    session.ui.answers[:] = ["2", "4", "stay"]
    await say(session, "/tree", "/tree", "/tree")
    assert prompts(session) == ["a", "d"]
    session.ui.interactive = False
    drawn = "0. (start)\n1. a\n├ 2. b [plan]\n│ 3. c\n└ 4. d <- you are here"
    assert await say(session, "/tree") == drawn
    assert await say(session, "/tree search C") == "│ 3. c"
    await say(session, "/tree plan")
    assert prompts(session) == ["a", "b"]
    original = session.id
    await say(session, "/fork 3", "e")
    assert prompts(session) == ["a", "b", "c", "e"] and Catalog.of(session).recent()[0].title == "Fork: a"
    await say(session, f"/resume {original}")
    assert prompts(session) == ["a", "b"]


async def test_search_follows_additions_and_deletions_in_any_script(session):
    await say(session, "数据库迁移 failed on Tuesday")
    assert session.id in await say(session, "/session search 迁移")
    assert "No conversation" in await say(session, '/session search tuesday "OR* zebra')
    session.ui.answers.append(True)
    await say(session, f"/session rm {session.id}", "a zebra")
    assert session.id in await say(session, "/session search zebras")
    assert "No conversation" in await say(session, "/session search tuesday")


async def test_users_and_children_stay_apart(session):
    await say(session, "mine")
    async with session.child("helper") as child:
        await child.run("delegated")
    async with session.agent.session(session.id, user="eve") as other:
        assert not other.messages and not Catalog.of(other).recent() and not Catalog.of(other).search("mine")
    catalog = Catalog.of(session)
    assert [each.id for each in catalog.recent()] == [session.id]
    catalog.remove(session.id)
    assert not await catalog.store.load("local", child.id)


async def test_a_conversation_that_is_deleted_while_open_keeps_what_follows(session):
    await say(session, "before")
    Catalog.of(session).remove(session.id)
    await say(session, "after")
    await session.switch(session.id)
    assert prompts(session) == ["after"]


async def test_exports_escape_markup_and_mask_secrets(session):
    await session.run(Message("user", f"<script>x</script> {KEY}", (Attachment("image/png", '"><b>', "a.png"),)))
    await session.log.add(Message("tool", "```\n# not a heading", tool="read"))
    await say(session, "/export", "/export md", "/export 'my chat.jsonl'")
    page, markdown = (Path(f"conversation-{session.id}.{suffix}").read_text() for suffix in ("html", "md"))
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>" not in page and "data:image/png" in page
    assert "````\n```\n# not a heading\n````" in markdown
    assert KEY not in page + markdown + Path("my chat.jsonl").read_text()
    for line, why in (("/export md", "exists"), ("/export a.pdf", "no export format")):
        with pytest.raises(ConfigError, match=why):
            await say(session, line)


@pytest.mark.parametrize(
    "alter",
    [lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"), lambda data: data + b'{"id": "torn", "par'],
)
async def test_import_keeps_branches_and_never_replaces(session, alter):
    await say(session, "a", "b\u2028", "/tree 1", "c", "/export out.jsonl")
    original, tree = session.id, await session.log.tree()
    Path("out.jsonl").write_bytes(alter(Path("out.jsonl").read_bytes()))
    await say(session, "/session import out.jsonl")
    assert session.id != original and await session.log.tree() == tree


@pytest.mark.parametrize(
    ("line", "change"),
    [
        (0, {"version": 2}),
        (0, {"format": None}),
        (1, {"data": {"role": "system"}}),
        (1, {"data": {"role": "user", "text": 5}}),
        (1, {"kind": "summary", "data": []}),
        (1, {"kind": "mesage"}),
        (1, {"kind": "user"}),
        (2, {"kind": "Summary", "data": {"text": "x"}}),
        (1, {"data": {"role": "user", "content": "a"}}),
        (2, {"parent": "missing"}),
        (2, {"time": "yesterday"}),
        (2, {"time": float("nan")}),
    ],
)
async def test_a_bad_import_stores_nothing(session, line, change):
    await say(session, "a", "/export out.jsonl")
    records = [json.loads(text) for text in Path("out.jsonl").read_text().splitlines()]
    records[line] |= change
    Path("out.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(ConfigError, match=r"out\.jsonl"):
        await say(session, "/session import out.jsonl")
    assert len(Catalog.of(session).recent()) == 1


async def test_another_plugins_store_wins_and_commands_work_or_say_why_not():
    class Other:
        @hookimpl
        def register_services(self):
            return [Service(SessionStore, lambda agent: MemoryStore())]

    async with make_agent(Other()).session() as session:
        original = session.id
        await say(session, "a", "/fork", "b", "/export md", f"/resume {original}")
        assert prompts(session) == ["a"]
        with pytest.raises(ConfigError, match="MemoryStore, which cannot list"):
            await say(session, "/session list")
    assert not data_dir().exists()


async def test_repeated_call_ids_in_an_old_conversation_heal_on_load(session):
    call = Message("assistant", calls=(ToolCall("same", "read"),))
    result = Message("tool", "text", call_id="same")
    for message in (Message("user", "go"), call, call, result, call, result, result):
        await session.log.add(message)
    await session.switch(session.id)
    await session.run("again")
    sent = session.model.requests[-1].messages
    ids = [each.id for message in sent for each in message.calls]
    assert len(set(ids)) == 3 and [message.call_id for message in sent if message.role == "tool"] == ids


async def test_a_newer_or_damaged_file_is_refused_and_left_alone(session):
    await say(session, "a")
    path = data_dir() / "sessions.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer version"):
        await SqliteStore().load("local", session.id)
    Path("junk.db").write_text("not a database" * 100)
    with pytest.raises(StoreError, match="damaged"):
        await SqliteStore("junk.db").load("local", "x")
    assert Path("junk.db").read_text() == "not a database" * 100


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.sampled_from("a \0\n\x1b\udcff'\"%中😀")), st.integers())
async def test_any_text_and_number_comes_back_as_it_was(text, number):
    message = Message("user", text, details={"number": number * 10**30})
    entry = Entry(new_id(), None, "message", message, 1.5)
    with closing(SqliteStore(":memory:")) as store:
        await store.append(SessionInfo("id", "local", text), entry)
        assert await store.load("local", "id") == [entry]
        assert Catalog(store).recent(text)[0].title.isprintable()
        assert len(Catalog(store).search("中")) == ("中" in text)


async def test_a_number_is_not_taken_for_the_start_of_an_id(session):
    await say(session, "a")
    with pytest.raises(ConfigError, match="no conversation"):
        await say(session, f"/session rm {session.id[:3]}")


@pytest.mark.parametrize("agreed", [True, False])
async def test_a_person_is_asked_whether_to_relink(workspace, agreed):
    (old := workspace.parent / "old").mkdir()
    async with make_agent(cwd=old) as agent:
        session_id = (await agent.run("one")).session_id
    new = old.rename(workspace.parent / "new")
    async with make_agent(cwd=new) as agent:
        agent.ui.answers.append(agreed)
        async with agent.session(session_id) as session:
            assert not agent.ui.answers and bool(Catalog.of(session).recent(new)) == agreed


async def test_the_way_back_is_shown_on_leaving_and_not_on_a_reload():
    agent = Agent(ScriptedProvider(["Hi."]), plugins=["sessions"], ui=(ui := ScriptedUI()))
    async with agent, agent.session() as session:
        await session.run("Hello")
        await session.reload()
        assert "To come back" not in ui.text
    assert ui.text.count(f"agent -r {session.id}") == 1
